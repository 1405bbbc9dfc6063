/** Compressed content, known by its first bytes whatever its name. */
import { errnoOf } from "../base/errors.ts";
import { chunksOf } from "../base/io.ts";
import { FINGERPRINT_BYTES, KiB } from "../base/limits.ts";
import { ProblemError } from "../base/problems.ts";
import type { Compression, Files, OpenFile } from "../base/seams.ts";
import type { Content } from "./content.ts";

export const MAGIC_BYTES = 6;

const MAGIC: [Compression, string][] = [
  ["gzip", "\x1f\x8b\b"],
  ["zstd", "\x28\xb5\x2f\xfd"],
  // pzstd starts with a frame that is to be skipped.
  ["zstd", "\x50\x2a\x4d\x18"],
  ["xz", "\xfd7zXZ\0"],
  ["bzip2", "BZh"],
];

/** A part of the magic bytes counts: a gzip that is being written may so far be one byte. */
export function compressionOf(start: Uint8Array): Compression | null {
  const lead = String.fromCharCode(...start.subarray(0, MAGIC_BYTES));
  const found = MAGIC.find(([, magic]) => lead.startsWith(magic) || magic.startsWith(lead));
  return lead !== "" && found ? found[0] : null;
}

/**
 * Unpacks forwards, keeping only the head and what the last read covered. The reader never steps
 * back further than that, so it unpacks a file once.
 */
export class CompressedContent implements Content {
  readonly file: OpenFile;
  readonly compression: Compression;
  readonly #files: Files;
  readonly #path: string;
  #stream: AsyncIterator<Uint8Array> | null = null;
  #kept: { start: number; bytes: Uint8Array }[] = [];
  #unpacked = 0;
  #head: Uint8Array | null = null;
  #broken = false;

  constructor(files: Files, file: OpenFile, path: string, compression: Compression) {
    this.#path = path;
    this.compression = compression;
    this.#files = files;
    this.file = file;
  }

  async measure(): Promise<number | null> {
    await this.read(new Uint8Array(1), Number.MAX_SAFE_INTEGER - 1);
    return this.#broken ? null : this.#unpacked;
  }

  async read(into: Uint8Array, position: number): Promise<Uint8Array> {
    if (position === 0 && this.#head && into.length <= FINGERPRINT_BYTES) {
      into.set(this.#head.subarray(0, into.length));
      return into.subarray(0, this.#head.length);
    }
    if (!this.#stream || position < (this.#kept[0]?.start ?? this.#unpacked)) {
      await this.#stream?.return?.();
      this.#stream = this.#unpack()[Symbol.asyncIterator]();
      this.#kept = [];
      this.#unpacked = 0;
    }
    const end = position + into.length;
    this.#kept = this.#kept.filter(({ start, bytes }) => start + bytes.length > position);
    for (let bytes; this.#unpacked < end && (bytes = await this.#next(this.#stream));) {
      const start = this.#unpacked;
      this.#unpacked += bytes.length;
      if (this.#unpacked > position) this.#kept.push({ start, bytes });
    }
    for (const { start, bytes } of this.#kept) {
      if (start >= end) break;
      const from = Math.max(position, start);
      into.set(bytes.subarray(from - start, end - start), from - position);
    }
    const filled = into.subarray(0, Math.max(0, this.#unpacked - position));
    if (position === 0 && into.length === FINGERPRINT_BYTES) this.#head = filled.slice();
    return filled;
  }

  async close(): Promise<void> {
    await this.#stream?.return?.();
    this.file.close();
  }

  #unpack(): AsyncIterable<Uint8Array> {
    const { compression } = this;
    const chunks = chunksOf(this.file, new Uint8Array(64 * KiB));
    const stream = compression === "gzip"
      ? this.#files.gunzip(chunks)
      : this.#files.unpack?.(compression, chunks);
    if (stream) return stream;
    const cause = `It is compressed with ${compression}, which is not installed`;
    throw new ProblemError(this.#path, "compressed", cause);
  }

  async #next(stream: AsyncIterator<Uint8Array>): Promise<Uint8Array | undefined> {
    try {
      return (await stream.next()).value;
    } catch (error) {
      if (errnoOf(error) !== null) throw error;
      this.#broken = true;
      return undefined;
    }
  }
}
