/** The seams on the real machine. */
import { encodeHex } from "@std/encoding/hex";
import type { Seams } from "../core/base/seams.ts";
import { encode } from "../core/base/text.ts";
import { nodeCrypto, nodeZlib } from "./base/builtins.ts";
import { files } from "./files.ts";
import { processes } from "./processes.ts";
import { system } from "./deno/system.ts";
import { users } from "./users.ts";

/** The real machine, to pass to the functions of `./core`. */
export const host: Seams = {
  files,
  processes,
  users,
  hostname: system.hostname,
  clock: {
    nowMs: () => Date.now(),
    monotonicMs: () => performance.now(),
    sleep: (ms, signal) =>
      new Promise((resolve) => {
        const timer = setTimeout(resolve, Math.max(ms, 0));
        signal?.addEventListener("abort", () => clearTimeout(timer));
      }),
  },
  random: { hex: (bytes) => encodeHex(crypto.getRandomValues(new Uint8Array(bytes))) },
  hash: {
    sha256: (data) => nodeCrypto().hash("sha256", data, "hex"),
    // Web Crypto is slow for each call, but unlike `node:crypto` it costs nothing to load.
    sha256Async: async (text) => encodeHex(await crypto.subtle.digest("SHA-256", encode(text))),
    sha256Stream() {
      const hash = nodeCrypto().createHash("sha256");
      return { update: (bytes) => void hash.update(bytes), digest: () => hash.digest("hex") };
    },
    crc32: (bytes, previous) => bytes.length === 0 ? previous : nodeZlib().crc32(bytes, previous),
  },
};
