/** Unpacks compressed files. Each function throws if its input is cut short or corrupt. */
import { unless } from "../core/base/errors.ts";
import { KiB } from "../core/base/limits.ts";
import type { Child, Compression } from "../core/base/seams.ts";
import { nodeZlib } from "./base/builtins.ts";
import { startFilter } from "./deno/spawn.ts";

export function gunzip(chunks: Iterable<Uint8Array>): AsyncIterable<Uint8Array> {
  // Small pieces are collected sooner, which keeps the peak low on a file that inflates fast.
  const stream = nodeZlib().createGunzip({ chunkSize: 8 * KiB });
  const feed = async (): Promise<void> => {
    for (const chunk of chunks) {
      await new Promise((resolve) => stream.write(chunk, resolve));
      if (stream.destroyed) return;
    }
    stream.end();
  };
  feed().catch((error) => stream.destroy(error));
  return stream;
}

export function unpack(
  compression: Exclude<Compression, "gzip">,
  chunks: Iterable<Uint8Array>,
): AsyncIterable<Uint8Array> | null {
  if (compression === "zstd") return unzstd(chunks);
  // A machine whose rotator runs one of these programs has it.
  const child = unless("ENOENT", () => startFilter(compression, ["-dc"]));
  return child && outputOf(child, chunks);
}

/** `node:zlib` would stop in silence after a file's first frame, or where the file is cut short. */
async function* unzstd(chunks: Iterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import("fzstd");
  const pieces: Uint8Array[] = [];
  const stream = new Decompress((piece) => pieces.push(piece));
  for (const chunk of chunks) {
    // A few bytes may unpack to 128 KiB.
    for (let at = 0; at < chunk.length; at += KiB) {
      stream.push(chunk.slice(at, at + KiB));
      yield* pieces.splice(0).filter((piece) => piece.length > 0);
    }
  }
  stream.push(new Uint8Array(), true);
  yield* pieces.filter((piece) => piece.length > 0);
}

async function* outputOf(
  child: Child,
  chunks: Iterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const feed = async (): Promise<void> => {
    const writer = child.stdin.getWriter();
    try {
      // If the program stops reading, its exit status says why.
      for (const chunk of chunks) if (await writer.write(chunk).catch(() => true)) break;
    } finally {
      await writer.close().catch(() => {});
    }
  };
  const feeding = feed();
  feeding.catch(() => {});
  try {
    yield* child.stdout;
  } finally {
    await Promise.all([child.status, feeding]);
  }
  if ((await child.status).code !== 0) throw new Error("It does not unpack to its end");
}
