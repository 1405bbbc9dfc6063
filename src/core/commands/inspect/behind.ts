/** The partitions that have records waiting, worst first. */
import { PARTITIONS_SHOWN } from "../../base/limits.ts";
import type { Problem } from "../../base/problems.ts";
import { haltProblem } from "../../delivery/binding.ts";
import { termsOf } from "../../delivery/partitions/partitions.ts";
import { Queue } from "../../protocol/queue/queue.ts";
import { type Batch, keyOf, queuedTimes } from "../../store/batches/batch.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import { byPlace, type Placed } from "../../store/batches/open_batches.ts";
import { nameOf, type PartitionId, partsOf } from "../../store/batches/partitions.ts";
import { AGENT, readRests, secondsLeft } from "../../store/route/rests.ts";
import { type Backoff, type Route, shortName } from "../../store/route/route.ts";
import { describe, heldProblem } from "../drain/blocked.ts";
import type { BackoffReport, PartitionReport } from "./inspect_report.ts";

interface Waiting {
  pending: number;
  since: number;
  first: { key: string; batch: Placed };
}

export function reportBackoff(backoff: Backoff, nowSeconds: number): BackoffReport {
  const { reason, detail, failures } = backoff;
  return { reason, detail, failures, secondsLeft: Math.ceil(secondsLeft(backoff, nowSeconds)) };
}

export class Behind {
  readonly #route: Route;
  readonly #scope: string | undefined;
  readonly #queue: Queue;
  readonly #waiting = new Map<PartitionId, Waiting>();

  constructor(route: Route, scope: string | undefined) {
    this.#route = route;
    this.#scope = scope;
    this.#queue = new Queue(route, {});
  }

  add(number: number, batch: Batch, ledger: Ledger): void {
    const open = { number, marks: { ledger }, batch };
    const times = queuedTimes(batch, ledger);
    for (const { partition, from, to } of this.#queue.partitioning.runsOf(this.#route, open)) {
      if (this.#scope !== undefined && partsOf(partition).scope !== this.#scope) continue;
      for (let at = from; (at = ledger.nextWaiting(at, to)) < to; at++) {
        const known = this.#waiting.get(partition);
        const isFirst = !known || byPlace(open, known.first.batch) < 0;
        const first = isFirst
          ? { key: keyOf(batch, at), batch: { number, marks: open.marks } }
          : known.first;
        const since = Math.min(known?.since ?? Infinity, times[at]!);
        this.#waiting.set(partition, { pending: (known?.pending ?? 0) + 1, since, first });
      }
    }
  }

  /** Those that need a person come first, then those that fail, and the oldest of each. */
  report(): { partitions: PartitionReport[]; count: number; problems: Problem[] } {
    const route = this.#route;
    const { holds, ordering } = this.#queue;
    const { bound } = route.readSettings();
    const now = route.seams.clock.nowMs() / 1000;
    const rests = readRests(route);
    holds.look();
    const all = [...this.#waiting].flatMap(([id, waiting]) => {
      const heldBy = holds.keyOf(id) ?? null;
      const { backoff: last } = rests.get(id) ?? {};
      const backoff = last && (!bound || [AGENT, shortName(bound.hash)].includes(last.destination))
        ? last
        : null;
      // The report as a whole speaks for a route's only partition.
      if (termsOf(ordering, id).isWhole && !heldBy && !backoff) return [];
      const gravity = heldBy || backoff?.exitStatus === 1 ? 2 : Number(backoff !== null);
      return { id, ...waiting, heldBy, backoff, gravity };
    });
    all.sort((a, b) =>
      b.gravity - a.gravity || Math.floor(a.since) - Math.floor(b.since) || b.pending - a.pending
    );
    const shown = all.slice(0, PARTITIONS_SHOWN);
    const problems = shown.flatMap(({ id, heldBy, backoff, first }) => {
      if (heldBy) return heldProblem(route.path, id, heldBy);
      if (backoff?.reason !== "misconfigured") return [];
      const halt = haltProblem(bound?.label ?? route.path, backoff);
      return {
        ...halt,
        message: `For ${describe(id)}, whose first record is ${first.key}: ${halt.message}`,
      };
    });
    const partitions = shown.map(({ id, pending, since, first, heldBy, backoff }) => ({
      name: nameOf(id),
      scope: partsOf(id).scope,
      pending,
      ageSeconds: Math.max(0, Math.floor(now - since)),
      firstPending: first.key,
      heldBy,
      backoff: backoff && reportBackoff(backoff, now),
    }));
    return { partitions, count: all.length, problems };
  }
}
