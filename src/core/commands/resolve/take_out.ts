/** Takes waiting records out of their batches, so that `resolve` can discard them. */
import { SpoolboxError } from "../../base/errors.ts";
import { groupBy } from "../../base/group_by.ts";
import type { Recovered } from "../../protocol/recover.ts";
import { type Mark, parkMark } from "../../store/batches/marks.ts";
import { contentOf } from "../../store/batches/open_batches.ts";
import type { Match, NamedKeys } from "../../store/batches/requests.ts";
import type { Route } from "../../store/route/route.ts";

const DETAIL = "It was taken out of the queue to be discarded";

/** The named records that wait in one batch. */
export interface TakeOut {
  open: Recovered;
  /** The named keys that they answer to. */
  names: Set<string>;
  /** These park them, so a crash before the discard loses nothing. */
  marks: Mark[];
}

/**
 * Changes nothing, and throws if any of them cannot be taken.
 *
 * @param parked Keys that mean a parked record. A conflict's original may wait under the same one.
 */
export function planTakeOut(
  route: Route,
  open: Recovered,
  named: NamedKeys,
  parked: ReadonlySet<string>,
): TakeOut {
  const { ledger } = open.marks;
  const found = [...named.matchesIn(route.seams.hash, contentOf(route, open), ledger)]
    .filter(({ index, key }) => !ledger.isFinal(index) && !parked.has(key));
  if (found[0] && open.isHeld) {
    throw refusal(found[0], "a drain or an agent holds its batch. Try again when that has ended.");
  }
  const marks: Mark[] = [];
  for (const [request, matches] of groupBy(found, ({ request }) => request)) {
    const isWhole = matches.length === request.members.length;
    const isDoubted = ledger.doubt(request.from).attempts > 0;
    // What was left of the request would go under another key, and so could arrive twice.
    if (isDoubted && !isWhole) {
      const why = `its request may have arrived. Name all of it: --key ${request.key}`;
      throw refusal(matches[0]!, why);
    }
    const spans = isWhole
      ? [request]
      : matches.map(({ index }) => ({ from: index, to: index + 1 }));
    for (const span of spans) {
      marks.push(parkMark(span, isDoubted ? "unknown" : "rejected", DETAIL));
    }
  }
  const names = found.flatMap((match) => named.namesFor({ ...match, request: match.request.key }));
  return { open, names: new Set(names), marks };
}

function refusal({ key }: Match, why: string): SpoolboxError {
  return new SpoolboxError("not_parked", `${key} is not parked, and ${why}`);
}
