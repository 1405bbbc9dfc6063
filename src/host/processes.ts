/** The `Processes` seam: /proc on Linux, and elsewhere only what kill(0) can tell. */
import { errnoOf } from "../core/base/errors.ts";
import type { Processes } from "../core/base/seams.ts";
import { once } from "./base/builtins.ts";
import { files, toStat, unlessForbidden } from "./files.ts";
import { system } from "./deno/system.ts";

/** /proc counts in hundredths of a second on every architecture. */
const USEC_PER_TICK = 10_000n;

/** Null if /proc will not say: it may be absent or hidden, or the process may just have gone. */
function fromProc<T>(read: () => T): T | null {
  try {
    return unlessForbidden(read);
  } catch (error) {
    if (errnoOf(error) !== null) return null;
    throw error;
  }
}

/** A /proc that was mounted for another pid namespace has other processes under our numbers. */
const procIsOurs = once(() => fromProc(() => system.readLink("/proc/self")) === String(system.pid));

function readStat(
  pid: number | string,
): { isZombie: boolean; group: number; ticks: bigint } | null {
  const text = procIsOurs() && fromProc(() => system.readText(`/proc/${pid}/stat`));
  if (!text) return null;
  // The name before the last parenthesis may hold anything. See proc_pid_stat(5) for the rest.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const isZombie = /[ZX]/.test(fields[0]!) && Number(fields[17]) <= 1;
  return { isZombie, group: Number(fields[2]), ticks: BigInt(fields[19]!) };
}

function entriesOf(directory: string): string[] | null {
  return fromProc(() => files.names(directory).filter((name) => /^\d+$/.test(name)));
}

let hiddenUsers = new Set<number>();

export const processes: Processes = {
  pid: system.pid,
  bootId: once(() => fromProc(() => system.readText("/proc/sys/kernel/random/boot_id").trim())),
  namespace: once(() => fromProc(() => system.readLink("/proc/self/ns/pid"))),

  probe(pid) {
    const state = system.stateOf(pid);
    const stat = state === "dead" ? null : readStat(pid);
    if (stat?.isZombie) return { state: "dead", startUsec: null };
    return { state, startUsec: stat && (stat.ticks * USEC_PER_TICK || 1n) };
  },

  groupRuns(group) {
    const state = system.stateOf(-group);
    const pids = state === "alive" && procIsOurs() ? entriesOf("/proc") : null;
    return pids?.map(readStat).some((stat) => stat?.group === group && !stat.isZombie) ??
      state !== "dead";
  },

  openFiles() {
    const pids = entriesOf("/proc");
    if (!pids?.length) return null;
    const open = new Map<string, "read" | "write">();
    hiddenUsers = new Set();
    for (const pid of pids) {
      const fds = entriesOf(`/proc/${pid}/fd`);
      const isHidden = fds === null ||
        fds.length > 0 &&
          fds.every((fd) => !fromProc(() => system.readLink(`/proc/${pid}/fd/${fd}`)));
      if (isHidden) {
        // A process that has only ended has no status any more.
        const status = fromProc(() => system.readText(`/proc/${pid}/status`)) ?? "";
        const uid = /^Uid:\s+\d+\s+(\d+)/m.exec(status)?.[1];
        if (uid !== undefined) hiddenUsers.add(Number(uid));
        continue;
      }
      for (const fd of fds) {
        fromProc(() => {
          const link = `/proc/${pid}/fd/${fd}`;
          if (!system.readLink(link).startsWith("/")) return;
          const { id } = toStat(system.stat(link));
          // The link's own mode says how the file was opened.
          if (open.get(id) !== "write") {
            open.set(id, system.lstat(link).mode & 0o200 ? "write" : "read");
          }
        });
      }
    }
    return open;
  },

  hiddenUsers: () => hiddenUsers,
};
