/**
 * A clock, a process table and a scheduler, and for each process the seams of the production core.
 * Any call of a seam may be a process's last, or the machine's; may fail with ENOSPC or EIO; and,
 * if it is a write, may be short. Pids are few, so they are reused.
 */
import { setImmediate } from "node:timers";
import { host } from "../../src/host/mod.ts";
import { Disk, errno } from "./disk.ts";

/** Unwinds a dead process. Every later call that it makes throws it again, and does nothing. */
export const KILLED = new Error("killed");

export class Machine {
  monotonicMs = 0;
  clockOffsetMs = 1_800_000_000_000;
  boot = 1;
  processes = new Map();
  /** Hooks for the scenario, and for the mutants. */
  onCall = () => {};
  onPowerCut = (cut) => cut();
  skipsSync = () => false;
  trace = () => {};
  #sleepers = [];
  #births = 0;
  #fuse = Infinity;

  constructor(random) {
    this.random = random;
    this.disk = new Disk(() => this.nowMs());
  }

  nowMs() {
    return Math.floor(this.clockOffsetMs + this.monotonicMs);
  }

  /** `faults` has the chance of each kind at each call. With none, the pid is not reused either. */
  spawn(faults = {}) {
    let pid = faults.kill === undefined ? 100 + this.#births : 2 + this.random.int(6);
    while (this.processes.has(pid)) pid++;
    const process = {
      pid,
      birth: BigInt(++this.#births),
      isAlive: true,
      isHidden: false,
      locks: new Set(),
      faults,
    };
    process.seams = seamsFor(this, process);
    this.processes.set(pid, process);
    return process;
  }

  end(process) {
    if (!process.isAlive) return;
    this.trace(process, "is gone");
    process.isAlive = false;
    this.processes.delete(process.pid);
    for (const node of process.locks) node.lock = null;
  }

  /** Many faults need a power cut before the next sync heals them, so some are followed by one. */
  mayCutSoon(chance = 0.3) {
    if (this.#fuse === Infinity && this.random.chance(chance)) {
      this.#fuse = this.random.int(this.random.pick([10, 60, 200]));
    }
  }

  cutPower() {
    this.#fuse = Infinity;
    this.trace(null, "POWER CUT");
    this.onPowerCut(() => {
      this.processes.forEach((process) => this.end(process));
      this.disk.cutPower(this.random);
      this.boot++;
    });
  }

  sleep(ms) {
    return new Promise((wake) => this.#sleepers.push({ at: this.monotonicMs + ms, wake }));
  }

  /** Runs everything to its end, waking one sleeper at a time, so that a seed fixes the order. */
  async run(work) {
    let isDone = false;
    const result = work.finally(() => isDone = true);
    result.catch(() => {});
    for (let steps = 0;; steps++) {
      await new Promise(setImmediate);
      if (isDone) return result;
      if (this.#sleepers.length === 0 || steps > 100_000) throw new Error("Stuck: it never ends");
      const [{ at, wake }] = this.#sleepers.sort((a, b) => a.at - b.at).splice(0, 1);
      this.monotonicMs = Math.max(this.monotonicMs, at);
      wake();
    }
  }

  /** The moment between two calls, at which anything may happen. */
  step(process, weight = 1) {
    if (process.isAlive) {
      const { kill = 0, powerCut = 0 } = process.faults;
      this.monotonicMs += 0.01;
      this.onCall();
      if (this.random.chance(powerCut * weight) || powerCut > 0 && (this.#fuse -= weight) < 0) {
        this.cutPower();
      } else if (this.random.chance(kill * weight)) {
        this.end(process);
        this.mayCutSoon();
      }
    }
    if (!process.isAlive) throw KILLED;
  }
}

function statOf(node) {
  const { kind, id, mode, mtimeMs, birthMs } = node;
  const size = node.data?.length ?? 0;
  return {
    kind,
    id: String(id),
    device: 1,
    size,
    mtimeMs,
    birthMs,
    uid: 1000,
    gid: 1000,
    mode,
    links: 1,
  };
}

function seamsFor(machine, process) {
  const { disk, random } = machine;
  const fails = (weight) => random.chance((process.faults.error ?? 0) * weight);
  /** Dying between two reads is the same as dying before both, so changes weigh more. */
  const call = (weight, path, code = "EIO", change = null) => {
    machine.step(process, weight);
    // The destination's disk has few calls, and its failures are worth as many runs.
    const isFailure = fails(path.startsWith("/out/") ? 8 * weight : weight);
    if (change || isFailure) machine.trace(process, change ?? "", path, isFailure ? code : "");
    if (!isFailure) return;
    machine.mayCutSoon();
    throw errno(code, path);
  };
  const existing = (path) => {
    const node = disk.find(path);
    if (!node) throw errno("ENOENT", path);
    return node;
  };

  const open = (path, mode) => {
    call(mode === "read" ? 0.05 : 0.5, path, "ENOSPC");
    const mayCreate = mode === "create" || mode === "append";
    const node = disk.find(path) ?? (mayCreate ? disk.create(path, "file") : existing(path));
    if (mode === "create") disk.truncate(node, 0);
    let wasShort = false;
    return {
      stat: () => (call(0.05, path), statOf(node)),
      read(into, position) {
        call(0.05, path);
        const bytes = node.data.subarray(position, position + into.length);
        into.set(bytes);
        return bytes.length;
      },
      write(bytes, start, end, position) {
        call(1, path, "ENOSPC", "write");
        // A short write is most often the last that fits.
        if (wasShort && random.chance(0.5)) {
          machine.mayCutSoon();
          throw errno("ENOSPC", path);
        }
        const length =
          (end - start > 32 || position === null) && fails(path.startsWith("/out/") ? 60 : 3)
            ? 1 + random.int(end - start)
            : end - start;
        wasShort = length < end - start;
        disk.write(node, bytes.subarray(start, start + length), position ?? node.data.length);
        return length;
      },
      truncate: (size) => (call(1, path, "EIO", "truncate"), disk.truncate(node, size)),
      sync() {
        machine.step(process, 2);
        machine.monotonicMs += 0.2;
        const isFailure = fails(1);
        if (machine.skipsSync(path, process) && !isFailure) return;
        machine.trace(process, "sync", path, isFailure ? "EIO" : "");
        if (!isFailure) return disk.sync(node);
        // A producer's bytes that the disk drops are the producer's loss, and not modelled.
        if (mode !== "read") disk.failSync(node);
        throw errno("EIO", path);
      },
      syncAsync() {
        this.sync();
        return random.chance(0.3) ? machine.sleep(0.2) : Promise.resolve();
      },
      pathBelow: (name) => `${path}/${name}`,
      close() {},
    };
  };

  const files = {
    open,
    stat(path) {
      machine.step(process, 0.02);
      const node = disk.find(path);
      return node && statOf(node);
    },
    realPath: (path) => (existing(path), path),
    names: (path) => (call(0.02, path), [...existing(path).entries.keys()]),
    async *list(path) {
      if (random.chance(0.2)) await machine.sleep(random.next() * 5);
      for (const name of files.names(path)) {
        machine.step(process, 0.02);
        const node = disk.find(`${path}/${name}`);
        if (node) yield { name, kind: node.kind };
      }
    },
    readAll: (path) => (call(0.05, path), existing(path).data),
    rename: (from, to) => (call(1, from, "EIO", "rename"), disk.rename(from, to)),
    remove: (path) => (call(1, path, "EIO", "remove"), disk.remove(path)),
    makeDirectory(path) {
      call(0.5, path, "ENOSPC");
      if (disk.find(path)) throw errno("EEXIST", path);
      disk.create(path, "directory");
    },
    setMode: (path, mode) => void (existing(path).mode = mode),
    tryLock(path) {
      machine.step(process, 0.2);
      const node = existing(path);
      if (node.lock) return null;
      node.lock = process;
      process.locks.add(node);
      return {
        release() {
          if (process.isAlive && process.locks.delete(node)) node.lock = null;
        },
      };
    },
  };

  return {
    files,
    processes: {
      pid: process.pid,
      bootId: () => `boot ${machine.boot}`,
      namespace: () => "the one namespace",
      probe(pid) {
        const other = machine.processes.get(pid);
        if (pid === 1) return { state: "alive", startUsec: 1n };
        if (!other) return { state: "dead", startUsec: null };
        return other.isHidden
          ? { state: "unknown", startUsec: null }
          : { state: "alive", startUsec: other.birth };
      },
      groupRuns: () => false,
      openFiles: () => new Map(),
    },
    users: {
      uid: 1000,
      describe: () => "operator",
      isPrivateGroup: () => true,
      groupId: () => null,
    },
    clock: {
      nowMs: () => machine.nowMs(),
      monotonicMs: () => machine.monotonicMs,
      sleep: (ms) => machine.sleep(ms).then(() => machine.step(process, 0.05)),
    },
    random: {
      hex: (bytes) => Array.from({ length: bytes * 2 }, () => random.int(16).toString(16)).join(""),
    },
    hash: { ...host.hash, sha256Async: (text) => Promise.resolve(host.hash.sha256(text)) },
  };
}
