/** The content of a spool file, read by position whether or not it is compressed. */
import { concat } from "@std/bytes";
import { checksum } from "../checksum.ts";
import { errnoOf } from "../errors.ts";
import { chunksOf, readFully } from "../io.ts";
import { FINGERPRINT_BYTES, KiB } from "../limits.ts";
import type { Files, Hash, OpenFile } from "../seams.ts";
import { openInSpool } from "./confinement.ts";
import type { Fingerprint } from "./cursor.ts";
import type { SpoolFile } from "./listing.ts";
import type { Spool } from "./spool.ts";

export interface Content {
  file: OpenFile;
  /** Its length now; null for a gzip that does not inflate to its end. */
  measure(): Promise<number | null>;
  /** Fills `into` unless the content ends first, and returns the filled part. */
  read(into: Uint8Array, position: number): Promise<Uint8Array>;
  close(): Promise<void>;
}

/** Null if the name now leads to another file than the listed one. */
export function openContent(spool: Spool, listed: SpoolFile): Content | null {
  const file = openInSpool(spool, listed.name, "file");
  if (file.stat().id !== listed.stat.id) {
    file.close();
    return null;
  }
  if (listed.role === "gzip") return new GzipContent(spool.seams.files, file);
  return {
    file,
    measure: () => Promise.resolve(file.stat().size),
    read: (into, position) => Promise.resolve(readFully(file, into, position)),
    close: () => Promise.resolve(file.close()),
  };
}

/**
 * The fingerprint of a file's first `bytes`.
 *
 * @param head The start of the file.
 * @param upTo A part of the file that ends at `bytes`.
 */
export function fingerprint(
  hash: Hash,
  bytes: number,
  head: Uint8Array,
  upTo: Uint8Array,
): Fingerprint {
  const length = Math.min(bytes, FINGERPRINT_BYTES);
  const both = concat([head.subarray(0, length), upTo.subarray(upTo.length - length)]);
  return { bytes, head: checksum(both, 0, length), hash: hash.sha256(both).slice(0, 24) };
}

/** The part before `bytes` that a fingerprint covers; null if the content is shorter. */
export async function readBefore(content: Content, bytes: number): Promise<Uint8Array | null> {
  const length = Math.min(bytes, FINGERPRINT_BYTES);
  const part = await content.read(new Uint8Array(length), bytes - length);
  return part.length === length ? part : null;
}

export function readHead(content: Content): Promise<Uint8Array> {
  return content.read(new Uint8Array(FINGERPRINT_BYTES), 0);
}

/**
 * Inflates forwards, keeping only the head and what the last read covered. The reader never steps
 * back further than that, so it inflates a file once.
 */
class GzipContent implements Content {
  readonly file: OpenFile;
  readonly #files: Files;
  #stream: AsyncIterator<Uint8Array> | null = null;
  #kept: { start: number; bytes: Uint8Array }[] = [];
  #inflated = 0;
  #head: Uint8Array | null = null;
  #broken = false;

  constructor(files: Files, file: OpenFile) {
    this.#files = files;
    this.file = file;
  }

  async measure(): Promise<number | null> {
    await this.read(new Uint8Array(1), Number.MAX_SAFE_INTEGER - 1);
    return this.#broken ? null : this.#inflated;
  }

  async read(into: Uint8Array, position: number): Promise<Uint8Array> {
    if (position === 0 && this.#head && into.length <= FINGERPRINT_BYTES) {
      into.set(this.#head.subarray(0, into.length));
      return into.subarray(0, this.#head.length);
    }
    if (!this.#stream || position < (this.#kept[0]?.start ?? this.#inflated)) {
      await this.#stream?.return?.();
      this.#stream = this.#files.gunzip(chunksOf(this.file, new Uint8Array(64 * KiB)))
        [Symbol.asyncIterator]();
      this.#kept = [];
      this.#inflated = 0;
    }
    const end = position + into.length;
    this.#kept = this.#kept.filter(({ start, bytes }) => start + bytes.length > position);
    for (let bytes; this.#inflated < end && (bytes = await this.#next(this.#stream));) {
      const start = this.#inflated;
      this.#inflated += bytes.length;
      if (this.#inflated > position) this.#kept.push({ start, bytes });
    }
    for (const { start, bytes } of this.#kept) {
      if (start >= end) break;
      const from = Math.max(position, start);
      into.set(bytes.subarray(from - start, end - start), from - position);
    }
    const filled = into.subarray(0, Math.max(0, this.#inflated - position));
    if (position === 0 && into.length === FINGERPRINT_BYTES) this.#head = filled.slice();
    return filled;
  }

  async close(): Promise<void> {
    await this.#stream?.return?.();
    this.file.close();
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
