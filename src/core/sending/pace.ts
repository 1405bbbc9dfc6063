/** When the next request may start: the budgets, the rate, and a pause for signals. */
import { BREATH_MS } from "../limits.ts";
import type { Clock } from "../seams.ts";
import type { SendingOptions } from "./options.ts";

/** Timers are coarse, so this much lateness may be made up for. */
const RATE_SLACK_MS = 50;
const LONGEST_NAP_MS = 100;

export class Pace {
  recordsLeft: number;

  readonly #clock: Clock;
  readonly #options: SendingOptions;
  readonly #deadlineMs: number;
  #nextSendMs: number;
  #breatheAtMs: number;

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

  /** Null if a request may start now; otherwise wait for it, and ask again. */
  pause(): Promise<void> | null {
    const now = this.#clock.monotonicMs();
    if (now >= this.#nextSendMs && now < this.#breatheAtMs) return null;
    this.#breatheAtMs = now + BREATH_MS;
    return this.#clock.sleep(Math.min(Math.max(0, this.#nextSendMs - now), LONGEST_NAP_MS));
  }

  charge(records: number): void {
    const { rate } = this.#options;
    if (rate === undefined) return;
    const from = Math.max(this.#nextSendMs, this.#clock.monotonicMs() - RATE_SLACK_MS);
    this.#nextSendMs = from + records * 1000 / rate;
  }
}
