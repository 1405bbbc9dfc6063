/** Checks what a destination gave, which in JavaScript can be anything. */
import {
  DELIVERED,
  type Outcome,
  OUTCOME_KINDS,
  type Refusal,
  type Result,
} from "../base/destination.ts";
import { plural } from "../base/text.ts";

export function isList(result: Result): result is readonly Outcome[] {
  return Array.isArray(result);
}

/** It stays a list only if it says more than one outcome can, for then the request is broken up. */
export function checked(result: Result, count: number): Result {
  if (!isList(result)) return isOutcome(result) ? result : unknown("Its answer is not an outcome");
  if (result.length !== count) {
    return unknown(`It gave ${plural(result.length, "outcome")} for ${plural(count, "record")}`);
  }
  const bad = result.findIndex((outcome) => !isOutcome(outcome));
  if (bad >= 0) return unknown(`Item ${bad + 1} of its answer is not an outcome`);
  const first = result[0]!;
  if (count === 1) return first;
  if (result.every((outcome) => outcome.kind === "delivered" && !outcome.result)) return DELIVERED;
  if (result.every((outcome) => outcome.kind === "unknown" && !outcome.isFinal)) return first;
  return result.every(isRefusal) ? gravest(result) : result;
}

export function isRefusal(outcome: Outcome): outcome is Refusal {
  return outcome.kind === "unavailable" || outcome.kind === "misconfigured";
}

/** One that needs a person, or else the one that asks for the longest wait. */
export function gravest(refusals: readonly Refusal[]): Refusal {
  return refusals.find(({ kind }) => kind === "misconfigured") ??
    refusals.reduce((a, b) => (b.retryAfterSeconds ?? 0) > (a.retryAfterSeconds ?? 0) ? b : a);
}

function isOutcome(outcome: Outcome | null | undefined): boolean {
  if (outcome?.kind === "delivered") return typeof (outcome.result ?? "") === "string";
  return OUTCOME_KINDS.includes(outcome?.kind!) && typeof outcome?.detail === "string";
}

function unknown(detail: string): Outcome {
  return { kind: "unknown", detail };
}
