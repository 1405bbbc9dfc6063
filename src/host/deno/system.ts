/** The system calls that Deno makes faster than `node:fs`, or without loading it. */
import type { Status, System } from "../base/system.ts";
import { nodeFs } from "../base/builtins.ts";

type Numbers = Record<"dev" | "ino" | "mode" | "nlink" | "uid" | "gid", number | null>;

function statusOf(info: Numbers & Pick<Deno.FileInfo, "size" | "mtime" | "birthtime">): Status {
  return {
    dev: info.dev!,
    ino: info.ino!,
    mode: info.mode!,
    nlink: info.nlink!,
    uid: info.uid!,
    gid: info.gid!,
    size: info.size,
    mtimeMs: info.mtime?.getTime() ?? 0,
    birthMs: info.birthtime?.getTime() ?? 0,
  };
}

export const system: System = {
  paths: {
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
  },
  lstat: (path) => statusOf(Deno.lstatSync(path)),
  stat: (path) => statusOf(Deno.statSync(path)),
  fstat: (fd) => statusOf(nodeFs().fstatSync(fd)),
  readLink: (path) => Deno.readLinkSync(path),
  readText: (path) => Deno.readTextFileSync(path),
  stateOf(pid) {
    try {
      Deno.kill(pid, 0);
      return "alive";
    } catch (error) {
      // Otherwise a dead owner's claim would wait for ever, with nothing to say why.
      if (error instanceof Deno.errors.NotCapable) throw error;
      return error instanceof Deno.errors.NotFound ? "dead" : "unknown";
    }
  },
  pid: Deno.pid,
  uid: () => Deno.uid()!,
  hostname: () => Deno.hostname(),
  variable: (name) => Deno.env.get(name) || undefined,
  stdout: Deno.stdout,
  stderr: Deno.stderr,
  isForbidden: (error) => error instanceof Deno.errors.NotCapable,
};
