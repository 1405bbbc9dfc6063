/** The outcome policy: what each answer means for its records, and for the rest of the pass. */
import type { Destination, Outcome, Refusal, Result } from "../base/destination.ts";
import {
  MAX_IN_PROGRESS_MINUTES,
  MAX_REJECTED_RECORDS_IN_A_ROW,
  MAX_REJECTIONS_IN_A_ROW,
  ROUNDS_BEFORE_EXHAUSTED,
} from "../base/limits.ts";
import type { ParkReason } from "../base/problems.ts";
import type { Clock } from "../base/seams.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import {
  deliveredMark,
  type Mark,
  mixedMark,
  parkMark,
  type Part,
  type Span,
} from "../store/batches/marks.ts";
import type { Backoff } from "../store/route/route.ts";
import { repeatsAreSafe, type SendingOptions } from "./options.ts";
import type { Pace } from "./pace.ts";
import { gravest, isList, isRefusal } from "./results.ts";
import { Suspects } from "./suspects.ts";
import { Trial } from "./trial.ts";

/** Why a pass, or one partition in it, ends early and backs off. */
export interface Halt extends Pick<Backoff, "reason" | "detail" | "exitStatus"> {
  retryAfterSeconds?: number | undefined;
}

/** A request that has been sent. */
interface Sent extends Span {
  batch: number;
  ledger: Ledger;
  bytes: number;
}

/** What to record of a request, and what else this pass does with it. */
export interface Verdict {
  mark: Mark;
  next?: "halve" | "again" | "rest_again" | "pass_over" | undefined;
}

const EARLIER_ATTEMPT = "An earlier attempt may have arrived. ";

function withDoubt({ ledger, from }: Sent, detail: string): string {
  return ledger.doubt(from).attempts > 0 ? EARLIER_ATTEMPT + detail : detail;
}

type OutcomeOf<K extends Outcome["kind"]> = Extract<Outcome, { kind: K }>;

export class OutcomePolicy {
  halt: Halt | null = null;
  /** False for as long as the destination has provably taken nothing. */
  mayHaveArrived = false;
  hasSucceeded = false;
  rejectionsInARow = 0;
  /** False if the order is promised, so that no request may go before one that keeps failing. */
  mayPassOver = true;
  /** False once a reused connection has lost an answer. */
  trustsReuse = true;
  /** Lowered when the destination says that a request is too large. */
  maxRequestBytes: number;
  readonly suspects: Suspects = new Suspects();
  readonly trial: Trial = new Trial();

  readonly #clock: Clock;
  readonly #route: OutcomePolicy | undefined;
  readonly #options: SendingOptions;
  /** Null if no request may be tried twice in one pass. */
  readonly #pace: Pace | null;
  readonly #dropsRepeatsOf: Destination["dropsRepeatsOf"];
  #rejectedRecordsInARow = 0;

  /** @param route Given if this is one partition's. */
  constructor(
    clock: Clock,
    destination: Destination,
    options: SendingOptions,
    pace: Pace,
    route?: OutcomePolicy,
  ) {
    this.#route = route;
    this.#clock = clock;
    this.#options = options;
    // A reserved place in a file is good for one try.
    this.#pace = destination.position ? null : pace;
    this.#dropsRepeatsOf = destination.dropsRepeatsOf;
    this.maxRequestBytes = options.batchBytes ?? destination.defaultBatchBytes ?? Infinity;
  }

  /** @param result As `checked` gives it. */
  judge(sent: Sent, result: Result): Verdict {
    const verdict = isList(result) ? this.#mixed(sent, result) : this.#verdict(sent, result);
    if (verdict.mark.kind === "parked") this.suspects.forget(sent.batch, sent.from);
    return verdict;
  }

  /** The destination has taken something. */
  succeeded(): void {
    this.mayHaveArrived = this.hasSucceeded = true;
    this.rejectionsInARow = this.#rejectedRecordsInARow = 0;
    this.trial.succeeded();
  }

