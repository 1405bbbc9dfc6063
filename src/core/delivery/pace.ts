/** When the next request may start: the budgets, the rate, a refusal, and a pause for signals. */
import {
  BREATH_MS,
  FIRST_HOLD_MS,
  LONGEST_NAP_MS,
  MAX_HOLD_MS,
  MAX_HOLDS_IN_A_ROW,
  RATE_SLACK_MS,
} from "../base/limits.ts";
import type { Clock } from "../base/seams.ts";
import type { SendingOptions } from "./options.ts";

export class Pace {
  recordsLeft: number;

  readonly #clock: Clock;
  readonly #options: SendingOptions;
  readonly #deadlineMs: number;
  #nextSendMs: number;
  #breatheAtMs: number;
  #heldUntilMs: number | null = null;
  /** The holds since the last delivery. */
  #stall: { sinceMs: number; holds: number } | null = null;

  constructor(clock: Clock, options: SendingOptions) {
    const now = clock.monotonicMs();
    this.#clock = clock;
    this.#options = options;
    this.#deadlineMs = now + (options.maxSeconds ?? Infinity) * 1000;
    this.#nextSendMs = now;
    this.#breatheAtMs = now + BREATH_MS;
    this.recordsLeft = options.maxRecords ?? Infinity;
  }

  /** When the rate allows the next request, in seconds since the epoch. */
  get nextSendAt(): number {
    return (this.#clock.nowMs() + this.#nextSendMs - this.#clock.monotonicMs()) / 1000;
  }

  /** A step of the wall clock cannot make this wait longer than one request earns. */
  resumeRate(nextSendAt: number): void {
    const { rate } = this.#options;
    if (rate === undefined) return;
    const waitMs = Math.min(nextSendAt * 1000 - this.#clock.nowMs(), 1000 / Math.min(rate, 1));
    this.#nextSendMs = this.#clock.monotonicMs() + Math.max(0, waitMs);
  }

  /** Whether a signal or the clock has ended the pass. */
  get isOver(): boolean {
    if (this.#options.signal?.aborted) return true;
    return this.#deadlineMs !== Infinity &&
      Math.max(this.#clock.monotonicMs(), this.#nextSendMs) >= this.#deadlineMs;
  }

  /** Whether `pause` must be asked before the next request. */
  get mayDelay(): boolean {
    return this.#options.rate !== undefined || this.#heldUntilMs !== null;
  }

  madeProgress(): void {
    this.#stall = null;
  }

  /** Keeps every lane back for at least this long. False if that is better left to a later pass. */
  hold(askedMs: number): boolean {
    const now = this.#clock.monotonicMs();
    const stall = this.#stall ??= { sinceMs: now, holds: 0 };
    let untilMs = this.#heldUntilMs ?? now;
    // Requests that were in flight together share one hold.
    if (untilMs <= now) {
      if (stall.holds >= MAX_HOLDS_IN_A_ROW || now - stall.sinceMs >= MAX_HOLD_MS) return false;
      untilMs = now + FIRST_HOLD_MS * 2 ** stall.holds++;
    }
    untilMs = Math.max(untilMs, now + askedMs);
    const fits = askedMs <= MAX_HOLD_MS && untilMs < this.#deadlineMs;
    if (fits) this.#heldUntilMs = untilMs;
    return fits;
  }

  /** Null if a request may start now; otherwise wait for it, and ask again. */
  pause(): Promise<void> | null {
    const now = this.#clock.monotonicMs();
    if (this.#heldUntilMs !== null && now >= this.#heldUntilMs) this.#heldUntilMs = null;
    const readyMs = Math.max(this.#nextSendMs, this.#heldUntilMs ?? now);
    if (now >= readyMs && now < this.#breatheAtMs) return null;
    this.#breatheAtMs = now + BREATH_MS;
    return this.#clock.sleep(Math.min(readyMs - now, LONGEST_NAP_MS));
  }

  charge(records: number): void {
    const { rate } = this.#options;
    if (rate === undefined) return;
    const from = Math.max(this.#nextSendMs, this.#clock.monotonicMs() - RATE_SLACK_MS);
    this.#nextSendMs = from + records * 1000 / rate;
  }
}
