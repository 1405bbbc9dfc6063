/** Who may still write to a file. The process table is read at most once, since that is slow. */
import type { Seams, Stat } from "../base/seams.ts";
import { GROUP_WRITE } from "./confinement.ts";

export class Writers {
  readonly #seams: Seams;
  #open: Map<string, "read" | "write"> | null | undefined;

  constructor(seams: Seams) {
    this.#seams = seams;
  }

  /** Whether a process that we can see has it open at all. */
  isOpen(stat: Stat): boolean {
    return this.#files()?.has(stat.id) ?? false;
  }

  isWriting(stat: Stat): boolean {
    return this.#files()?.get(stat.id) === "write";
  }

  /** Whether it has not been written for that long, and no writer can be seen. */
  isClosedFor(stat: Stat, seconds: number): boolean {
    return this.#seams.clock.nowMs() - stat.mtimeMs > seconds * 1000 && !this.isWriting(stat);
  }

  /** Whether the open files of everyone who may write to it can be seen. */
  areInSight(stat: Stat): boolean {
    const { users, processes } = this.#seams;
    if (this.#files() === null) return false;
    if (this.areOnlyUs(stat)) return true;
    // In a container, root often may not look into other users' processes.
    const hidden = processes.hiddenUsers?.() ?? new Set();
    return users.uid === 0 && (stat.mode & GROUP_WRITE ? hidden.size === 0 : !hidden.has(stat.uid));
  }

  areOnlyUs({ uid, gid, mode }: Stat): boolean {
    const { users } = this.#seams;
    return uid === users.uid && (!(mode & GROUP_WRITE) || users.isPrivateGroup(uid, gid));
  }

  #files(): Map<string, "read" | "write"> | null {
    if (this.#open === undefined) this.#open = this.#seams.processes.openFiles();
    return this.#open;
  }
}
