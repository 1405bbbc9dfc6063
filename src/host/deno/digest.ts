import { encodeHex } from "@std/encoding/hex";

/** Web Crypto is slow for each call, but unlike `node:crypto` it costs nothing to load. */
export async function sha256Async(text: string): Promise<string> {
  return encodeHex(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
}
