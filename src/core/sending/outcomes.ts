/** The outcome policy: what each answer means for its records, and for the rest of the pass. */
import type { Outcome, Refusal } from "../destination.ts";
import {
  MAX_DETAIL_BYTES,
  MAX_REJECTIONS_IN_A_ROW,
  UNKNOWNS_BEFORE_PASSING_OVER,
} from "../limits.ts";
import type { Ledger, Span } from "../outbox/ledger.ts";
import type { Mark } from "../outbox/marks.ts";
import type { ParkReason } from "../problems.ts";
import type { Backoff } from "../state/standing.ts";
import { clip } from "../text.ts";
import type { SendingOptions } from "./options.ts";

/** Why a pass ends early and backs off. */
export interface Halt extends Pick<Backoff, "reason" | "detail" | "exitStatus"> {
  retryAfterSeconds?: number | undefined;
}

export function parkMark({ from, to }: Span, reason: ParkReason, detail: string): Mark {
  return { kind: "parked", from, to, facts: { reason, detail: clip(detail, MAX_DETAIL_BYTES) } };
}

/** The heart of the promise: what may have arrived waits only if repeats were declared safe. */
export function unknownMark(span: Span, idempotent: boolean, detail: string): Mark {
  return idempotent ? { kind: "unknown", ...span } : parkMark(span, "unknown", detail);
}

export class OutcomePolicy {
  halt: Halt | null = null;
  /** False for as long as the destination has provably taken nothing. */
  mayHaveArrived = false;
  hasSucceeded = false;
  /** False once a reused connection has lost an answer. */
  trustsReuse = true;
  /** Lowered when the destination says that a request is too large. */
  maxRequestBytes: number;

  readonly #options: SendingOptions;
  #rejectionsInARow = 0;
  /** Requests that keep failing and were skipped, to see whether later ones fail too. */
  #passedOver: { batch: number; span: Span; detail: string }[] = [];
  #mayPassOver = 0;
  /** Those of them that a later success has shown to be at fault, by batch. */
  readonly #exhausted = new Map<number, Mark[]>();

  constructor(options: SendingOptions) {
    this.#options = options;
    this.maxRequestBytes = options.batchBytes ?? Infinity;
  }

  /** Gives the request's mark, or `halve` if it did not arrive and should be tried in halves. */
  judge(
    batch: number,
    ledger: Ledger,
    span: Span,
    bytes: number,
    outcome: Outcome,
  ): Mark | "halve" {
    const { from, to } = span;
    switch (outcome.kind) {
      case "delivered":
        this.#succeeded();
        return { kind: "delivered", from, to };
      case "unavailable":
      case "misconfigured":
        this.refused(outcome);
        return { kind: "unavailable", from, to };
      case "rejected": {
        this.mayHaveArrived = true;
        // Halves have other keys, so a request that may have arrived before is never halved.
        const isDoubted = ledger.doubtsAbout(from) > 0;
        if (to > from + 1 && !isDoubted && (outcome.tooLarge || this.#options.splitRejected)) {
          if (outcome.tooLarge) this.maxRequestBytes = Math.min(this.maxRequestBytes, bytes * 0.6);
          return "halve";
        }
        if (++this.#rejectionsInARow >= MAX_REJECTIONS_IN_A_ROW) {
          const detail = `It rejected ${MAX_REJECTIONS_IN_A_ROW} requests in a row`;
          this.halt ??= { reason: "rejecting", detail, exitStatus: 1 };
        }
        const caveat = isDoubted ? "An earlier attempt may have arrived. " : "";
        return parkMark(span, "rejected", caveat + outcome.detail);
      }
      case "conflict":
        this.mayHaveArrived = true;
        return parkMark(span, "conflict", outcome.detail);
      case "unknown": {
        const { detail } = outcome;
        const { idempotent = false } = this.#options;
        this.mayHaveArrived = true;
        if (outcome.isFinal) return parkMark(span, "unknown", detail);
        if (outcome.onReusedConnection) this.trustsReuse = false;
        const unknowns = ledger.doubtsAbout(from) + 1;
        this.#mayPassOver = Math.max(this.#mayPassOver, unknowns - UNKNOWNS_BEFORE_PASSING_OVER);
        if (idempotent && this.#passedOver.length < this.#mayPassOver) {
          this.#passedOver.push({ batch, span: { from, to }, detail });
        } else {
          this.halt ??= { reason: "unknown", detail, exitStatus: idempotent ? 75 : 1 };
        }
        return unknownMark({ from, to }, idempotent, detail);
      }
    }
  }

  refused({ kind, detail, retryAfterSeconds }: Refusal): void {
    const exitStatus = kind === "unavailable" ? 75 : 1;
    if (exitStatus === 1 || !this.halt) {
      this.halt = { reason: kind, detail, exitStatus, retryAfterSeconds };
    }
  }

  hasExhausted(batch: number): boolean {
    return this.#exhausted.size > 0 && this.#exhausted.has(batch);
  }

  /** The marks that park this batch's exhausted requests, if they are still as they were left. */
  takeExhausted(batch: number, ledger: Ledger): Mark[] {
    const marks = this.#exhausted.get(batch) ?? [];
    this.#exhausted.delete(batch);
    return marks.filter(({ from, to }) =>
      ledger.stateOf(from) === "waiting" && ledger.requestEnd(from) === to
    );
  }

  /** Requests passed over with no success after them are an outage, and nothing parks. */
  finish(): Halt | null {
    const [first] = this.#passedOver;
    return this.halt ??
      (first ? { reason: "unknown", detail: first.detail, exitStatus: 75 } : null);
  }

  #succeeded(): void {
    this.mayHaveArrived = this.hasSucceeded = true;
    this.#rejectionsInARow = 0;
    if (this.#passedOver.length === 0) return;
    for (const { batch, span, detail } of this.#passedOver.splice(0)) {
      const marks = this.#exhausted.get(batch) ?? [];
      this.#exhausted.set(batch, [...marks, parkMark(span, "exhausted", detail)]);
    }
    this.#mayPassOver = 0;
  }
}
