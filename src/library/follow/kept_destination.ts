/**
 * Lets passes that follow closely on each other share a destination, and so its connections.
 *
 * A server may close an idle connection just as we write, and that request would be unknown. So a
 * destination is kept only for a moment after a delivery, unless repeats are safe.
 */
import type { Destination } from "../../core/base/destination.ts";
import { KEPT_DESTINATION_MS, KEPT_IDLE_MS } from "../../core/base/limits.ts";
import type { Seams } from "../../core/base/seams.ts";
import { repeatsAreSafe, type SendingOptions } from "../../core/delivery/options.ts";
import type { PassReport } from "../../core/protocol/tally.ts";
import { DESTINATION_RULES, type Target } from "../../destinations/mod.ts";

/** The options that name a file of headers, secrets, keys or certificates. */
export const DESTINATION_FILES: readonly string[] = Object.entries(DESTINATION_RULES)
  .flatMap(([key, { type }]) => type === "path" ? key : []);

interface Kept {
  destination: Destination;
  openedMs: number;
  /** It is not used after this. */
  untilMs: number;
  /** Of the files that the options name, as they were when it was opened. */
  stamp: string;
}

export class KeptDestination {
  readonly #seams: Seams;
  readonly #options: SendingOptions & { to?: Target | undefined };
  readonly #paths: string[];
  #kept: Kept | null = null;

  constructor(seams: Seams, options: SendingOptions & { to?: Target | undefined }) {
    this.#seams = seams;
    this.#options = options;
    this.#paths = DESTINATION_FILES.flatMap((key) => Reflect.get(options, key) ?? []);
  }

  /** Until `closeIfStale` would close it. */
  get msLeft(): number {
    return (this.#kept?.untilMs ?? Infinity) - this.#seams.clock.monotonicMs();
  }

  /** The destination for one pass. Call `closeIfStale` first. */
  take(open: () => Destination): Destination {
    if (!this.#kept) {
      const stamp = this.#stamp();
      const destination = open();
      // A caller's own is told of each pass's end, and a file may be rotated between two passes.
      const isCallers = destination === this.#options.to;
      if (isCallers || !destination.prepare || destination.position) return destination;
      this.#kept = { destination, stamp, openedMs: this.#seams.clock.monotonicMs(), untilMs: 0 };
    }
    return { ...this.#kept.destination, close: () => {} };
  }

  async afterPass({ delivered, parked, retryInSeconds }: PassReport): Promise<void> {
    const kept = this.#kept;
    // Among many customers' hosts one is nearly always down, which says nothing of the others.
    const hasFailed = (parked > 0 || retryInSeconds !== undefined) &&
      !kept?.destination.hasHostPerPartition;
    if (!kept || hasFailed) return await this.close();
    if (delivered > 0) {
      const mayIdle = kept.destination.dropsRepeatsOf || repeatsAreSafe(this.#options);
      kept.untilMs = Math.min(
        kept.openedMs + KEPT_DESTINATION_MS,
        mayIdle ? Infinity : this.#seams.clock.monotonicMs() + KEPT_IDLE_MS,
      );
    }
    if (this.msLeft <= 0) await this.close();
  }

  /** A token that has been rotated is read by the very next pass. */
  async closeIfStale(): Promise<void> {
    if (this.#kept && (this.msLeft <= 0 || this.#kept.stamp !== this.#stamp())) await this.close();
  }

  async close(): Promise<void> {
    const kept = this.#kept;
    this.#kept = null;
    await kept?.destination.close?.();
  }

  #stamp(): string {
    const { files, hash } = this.#seams;
    return this.#paths.map((path) => {
      try {
        return hash.crc32(files.readAll(path), 0);
      } catch {
        // Opening the destination says what is wrong with it.
        return "unreadable";
      }
    }).join();
  }
}
