/** What a follower sleeps on. A ring that comes while it is awake is kept for its next sleep. */
export class Alarm {
  hasRung = false;

  readonly #signal: AbortSignal;
  #sleeper: { end(): void; heedsRings: boolean } | null = null;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  readonly ring = (): void => {
    this.hasRung = true;
    if (this.#sleeper?.heedsRings) this.#sleeper.end();
  };

  /** An abort always ends it. */
  async sleep(ms: number, { heedsRings }: { heedsRings: boolean }): Promise<void> {
    if (this.#signal.aborted || heedsRings && this.hasRung) return;
    await new Promise<void>((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#signal.removeEventListener("abort", end);
        this.#sleeper = null;
        resolve();
      };
      const timer = setTimeout(end, Math.max(0, Math.ceil(ms)));
      this.#signal.addEventListener("abort", end);
      this.#sleeper = { end, heedsRings };
    });
  }
}
