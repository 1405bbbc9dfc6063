/** Step 4: send a claimed batch, with no lock but the drain's own. */
import { filesDirectory, openAttachments } from "../attach/attachments.ts";
import { DELIVERED, type Result } from "../base/destination.ts";
import { assert } from "../base/errors.ts";
import { removeTree } from "../base/io.ts";
import { hasFiles, Planner } from "../delivery/planner.ts";
import { BatchRequest, type Claimed } from "../delivery/request.ts";
import { checked, isList } from "../delivery/results.ts";
import type { Sending } from "../delivery/sending.ts";
import type { Batch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { type Mark, parkMark } from "../store/batches/marks.ts";
import type { Tally } from "./tally.ts";

/**
 * Gives whether it stopped early, for the pass to retry a request of another batch and come back.
 *
 * @param isReturn The pass has been through this batch, and is back for what it passed over.
 */
export async function sendBatch(
  tally: Tally,
  sending: Sending,
  claimed: Claimed,
  isReturn: boolean,
): Promise<boolean> {
  for (const mark of unsendable(sending, claimed)) claimed.marks.add(mark);
  const planner = new Planner(sending, claimed.batch, claimed.marks);
  if (isReturn) planner.skipAll();
  const sender = new Sender(tally, sending, claimed, planner);
  // One request at a time, until the destination has taken one.
  if (sending.policy.trial.isOn) {
    claimed.marks.flush();
    if (planner.hasNext) await sending.probe();
    await sender.run(0, true);
  }
  const lanes = Array.from({ length: sending.lanes }, (_, lane) => sender.run(lane));
  // Even after a failure, what is in flight is awaited before anything is closed.
  for (const result of await Promise.allSettled(lanes)) {
    if (result.status === "rejected") throw result.reason;
  }
  const { route, number, hasScratch } = claimed;
  if (hasScratch) removeTree(route.seams.files, `${route.directory("files")}/${number}`);
  return sender.makesWay && !isReturn;
}

class Sender {
  makesWay = false;
  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #claimed: Claimed;
  readonly #planner: Planner;
  #hasFailed = false;

  constructor(tally: Tally, sending: Sending, claimed: Claimed, planner: Planner) {
    this.#tally = tally;
    this.#sending = sending;
    this.#claimed = claimed;
    this.#planner = planner;
    this.#goBackToSuspects();
  }

  /** An outcome and the next `sending` go out in one write, and nothing is awaited in between. */
  async run(lane: number, isTrial = false): Promise<void> {
    const sending = this.#sending;
    const { marks, batch } = this.#claimed;
    const { notes } = batch;
    try {
      while (!this.#hasFailed && !sending.isStopped && this.#planner.hasNext) {
        if (this.makesWay || isTrial && !sending.policy.trial.isOn) break;
        // Reading the clock costs, and a window is short enough for a signal to wait out.
        const mayPause = sending.pace.mayDelay || this.#planner.isAtWindowEnd;
        const wait = (mayPause ? sending.pace.pause() : null) ?? sending.prepare(lane);
        if (wait) {
          try {
            marks.flush();
          } finally {
            const refusal = await wait;
            if (refusal) sending.policy.refused(refusal);
          }
          continue;
        }
        const from = this.#planner.take();
        const attempt = sending.attemptOf(batch, marks.ledger, from);
        const request = new BatchRequest(this.#claimed, from, lane, attempt);
        sending.pace.charge(request.count);
        if (notes.length > 0 && hasFiles(notes[request.from])) {
          await this.#sendWithFiles(request);
          continue;
        }
        const outcome = this.#send(request);
        this.#record(request, outcome instanceof Promise ? await outcome : outcome);
      }
      marks.flush();
    } catch (error) {
      this.#hasFailed = true;
      throw error;
    }
  }

  #send(request: BatchRequest): Result | Promise<Result> {
    const { destination } = this.#sending;
    const { marks } = this.#claimed;
    const { ledger } = marks;
    assert(ledger.reservations.length > 0, "a request is reserved before it is sent");
    assert(ledger.stateOf(request.from) === "waiting", "only what waits is sent");
    marks.add({ kind: "sending", from: request.from, to: request.to });
    marks.flush();
    const result = destination.send(request);
    if (!destination.reconcile) return result;
    return Promise.resolve(result).then(async (given) => {
      const first = checked(given, request.count);
      const isUnknown = !isList(first) && first.kind === "unknown";
      return isUnknown && await destination.reconcile!(request.key) ? DELIVERED : first;
    });
  }

  async #sendWithFiles(request: BatchRequest): Promise<void> {
    const { route, number, batch, marks } = this.#claimed;
    marks.flush();
    const opened = await openAttachments(route.state, batch.notes[request.from]!);
    if ("reason" in opened) return marks.add(parkMark(request, opened.reason, opened.detail));
    try {
      request.files = opened.files;
      // Checking the files takes time, and a connection may have been closed meanwhile.
      for (let wait; (wait = this.#sending.prepare(request.lane));) {
        const refusal = await wait;
        if (!refusal) continue;
        if (this.#sending.policy.refused(refusal)) this.#planner.again(request);
        return;
      }
      this.#record(request, await this.#send(request));
      marks.flush();
    } finally {
      opened.release();
      removeTree(route.seams.files, filesDirectory(route, number, request.from));
    }
  }

  #record(request: BatchRequest, result: Result): void {
    const { number: batch, marks } = this.#claimed;
    const { policy, pace } = this.#sending;
    const { from, to, count, body } = request;
    const sent = { batch, ledger: marks.ledger, from, to, bytes: body.length };
    const { mark, next } = policy.judge(sent, checked(result, count));
    const before = marks.ledger.delivered;
    marks.add(mark);
    this.#tally.delivered += marks.ledger.delivered - before;
    if (next === "halve") this.#planner.halve(request);
    else if (next === "again") this.#planner.again(request);
    else if (next === "rest_again") this.#planner.restAgain(request);
    else if (next === "make_way") this.makesWay = true;
    // Otherwise a request that always fails could use up every pass's budget.
    else if (next === "pass_over") pace.recordsLeft += count;
    // Another lane may have passed a request over since, and then the batch carries on.
    if (this.makesWay && policy.suspects.hasAnyIn(batch)) this.makesWay = false;
    this.#goBackToSuspects();
  }

  #goBackToSuspects(): void {
    const { number, marks } = this.#claimed;
    const { suspects } = this.#sending.policy;
    if (!suspects.hasDue(number)) return;
    for (const span of suspects.takeDue(number, marks.ledger)) this.#planner.goBackTo(span);
  }
}

