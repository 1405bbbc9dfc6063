/** What a route's state says of the records that one key stands for. Nothing here writes. */
import { type NumberedBatch, splitKey } from "../../store/batches/batch.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import { membersOf, NamedKeys } from "../../store/batches/requests.ts";
import { idName, parseDiscard, slotsIn } from "../../store/receipts/batch_receipts.ts";
import { resultsIn } from "../../store/receipts/batch_results.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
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

/** What is known of a delivery. */
export interface Delivered {
  destination?: string | undefined;
  result?: string | undefined;
}

/** What the receipts say of one key. Its result is read only if it is wanted. */
interface Settled {
  state: KeyState;
  destination?: string | undefined;
  result?: () => string | undefined;
}

export interface KeyStates {
  /** By each record's key; null if nothing is known of it. */
  byKey: Map<string, KeyState | null>;
  /** The first of them that is parked. */
  parked: Located | null;
  /** Of a request, what all of its records share. */
  delivered: Delivered;
}

export function statesOf(route: LockedRoute, asked: string, scope: string | undefined): KeyStates {
  const named = new NamedKeys([asked]);
  const view = new ParkedView(route, scope);
  const known = new Map<string, KeyState>();
  const wasParked = new Set<string>();
  const skipped = new Set<string>();
  const inOpen = new Map<string, Delivered>();
  let isMixed = false;
  const receipts = examineSound(route, (number, batch, ledger) => {
    view.addOpenBatch(number, batch, ledger);
    for (const resolved of batch.resolved) {
      const { key, as, id, isIdOpen, isSkipped, mixedIn } = resolved;
      if (named.namesFor({ key, mixedIn }).length === 0) continue;
      if (isSkipped) skipped.add(key);
      else if (!isIdOpen) known.set(key, id ? "freed" : as);
    }
    let deliveryOf;
    for (const { index, key, mixedIn } of named.matchesIn(route.seams.hash, batch, ledger)) {
      isMixed ||= mixedIn?.includes(asked) ?? false;
      const now = ledger.stateOf(index);
      if (now === "parked") wasParked.add(key);
      else if (now !== "moved") known.set(key, now === "sending" ? "in_flight" : now);
      if (now !== "delivered") continue;
      deliveryOf ??= deliveriesIn(route, { ...batch, number }, ledger);
      inOpen.set(key, deliveryOf(index));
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
  const settled = settledAs(receipts, keys, skipped, scope);
  // One that was parked and no longer is has been discarded, which leaves a receipt, or delivered.
  const stateOf = (key: string, i: number): KeyState | null =>
    known.get(key) ?? settled[i]?.state ?? (wasParked.has(key) ? "delivered" : null);
  const byKey = new Map(keys.map((key, i) => [key, stateOf(key, i)]));
  if ([...byKey.values()].some((state) => state !== "delivered")) {
    return { byKey, parked, delivered: {} };
  }
  const labels = new Set(keys.map((key, i) => (inOpen.get(key) ?? settled[i])?.destination));
  const destination = labels.size === 1 ? [...labels][0] : undefined;
  if (!byKey.has(asked) || byKey.size > 1) return { byKey, parked, delivered: { destination } };
  const delivered = inOpen.get(asked) ?? { destination, result: settled[0]?.result?.() };
  return { byKey, parked, delivered };
}

function deliveriesIn(
  route: LockedRoute,
  batch: NumberedBatch,
  ledger: Ledger,
): (index: number) => Delivered {
  const receipts = new Receipts(route);
  const slots = slotsIn(receipts, batch, ledger);
  const resultOf = resultsIn(route, batch, ledger);
  return (index) => ({ destination: receipts.labelOf(slots.of(index)), result: resultOf(index) });
}

/** @param skipped Those of open batches, which have no receipts yet. */
function settledAs(
  receipts: Receipts,
  keys: readonly string[],
  skipped: ReadonlySet<string>,
  scope: string | undefined,
): (Settled | null)[] {
  const resolved = receipts.lookUpWhole("key", keys);
  const plain = keys.map((key) => idName({ key }));
  // An id outside any scope may look like a scope's key.
  const plainIds = scope === undefined ? receipts.lookUpWhole("id", plain) : [];
  const scoped = keys.map((key) => idName({ key, scope: key.split(":")[0] }));
  const scopedIds = receipts.lookUpWhole("id", scoped);
  const wereSkipped = receipts.lookUp("where", keys);
  const owns = keys.map(splitKey);
  const allSeries = receipts.lookUpWhole("series", owns.map((own) => own?.series ?? ""));
  return owns.map((own, i): Settled | null => {
    const [said, id, series] = [resolved[i], plainIds[i] ?? scopedIds[i], allSeries[i]];
    const delivered = (slot: number): Settled => ({
      state: "delivered",
      destination: receipts.labelOf(slot),
      result: () =>
        id
          ? receipts.resultOf("id", (plainIds[i] ? plain : scoped)[i]!, id.seconds)
          : receipts.resultOf("key", keys[i]!),
    });
    if (said?.value === "delivered") return delivered(said.slot);
    if (said?.value === "discarded") return { state: "discarded" };
    if (id) return parseDiscard(id.value) ? { state: "freed" } : delivered(id.slot);
    if (wereSkipped[i] || skipped.has(keys[i]!)) return { state: "skipped" };
    if (said?.value === "unsent") return { state: "freed" };
    return own && series && own.place < Number(series.value) ? delivered(series.slot) : null;
  });
}
