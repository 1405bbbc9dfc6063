/** One request: its reservation, its `sending` mark, the send, and its outcome. */
import { filesDirectory, openAttachments } from "../../attach/attachments.ts";
import { DELIVERED, type Refusal, type Result } from "../../base/destination.ts";
import { assert } from "../../base/errors.ts";
import { removeTree } from "../../base/io.ts";
import { LONGEST_NAP_MS } from "../../base/limits.ts";
import type { OutcomePolicy } from "../../delivery/outcomes.ts";
import type { Partition } from "../../delivery/partitions/partition.ts";
import type { Rota } from "../../delivery/partitions/rota.ts";
import type { Planner } from "../../delivery/planner.ts";
import { BatchRequest } from "../../delivery/request.ts";
import { checked, isList } from "../../delivery/results.ts";
import type { Sending } from "../../delivery/sending.ts";
import type { Turn } from "../../delivery/turn.ts";
import { Windows } from "../../delivery/windows.ts";
import { type Mark, parkMark } from "../../store/batches/marks.ts";
import type { MarksWriter } from "../../store/batches/marks_file.ts";
import type { Tally } from "../tally.ts";

export class Sender {
  readonly windows: Windows;

  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #rota: Rota;
  readonly #turns: ReadonlyMap<number, Turn>;
  /** An outcome and the next `sending` go out in one write, and nothing is awaited in between. */
  #unflushed: MarksWriter | null = null;

  constructor(tally: Tally, sending: Sending, rota: Rota, turns: ReadonlyMap<number, Turn>) {
    this.windows = new Windows(sending);
    this.#tally = tally;
    this.#sending = sending;
    this.#rota = rota;
    this.#turns = turns;
  }

