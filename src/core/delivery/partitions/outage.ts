/**
 * Tells a destination that is down from some partitions that are. The first hundred in line may all
 * be dead customers, so failures in a row prove nothing until others, picked at random, fail too.
 */
import { FAILURES_BEFORE_SAMPLING, MAX_SAMPLES } from "../../base/limits.ts";
import { plural } from "../../base/text.ts";
import type { PartitionId } from "../../store/batches/partitions.ts";
import type { Backoff } from "../../store/route/route.ts";
import type { Halt } from "../outcomes.ts";
import type { Sending } from "../sending.ts";
import type { Partition } from "./partition.ts";

export class Outage {
  /** While it is set, `choose` says which partition goes next. */
  isSuspected = false;

  readonly #sending: Sending;
  /** Since the last success; not those that were known to be failing. */
  readonly #failed = new Set<PartitionId>();
  #samples: Partition[] = [];
  #rounds = 1;
  #samplesARound = FAILURES_BEFORE_SAMPLING;
  /** Spares a search at each request, when all that are ready were failing before. */
  #mayHaveUntried = true;

  constructor(sending: Sending) {
    this.#sending = sending;
  }

  /**
   * The last pass ended with the route halted. Where a try costs no record, each pass makes twice
   * as many, so that a hundred dead partitions with no others beside them are soon known.
   */
  resume({ failures, reason }: Backoff): void {
    this.isSuspected = true;
    if (reason === "unknown") return;
    this.#samplesARound = Math.min(FAILURES_BEFORE_SAMPLING * 2 ** failures, MAX_SAMPLES);
  }

  /**
   * Call when every sample has failed. Gives true once, for the pass to take in another batch: all
   * of this one may be for the dead.
   */
  goFurther(): boolean {
    return this.#rounds++ === 1;
  }

  gotPartitions(): void {
    this.#mayHaveUntried = true;
  }

  /** Call after each answer. What a partition has learnt of the destination, the route learns too. */
  heard(partition: Partition, tookAny: boolean): void {
    const { policy: ofRoute, pace } = this.#sending;
    const { policy } = partition;
    ofRoute.mayHaveArrived ||= policy.mayHaveArrived;
    ofRoute.trustsReuse &&= policy.trustsReuse;
    if (tookAny) {
      ofRoute.succeeded();
      pace.madeProgress();
      if (this.isSuspected || this.#failed.size > 0) this.#forget();
    } else if (
      (policy.halt || policy.rejectionsInARow > 0) && !partition.backoff && !partition.isWhole
    ) {
      this.#failed.add(partition.id);
      if (this.#failed.size >= FAILURES_BEFORE_SAMPLING) this.isSuspected = true;
    }
  }

  /** The place in `ready` of the one to try; -1 if the samples must be heard first. */
  choose(ready: readonly Partition[]): number {
    const { policy, seams } = this.#sending;
    const isUntried = (partition: Partition): boolean => !this.#failed.has(partition.id);
    this.#samples = this.#samples.filter((each) => each.hasWork || !isUntried(each));
    const goesOn = (each: Partition): boolean =>
      each.isWhole || isUntried(each) && this.#samples.includes(each);
    // In a trial, each failure may have parked a record.
    const most = this.#rounds * (policy.trial.isOn ? 1 : this.#samplesARound);
    if (this.#samples.length >= most) return ready.findIndex(goesOn);
    const untried = this.#mayHaveUntried
      ? ready.filter((each) => !each.backoff && isUntried(each))
      : [];
    this.#mayHaveUntried = untried.length > 0;
    if (untried.length === 0) return 0;
    // The first in line; then the newest, which is least likely to be in a run of dead ones.
    const place = [0, -1][this.#samples.length % this.#samplesARound] ??
      parseInt(seams.random.hex(3), 16) % untried.length;
    const chosen = untried.at(place)!;
    if (!this.#samples.includes(chosen)) this.#samples.push(chosen);
    return ready.indexOf(chosen);
  }

  /** Every sample has failed, so the route halts as if it had no partitions. */
  declare(): void {
    const { policy } = this.#sending;
    const count = this.#failed.size;
    const { policy: last } = this.#samples.at(-1)!;
    const halt: Halt = last.halt ??
      { reason: "rejecting", detail: "It rejected them", exitStatus: 1 };
    const { outageAt } = last.trial.causes;
    if (outageAt !== undefined) policy.trial.foundOutage(outageAt);
    if (halt.reason === "rejecting") policy.trial.foundRejecting();
    const detail = `${plural(count, "partition")} failed in a row. ${halt.detail}`;
    // One customer's Retry-After is not for the others.
    policy.halt ??= { ...halt, detail, retryAfterSeconds: undefined };
  }

  #forget(): void {
    this.isSuspected = false;
    this.#failed.clear();
    this.#samples = [];
    this.#rounds = 1;
    this.#mayHaveUntried = true;
  }
}
