// The seams that `readSpool` and `readPage` need for plain files, on Node.
import { createHash } from "node:crypto";
import fs from "node:fs";
import process from "node:process";

const kindOf = (entry) => entry.isFile() ? "file" : entry.isDirectory() ? "directory" : "other";
const toStat = (stat) => ({
  ...stat,
  kind: kindOf(stat),
  id: String(stat.ino),
  device: stat.dev,
  birthMs: null,
  mode: stat.mode & 0o7777,
  links: stat.nlink,
});

export const seams = {
  files: {
    stat: (path) => fs.existsSync(path) ? toStat(fs.lstatSync(path)) : null,
    realPath: (path) => fs.realpathSync(path),
    async *list(path) {
      for await (const entry of fs.opendirSync(path)) {
        yield { name: entry.name, kind: kindOf(entry) };
      }
    },
    open(path) {
      const fd = fs.openSync(path, fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
      return {
        stat: () => toStat(fs.fstatSync(fd)),
        read: (into, position) => fs.readSync(fd, into, 0, into.length, position),
        pathBelow: (name) => `${path}/${name}`,
        close: () => fs.closeSync(fd),
      };
    },
  },
  users: { uid: process.getuid(), isPrivateGroup: () => false },
  clock: { nowMs: Date.now },
  hash: { sha256: (data) => createHash("sha256").update(data).digest("hex") },
};
