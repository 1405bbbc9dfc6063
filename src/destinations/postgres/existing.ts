/** What became of a record whose key the table already had. */
import { DELIVERED, type Outcome } from "../../core/base/destination.ts";
import { splitKey } from "../../core/store/batches/batch.ts";

/** What the table holds under the record's key. `more` is the record with members added. */
export type Existing = "nothing" | "same" | "more" | "other" | "unreadable";

export const DROPPED: Outcome = {
  kind: "rejected",
  detail: "The table neither added the row nor shows one with its key. " +
    "A trigger has probably dropped it, or moved it out of the table",
};

export function judgeExisting(
  existing: Existing,
  facts: { key: string; isRetry: boolean; acceptsDuplicates: boolean },
): Outcome {
  if (existing === "nothing") return DROPPED;
  if (existing === "same" || facts.acceptsDuplicates) return DELIVERED;
  // A key that we made is random, so only our own attempt explains it, even if a trigger has changed
  // the body since. An id may be another host's.
  if (facts.isRetry && (existing === "more" || splitKey(facts.key))) return DELIVERED;
  const cause = existing === "unreadable"
    ? "A row has this key, and the user may not read its body to compare"
    : "A row has this key, and another body";
  return facts.isRetry
    ? { kind: "unknown", detail: `An earlier attempt may have arrived. ${cause}`, isFinal: true }
    : {
      kind: "conflict",
      detail: `${cause}. If hosts share ids on purpose, pass --accept-duplicate-ids`,
    };
}