  /** Gives whether the pass will wait a moment and go on. If not, it is halted. */
  refused({ kind, detail, retryAfterSeconds }: Refusal): boolean {
    if (kind === "unavailable" && this.#waitsOut(retryAfterSeconds)) return true;
    const exitStatus = kind === "unavailable" ? 75 : 1;
    if (exitStatus === 1 || !this.halt) {
      this.halt = { reason: kind, detail, exitStatus, retryAfterSeconds };
    }
    return false;
  }

  /** Requests that are still passed over wait for a later pass. */
  finish(): Halt | null {
    const { detail } = this.suspects;
    return this.halt ?? (detail === null ? null : { reason: "unknown", detail, exitStatus: 75 });
  }

  #verdict(sent: Sent, outcome: Outcome): Verdict {
    switch (outcome.kind) {
      case "delivered":
        this.#took(sent);
        return { mark: deliveredMark(sent, outcome.result) };
      case "unavailable":
      case "misconfigured":
        return outcome.isInProgress ? this.#inProgress(sent, outcome) : this.#waits(sent, outcome);
      case "rejected":
        return this.#rejected(sent, outcome);
      case "conflict":
        return this.#parks(sent, "conflict", withDoubt(sent, outcome.detail));
      case "unknown":
        if (outcome.isPartlyRejected) this.#countRejection();
        return outcome.isFinal
          ? this.#parks(sent, "unknown", outcome.detail)
          : this.#unknown(sent, outcome);
    }
  }

  /** @param isSettled False if some of it is left, which shows that all is not well there yet. */
  #took({ batch, from }: Sent, isSettled = true): void {
    this.succeeded();
    this.#pace?.madeProgress();
    this.suspects.forget(batch, from);
    // Rounds decide what is exhausted, and under --at-least-once nothing is.
    this.suspects.neighbourSucceeded(isSettled && !this.#options.atLeastOnce);
  }

  #mixed(sent: Sent, outcomes: readonly Outcome[]): Verdict {
    const isDoubted = sent.ledger.doubt(sent.from).attempts > 0;
    const parts = outcomes.map((outcome) => this.#partOf(outcome, isDoubted));
    const mark = mixedMark(
      sent,
      parts,
      outcomes.map((o) => o.kind === "delivered" ? o.result : undefined),
    );
    const isSettled = !parts.includes("unavailable") && !parts.includes("unknown");
    const rejected = outcomes.filter(({ kind }) => kind === "rejected").length;
    this.mayHaveArrived = true;
    this.trial.answered();
    this.suspects.forget(sent.batch, sent.from);
    if (parts.includes("delivered")) this.#took(sent, isSettled);
    if (isSettled && rejected > 0 && !parts.includes("delivered")) this.#countRejection(rejected);

    const refusals = outcomes.filter(isRefusal);
    if (refusals.length > 0) this.refused(gravest(refusals));
    const lost = outcomes.find((o): o is OutcomeOf<"unknown"> =>
      o.kind === "unknown" && !o.isFinal
    );
    const mayRepeat = parts.includes("unknown");
    if (lost && !(mayRepeat && this.#waitsOut(undefined))) {
      this.halt ??= { reason: "unknown", detail: lost.detail, exitStatus: mayRepeat ? 75 : 1 };
    }
    return { mark, next: isSettled || this.halt ? undefined : "rest_again" };
  }

  #partOf(outcome: Outcome, isDoubted: boolean): Part {
    if (outcome.kind === "delivered") return "delivered";
    const { kind, detail } = outcome;
    // What is left goes as a new request, which such a destination would not know for a repeat.
    const isUnsafeAlone = this.#dropsRepeatsOf === "requests" && !this.#options.atLeastOnce;
    switch (kind) {
      case "unavailable":
      case "misconfigured":
        return isDoubted && isUnsafeAlone
          ? { reason: "unknown", detail: EARLIER_ATTEMPT + detail }
          : "unavailable";
      case "rejected":
      case "conflict":
        return { reason: kind, detail: isDoubted ? EARLIER_ATTEMPT + detail : detail };
      case "unknown":
        return outcome.isFinal || isUnsafeAlone || !repeatsAreSafe(this.#options)
          ? { reason: kind, detail }
          : kind;
    }
  }

  #waits({ from, to }: Span, refusal: Refusal, facts?: { inProgressSinceMs: number }): Verdict {
    const next = this.refused(refusal) ? "again" : undefined;
    return { mark: { kind: "unavailable", from, to, facts }, next };
  }

