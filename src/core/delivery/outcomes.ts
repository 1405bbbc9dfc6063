/** The outcome policy: what each answer means for its records, and for the rest of the pass. */
import type { Outcome, Refusal } from "../base/destination.ts";
import {
  MAX_IN_PROGRESS_MINUTES,
  MAX_REJECTIONS_IN_A_ROW,
  ROUNDS_BEFORE_EXHAUSTED,
} from "../base/limits.ts";
import type { ParkReason } from "../base/problems.ts";
import type { Clock } from "../base/seams.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { type Mark, parkMark, type Span } from "../store/batches/marks.ts";
import type { Backoff } from "../store/route/route.ts";
import { repeatsAreSafe, type SendingOptions } from "./options.ts";
import type { Pace } from "./pace.ts";
import { Suspects } from "./suspects.ts";
import { Trial } from "./trial.ts";

/** Why a pass ends early and backs off. */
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
  next?: "halve" | "again" | "pass_over" | "make_way" | undefined;
}

type OutcomeOf<K extends Outcome["kind"]> = Extract<Outcome, { kind: K }>;

export class OutcomePolicy {
  halt: Halt | null = null;
  /** False for as long as the destination has provably taken nothing. */
  mayHaveArrived = false;
  hasSucceeded = false;
  /** False once a reused connection has lost an answer. */
  trustsReuse = true;
  /** Lowered when the destination says that a request is too large. */
  maxRequestBytes: number;
  readonly suspects: Suspects = new Suspects();
  readonly trial: Trial = new Trial();

  readonly #clock: Clock;
  readonly #options: SendingOptions;
  readonly #pace: Pace | null;
  #rejectionsInARow = 0;

  /** @param pace Null if no request may be tried twice in one pass. */
  constructor(clock: Clock, options: SendingOptions, pace: Pace | null) {
    this.#clock = clock;
    this.#options = options;
    this.#pace = pace;
    this.maxRequestBytes = options.batchBytes ?? Infinity;
  }

  judge(sent: Sent, outcome: Outcome): Verdict {
    const verdict = this.#verdict(sent, outcome);
    if (verdict.mark.kind === "parked") this.suspects.forget(sent.batch, sent.from);
    return verdict;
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
        return this.#delivered(sent);
      case "unavailable":
      case "misconfigured":
        return outcome.isInProgress ? this.#inProgress(sent, outcome) : this.#waits(sent, outcome);
      case "rejected":
        return this.#rejected(sent, outcome);
      case "conflict":
        return this.#parks(sent, "conflict", outcome.detail);
      case "unknown":
        if (outcome.isPartlyRejected) this.#countRejection();
        return outcome.isFinal
          ? this.#parks(sent, "unknown", outcome.detail)
          : this.#unknown(sent, outcome);
      default:
        // A destination written in JavaScript can say anything.
        outcome satisfies never;
        return this.#unknown(sent, { kind: "unknown", detail: "Its answer is not an outcome" });
    }
  }

  #delivered({ batch, from, to }: Sent): Verdict {
    this.mayHaveArrived = this.hasSucceeded = true;
    this.#rejectionsInARow = 0;
    this.#pace?.madeProgress();
    this.trial.succeeded();
    this.suspects.forget(batch, from);
    // Rounds decide what is exhausted, and under --at-least-once nothing is.
    const makesWay = this.suspects.neighbourSucceeded(batch, !this.#options.atLeastOnce);
    return { mark: { kind: "delivered", from, to }, next: makesWay ? "make_way" : undefined };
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
    // Halves have other keys, so a request that may have arrived before is never halved.
    const isDoubted = ledger.doubt(from).attempts > 0;
    if (to > from + 1 && !isDoubted && (tooLarge || this.#options.splitRejected)) {
      this.mayHaveArrived = true;
      if (tooLarge) this.maxRequestBytes = Math.min(this.maxRequestBytes, bytes * 0.6);
      return { mark: { kind: "unavailable", from, to }, next: "halve" };
    }
    this.#countRejection();
    const caveat = isDoubted ? "An earlier attempt may have arrived. " : "";
    return this.#parks(sent, "rejected", caveat + detail);
  }

  #countRejection(): void {
    const isAgain = this.trial.isRejecting;
    if (++this.#rejectionsInARow < MAX_REJECTIONS_IN_A_ROW && !isAgain) return;
    this.trial.foundRejecting();
    const detail = isAgain
      ? "It is still rejecting requests"
      : `It rejected ${MAX_REJECTIONS_IN_A_ROW} requests in a row`;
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
        if (this.suspects.passOver(batch, sent, ledger.doubt(from).failedPasses + 1, detail)) {
          return { mark, next: "pass_over" };
        }
        if (this.#waitsOut(undefined)) return again;
        this.halt ??= { reason: "unknown", detail, exitStatus: 75 };
        return { mark };
    }
  }

  #waitsOut(retryAfterSeconds: number | undefined): boolean {
    return this.hasSucceeded && this.halt === null &&
      (this.#pace?.hold((retryAfterSeconds ?? 0) * 1000) ?? false);
  }
}
