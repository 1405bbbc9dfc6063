/** Time-outs for many short waits on one timer: a timer each would cost more than a request. */
export class Deadlines {
  readonly #waits: ({ atMs: number; expire: () => void } | null)[] = [];
  readonly #tickMs: number;
  #timer: ReturnType<typeof setInterval> | null = null;

  constructor(shortestMs: number) {
    this.#tickMs = Math.min(Math.max(shortestMs / 10, 5), 100);
  }

  /** Replaces the lane's deadline. */
  set(lane: number, afterMs: number, expire: () => void): void {
    this.#timer ??= setInterval(() => this.#check(), this.#tickMs);
    this.#waits[lane] = { atMs: performance.now() + afterMs, expire };
  }

  clear(lane: number): void {
    this.#waits[lane] = null;
  }

  close(): void {
    if (this.#timer !== null) clearInterval(this.#timer);
    this.#timer = null;
  }

  #check(): void {
    const now = performance.now();
    this.#waits.forEach((wait, lane) => {
      if (!wait || wait.atMs > now) return;
      this.clear(lane);
      wait.expire();
    });
  }
}

/** The promise's value, or null after `ms`. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | null> {
  let timer: ReturnType<typeof setTimeout>;
  const late = new Promise<null>((resolve) => timer = setTimeout(resolve, ms, null));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}
