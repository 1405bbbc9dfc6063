/** How much a pass may still do. */
import { BREATH_MS } from "../base/limits.ts";
import type { Clock } from "../base/seams.ts";
import type { SendingOptions } from "./options.ts";

export class Budget {
  recordsLeft: number;
  readonly deadlineMs: number;
  /** Set when the pass has done all that it found at its start, and more. */
  hasDoneEnough = false;

  readonly #clock: Clock;
  readonly #signal: SendingOptions["signal"];
  #breatheAtMs: number;

  constructor(
    clock: Clock,
    { maxRecords = Infinity, maxSeconds = Infinity, signal }: SendingOptions,
  ) {
    const now = clock.monotonicMs();
    this.recordsLeft = maxRecords;
    this.deadlineMs = now + maxSeconds * 1000;
    this.#clock = clock;
    this.#signal = signal;
    this.#breatheAtMs = now + BREATH_MS;
  }

  /** Whether a signal or the clock has ended the pass. */
  get isOver(): boolean {
    if (this.#signal?.aborted || this.hasDoneEnough) return true;
    return this.deadlineMs !== Infinity && this.#clock.monotonicMs() >= this.deadlineMs;
  }

  /** Now and then, a pause in which signal handlers can run. */
  breathe(): Promise<void> | null {
    const now = this.#clock.monotonicMs();
    if (now < this.#breatheAtMs) return null;
    this.#breatheAtMs = now + BREATH_MS;
    return this.#clock.sleep(0);
  }
}
