/** Where a partition's name may stand, and the names that cannot be passed on. */
import type { Outcome, Request } from "../../core/base/destination.ts";

/** A URL's parser escapes braces in the path, and leaves them in the query. */
export const PARTITION: RegExp = /\{partition\}|%7Bpartition%7D/;

export const NO_PARTITION: Outcome = {
  kind: "rejected",
  detail: "It has no partition, so there is nowhere to send it. Give it the --partition-field",
};

/** A long value is known by its hash. One that only looks like a hash is in its record. */
export function isHashed(request: Request): boolean {
  const { partition } = request;
  return /^sha256-[\da-f]{64}$/.test(partition ?? "") && !request.textOf(0).includes(partition!);
}

/** Any stand-in for such a character would make it another partition's name. */
export function unfitPartition(what: string, where: string): Outcome {
  const detail = `Its partition has ${what}, which ${where} cannot hold. Give it another`;
  return { kind: "rejected", detail };
}
