/** The `Files` seam. Descriptors come from `node:fs`, which alone has O_NOFOLLOW and O_NONBLOCK. */
import { errnoOf, unless } from "../../core/base/errors.ts";
import type { Files, OpenFile, OpenMode, Stat } from "../../core/base/seams.ts";
import { nodeFs } from "./builtins.ts";
import { gunzip, unpack } from "./unpack.ts";
import { watch } from "./watch.ts";

const KINDS: Record<number, Stat["kind"]> = { 0o10: "file", 0o04: "directory", 0o12: "symlink" };

type Numbers = Record<"dev" | "ino" | "mode" | "nlink" | "uid" | "gid", number | null>;

export function toStat(info: Numbers & Pick<Deno.FileInfo, "size" | "mtime" | "birthtime">): Stat {
  const birthMs = info.birthtime?.getTime() || null;
  return {
    kind: KINDS[info.mode! >> 12] ?? "other",
    id: `${info.ino}:${birthMs ?? ""}`,
    device: info.dev!,
    size: info.size,
    mtimeMs: info.mtime?.getTime() ?? 0,
    birthMs,
    uid: info.uid!,
    gid: info.gid!,
    mode: info.mode! & 0o7777,
    links: info.nlink!,
  };
}

/** Deno has no name for some of the ways in which a write can fail, such as a full quota. */
function named(error: unknown): unknown {
  if (!(error instanceof Error) || errnoOf(error) !== null) return error;
  const number = /\(os error (\d+)\)/.exec(error.message)?.[1];
  if (!number) return error;
  return Object.assign(error, { code: /quota/i.test(error.message) ? "EDQUOT" : `E${number}` });
}

function withErrno<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw named(error);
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
    stat: () => toStat(fs.fstatSync(fd)),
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
      hasDescriptorPaths ??= files.stat(`/proc/self/fd/${fd}`) !== null;
      return `${hasDescriptorPaths ? `/proc/self/fd/${fd}` : path}/${name}`;
    },
    close: () => fs.closeSync(fd),
  };
}

export const files: Files = {
  stat: (path) => unless(["ENOENT", "ENOTDIR"], () => toStat(Deno.lstatSync(path))),
  realPath: (path) => Deno.realPathSync(path),
  async *list(path) {
    for await (const { name, isFile, isDirectory, isSymlink } of Deno.readDir(path)) {
      yield {
        name,
        kind: isFile ? "file" : isDirectory ? "directory" : isSymlink ? "symlink" : "other",
      };
    }
  },
  names: (path) => Array.from(Deno.readDirSync(path), ({ name }) => name),
  readAll: (path) => Deno.readFileSync(path),
  open,
  rename: (from, to) => Deno.renameSync(from, to),
  remove: (path) => Deno.removeSync(path),
  makeDirectory: (path) => Deno.mkdirSync(path, { mode: 0o700 }),
  setMode: (path, mode) => Deno.chmodSync(path, mode),
  tryLock(path) {
    const file = Deno.openSync(path);
    if (file.tryLockSync(true)) return { release: () => file.close() };
    file.close();
    return null;
  },
  gunzip,
  unpack,
  watch,
};
