/** flock(2). No other kind of lock would exclude the executable. */
import fs from "node:fs";
import { errnoOf } from "../../core/base/errors.ts";
import type { Lock } from "../../core/base/seams.ts";
import { libc } from "./libc.ts";

const LOCK_EX = 2;
const LOCK_NB = 4;

export function tryLock(path: string): Lock | null {
  const fd = fs.openSync(path, "r");
  try {
    libc("flock", fd, LOCK_EX | LOCK_NB);
  } catch (error) {
    fs.closeSync(fd);
    if (errnoOf(error) === "EAGAIN") return null;
    throw error;
  }
  return { release: () => fs.closeSync(fd) };
}
