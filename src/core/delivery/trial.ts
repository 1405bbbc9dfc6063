/** A destination that has been parking records is tried with as little as possible. */
import type { Wariness } from "../store/route/standing.ts";

/** A gateway may fail every HEAD and still take records, so one is risked this often. */
const PROBE_ALONE_SECONDS = 3600;

export class Trial {
  /** What earlier passes found, less what this one has disproved. */
  #outageAt: number | undefined;
  #isRejecting = false;
  /** What this pass has found. The success of a request that was in flight does not undo it. */
  readonly #found: Wariness = {};

  resume({ outageAt, isRejecting = false }: Wariness): void {
    this.#outageAt = outageAt;
    this.#isRejecting = isRejecting;
  }

  /** For the next pass. */
  get wariness(): Wariness {
    return {
      outageAt: this.#outageAt,
      isRejecting: this.#isRejecting || undefined,
      ...this.#found,
    };
  }

  /** Whether only one request may be in flight. */
  get isOn(): boolean {
    return this.isAfterOutage || this.#isRejecting;
  }

  /** Whether the next request is to have one record. */
  get isAfterOutage(): boolean {
    return this.#outageAt !== undefined;
  }

  get isAfterRejecting(): boolean {
    return this.#isRejecting;
  }

  /** Whether to ask, with no record, before one is risked. */
  wantsProbe(nowSeconds: number): boolean {
    return this.#outageAt !== undefined &&
      Math.abs(nowSeconds - this.#outageAt) < PROBE_ALONE_SECONDS;
  }

  succeeded(): void {
    this.#outageAt = undefined;
    this.#isRejecting = false;
  }

  /** Whatever it said, it was the destination itself that spoke. */
  answered(): void {
    this.#outageAt = undefined;
  }

  foundOutage(nowSeconds: number): void {
    this.#found.outageAt = nowSeconds;
  }

  foundRejecting(): void {
    this.#found.isRejecting = true;
  }
}
