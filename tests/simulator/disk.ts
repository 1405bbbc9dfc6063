/**
 * A disk that keeps only what it has promised to. The fault model:
 *
 * - A power cut gives a file the length and mtime that it had at some moment since its last sync, and each
 *   sector the bytes of some such moment. A sector is written whole, and emptying a file is atomic.
 * - A power cut keeps any subset of a directory's unsynced changes. A rename is one change. In the
 *   spool's own directory it keeps a prefix, as a journal does, since rotation relies on that.
 * - Birth times keep their order, even when the clock steps.
 * - A failed sync may drop the dirty sectors for good, while reads go on showing them.
 */
const SECTOR = 64;
const EMPTY = new Uint8Array();

export function errno(code, path = "") {
  // Made without a stack, which would take a good part of a schedule's time.
  return Object.assign(Object.create(Error.prototype), { message: `${code}: ${path}`, code });
}

export class Disk {
  #inodes = 0;
  #names = new Map();

  constructor(now) {
    this.now = now;
    this.root = this.make("directory");
    this.root.mode = 0o755;
  }

  make(kind) {
    const node = { kind, id: ++this.#inodes, mode: kind === "file" ? 0o600 : 0o700, lock: null };
    node.mtimeMs = node.storedMtimeMs = this.now();
    node.birthMs = node.id;
    return kind === "file"
      ? Object.assign(node, {
        data: EMPTY,
        stored: EMPTY,
        versions: [],
        dirty: new Set(),
        epoch: 0,
      })
      : Object.assign(node, { entries: new Map(), stored: new Map(), changes: [] });
  }

  find(path) {
    if (!this.#names.has(path)) {
      this.#names.set(
        path,
        path.split("/").filter((n) => n && n !== "."),
      );
    }
    let node = this.root;
    for (const name of this.#names.get(path)) node = node?.entries?.get(name);
    return node ?? null;
  }

  /** The directory that holds `path`, and the name in it. */
  place(path) {
    const slash = path.lastIndexOf("/");
    const directory = this.find(path.slice(0, slash));
    if (directory?.kind !== "directory") throw errno("ENOENT", path);
    return [directory, path.slice(slash + 1)];
  }

  /** One atomic change: each step sets a name in a directory to a node, or to nothing. */
  change(...steps) {
    const change = { steps, isKept: undefined };
    for (const [directory, name, node] of steps) set(directory.entries, name, node);
    for (const directory of new Set(steps.map(([directory]) => directory))) {
      directory.changes.push(change);
    }
  }

  create(path, kind) {
    const node = this.make(kind);
    this.change([...this.place(path), node]);
    return node;
  }

  rename(from, to) {
    const node = this.find(from);
    if (!node) throw errno("ENOENT", from);
    if (this.find(to)?.entries?.size) throw errno("ENOTEMPTY", to);
    this.change([...this.place(from), null], [...this.place(to), node]);
  }

  remove(path) {
    const node = this.find(path);
    if (!node) throw errno("ENOENT", path);
    if (node.entries?.size) throw errno("ENOTEMPTY", path);
    this.change([...this.place(path), null]);
  }

  write(node, bytes, position) {
    const data = resized(node.data, Math.max(node.data.length, position + bytes.length));
    data.set(bytes, position);
    this.#update(node, data, position, position + bytes.length);
  }

  truncate(node, size) {
    if (size === 0 && node.data.length > 0) node.epoch++;
    this.#update(node, resized(node.data, size), size, node.data.length);
  }

  #update(node, data, from, to) {
    node.data = data;
    node.mtimeMs = this.now();
    node.versions.push({ data, epoch: node.epoch, mtimeMs: node.mtimeMs });
    for (let sector = Math.floor(from / SECTOR); sector * SECTOR < to; sector++) {
      node.dirty.add(sector);
    }
  }

  sync(node) {
    if (node.kind === "directory") return this.#commit(node, node.changes.length);
    const stored = resized(node.epoch > 0 ? EMPTY : node.stored, node.data.length);
    for (const sector of node.dirty) copySector(stored, node.data, sector);
    Object.assign(node, {
      stored,
      storedMtimeMs: node.mtimeMs,
      versions: [],
      dirty: new Set(),
      epoch: 0,
    });
  }

  failSync(node) {
    if (node.kind === "file" && node.epoch === 0) node.dirty.clear();
  }

  #commit(directory, count) {
    for (const change of directory.changes.splice(0, count)) {
      for (const [other, name, node] of change.steps) {
        if (other === directory) set(directory.stored, name, node);
        else this.#commit(other, other.changes.indexOf(change) + 1);
      }
    }
  }

  cutPower(random) {
    // Cuts that keep nothing, or nearly all, find other faults than those that keep half.
    const keeps = random.pick([0, 0.3, 0.7, 0.9]);
    const seen = new Set();
    const visit = (node) => {
      if (seen.has(node)) return;
      seen.add(node);
      node.lock = null;
      if (node.kind === "file") return tear(node, random, keeps);
      let mayKeep = true;
      for (const change of node.changes.splice(0)) {
        change.isKept ??= mayKeep && random.chance(keeps);
        if (node.isJournaled && !change.isKept) mayKeep = false;
        if (!change.isKept) continue;
        for (const [directory, name, child] of change.steps) {
          if (directory === node) set(node.stored, name, child);
        }
      }
      node.entries = new Map(node.stored);
      node.entries.forEach(visit);
    };
    visit(this.root);
  }
}

function tear(node, random, keeps) {
  const versions = [{ data: node.stored, epoch: 0, mtimeMs: node.storedMtimeMs }, ...node.versions];
  const pick = (among) =>
    random.chance(keeps) ? random.pick([among.at(-1), random.pick(among)]) : among[0];
  const { data: sized, epoch, mtimeMs } = pick(versions);
  const sameEpoch = versions.filter((version) => version.epoch === epoch);
  const data = resized(epoch > 0 ? EMPTY : node.stored, sized.length);
  for (const sector of node.dirty) {
    const chosen = pick(sameEpoch).data;
    if (chosen.length > sector * SECTOR) copySector(data, chosen, sector);
  }
  Object.assign(node, {
    data,
    stored: data,
    mtimeMs,
    storedMtimeMs: mtimeMs,
    versions: [],
    dirty: new Set(),
    epoch: 0,
  });
}

function set(entries, name, node) {
  if (node) entries.set(name, node);
  else entries.delete(name);
}

function resized(bytes, size) {
  const copy = new Uint8Array(size);
  copy.set(size < bytes.length ? bytes.subarray(0, size) : bytes);
  return copy;
}

function copySector(into, from, sector) {
  const end = Math.min((sector + 1) * SECTOR, into.length, from.length);
  for (let at = sector * SECTOR; at < end; at++) into[at] = from[at];
}
