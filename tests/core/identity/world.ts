/** A spool on the simulator's disk, with the tools that people and rotators use on files. */
import { concat } from "@std/bytes";
import { gunzipSync, gzipSync } from "node:zlib";
import { decode, encode } from "../../../src/core/base/text.ts";
import { readSpool } from "../../../src/core/commands/read_spool.ts";
import { host } from "../../../src/host/mod.ts";
import { Disk, errno } from "../../simulator/disk.ts";

const SPOOL = "/spool";

export class World {
  nowMs = 1_800_000_000_000;
  cursor = null;
  /** Options of each read. */
  options = { include: ["*.log"] };
  /** Called before each look at a file. It may change things, or throw. */
  meddle = () => {};
  /** The files that a writer has open. */
  writing = new Set();
  #freed = [];
  #inodes = 0;

  /** With no birth times, a new file also gets the inode that was freed last. */
  constructor({ hasBirths = true } = {}) {
    this.hasBirths = hasBirths;
    this.disk = new Disk(() => this.nowMs);
    for (const path of [SPOOL, `${SPOOL}/old`, "/away"]) this.#make(path, "directory");
    this.seams = this.#seams();
  }

  /** A name is below the spool, unless it starts with a slash. */
  node(name) {
    return this.disk.find(pathOf(name));
  }

  bytes(name) {
    return this.node(name).data;
  }

  text(name) {
    return decode(name.endsWith(".gz") ? gunzipSync(this.bytes(name)) : this.bytes(name));
  }

  names(directory = "") {
    return [...this.node(directory).entries].filter(([, { kind }]) => kind === "file")
      .map(([name]) => directory ? `${directory}/${name}` : name);
  }

  writeAt(name, data, position) {
    const node = this.node(name) ?? this.#make(pathOf(name), "file");
    const bytes = typeof data === "string" ? encode(data) : data;
    this.disk.write(node, bytes, position ?? node.data.length);
    node.versions.length = 0;
  }

  append(name, data) {
    this.writeAt(name, data, null);
  }

  truncate(name, size = 0) {
    this.disk.truncate(this.node(name), size);
  }

  /** In place, as `>` and `cp` do. */
  overwrite(name, data) {
    if (this.node(name)) this.truncate(name);
    this.append(name, data);
  }

  /** Under a new inode, as editors and `sed -i` do. */
  save(name, data) {
    this.overwrite("/away/draft", data);
    this.rename("/away/draft", name);
  }

  rename(from, to) {
    if (this.node(to)) this.remove(to);
    this.disk.rename(pathOf(from), pathOf(to));
  }

  remove(name) {
    this.#freed.push(this.node(name).inode);
    this.disk.remove(pathOf(name));
  }

  /** As gzip and `cp -p` do. */
  copyMtime(from, to) {
    this.node(to).mtimeMs = this.node(from).mtimeMs;
  }

  zipped(name) {
    return gzipSync(this.bytes(name));
  }

  /** As `cp -r` to another disk leaves it: the directory and every file are new. */
  moveSpool() {
    const files = this.names().sort().map((name) => [name, this.bytes(name)]);
    this.disk.rename(SPOOL, `/away/${this.#inodes}`);
    for (const path of [SPOOL, `${SPOOL}/old`]) this.#make(path, "directory");
    for (const [name, bytes] of files) this.append(name, bytes);
  }

  /** One read, from the last one's cursor as JSON. */
  async read(options = {}) {
    const read = await readSpool(this.seams, SPOOL, this.cursor, { ...this.options, ...options });
    this.cursor = JSON.parse(JSON.stringify(read.cursor));
    return read;
  }

  #make(path, kind) {
    const inode = !this.hasBirths && kind === "file" && this.#freed.pop() || ++this.#inodes;
    return Object.assign(this.disk.create(path, kind), { inode, birthMs: this.nowMs });
  }

  #stat({ kind, inode, birthMs, mtimeMs, mode, data, uid = 1000 }) {
    const born = this.hasBirths ? birthMs : null;
    const fixed = { device: 1, gid: 1000, links: 1 };
    const size = data?.length ?? 0;
    return {
      kind,
      id: `${inode}:${born ?? ""}`,
      size,
      mtimeMs,
      birthMs: born,
      mode,
      uid,
      ...fixed,
    };
  }

  #seams() {
    const { disk } = this;
    const open = (path) => {
      this.meddle(path);
      const node = disk.find(path);
      if (!node) throw errno("ENOENT", path);
      if (node.isFailing) throw errno("EIO", path);
      return {
        stat: () => this.#stat(node),
        read(into, position) {
          const bytes = node.data.subarray(position, position + into.length);
          into.set(bytes);
          return bytes.length;
        },
        pathBelow: (name) => `${path}/${name}`,
        close() {},
      };
    };
    const files = {
      open,
      stat: (path) => (this.meddle(path), disk.find(path) && this.#stat(disk.find(path))),
      realPath: (path) => path,
      list: (path) => [...disk.find(path).entries].map(([name, { kind }]) => ({ name, kind })),
      async *gunzip(chunks) {
        yield gunzipSync(concat(Array.from(chunks, (chunk) => chunk.slice())));
      },
    };
    const openFiles = () => new Map([...this.writing].map((n) => [this.#stat(n).id, "write"]));
    return {
      files,
      processes: { openFiles },
      users: { uid: 1000, isPrivateGroup: () => true, userId: () => null },
      clock: { nowMs: () => this.nowMs },
      hash: host.hash,
    };
  }
}

function pathOf(name) {
  return name.startsWith("/") ? name : `${SPOOL}/${name}`;
}
