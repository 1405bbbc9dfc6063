/** When the next request of a route, or of one partition, may start: its rate, and its holds. */
import { FIRST_HOLD_MS, MAX_HOLD_MS, MAX_HOLDS_IN_A_ROW, RATE_SLACK_MS } from "../base/limits.ts";
import type { Clock } from "../base/seams.ts";

export class Pace {
  readonly #clock: Clock;
  readonly #rate: number | undefined;
  readonly #deadlineMs: number;
  #nextSendMs = 0;
  #heldUntilMs: number | null = null;
  /** The holds since the last delivery. */
  #stall: { sinceMs: number; holds: number } | null = null;

  constructor(clock: Clock, rate: number | undefined, deadlineMs: number) {
    this.#clock = clock;
    this.#rate = rate;
    this.#deadlineMs = deadlineMs;
    if (rate !== undefined) this.#nextSendMs = clock.monotonicMs();
  }

  /** When the rate allows the next request, in seconds since the epoch; 0 if there is no rate. */
  get nextSendAt(): number {
    if (this.#rate === undefined) return 0;
    return (this.#clock.nowMs() + this.#nextSendMs - this.#clock.monotonicMs()) / 1000;
  }

  /** A step of the wall clock cannot make this wait longer than one request earns. */
  resumeRate(nextSendAt: number): void {
    if (this.#rate === undefined) return;
    const longestMs = 1000 / Math.min(this.#rate, 1);
    const waitMs = Math.min(nextSendAt * 1000 - this.#clock.nowMs(), longestMs);
    this.#nextSendMs = this.#clock.monotonicMs() + Math.max(0, waitMs);
  }

  /** Whether the rate allows nothing more before the pass must end. */
  get isPastDeadline(): boolean {
    return this.#nextSendMs >= this.#deadlineMs;
  }

  /** When a request may start, on the monotonic clock; null if one may now. */
  pausedUntilMs(): number | null {
    // Reading the clock costs.
    if (this.#rate === undefined && this.#heldUntilMs === null) return null;
    const now = this.#clock.monotonicMs();
    if (this.#heldUntilMs !== null && now >= this.#heldUntilMs) this.#heldUntilMs = null;
    const readyMs = Math.max(this.#nextSendMs, this.#heldUntilMs ?? now);
    return readyMs > now ? readyMs : null;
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

  charge(records: number): void {
    if (this.#rate === undefined) return;
    const from = Math.max(this.#nextSendMs, this.#clock.monotonicMs() - RATE_SLACK_MS);
    this.#nextSendMs = from + records * 1000 / this.#rate;
  }
}
