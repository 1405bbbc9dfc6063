/** Reserves requests a window at a time. A power cut parks a whole window, so it is kept short. */
import { groupBy } from "../base/group_by.ts";
import { MAX_WINDOW_MS, WINDOW_SYNCS } from "../base/limits.ts";
import type { Seams } from "../base/seams.ts";
import type { Facts, Mark, Span } from "../store/batches/marks.ts";
import { repeatsAreSafe } from "./options.ts";
import type { Sending } from "./sending.ts";
import type { Turn } from "./turn.ts";

/** Records to reserve. Any that is in none of the `shared` requests is a request by itself. */
interface Part extends Span {
  shared: [number, number][];
}

/** One run's part of a window. */
export interface Planned extends Part {
  turn: Turn;
  requests: number;
}

/** Once this is synced, the records may be sent, by a drain or by an agent. */
export function reserveMark(
  { processes, clock }: Seams,
  parts: readonly Part[],
  terms: Omit<Facts<"reserve">, "boot" | "atMs" | "requests" | "spans">,
): Mark {
  const sorted = parts.toSorted((a, b) => a.from - b.from);
  const facts = {
    boot: processes.bootId(),
    atMs: clock.nowMs(),
    ...terms,
    requests: sorted.flatMap(({ shared }) => shared),
    spans: parts.length > 1
      ? sorted.map(({ from, to }): [number, number] => [from, to])
      : undefined,
  };
  return { kind: "reserve", from: sorted[0]!.from, to: sorted.at(-1)!.to, facts };
}

export function reserve(sending: Sending, { marks }: Turn, parts: readonly Part[]): void {
  const { seams, options, destination, sentTo } = sending;
  const idempotent = repeatsAreSafe(options);
  const position = destination.position?.();
  const keepsWhole = destination.dropsRepeatsOf === "requests" || undefined;
  marks.add(reserveMark(seams, parts, { sentTo, idempotent, keepsWhole, position }));
  marks.sync();
}

/** Sizes each window to about 20 syncs' time of sending. */
export class Windows {
  readonly #sending: Sending;
  #requests: number;
  #last: { requests: number; syncMs: number; openedMs: number } | null = null;

  constructor(sending: Sending) {
    this.#sending = sending;
    this.#requests = sending.lanes;
  }

  /** The time since the last window was not all spent on sending. */
  restart(): void {
    this.#last = null;
  }

  /** @param plan Cuts up to about that many requests, of one partition or of many. */
  open(plan: (requests: number) => Planned[]): void {
    const sending = this.#sending;
    const { clock } = sending.seams;
    if (this.#last) {
      const { requests, syncMs, openedMs } = this.#last;
      const targetMs = Math.min(WINDOW_SYNCS * syncMs, MAX_WINDOW_MS);
      const fits = Math.floor(
        requests * targetMs / Math.max(clock.monotonicMs() - openedMs, 0.001),
      );
      this.#requests = Math.max(sending.lanes, Math.min(fits, 4 * this.#requests));
    }
    // A place in a file is known for the next request only, and a trial decides what follows it.
    const isAlone = sending.destination.position || sending.policy.trial.isOn;
    const planned = plan(isAlone ? 1 : this.#requests);
    const syncFromMs = clock.monotonicMs();
    for (const [turn, parts] of groupBy(planned, ({ turn }) => turn)) reserve(sending, turn, parts);
    const openedMs = clock.monotonicMs();
    const requests = planned.reduce((sum, part) => sum + part.requests, 0);
    this.#last = { requests, syncMs: openedMs - syncFromMs, openedMs };
  }
}
