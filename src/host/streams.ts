/** This process's own standard streams. */
import { encode } from "../core/base/text.ts";
import { nodeFs } from "./base/builtins.ts";
import { system } from "./deno/system.ts";

const GATHER_MS = 20;

/** Unlike `console.log`, it loops on short writes and throws when the reader has gone. */
export function print(
  stream: { writeSync(bytes: Uint8Array): number },
  data: string | Uint8Array,
): void {
  const bytes = typeof data === "string" ? encode(data) : data;
  for (let done = 0; done < bytes.length;) done += stream.writeSync(bytes.subarray(done));
}

export async function writeAll(
  stream: { write(bytes: Uint8Array): Promise<number> },
  bytes: Uint8Array,
): Promise<void> {
  for (let done = 0; done < bytes.length;) done += await stream.write(bytes.subarray(done));
}

export const printToStderr = (bytes: Uint8Array): void => print(system.stderr, bytes);

/** Syncs too, if standard output is a file. */
export async function writeToStdout(bytes: Uint8Array): Promise<void> {
  await writeAll(system.stdout, bytes);
  if (nodeFs().fstatSync(1).isFile()) nodeFs().fdatasyncSync(1);
}

/**
 * Standard input in pieces that share a buffer. A piece ends when the buffer is full or has been
 * filling for a moment, so a fast writer costs few syncs and a slow one is not kept waiting.
 */
export async function* chunksFromStdin(maxBytes: number): AsyncGenerator<Uint8Array> {
  const buffer = new Uint8Array(maxBytes);
  const incoming = new Uint8Array(maxBytes / 2);
  let pending = Deno.stdin.read(incoming);
  for (let length = await pending; length !== null; length = await pending) {
    let filled = 0;
    const waited = new Promise<0>((resolve) => setTimeout(resolve, GATHER_MS, 0));
    for (let more: number | null = length; more; more = await Promise.race([pending, waited])) {
      buffer.set(incoming.subarray(0, more), filled);
      filled += more;
      pending = Deno.stdin.read(incoming);
      if (filled >= incoming.length) break;
    }
    yield buffer.subarray(0, filled);
  }
}
