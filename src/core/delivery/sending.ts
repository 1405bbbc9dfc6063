import type { Destination } from "../base/destination.ts";
import { usageError } from "../base/errors.ts";
import type { Seams } from "../base/seams.ts";
import type { Batch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { Budget } from "./budget.ts";
import type { SendingOptions } from "./options.ts";
import { OutcomePolicy } from "./outcomes.ts";
import { Pace } from "./pace.ts";

/** What a drain's sending carries from one batch to the next. */
export class Sending {
  readonly seams: Seams;
  readonly destination: Destination;
  readonly options: SendingOptions;
  readonly budget: Budget;
  /** These two are the route's. A partition has its own. */
  readonly pace: Pace;
  readonly policy: OutcomePolicy;
  readonly lanes: number;
  /** The most records in a request. */
  readonly batchSize: number;
  /** False while an earlier pass's distrust of reused connections lasts. */
  mayReuse = true;
  /** What marks call the destination. Set once the route's binding has been checked. */
  sentTo: string | undefined;

  constructor(seams: Seams, destination: Destination, options: SendingOptions) {
    this.seams = seams;
    this.destination = destination;
    this.options = destination.dropsRepeatsOf ? { ...options, idempotent: true } : options;
    this.budget = new Budget(seams.clock, options);
    this.pace = new Pace(seams.clock, options.rate, this.budget.deadlineMs);
    this.policy = new OutcomePolicy(seams.clock, destination, this.options, this.pace);
    this.lanes = options.concurrency ?? destination.defaultConcurrency ?? 1;
    const { batch = destination.defaultBatch ?? 1, rate = Infinity } = options;
    this.batchSize = Math.max(1, Math.min(batch, Math.floor(rate)));
    if (destination.position && this.lanes > 1) {
      throw usageError("A file is written one request at a time. Drop --concurrency.");
    }
  }

  /** Whether nothing new may start, whatever is left of the budget of records. */
  get isStopped(): boolean {
    return this.policy.halt !== null || this.budget.isOver || this.pace.isPastDeadline;
  }

  get wantsMore(): boolean {
    return !this.isStopped && this.budget.recordsLeft > 0;
  }

  /**
   * A record's `attempt`. To a store, any above 1 says that a key which is taken is this record's
   * own. That is not so of a known conflict, nor if the earlier attempts went somewhere else.
   */
  attemptOf({ notes }: Batch, ledger: Ledger, index: number): number {
    const { attempts, sentTo = this.sentTo } = ledger.doubt(index);
    if (attempts === 0 || this.destination.dropsRepeatsOf !== "records") return attempts + 1;
    return sentTo !== this.sentTo || notes[index]?.wasConflict ? 1 : attempts + 1;
  }
}
