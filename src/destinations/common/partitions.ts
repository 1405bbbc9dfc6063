/** Where a partition's name may stand, and the names that cannot be passed on. */
import type { Outcome } from "../../core/base/destination.ts";

/** A URL's parser escapes braces in the path, and leaves them in the query. */
export const PARTITION: RegExp = /\{partition\}|%7Bpartition%7D/;

export const NO_PARTITION: Outcome = {
  kind: "rejected",
  detail: "It has no partition, so there is nowhere to send it. Give it the --partition-field",
};

/** Any stand-in for such a character would make it another partition's name. */
export function unfitPartition(what: string, where: string): Outcome {
  const detail = `Its partition has ${what}, which ${where} cannot hold. Give it another`;
  return { kind: "rejected", detail };
}