/** Marks for the waiting records that this pass will not send. Each is applied before the next. */
function* unsendable(sending: Sending, { batch, marks }: Claimed): Generator<Mark> {
  const { ledger } = marks;
  const { destination, options, seams } = sending;
  if (options.maxAgeSeconds !== undefined) {
    yield* expired(batch, ledger, seams.clock.nowMs() / 1000 - options.maxAgeSeconds);
  }
  if (destination.carriesFiles) return;
  for (const [from, note] of batch.notes.entries()) {
    if (!hasFiles(note) || ledger.isFinal(from)) continue;
    const detail = `It has files, which ${destination.label} cannot carry`;
    yield parkMark({ from, to: from + 1 }, "files_unsupported", detail);
  }
}

/** `--max-age`. A request that may have arrived is parked whole or not at all, so that it keeps its key. */
function* expired({ notes }: Batch, ledger: Ledger, oldest: number): Generator<Mark> {
  const { sources, writtenAt } = ledger.header;
  const isOld = new Uint8Array(ledger.count).fill(Number(writtenAt < oldest));
  sources.forEach((source, i) =>
    isOld.fill(Number(source.writtenAt < oldest), source.first, sources[i + 1]?.first)
  );
  // A later `send` makes the whole file look fresh, so each of its records has its own time.
  notes.forEach((note, index) => {
    if ((note?.queuedAt ?? Infinity) < oldest) isOld[index] = 1;
  });
  for (let { from, to } of ledger.waiting()) {
    const isDoubted = ledger.doubt(from).attempts > 0;
    if (isOld.subarray(from, to).includes(0)) continue;
    while (!isDoubted && isOld[to] && !ledger.isFinal(to) && ledger.doubt(to).attempts === 0) to++;
    const caveat = isDoubted ? "; an earlier attempt may have arrived" : "";
    yield parkMark({ from, to }, "expired", `It is older than --max-age${caveat}`);
  }
}