  /** Null if the lane can send now. After a promise it must ask again. */
  getReady(lane: number, partition: Partition, planner: Planner): Promise<void> | null {
    const { budget, policy } = this.#sending;
    // Reading the clock costs, and a window is short enough for a signal to wait out.
    const breath = planner.unreserved === null ? null : budget.breathe();
    const wait = breath ?? (partition.isWhole ? null : this.#routePause()) ??
      this.#probe(policy, partition) ??
      this.#probe(partition.policy, partition) ?? this.#prepare(lane, partition);
    return wait && this.#flushedDuring(wait);
  }

  /** The next request, durably reserved; null if a record was parked in its place. */
  take(
    lane: number,
    partition: Partition,
    planner: Planner,
    atWork: readonly (Partition | null)[],
  ): BatchRequest | null {
    const { turn, unreserved } = planner;
    if (unreserved !== null) {
      const unfit = planner.unfitAt(unreserved);
      if (unfit) {
        const mark = parkMark({ from: unreserved, to: unreserved + 1 }, unfit.reason, unfit.detail);
        this.#add(partition, turn, mark);
        return null;
      }
      this.windows.open((requests) => this.#rota.plan(partition, requests, atWork));
    }
    const from = planner.take();
    const attempt = this.#sending.attemptOf(turn.batch, turn.marks.ledger, from);
    const request = new BatchRequest(turn, from, lane, attempt, partition.name);
    partition.ratePace.charge(request.count);
    planner.inFlight++;
    turn.inFlight++;
    return request;
  }

  send({ marks }: Turn, request: BatchRequest): Result | Promise<Result> {
    const { destination } = this.#sending;
    const { ledger } = marks;
    assert(ledger.reservations.length > 0, "a request is reserved before it is sent");
    assert(ledger.stateOf(request.from) === "waiting", "only what waits is sent");
    if (this.#unflushed !== marks) this.flush();
    marks.add({ kind: "sending", from: request.from, to: request.to });
    marks.flush();
    this.#unflushed = null;
    const result = destination.send(request);
    if (!destination.reconcile) return result;
    return Promise.resolve(result).then(async (given) => {
      const first = checked(given, request.count);
      const isUnknown = !isList(first) && first.kind === "unknown";
      return isUnknown && await destination.reconcile!(request.key) ? DELIVERED : first;
    });
  }

  async sendWithFiles(
    partition: Partition,
    planner: Planner,
    request: BatchRequest,
  ): Promise<void> {
    const { turn } = planner;
    const { route, number, batch } = turn;
    this.flush();
    const opened = await openAttachments(route.state, batch.notes[request.from]!);
    if ("reason" in opened) {
      this.#add(partition, turn, parkMark(request, opened.reason, opened.detail));
      landed(planner);
      return this.flush();
    }
    try {
      request.files = opened.files;
      // Checking the files takes time, and a connection may have been closed meanwhile.
      for (let wait; (wait = this.#prepare(request.lane, partition));) {
        if (await wait === "ready") continue;
        planner.again(request);
        return landed(planner);
      }
      this.record(partition, planner, request, await this.send(turn, request));
      this.flush();
    } finally {
      opened.release();
      removeTree(route.seams.files, filesDirectory(route, number, request.from));
    }
  }

  record(partition: Partition, planner: Planner, request: BatchRequest, result: Result): void {
    const { turn } = planner;
    const { ledger } = turn.marks;
    const { policy } = partition;
    const { from, to, count, body } = request;
    const sent = { batch: turn.number, ledger, from, to, bytes: body.length };
    const { mark, next } = policy.judge(sent, checked(result, count));
    const before = ledger.delivered;
    this.#add(partition, turn, mark);
    landed(planner);
    this.#tally.delivered += ledger.delivered - before;
    partition.settled += ledger.delivered - before;
    this.#rota.outage.heard(partition, ledger.delivered > before);
    if (next === "halve") planner.halve(request);
    else if (next === "again") planner.again(request);
    else if (next === "rest_again") planner.restAgain(request);
    // Otherwise a request that always fails could use up every pass's budget.
    else if (next === "pass_over") this.#sending.budget.recordsLeft += count;
    // So could a few dead partitions.
    if (policy.halt && !partition.isWhole) {
      this.#sending.budget.recordsLeft += ledger.unsettled(request).length;
    }
    const due = policy.suspects.takeDue();
    const itsTurn = due && this.#turns.get(due.batch);
    if (itsTurn) partition.goBackTo(itsTurn, due);
  }

  /** After this, every outcome so far survives a kill. */
  flush(): void {
    this.#unflushed?.flush();
    this.#unflushed = null;
  }

  #add(partition: Partition, { marks, number }: Turn, mark: Mark): void {
    if (this.#unflushed !== marks) this.flush();
    const { length } = marks.ledger.unexported;
    marks.add(mark);
    this.#unflushed = marks;
    const { unexported } = marks.ledger;
    for (let at = length; at < unexported.length; at++) {
      partition.noteParked(number, unexported[at]!.members.length);
    }
  }

  async #flushedDuring(wait: Promise<unknown>): Promise<void> {
    try {
      this.flush();
    } finally {
      await wait;
    }
  }

  /** After an outage, halts the route or the partition unless the destination seems to be back. */
  #probe(policy: OutcomePolicy, partition: Partition): Promise<unknown> | null {
    const { destination, seams: { clock } } = this.#sending;
    if (!policy.trial.isAfterOutage || !policy.trial.takeProbe(clock.nowMs() / 1000)) return null;
    return destination.probe?.(partition.name).then((refusal) =>
      refusal && policy.refused(refusal)
    ) ?? null;
  }

  #prepare(lane: number, partition: Partition): Promise<"ready" | "refused"> | null {
    const { destination, mayReuse, policy } = this.#sending;
    const wait = destination.prepare?.(lane, mayReuse && policy.trustsReuse, partition.name);
    return wait?.then((refusal) => refusal ? this.#refused(partition, refusal) : "ready") ?? null;
  }

  /** If all partitions are at one host, a connection that fails for one would fail for the rest. */
  #refused(partition: Partition, refusal: Refusal): "refused" {
    const { destination, policy } = this.#sending;
    (destination.hasHostPerPartition ? partition.policy : policy).refused(refusal);
    this.#rota.outage.heard(partition, false);
    return "refused";
  }

  /** A partition's own pauses leave its lane to others. The route's are for all of them. */
  #routePause(): Promise<void> | null {
    const { pace, seams: { clock } } = this.#sending;
    const untilMs = pace.pausedUntilMs();
    return untilMs === null
      ? null
      : clock.sleep(Math.min(untilMs - clock.monotonicMs(), LONGEST_NAP_MS));
  }
}

function landed(planner: Planner): void {
  planner.inFlight--;
  planner.turn.inFlight--;
}
