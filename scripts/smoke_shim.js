// What Deno 1.41.0 lacks, for `deno task compile:smoke` alone. Its locks block, and it drops
// O_NOFOLLOW, so an executable made with it must never be shipped.
import crypto from "node:crypto";
import fs from "node:fs";

const builtins = {
  "node:fs": {
    ...fs,
    openSync: (path, flags, mode) => fs.openSync(path, flags & ~fs.constants.O_NONBLOCK, mode),
    // Its fstat has no mode.
    fstatSync: (fd) => Deno.statSync(paths.get(fd)),
  },
  "node:crypto": {
    ...crypto,
    hash: (name, data, form) => crypto.createHash(name).update(data).digest(form),
  },
  "node:zlib": {
    crc32: (bytes, sum) => bytes.reduce((crc, byte) => (Math.imul(crc, 31) + byte) >>> 0, sum),
  },
};
const paths = new Map();
const { openSync } = builtins["node:fs"];
builtins["node:fs"].openSync = (path, flags, mode) => {
  const fd = openSync(path, flags, mode);
  paths.set(fd, path);
  return fd;
};
globalThis.process = { getBuiltinModule: (name) => builtins[name] };
Deno.FsFile.prototype.tryLockSync = function (exclusive) {
  this.lockSync(exclusive);
  return true;
};
