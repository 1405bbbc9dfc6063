/** flock(2), which Node lacks, from the C library. No other kind of lock excludes the executable. */
import fs from "node:fs";
import { createRequire } from "node:module";
import { getSystemErrorName } from "node:util";
import type { Lock } from "../../core/base/seams.ts";
import { once } from "../deno/builtins.ts";

const LOCK_EX = 2;
const LOCK_NB = 4;
const LOCK_UN = 8;

interface Koffi {
  load(library: null): { func(signature: string): (...args: number[]) => number };
  errno(): number;
}

const libc = once(() => {
  const koffi: Koffi = createRequire(import.meta.url)("koffi");
  return { flock: koffi.load(null).func("int flock(int, int)"), errno: koffi.errno };
});

export function tryLock(path: string): Lock | null {
  const { flock, errno } = libc();
  const fd = fs.openSync(path, "r");
  if (flock(fd, LOCK_EX | LOCK_NB) === 0) {
    return {
      release() {
        // A child that another thread has forked shares the descriptor until its exec.
        flock(fd, LOCK_UN);
        fs.closeSync(fd);
      },
    };
  }
  const code = getSystemErrorName(-errno());
  fs.closeSync(fd);
  if (code === "EAGAIN") return null;
  throw Object.assign(new Error(`${code}: flock '${path}'`), { code });
}
