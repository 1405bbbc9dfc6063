/** Following: one ordinary pass after another, with a sleep between them that a write ends. */
import type { Destination } from "../../core/base/destination.ts";
import { usageError } from "../../core/base/errors.ts";
import {
  MAX_LOOK_MS,
  MIN_LOOK_MS,
  RESTS_PER_LOOK,
  STALLED_PAUSE_MS,
} from "../../core/base/limits.ts";
import { asSpoolboxError, type Problem, ProblemError } from "../../core/base/problems.ts";
import type { Seams } from "../../core/base/seams.ts";
import type { DrainSettings } from "../../core/commands/drain/drain.ts";
import type { PassReport } from "../../core/protocol/tally.ts";
import type { Target } from "../../destinations/mod.ts";
import { Alarm } from "./alarm.ts";
import { KeptDestination } from "./kept_destination.ts";
import { News } from "./news.ts";
import { OwnRoute } from "./own_route.ts";
import { Watches } from "./watches.ts";

/** All that was done between the start of a run and its end. */
export interface RunReport {
  /** Records delivered. */
  delivered: number;
  /** Records parked. */
  parked: number;
  /** Records dropped as repeats of an id. */
  duplicates: number;
  /** Records that `where` or `keepKeys` left out. */
  skipped: number;
}

/** What one pass of a follower has, in place of the options that it was started with. */
export interface PassChanges {
  signal: { readonly aborted: boolean };
  ignoreBackoff?: undefined;
  retarget?: undefined;
}

/**
 * These hold until a pass has run. Were they kept, a destination that is down would be tried at every
 * write, and a later tick's new destination or `--drop-key` would be undone.
 */
const SPENT = { ignoreBackoff: undefined, retarget: undefined };

export interface Following {
  signal: AbortSignal;
  /** One pass. `keep` is given the way to open the destination, and may give one that is open. */
  pass(
    seams: Seams,
    changes: PassChanges,
    keep: (open: () => Destination) => Destination,
  ): Promise<PassReport>;
  /** After each pass, with those of its problems that the passes before did not have. */
  tell(report: PassReport, news: Problem[]): void | Promise<void>;
  /** A first pass that is refused is one more problem, as a later one is, and does not throw. */
  outlivesRefusal?: boolean;
}

/** Why a pass is made. */
type Cause = "work" | "timer";

type Options = DrainSettings & { to?: Target | undefined };

export function checkMayFollow({ dryRun }: Options): void {
  if (dryRun) throw usageError("A dry run cannot follow. Drop --dry-run or --follow.");
}

export class Follower {
  /** Why it has stopped, if its route was removed. */
  removal: Problem | undefined;
  readonly #seams: Seams;
  readonly #spool: string;
  readonly #options: Options;
  readonly #how: Following;
  readonly #alarm: Alarm;
  readonly #watches: Watches;
  readonly #kept: KeptDestination;
  readonly #route: OwnRoute;
  #hasRun = false;
  #spent: Partial<typeof SPENT> = {};
  /** How long the last two passes that found nothing took. One alone may have been held up. */
  #lookMs: [number, number] = [0, 0];
  /** Passes in a row that left work undone, and did none. */
  #stalls = 0;

  constructor(seams: Seams, spool: string, options: Options, how: Following) {
    checkMayFollow(options);
    this.#seams = seams;
    this.#spool = spool;
    this.#options = options;
    this.#how = how;
    this.#route = new OwnRoute(seams, spool, options);
    this.#alarm = new Alarm(how.signal);
    this.#watches = new Watches(seams, spool, options, this.#alarm.ring);
    this.#kept = new KeptDestination(seams, options);
  }

  /** Asks for a pass, as a write to the spool does. */
  wake(): void {
    this.#alarm.ring();
  }

