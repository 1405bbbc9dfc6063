/** A reply, as it came from a connection or from a function's `Response`. */
import { concat } from "@std/bytes";
import { isOpener } from "../../../core/base/json/scanner.ts";
import { KiB, MiB } from "../../../core/base/limits.ts";
import { decode } from "../../../core/base/text.ts";
import { nodeZlib } from "../../../host/base/builtins.ts";

/** More of a reply than this is not waited for, unless it may say what was stored. */
const MAX_TEXT_BYTES = 64 * KiB;
const MAX_JSON_BYTES = 32 * MiB;
/** Once the status is in, a body that decides nothing is waited for only this long. */
export const BODY_WAIT_MS = 1000;

export interface Reply {
  status: number;
  /** The words after the status. */
  phrase: string;
  /** Names and values in turn. */
  headers: string[];
  /** As much of the body as came. */
  chunks: Uint8Array[];
  isWhole: boolean;
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

/** @param name In lower case. */
export function headerOf({ headers }: Reply, name: string): string | undefined {
  for (let at = 0; at < headers.length; at += 2) {
    if (headers[at]!.toLowerCase() === name) return headers[at + 1];
  }
}

export function encodingOf(reply: Reply): string | null {
  const encoding = headerOf(reply, "content-encoding")?.toLowerCase();
  // Some servers put `identity`, or even a character set, in this header.
  return /gzip|deflate|br|zstd|compress/.exec(encoding ?? "")?.[0] ?? null;
}

/** Whether it is a 2xx whose body, from what has come of it, may be like `{"ok": false}`. */
export function mayReportFailure(reply: Reply): boolean {
  if (!isSuccess(reply.status)) return false;
  if (encodingOf(reply) !== null) return true;
  // Many servers label JSON as text, so the first character counts for more than the type.
  const first = reply.chunks[0]?.find((byte) => byte > 0x20 && byte < 0x80);
  if (first !== undefined) return isOpener(first);
  return /json/i.test(headerOf(reply, "content-type") ?? "");
}

/** Whether to read no more, after this many bytes. */
export function isEnough(reply: Reply, bytes: number): boolean {
  return bytes > MAX_TEXT_BYTES && (bytes > MAX_JSON_BYTES || !mayReportFailure(reply));
}

/** The body, uncompressed. It is not whole if it was cut off, is too long, or cannot be read. */
export function bodyOf(reply: Reply): { bytes: Uint8Array; isWhole: boolean } {
  const { chunks, isWhole } = reply;
  const bytes = chunks.length === 1 ? chunks[0]! : concat(chunks);
  const encoding = bytes.length > 0 ? encodingOf(reply) : null;
  if (encoding === null) return { bytes, isWhole };
  try {
    return { bytes: uncompressed(bytes, encoding), isWhole };
  } catch {
    return { bytes: new Uint8Array(), isWhole: false };
  }
}

/** The start of the body. */
export function textOf(reply: Reply): string {
  return decode(bodyOf(reply).bytes.subarray(0, MAX_TEXT_BYTES)).trim();
}

function uncompressed(bytes: Uint8Array, encoding: string): Uint8Array {
  const zlib = nodeZlib();
  const limit = { maxOutputLength: MAX_JSON_BYTES };
  if (encoding === "br") return zlib.brotliDecompressSync(bytes, limit);
  if (encoding === "zstd") return zlib.zstdDecompressSync(bytes, limit);
  if (encoding === "deflate") return zlib.inflateSync(bytes, limit);
  return zlib.gunzipSync(bytes, limit);
}

/** Seconds, or a date in any of the three forms of RFC 9110, 5.6.7. Anything else is ignored. */
export function parseRetryAfter(value: string, nowMs: number): number | undefined {
  if (/^\d+$/.test(value)) return Number(value);
  if (!/^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? .* \d\d:\d\d:\d\d /.test(value)) return undefined;
  const atMs = Date.parse(value.endsWith("GMT") ? value : `${value} GMT`);
  return Number.isNaN(atMs) ? undefined : Math.max(0, (atMs - nowMs) / 1000);
}