  #inProgress(sent: Sent, refusal: Refusal): Verdict {
    const { ledger, from } = sent;
    const nowMs = this.#clock.nowMs();
    const inProgressSinceMs = Math.min(ledger.doubt(from).inProgressSinceMs ?? nowMs, nowMs);
    if (nowMs - inProgressSinceMs < MAX_IN_PROGRESS_MINUTES * 60_000) {
      return this.#waits(sent, refusal, { inProgressSinceMs });
    }
    const cause = `An earlier attempt was in progress for ${MAX_IN_PROGRESS_MINUTES} minutes`;
    return this.#parks(sent, "unknown", `${cause}. ${refusal.detail}`);
  }

  #rejected(sent: Sent, { detail, tooLarge }: OutcomeOf<"rejected">): Verdict {
    const { ledger, from, to, bytes } = sent;
    const isDoubted = ledger.doubt(from).attempts > 0;
    // Halves have other keys, which matters unless repeats are known by the records' own.
    const mayHalve = !isDoubted || this.#dropsRepeatsOf === "records";
    if (to > from + 1 && mayHalve && (tooLarge || this.#options.splitRejected)) {
      this.mayHaveArrived = true;
      if (tooLarge) this.maxRequestBytes = Math.min(this.maxRequestBytes, bytes * 0.6);
      return { mark: { kind: "unavailable", from, to }, next: "halve" };
    }
    this.#countRejection();
    return this.#parks(sent, "rejected", withDoubt(sent, detail));
  }

  /** @param records How many it rejected one by one. */
  #countRejection(records = 0): void {
    this.rejectionsInARow++;
    this.#rejectedRecordsInARow += records;
    const detail = this.trial.isRejecting
      ? "It is still rejecting requests"
      : this.#rejectedRecordsInARow >= MAX_REJECTED_RECORDS_IN_A_ROW
      ? `It rejected ${this.#rejectedRecordsInARow} records in a row`
      : this.rejectionsInARow >= MAX_REJECTIONS_IN_A_ROW
      ? `It rejected ${MAX_REJECTIONS_IN_A_ROW} requests in a row`
      : null;
    if (detail === null) return;
    this.trial.foundRejecting();
    this.halt ??= { reason: "rejecting", detail, exitStatus: 1 };
  }

  /** The destination has had its last word on the request. */
  #parks(span: Span, reason: ParkReason, detail: string): Verdict {
    this.mayHaveArrived = true;
    this.trial.answered();
    return { mark: parkMark(span, reason, detail) };
  }

  #unknown(sent: Sent, { detail, isOutage, onReusedConnection }: OutcomeOf<"unknown">): Verdict {
    this.mayHaveArrived = true;
    if (onReusedConnection) this.trustsReuse = false;
    if (repeatsAreSafe(this.#options)) return this.#repeats(sent, detail);
    if (isOutage || this.trial.isAfterOutage) this.trial.foundOutage(this.#clock.nowMs() / 1000);
    this.halt ??= { reason: "unknown", detail, exitStatus: 1 };
    return { mark: parkMark(sent, "unknown", detail) };
  }

  /** An unknown that may be sent again: at once, after its neighbours, or by a later pass. */
  #repeats(sent: Sent, detail: string): Verdict {
    const { batch, ledger, from, to } = sent;
    const mark = { kind: "unknown", from, to } as const;
    const again: Verdict = { mark: { ...mark, facts: { role: "retried" } }, next: "again" };
    switch (this.suspects.failed(batch, from)) {
      case "round_goes_on":
        return again;
      case "round_lost":
        return ledger.doubt(from).lostRounds + 1 >= ROUNDS_BEFORE_EXHAUSTED
          ? { mark: parkMark(sent, "exhausted", detail) }
          : { mark: { ...mark, facts: { role: "lost_round" } }, next: "pass_over" };
      case "no_round":
        if (
          this.mayPassOver &&
          this.suspects.passOver(batch, sent, ledger.doubt(from).failedPasses + 1, detail)
        ) {
          return { mark, next: "pass_over" };
        }
        if (this.#waitsOut(undefined)) return again;
        this.halt ??= { reason: "unknown", detail, exitStatus: 75 };
        return { mark };
    }
  }

  #waitsOut(retryAfterSeconds: number | undefined): boolean {
    // A chat's first message may be told to wait a second, while other chats are served.
    const isWorthIt = this.hasSucceeded ||
      retryAfterSeconds !== undefined && this.#route?.hasSucceeded === true;
    return isWorthIt && this.halt === null &&
      (this.#pace?.hold((retryAfterSeconds ?? 0) * 1000) ?? false);
  }
}
