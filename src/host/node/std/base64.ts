/** Stands in for `@std/encoding/base64`, which needs `ArrayBuffer.transfer`. Node 20 has none. */
import { encode } from "../../../core/base/text.ts";

/** A multiple of 3, so that only the last piece is padded. */
const PIECE_BYTES = 3 * 1024;

export function encodeBase64(data: Uint8Array | string): string {
  const bytes = typeof data === "string" ? encode(data) : data;
  let text = "";
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
    text += btoa(String.fromCharCode(...bytes.subarray(at, at + PIECE_BYTES)));
  }
  return text;
}

export function decodeBase64(base64: string): Uint8Array<ArrayBuffer> {
  // `atob` would skip white space, which `@std` refuses.
  if (/\s/.test(base64)) throw new TypeError("Cannot decode input as base64: it has white space");
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
}
