/** What one item of a `_bulk` reply says of its record. */
import * as z from "zod/mini";
import { DELIVERED, type Outcome } from "../../../../core/base/destination.ts";
import { KiB } from "../../../../core/base/limits.ts";
import { clip } from "../../../../core/base/text.ts";

/** A request's 5,000 records may each have this much. */
const MAX_WORDS_BYTES = KiB;

const text = z.optional(z.nullable(z.string()));
const StoreError = z.object({
  type: z.string(),
  reason: text,
  index: text,
  get caused_by() {
    return z.optional(StoreError);
  },
});
type StoreError = z.infer<typeof StoreError>;

export const Item = z.object({
  create: z.object({
    _id: text,
    status: z.int(),
    error: z.optional(StoreError),
    failure_store: text,
  }),
});
export type Item = z.infer<typeof Item>["create"];

/** What is known of the request that the item answers. */
export interface Asked {
  index: string;
  /** An earlier attempt may have arrived, or any one copy of an id will do. */
  acceptsDuplicate: boolean;
  redact(text: string): string;
}

/** These 400s would meet any record. A `validation_exception` is a cluster at its limit of shards. */
const INDEX_FAULTS = [
  "index_closed_exception",
  "routing_missing_exception",
  "validation_exception",
];
/** So would these. Each starts where the words do, since other errors quote the record's values. */
const SETUP_FAULTS = [
  /^pipeline with id \[.*\] (does not exist|could not be loaded)/,
  /^no write index is defined for alias/,
  /^_id must be unset or set to .* time_series mode/,
];

export function outcomeOfItem(item: Item, id: string, asked: Asked): Outcome {
  const { _id, status, error } = item;
  if (item.failure_store === "used") {
    return { kind: "rejected", detail: "It failed, and is in the data stream's failure store" };
  }
  const kind = kindOf(item, asked);
  if (kind === "delivered" && _id === id) return DELIVERED;

  const words = causesOf(error).map(({ type, reason }) =>
    `: ${type}${reason ? `: ${reason.replace(/[.;\s]+$/, "")}` : ""}`
  );
  const detail = `HTTP ${status}${asked.redact(clip(words.join(""), MAX_WORDS_BYTES))}`;
  // A pipeline that makes up ids would store each retry anew.
  if (_id !== id && (kind === "delivered" || kind === "conflict" || kind === "unknown")) {
    const cause = "The answer is for another _id. If a pipeline sets _id, use --id-field instead";
    return {
      kind: "unknown",
      detail: `${cause}. ${detail}`,
      isFinal: true,
      isPartlyRejected: true,
    };
  }
  return kind === "delivered" ? DELIVERED : { kind, detail };
}

/**
 * OpenSearch parses all of a request's documents before it runs a pipeline on any. If one fails,
 * as for a name that it has twice, every item gets that one's error.
 */
export function mayBeAnothersFault({ error }: Item): boolean {
  return error?.type === "parse_exception";
}

export function isTaken({ error }: Item): boolean {
  return error?.type === "version_conflict_engine_exception";
}

/** A pipeline that calls one that is missing, or itself. Which it calls may depend on the record. */
export function isPipelineFault({ error }: Item): boolean {
  const words = /^(Pipeline processor configured for non-existent|Cycle detected for) pipeline/;
  return causesOf(error).some(({ reason }) => words.test(reason ?? ""));
}

function kindOf(item: Item, asked: Asked): Outcome["kind"] {
  const { status, error } = item;
  // A 200 is a pipeline's `drop`, which is what its owner wants done with the record.
  if (!error) return status === 200 || status === 201 ? "delivered" : "unknown";
  if (isTaken(item)) return asked.acceptsDuplicate ? "delivered" : "conflict";
  // These have status 500, though they come before anything is written.
  if (error.type === "fail_processor_exception" || isPipelineFault(item)) return "rejected";
  // Even "primary shard is not active" may follow a write to a primary that then died.
  if (status < 400 || status >= 500 || status === 408 || status === 409) return "unknown";
  // The block of a full disk has status 429.
  if (error.type === "cluster_block_exception") return "misconfigured";
  if (status === 429) return "unavailable";
  if (error.type === "invalid_index_name_exception") {
    // A pipeline may name the index after one of the record's fields. `<…>` is date math.
    return error.index === asked.index || asked.index[0] === "<" ? "misconfigured" : "rejected";
  }
  const isSetup = [401, 403, 404].includes(status) || INDEX_FAULTS.includes(error.type) ||
    causesOf(error).some(({ reason }) => SETUP_FAULTS.some((fault) => fault.test(reason ?? "")));
  return isSetup ? "misconfigured" : "rejected";
}

function causesOf(error: StoreError | undefined): StoreError[] {
  return error ? [error, ...causesOf(error.caused_by)] : [];
}
