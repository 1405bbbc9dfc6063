/**
 * Requests that are unknown pass after pass. Each may be at fault, or the destination may be, and
 * only what happens to their neighbours can tell which.
 */
import { TRIES_A_ROUND, UNKNOWNS_BEFORE_PASSING_OVER } from "../base/limits.ts";
import type { Span } from "../store/batches/marks.ts";

interface Suspect extends Span {
  batch: number;
  detail: string;
  /** `due`: a neighbour has succeeded, so it is owed a round of tries. */
  state: "resting" | "due" | "tried";
  triesLeft: number;
}

export class Suspects {
  /** The next to be given a round comes first. */
  #all: Suspect[] = [];
  #passedOverInARow = 0;
  #mayPassOver = 0;

  /** Why the first of them failed; null if there are none. */
  get detail(): string | null {
    return this.#all[0]?.detail ?? null;
  }

  /** Whether the pass may go on without it. Each pass that fails may go one request further. */
  passOver(batch: number, { from, to }: Span, failedPasses: number, detail: string): boolean {
    this.#mayPassOver = Math.max(this.#mayPassOver, failedPasses - UNKNOWNS_BEFORE_PASSING_OVER);
    if (this.#passedOverInARow >= this.#mayPassOver) return false;
    this.#passedOverInARow++;
    this.#all.push({ batch, from, to, detail, state: "resting", triesLeft: 0 });
    return true;
  }

  /** One success earns one round, so a destination that fails again is not flooded. */
  neighbourSucceeded(earnsRound: boolean): void {
    this.#passedOverInARow = this.#mayPassOver = 0;
    const next = earnsRound && this.#all.find(({ state }) => state === "resting");
    if (!next) return;
    next.state = "due";
    next.triesLeft = TRIES_A_ROUND;
  }

  hasAnyIn(batch: number): boolean {
    return this.#all.some((suspect) => suspect.batch === batch);
  }

  /** Starts the round that is owed, if one is. */
  takeDue(): Span & { batch: number } | undefined {
    const due = this.#all.length > 0 ? this.#all.find(({ state }) => state === "due") : undefined;
    if (due) due.state = "tried";
    return due;
  }

  /** Counts one more unknown against its round, if it is in one. */
  failed(batch: number, from: number): "no_round" | "round_goes_on" | "round_lost" {
    const suspect = this.#all.find((s) => s.batch === batch && s.from === from);
    if (!suspect) return "no_round";
    if (--suspect.triesLeft > 0) return "round_goes_on";
    this.forget(batch, from);
    this.#all.push({ ...suspect, state: "resting" });
    return "round_lost";
  }

  forget(batch: number, from: number): void {
    if (this.#all.length > 0) {
      this.#all = this.#all.filter((s) => s.batch !== batch || s.from !== from);
    }
  }
}
