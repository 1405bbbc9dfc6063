// What Deno 1.41.0 lacks, for `deno task compile:smoke` alone. Its locks block, and it drops
// O_NOFOLLOW, so an executable made with it must never be shipped.
import crypto from "node:crypto";
import fs from "node:fs";

// Its descriptors are not the kernel's, and its fstat has no mode, so both go by path.
const paths = new Map();
const builtins = {
  "node:fs": {
    ...fs,
    openSync(given, flags, mode) {
      const path = given.replace(/^\/proc\/self\/fd\/(\d+)/, (_, fd) => paths.get(Number(fd)));
      const fd = fs.openSync(
        path,
        flags & ~(fs.constants.O_NONBLOCK | fs.constants.O_NOFOLLOW),
        mode,
      );
      paths.set(fd, path);
      return fd;
    },
    fstatSync: (fd) => Deno.statSync(paths.get(fd)),
  },
  "node:crypto": { hash: (name, data, form) => crypto.createHash(name).update(data).digest(form) },
  "node:zlib": {
    crc32(bytes, previous) {
      let crc = ~previous;
      for (const byte of bytes) {
        crc ^= byte;
        for (let bit = 0; bit < 8; bit++) crc = crc >>> 1 ^ 0xedb88320 & -(crc & 1);
      }
      return ~crc >>> 0;
    },
  },
};
globalThis.process = { getBuiltinModule: (name) => builtins[name] };
Deno.FsFile.prototype.tryLockSync = function (exclusive) {
  this.lockSync(exclusive);
  return true;
};
Deno.errors.NotCapable = class extends Error {};
