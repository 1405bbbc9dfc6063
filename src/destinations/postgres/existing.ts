/** What became of a record that the INSERT passed over. */
import { DELIVERED, type Outcome } from "../../core/base/destination.ts";
import { splitKey } from "../../core/store/batches/batch.ts";

/** What the table holds under the record's key. */
export type Existing = "nothing" | "same" | "other" | "unreadable";

export function judgeExisting(
  existing: Existing,
  facts: { key: string; isRetry: boolean; acceptsDuplicates: boolean },
): Outcome {
  if (existing === "nothing") {
    const detail = "The table neither added the row nor shows one with its key. " +
      "A trigger has probably dropped or moved it";
    return { kind: "rejected", detail };
  }
  if (existing === "same" || facts.acceptsDuplicates) return DELIVERED;
  // A key that we made is random, so only our own attempt explains it, even if a trigger has changed
  // the body since. An id may be another host's.
  if (facts.isRetry && splitKey(facts.key)) return DELIVERED;
  const cause = existing === "other"
    ? "A row has this key, and another body"
    : "A row has this key, and the user may not read its body to compare";
  return facts.isRetry && existing === "unreadable"
    ? { kind: "unknown", detail: `An earlier attempt may have arrived. ${cause}`, isFinal: true }
    : {
      kind: "conflict",
      detail: `${cause}. If hosts share ids on purpose, pass --accept-duplicate-ids`,
    };
}
