/** Standard Webhooks signatures: HMAC-SHA256 of the id, the time and the payload. */
import { decodeBase64 } from "@std/encoding/base64";
import { usageError } from "../../../core/base/errors.ts";
import { nodeCrypto } from "../../../host/base/builtins.ts";
import { readOptionFile } from "../../../host/option_files.ts";

export interface Signer {
  secret: string;
  /** Whole header lines. */
  sign(key: string, payload: Iterable<Uint8Array>): string;
}

/** Null if there is no file. */
export function signerIn(path: string | undefined): Signer | null {
  if (path === undefined) return null;
  return signerWith(readOptionFile("--sign-secret-file", path), `--sign-secret-file: ${path}`);
}

/** @param where What to call it in an error. */
export function signerWith(given: string, where: string): Signer {
  const secret = given.trim().replace(/^whsec_/, "");
  if (!/^[A-Za-z0-9+/]{4,}={0,2}$/.test(secret) || secret.replaceAll("=", "").length % 4 === 1) {
    throw usageError(`${where} must hold whsec_ and a secret in base64.`);
  }
  const bytes = decodeBase64(secret);
  return {
    secret,
    sign(key, payload) {
      // A dot separates the signed parts, so the id must have none.
      const id = key.replaceAll(".", "%2E");
      const time = Math.floor(Date.now() / 1000);
      const mac = nodeCrypto().createHmac("sha256", bytes).update(`${id}.${time}.`);
      for (const part of payload) mac.update(part);
      return `webhook-id: ${id}\r\nwebhook-timestamp: ${time}\r\n` +
        `webhook-signature: v1,${mac.digest("base64")}\r\n`;
    },
  };
}
