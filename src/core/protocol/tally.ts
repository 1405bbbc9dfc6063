import { PARKED_NAMED_PER_PASS } from "../base/limits.ts";
import { isNotice, type Problem, problem, problemFrom } from "../base/problems.ts";
import { clip } from "../base/text.ts";
import type { Parked } from "../store/parked.ts";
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
  /** Whether the pass changed anything. */
  worked = false;
  readonly route: Route;
  readonly #problems = new Map<string, Problem>();

  constructor(route: Route) {
    this.route = route;
  }

  /** Each step of a pass may meet the same problem, and it is told once. */
  report(problems: readonly Problem[]): void {
    for (const found of problems) this.#problems.set(`${found.path}\n${found.message}`, found);
  }

  countParked(records: readonly Parked[]): void {
    const named = records.slice(0, Math.max(0, PARKED_NAMED_PER_PASS - this.parked));
    this.report(named.map((record) => parkedProblem(this.route, record)));
    this.parked += records.length;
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
    const { delivered, parked, duplicates } = this;
    const problems = [...this.#problems.values()];
    const faults = problems.filter((found) => !isNotice(found));
    const needsPerson = faults.some(({ reason }) => reason !== "unavailable");
    return {
      status: needsPerson ? "attention" : status,
      delivered,
      parked,
      duplicates,
      problems,
      exitStatus: needsPerson ? 1 : faults.length > 0 ? 75 : 0,
    };
  }
}

function parkedProblem(route: Route, { file, offset, key, reason, detail }: Parked): Problem {
  return file === undefined
    ? problem(route.path, reason, `Parked ${key}: ${clip(detail, 200)}`)
    : problem(
      `${route.state.spool.directory}/${file}`,
      reason,
      `Parked the line at byte ${offset}. ${clip(detail, 200)}`,
    );
}
