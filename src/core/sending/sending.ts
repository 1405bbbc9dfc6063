import type { Destination } from "../destination.ts";
import { usageError } from "../errors.ts";
import type { Seams } from "../seams.ts";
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

  constructor(seams: Seams, destination: Destination, options: SendingOptions) {
    this.seams = seams;
    this.destination = destination;
    this.options = options;
    this.pace = new Pace(seams.clock, options);
    this.policy = new OutcomePolicy(options);
    this.lanes = this.windowRequests = options.concurrency ?? 1;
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

  prepare(lane: number): ReturnType<NonNullable<Destination["prepare"]>> {
    return this.destination.prepare?.(lane, this.mayReuse && this.policy.trustsReuse) ?? null;
  }
}