  /** Until the signal. Requests that are in flight then finish, and are settled. */
  async run(): Promise<RunReport> {
    const total: RunReport = { delivered: 0, parked: 0, duplicates: 0, skipped: 0 };
    const news = new News();
    const { clock } = this.#seams;
    let cause: Cause = "work";
    try {
      while (!this.#how.signal.aborted) {
        const startedMs = clock.monotonicMs();
        if (this.#watches.isStale) await this.#watches.renew();
        this.#alarm.hasRung = this.#watches.isStale;
        const report = await this.#pass();
        if (!hasMoved(report)) this.#lookMs = [this.#lookMs[1], clock.monotonicMs() - startedMs];
        else if (cause === "timer") this.#renewWatches();
        for (const count of ["delivered", "parked", "duplicates", "skipped"] as const) {
          total[count] += report[count] ?? 0;
        }
        this.removal = report.problems.find(({ reason }) => reason === "removed");
        await this.#how.tell(report, news.among(report));
        if (this.removal) break;
        // A pipe whose reader has gone never mends, and each later record would be parked.
        if (this.#options.to === "-" && report.problems.some(isBrokenPipe)) break;
        cause = await this.#rest(report);
      }
    } finally {
      this.#watches.close();
      await this.#kept.close();
    }
    return total;
  }

  /** A look has found what no watch told of, so one may be dead. Another pass covers the gap. */
  #renewWatches(): void {
    this.#watches.close();
    this.#watches.isStale = true;
    this.wake();
  }

  async #pass(): Promise<PassReport> {
    const { signal, outlivesRefusal } = this.#how;
    await this.#kept.closeIfStale();
    let report: PassReport;
    try {
      const seams = this.#route.seamsForPass();
      report = await this.#how.pass(
        seams,
        { signal, ...this.#spent },
        (open) => this.#kept.take(open),
      );
    } catch (error) {
      // A token's file may be empty for a moment while it is rotated, or the spool's disk away.
      if (!this.#hasRun && !outlivesRefusal) throw error;
      const { code, message } = asSpoolboxError(error);
      const problems: Problem[] = error instanceof ProblemError && code === "removed"
        ? [error.problem]
        : [{ path: this.#spool, reason: "refused", message }];
      await this.#kept.close();
      return {
        status: "attention",
        delivered: 0,
        parked: 0,
        duplicates: 0,
        problems,
        exitStatus: 1,
      };
    }
    this.#hasRun = true;
    if (report.status !== "busy") this.#spent = SPENT;
    await this.#kept.afterPass(report);
    return report;
  }

  async #rest(report: PassReport): Promise<Cause> {
    const { status, exitStatus, retryInSeconds = Infinity } = report;
    const { maxRecords, maxSeconds } = this.#options;
    // With a problem, the status does not say whether the pass stopped at its budget.
    const mayHaveMore = status === "more" ||
      status === "attention" && (maxRecords ?? maxSeconds) !== undefined;
    const isLeftUndone = status === "more" || status === "busy";
    this.#stalls = isLeftUndone && !hasMoved(report) ? this.#stalls + 1 : 0;
    if (mayHaveMore && hasMoved(report)) return "work";

    const { clock } = this.#seams;
    const dueMs = clock.monotonicMs() + Math.min(
      Math.max(MIN_LOOK_MS, RESTS_PER_LOOK * Math.min(...this.#lookMs)),
      MAX_LOOK_MS,
      retryInSeconds * 1000,
      isLeftUndone ? STALLED_PAUSE_MS * 2 ** (this.#stalls - 1) : Infinity,
    );
    if (!hasMoved(report) && (isLeftUndone || exitStatus !== 0)) {
      await this.#alarm.sleep(STALLED_PAUSE_MS, { heedsRings: false });
    }
    while (!this.#alarm.hasRung && !this.#how.signal.aborted) {
      const leftMs = dueMs - clock.monotonicMs();
      if (leftMs <= 0) {
        this.#watches.isStale = true;
        return "timer";
      }
      await this.#alarm.sleep(Math.min(leftMs, this.#kept.msLeft), { heedsRings: true });
      if (this.#kept.msLeft <= 0) await this.#kept.close();
    }
    return "work";
  }
}

function hasMoved({ delivered, parked, duplicates, skipped = 0 }: PassReport): boolean {
  return delivered + parked + duplicates + skipped > 0;
}

function isBrokenPipe({ reason }: Problem): boolean {
  return reason === "unknown" || reason === "unavailable";
}
