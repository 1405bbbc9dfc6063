/** Step 4: send a claimed batch, with no lock but the drain's own. */
import type { Outcome } from "../destination.ts";
import { removeTree } from "../io.ts";
import type { Mark } from "../outbox/marks.ts";
import { openAttachments } from "../scope/attachments.ts";
import { expired } from "../sending/expiry.ts";
import { parkMark } from "../sending/outcomes.ts";
import { hasFiles, Planner } from "../sending/planner.ts";
import { BatchRequest, type Claimed, filesDirectory } from "../sending/request.ts";
import type { Sending } from "../sending/sending.ts";
import type { Tally } from "./tally.ts";

export async function sendBatch(tally: Tally, sending: Sending, claimed: Claimed): Promise<void> {
  for (const mark of unsendable(sending, claimed)) claimed.marks.add(mark);
  const sender = new Sender(tally, sending, claimed);
  const lanes = Array.from({ length: sending.lanes }, (_, lane) => sender.run(lane));
  // Even after a failure, what is in flight is awaited before anything is closed.
  for (const result of await Promise.allSettled(lanes)) {
    if (result.status === "rejected") throw result.reason;
  }
}

class Sender {
  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #claimed: Claimed;
  readonly #planner: Planner;
  #hasFailed = false;

  constructor(tally: Tally, sending: Sending, claimed: Claimed) {
    this.#tally = tally;
    this.#sending = sending;
    this.#claimed = claimed;
    this.#planner = new Planner(sending, claimed.batch, claimed.marks);
  }

  /** An outcome and the next `sending` go out in one write, and nothing is awaited in between. */
  async run(lane: number): Promise<void> {
    const sending = this.#sending;
    const { marks, batch: { notes } } = this.#claimed;
    try {
      while (!this.#hasFailed && !sending.isStopped && this.#planner.hasNext) {
        // Reading the clock costs, and a window is short enough for a signal to wait out.
        const mayPause = sending.options.rate !== undefined || this.#planner.isAtWindowEnd;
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
        const request = new BatchRequest(this.#claimed, this.#planner.take(), lane);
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

  #send(request: BatchRequest): Outcome | Promise<Outcome> {
    const { destination } = this.#sending;
    const { marks } = this.#claimed;
    marks.add({ kind: "sending", from: request.from, to: request.to });
    marks.flush();
    const outcome = destination.send(request);
    if (!destination.reconcile) return outcome;
    return Promise.resolve(outcome).then(async (first): Promise<Outcome> =>
      first.kind === "unknown" && await destination.reconcile!(request.key)
        ? { kind: "delivered" }
        : first
    );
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
        if (refusal) return this.#sending.policy.refused(refusal);
      }
      this.#record(request, await this.#send(request));
      marks.flush();
    } finally {
      opened.release();
      removeTree(route.seams.files, filesDirectory(route, number, request.from));
    }
  }

  #record(request: BatchRequest, outcome: Outcome): void {
    const { number, marks } = this.#claimed;
    const { policy } = this.#sending;
    const mark = policy.judge(number, marks.ledger, request, request.body.length, outcome);
    if (mark === "halve") {
      marks.add({ kind: "unavailable", from: request.from, to: request.to });
      return this.#planner.halve(request);
    }
    marks.add(mark);
    if (mark.kind === "delivered") this.#tally.delivered += request.count;
    // Otherwise a request that always fails could use up every pass's budget.
    if (mark.kind === "unknown") this.#sending.pace.recordsLeft += request.count;
    if (policy.hasExhausted(number)) {
      for (const parked of policy.takeExhausted(number, marks.ledger)) marks.add(parked);
    }
  }
}

/** Marks for the waiting records that this pass will not send. Each is applied before the next. */
function* unsendable(sending: Sending, { number, batch, marks }: Claimed): Generator<Mark> {
  const { ledger } = marks;
  const { destination, options, policy, seams } = sending;
  yield* policy.takeExhausted(number, ledger);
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
