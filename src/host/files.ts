/** The `Files` seam. Descriptors come from `node:fs`, which alone has O_NOFOLLOW and O_NONBLOCK. */
import { errnoOf, unless } from "../core/base/errors.ts";
import type { Files, OpenFile, OpenMode, Stat } from "../core/base/seams.ts";
import type { Status } from "./base/system.ts";
import { nodeFs, nodeOs } from "./base/builtins.ts";
import { system } from "./deno/system.ts";
import { gunzip, unpack } from "./unpack.ts";
import { watch } from "./deno/watch.ts";

const KINDS: Record<number, Stat["kind"]> = { 0o10: "file", 0o04: "directory", 0o12: "symlink" };

export function toStat(status: Status): Stat {
  return {
    kind: KINDS[status.mode >> 12] ?? "other",
    id: `${status.ino}:${status.birthMs || ""}`,
    device: status.dev,
    size: status.size,
    mtimeMs: status.mtimeMs,
    birthMs: status.birthMs || null,
    uid: status.uid,
    gid: status.gid,
    mode: status.mode & 0o7777,
    links: status.nlink,
  };
}

/** Deno and Node 20 have no name for some of the ways in which a write can fail, such as a full quota. */
function named(error: unknown): unknown {
  if (!(error instanceof Error) || errnoOf(error) !== null) return error;
  const number = /(?:\(os error |Unknown system error -)(\d+)/.exec(error.message)?.[1];
  if (!number) return error;
  const isQuota = Number(number) === nodeOs().constants.errno.EDQUOT;
  return Object.assign(error, { code: isQuota ? "EDQUOT" : `E${number}` });
}

function withErrno<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw named(error);
  }
}

/** Deno lets nobody into /proc without -A, and then it counts as absent. */
export function unlessForbidden<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (system.isForbidden(error)) return null;
    throw error;
  }
}

let hasDescriptorPaths: boolean | undefined;

function open(path: string, mode: OpenMode): OpenFile {
  const fs = nodeFs();
  const { O_RDONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const access = {
    read: O_RDONLY,
    update: O_RDWR,
    create: O_RDWR | O_CREAT | O_TRUNC,
    append: O_RDWR | O_CREAT | O_APPEND,
  }[mode];
  const fd = fs.openSync(path, access | O_NOFOLLOW | O_NONBLOCK, 0o600);
  return {
    stat: () => toStat(system.fstat(fd)),
    read: (into, position) => fs.readSync(fd, into, 0, into.length, position),
    write: (bytes, start, end, position) =>
      withErrno(() => fs.writeSync(fd, bytes, start, end - start, position)),
    truncate: (size) => fs.ftruncateSync(fd, size),
    // Directories are opened to be read, and they need the full call.
    sync: () => withErrno(() => mode === "read" ? fs.fsyncSync(fd) : fs.fdatasyncSync(fd)),
    syncAsync: () =>
      new Promise((resolve, reject) => {
        const sync = mode === "read" ? fs.fsync : fs.fdatasync;
        sync(fd, (error) => error ? reject(named(error)) : resolve());
      }),
    readAsync: (into, position) =>
      new Promise((resolve, reject) => {
        fs.read(
          fd,
          into,
          0,
          into.length,
          position,
          (error, n) => error ? reject(error) : resolve(n),
        );
      }),
    pathBelow: (name) => {
      // On Linux this is openat(2). Elsewhere each part is still checked, but not race-free.
      hasDescriptorPaths ??= unlessForbidden(() => files.stat(`/proc/self/fd/${fd}`)) !== null;
      return `${hasDescriptorPaths ? `/proc/self/fd/${fd}` : path}/${name}`;
    },
    close: () => fs.closeSync(fd),
  };
}

export const files: Files = {
  ...system.paths,
  stat: (path) => unless(["ENOENT", "ENOTDIR"], () => toStat(system.lstat(path))),
  open,
  gunzip,
  unpack,
  watch,
};
