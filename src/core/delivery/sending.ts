import type { Destination } from "../base/destination.ts";
import { usageError } from "../base/errors.ts";
import type { Seams } from "../base/seams.ts";
import type { Batch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import type { SendingOptions } from "./options.ts";
import { OutcomePolicy } from "./outcomes.ts";
import { Pace } from "./pace.ts";

/** What a drain's sending carries from one batch to the next. */
export class Sending {
  readonly seams: Seams;
  readonly destination: Destination;
  readonly options: SendingOptions;
  readonly pace: Pace;
  readonly policy: OutcomePolicy;
  readonly lanes: number;
  /** How many requests the next reservation covers. */
  windowRequests: number;
  /** False while an earlier pass's distrust of reused connections lasts. */
  mayReuse = true;
  /** What marks call the destination. Set once the route's binding has been checked. */
  sentTo: string | undefined;
  #hasProbed = false;

  constructor(seams: Seams, destination: Destination, options: SendingOptions) {
    this.seams = seams;
    this.destination = destination;
    this.options = destination.dropsRepeatsOf ? { ...options, idempotent: true } : options;
    this.pace = new Pace(seams.clock, options);
    this.policy = new OutcomePolicy(seams.clock, destination, this.options, this.pace);
    this.lanes = this.windowRequests = options.concurrency ?? destination.defaultConcurrency ?? 1;
    if (destination.position && this.lanes > 1) {
      throw usageError("A file is written one request at a time. Drop --concurrency.");
    }
  }

  /** Whether nothing new may start, whatever is left of the budget of records. */
  get isStopped(): boolean {
    return this.policy.halt !== null || this.pace.isOver;
  }

  get wantsMore(): boolean {
    return !this.isStopped && this.pace.recordsLeft > 0;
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

  /** After an outage, halts the pass unless the destination seems to be back. */
  async probe(): Promise<void> {
    if (this.#hasProbed || !this.policy.trial.wantsProbe(this.seams.clock.nowMs() / 1000)) return;
    this.#hasProbed = true;
    const refusal = await this.destination.probe?.(null);
    if (refusal) this.policy.refused(refusal);
  }

  prepare(lane: number): ReturnType<NonNullable<Destination["prepare"]>> {
    return this.destination.prepare?.(lane, this.mayReuse && this.policy.trustsReuse, null) ?? null;
  }
}
