/** What a route's state says of the records that one key stands for. Nothing here writes. */
import { splitKey } from "../../store/batches/batch.ts";
import { membersOf, NamedKeys } from "../../store/batches/requests.ts";
import { idName, parseDiscard } from "../../store/receipts/batch_receipts.ts";
import type { Receipts } from "../../store/receipts/receipts.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { examineSound } from "../common/examine.ts";
import { type Located, ParkedView } from "../common/parked_view.ts";

/** `freed` is discarded. Its id, like that of one that was skipped, may have been queued again since. */
export type KeyState =
  | "parked"
  | "in_flight"
  | "waiting"
  | "delivered"
  | "discarded"
  | "freed"
  | "skipped";

export interface KeyStates {
  /** By each record's key; null if nothing is known of it. */
  byKey: Map<string, KeyState | null>;
  /** The first of them that is parked. */
  parked: Located | null;
}

export function statesOf(route: LockedRoute, asked: string, scope: string | undefined): KeyStates {
  const named = new NamedKeys([asked]);
  const view = new ParkedView(route, scope);
  const known = new Map<string, KeyState>();
  const wasParked = new Set<string>();
  const skipped = new Set<string>();
  let isMixed = false;
  const receipts = examineSound(route, (number, batch, ledger) => {
    view.addOpenBatch(number, batch, ledger);
    for (const resolved of batch.resolved) {
      const { key, as, id, isIdOpen, isSkipped, mixedIn } = resolved;
      if (named.namesFor({ key, mixedIn }).length === 0) continue;
      if (isSkipped) skipped.add(key);
      else if (!isIdOpen) known.set(key, id ? "freed" : as);
    }
    for (const { index, key, mixedIn } of named.matchesIn(route.seams.hash, batch, ledger)) {
      isMixed ||= mixedIn?.includes(asked) ?? false;
      const now = ledger.stateOf(index);
      if (now === "parked") wasParked.add(key);
      else known.set(key, now === "sending" ? "in_flight" : now);
    }
  });
  let parked: Located | null = null;
  for (const record of view.records()) {
    if (named.namesFor(record).length === 0) continue;
    parked ??= record;
    isMixed ||= record.mixedIn?.includes(asked) ?? false;
    known.set(record.key, "parked");
    if (record.key === asked) break;
  }

  const seen = [...new Set([...known.keys(), ...wasParked])];
  // Once its batch has gone, one receipt stands for the rest of a request with a mixed outcome.
  if (isMixed && receipts.lookUp("key", [asked])[0]) seen.push(asked);
  const keys = !seen.includes(asked) && membersOf(asked) || (seen.length > 0 ? seen : [asked]);
  const settled = settledAs(receipts, keys, skipped);
  // One that was parked and no longer is has been discarded, which leaves a receipt, or delivered.
  const stateOf = (key: string, i: number): KeyState | null =>
    known.get(key) ?? settled[i] ?? (wasParked.has(key) ? "delivered" : null);
  return { byKey: new Map(keys.map((key, i) => [key, stateOf(key, i)])), parked };
}

/** @param skipped Those of open batches, which have no receipts yet. */
function settledAs(
  receipts: Receipts,
  keys: readonly string[],
  skipped: ReadonlySet<string>,
): (KeyState | null)[] {
  const resolved = receipts.lookUp("key", keys);
  const plainIds = receipts.lookUp("id", keys.map((key) => idName({ key })));
  const scoped = keys.map((key) => idName({ key, scope: key.split(":")[0] }));
  const scopedIds = receipts.lookUp("id", scoped);
  const wereSkipped = receipts.lookUp("where", keys);
  const owns = keys.map(splitKey);
  const seriesEnds = receipts.lookUp("series", owns.map((own) => own?.series ?? ""));
  return owns.map((own, i) => {
    const [said, id] = [resolved[i], plainIds[i] ?? scopedIds[i]];
    if (said === "delivered" || said === "discarded") return said;
    if (id) return parseDiscard(id) ? "freed" : "delivered";
    if (wereSkipped[i] || skipped.has(keys[i]!)) return "skipped";
    if (said === "unsent") return "freed";
    return own && own.place < Number(seriesEnds[i]) ? "delivered" : null;
  });
}
