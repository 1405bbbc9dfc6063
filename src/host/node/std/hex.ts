/** Stands in for `@std/encoding/hex`, which needs `ArrayBuffer.transfer`. Node 20 has none. */
import { encode } from "../../../core/base/text.ts";

export function encodeHex(data: ArrayBuffer | Uint8Array | string): string {
  const bytes = typeof data === "string" ? encode(data) : new Uint8Array(data);
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
