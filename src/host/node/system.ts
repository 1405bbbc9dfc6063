/** The system calls, on Node and Bun. */
import fs from "node:fs";
import os from "node:os";
import process from "node:process";
import { errnoOf, unless } from "../../core/base/errors.ts";
import { once } from "../base/builtins.ts";
import type { Output, Status, System } from "../base/system.ts";
import { tryLock } from "./lock.ts";

const EXACT = { bigint: true } as const;
const NS_PER_MS = 1_000_000n;

/**
 * Where statx(2) is refused, as in some sandboxes, Node gives the time of the last change as the
 * birth, and each write would change a file's id. Nothing in /proc has a real birth.
 */
const inventsBirths = once(() =>
  Boolean(unless(["ENOENT", "EACCES"], () => fs.lstatSync("/proc/self", EXACT).birthtimeNs))
);

/**
 * A file's id is stored, so it must be what Deno makes it: the inode unsigned and rounded to a
 * double, and the birth cut to the millisecond, where Node's own `birthtime` rounds.
 */
function statusOf(stat: fs.BigIntStats): Status {
  return {
    dev: Number(stat.dev),
    ino: Number(BigInt.asUintN(64, stat.ino)),
    mode: Number(stat.mode),
    nlink: Number(stat.nlink),
    uid: Number(stat.uid),
    gid: Number(stat.gid),
    size: Number(stat.size),
    mtimeMs: Number(stat.mtimeNs / NS_PER_MS),
    birthMs: inventsBirths() ? 0 : Number(stat.birthtimeNs / NS_PER_MS),
  };
}

/** Through the stream, since a write to the descriptor would overtake what `console` has queued. */
function output(name: "stdout" | "stderr"): Output {
  return {
    write: (bytes) =>
      new Promise((resolve, reject) => {
        // To a file nothing is queued, and the stream would take a write cut short for a whole one.
        const { fd } = process[name];
        if (fd !== undefined && fs.fstatSync(fd).isFile()) return resolve(fs.writeSync(fd, bytes));
        // A failure is also emitted, and would end a process that is not listening for it.
        process[name].once("error", reject).write(bytes, (error) => {
          if (error) return reject(error);
          process[name].off("error", reject);
          resolve(bytes.length);
        });
      }),
    writeSync(bytes) {
      this.write(new Uint8Array(bytes)).catch(() => {});
      return bytes.length;
    },
  };
}

export const system: System = {
  paths: {
    realPath: (path) => fs.realpathSync.native(path),
    async *list(path) {
      for await (const entry of await fs.promises.opendir(path, { bufferSize: 256 })) {
        const other = entry.isSymbolicLink() ? "symlink" : "other";
        const kind = entry.isFile() ? "file" : entry.isDirectory() ? "directory" : other;
        yield { name: entry.name, kind };
      }
    },
    names: (path) => fs.readdirSync(path),
    readAll(path) {
      // A Buffer's `slice` does not copy, and a small one shares its memory with others.
      return new Uint8Array(fs.readFileSync(path));
    },
    rename: (from, to) => fs.renameSync(from, to),
    remove: (path) => fs.lstatSync(path).isDirectory() ? fs.rmdirSync(path) : fs.unlinkSync(path),
    makeDirectory: (path) => fs.mkdirSync(path, 0o700),
    setMode: (path, mode) => fs.chmodSync(path, mode),
    tryLock,
  },
  lstat: (path) => statusOf(fs.lstatSync(path, EXACT)),
  stat: (path) => statusOf(fs.statSync(path, EXACT)),
  fstat: (fd) => statusOf(fs.fstatSync(fd, EXACT)),
  readLink: (path) => fs.readlinkSync(path),
  readText: (path) => fs.readFileSync(path, "utf8"),
  stateOf(pid) {
    try {
      process.kill(pid, 0);
      return "alive";
    } catch (error) {
      return errnoOf(error) === "ESRCH" ? "dead" : "unknown";
    }
  },
  pid: process.pid,
  uid: () => process.getuid!(),
  hostname: () => os.hostname(),
  variable: (name) => process.env[name] || undefined,
  stdout: output("stdout"),
  stderr: output("stderr"),
  isForbidden: () => false,
};
