/** The content of a spool file, read by position whether or not it is compressed. */
import { concat } from "@std/bytes";
import { skipNuls } from "../base/blanks.ts";
import { checksum } from "../base/checksum.ts";
import { readFully } from "../base/io.ts";
import { FINGERPRINT_BYTES, MiB } from "../base/limits.ts";
import type { Compression, Hash, OpenFile } from "../base/seams.ts";
import { CompressedContent, compressionOf, MAGIC_BYTES } from "./compressed.ts";
import { openInSpool } from "./confinement.ts";
import type { SpoolFile } from "./listing.ts";
import type { Spool } from "./spool.ts";

/** Recognises the first `bytes` of a file by their head and their last part. */
export interface Fingerprint {
  /** How much of the file it stands for. */
  bytes: number;
  /** A weak sum of the head alone, to find candidates by. */
  head: number;
  /** A hash of the head and the last part. */
  hash: string;
}

export interface Content {
  file: OpenFile;
  compression: Compression | null;
  /**
   * Its length, when the file's is `fileSize`. NULs at the end are room for later records, and do
   * not count. Null if it does not unpack to its end.
   */
  measure(fileSize: number): Promise<number | null>;
  /** Fills `into` unless the content ends first, and returns the filled part. */
  read(into: Uint8Array, position: number): Promise<Uint8Array>;
  close(): Promise<void>;
}

/** Null if the name now leads to another file than the listed one. */
export function openContent(spool: Spool, listed: SpoolFile): Content | null {
  const file = openInSpool(spool, listed.name, "file");
  let content: Content | null = null;
  try {
    if (file.stat().id !== listed.stat.id) return null;
    const compression = compressionOf(readFully(file, new Uint8Array(MAGIC_BYTES), 0));
    const path = `${spool.directory}/${listed.name}`;
    return content = compression
      ? new CompressedContent(spool.seams.files, file, path, compression)
      : {
        file,
        compression,
        measure: (fileSize) => Promise.resolve(endBeforeNuls(file, fileSize)),
        read: (into, position) => Promise.resolve(readFully(file, into, position)),
        close: () => Promise.resolve(file.close()),
      };
  } finally {
    if (!content) file.close();
  }
}

/** Where the NULs start that come just before `end`. */
export function endBeforeNuls(file: OpenFile, end: number): number {
  let buffer = new Uint8Array(1);
  for (let to = end; to > 0; to -= buffer.length) {
    if (to < end && buffer.length === 1) buffer = new Uint8Array(Math.min(to, MiB));
    const from = Math.max(0, to - buffer.length);
    const bytes = readFully(file, buffer.subarray(0, to - from), from);
    if (skipNuls(bytes, 0, bytes.length) < bytes.length) {
      return from + bytes.findLastIndex((byte) => byte !== 0) + 1;
    }
  }
  return 0;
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

/** Of the content's first `bytes` as they are now; null if it has fewer. */
export async function printOf(
  hash: Hash,
  content: Content,
  bytes: number,
): Promise<Fingerprint | null> {
  const head = await readHead(content);
  const length = Math.min(bytes, FINGERPRINT_BYTES);
  const upTo = bytes <= head.length
    ? head.subarray(0, bytes)
    : await content.read(new Uint8Array(length), bytes - length);
  return upTo.length === length ? fingerprint(hash, bytes, head, upTo) : null;
}

export function readHead(content: Content): Promise<Uint8Array> {
  return content.read(new Uint8Array(FINGERPRINT_BYTES), 0);
}
