import { PARKED_NAMED_PER_PASS } from "../base/limits.ts";
import { type Problem, problem, problemFrom } from "../base/problems.ts";
import { clip } from "../base/text.ts";
import { spoolPath } from "../files/spool.ts";
import { type Parked, requestsAmong } from "../store/parked.ts";
import type { Route } from "../store/route/route.ts";

/** What one pass did. */
export interface PassReport {
  /**
   * `idle`: nothing to do. `done`: all that was there is settled. `more`: stopped at a budget or
   * a signal. `busy`: another drain is running. `waiting`: the destination is unavailable, or in
   * back-off. `attention`: see `problems`.
   */
  status: "idle" | "done" | "more" | "busy" | "waiting" | "attention";
  /** Records delivered in this pass. */
  delivered: number;
  /** Records parked in this pass. */
  parked: number;
  /** Records dropped as repeats of an id. */
  duplicates: number;
  /** Records that `where` or `keepKeys` left out in this pass; absent if there were none. */
  skipped?: number;
  /** What a person should know, with the first few parked records. */
  problems: Problem[];
  /** 0 all well; 1 needs a person; 75 a later pass will retry. */
  exitStatus: 0 | 1 | 75;
  /** The route's directory, if this pass made it. */
  created?: string;
  /** Until the back-off ends. */
  retryInSeconds?: number;
  /** In a dry run, the records that a real one would send. */
  wouldSend?: number;
  /** In a dry run, the lines that a real one would park. */
  wouldPark?: number;
}

/** Counts what a pass does to one route. */
export class Tally {
  delivered = 0;
  parked = 0;
  duplicates = 0;
  skipped = 0;
  /** Whether the pass changed anything. */
  worked = false;
  /** The destination's label, once it is sure that what is parked was meant for it. */
  destination: string | null = null;
  readonly route: Route;
  readonly #problems = new Map<string, Problem>();
  #named = 0;

  constructor(route: Route) {
    this.route = route;
  }

  /** Each step of a pass may meet the same problem, and it is told once. */
  report(problems: readonly Problem[]): void {
    for (const found of problems) this.#problems.set(`${found.path}\n${found.message}`, found);
  }

  /** Names the first few. The 500 records of one failed request are named once, by its key. */
  countParked(records: readonly Parked[]): void {
    this.parked += records.length;
    for (const { from, to } of requestsAmong(records)) {
      if (this.#named++ >= PARKED_NAMED_PER_PASS) return;
      this.report([this.#parkedProblem(records[from]!, to - from)]);
    }
  }

  /** Runs `work`. If the disk or the state stops it, that is one more problem to report. */
  async attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.report([problemFrom(error, this.route.path)]);
    }
  }

  conclude(status: PassReport["status"] = this.worked ? "done" : "idle"): PassReport {
    const { delivered, parked, duplicates, skipped } = this;
    const problems = [...this.#problems.values()];
    // These are only worth knowing, and leave the exit status at 0.
    const faults = problems.filter(({ reason }) =>
      reason !== "rewritten" && reason !== "not_deleted" && reason !== "retargeted"
    );
    const needsPerson = faults.some(({ reason }) => reason !== "unavailable");
    return {
      status: needsPerson ? "attention" : status,
      delivered,
      parked,
      duplicates,
      ...skipped > 0 ? { skipped } : {},
      problems,
      exitStatus: needsPerson ? 1 : faults.length > 0 ? 75 : 0,
    };
  }

  #parkedProblem({ file, offset, key, request, reason, detail }: Parked, count: number): Problem {
    const { spool } = this.route.state;
    const cause = clip(detail, 200);
    if (file !== undefined) {
      const path = `${spool.directory}/${file}`;
      return problem(path, reason, `Parked the line at byte ${offset}. ${cause}`);
    }
    const what = count > 1 ? `${request}, a request of ${count} records` : key;
    const to = this.destination === null ? "" : ` for ${this.destination}`;
    return problem(spoolPath(spool), reason, `Parked ${what}${to}: ${cause}`);
  }
}
