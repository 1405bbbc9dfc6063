/** The seams on Deno. */
import { encodeHex } from "@std/encoding/hex";
import type { Seams } from "../../core/base/seams.ts";
import { nodeCrypto, nodeZlib } from "./builtins.ts";
import { sha256Async } from "./digest.ts";
import { files } from "./files.ts";
import { processes } from "./processes.ts";
import { users } from "./users.ts";

/** The real machine, to pass to the functions of `./core`. */
export const host: Seams = {
  files,
  processes,
  users,
  clock: {
    nowMs: () => Date.now(),
    monotonicMs: () => performance.now(),
    sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  },
  random: { hex: (bytes) => encodeHex(crypto.getRandomValues(new Uint8Array(bytes))) },
  hash: {
    sha256: (data) => nodeCrypto().hash("sha256", data, "hex"),
    sha256Async,
    sha256Stream() {
      const hash = nodeCrypto().createHash("sha256");
      return { update: (bytes) => void hash.update(bytes), digest: () => hash.digest("hex") };
    },
    crc32: (bytes, previous) => bytes.length === 0 ? previous : nodeZlib().crc32(bytes, previous),
  },
};
