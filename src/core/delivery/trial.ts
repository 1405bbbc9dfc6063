/** A trial: after a 502 has parked a request of 500 records, the next pass risks only one. */
import { PROBE_ALONE_SECONDS } from "../base/limits.ts";
import type { Backoff } from "../store/route/route.ts";

/** Why the next pass starts with a trial. */
type Causes = Pick<Backoff, "outageAt" | "isRejecting">;

export class Trial {
  /** What earlier passes found, less what this one has disproved. */
  #outageAt: number | undefined;
  isRejecting = false;
  /** What this pass has found. The success of a request that was in flight does not undo it. */
  readonly #found: Causes = {};
  #hasProbed = false;

  resume({ outageAt, isRejecting = false }: Causes): void {
    this.#outageAt = outageAt;
    this.isRejecting = isRejecting;
  }

  /** For the next pass. */
  get causes(): Causes {
    return { outageAt: this.#outageAt, isRejecting: this.isRejecting || undefined, ...this.#found };
  }

  /** Whether only one request may be in flight. */
  get isOn(): boolean {
    return this.isAfterOutage || this.isRejecting;
  }

  /** Whether the next request is to have one record. */
  get isAfterOutage(): boolean {
    return this.#outageAt !== undefined;
  }

  /** Whether to ask, with no record, before one is risked. It is true only once in a pass. */
  takeProbe(nowSeconds: number): boolean {
    if (this.#outageAt === undefined || this.#hasProbed) return false;
    this.#hasProbed = true;
    return Math.abs(nowSeconds - this.#outageAt) < PROBE_ALONE_SECONDS;
  }

  succeeded(): void {
    this.resume({});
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
