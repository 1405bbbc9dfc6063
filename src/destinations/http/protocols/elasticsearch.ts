/** `_bulk`, of Elasticsearch and OpenSearch: a `create` for each record, with its key as `_id`. */
import {
  DELIVERED,
  type Outcome,
  type Request,
  type Result,
} from "../../../core/base/destination.ts";
import { MiB } from "../../../core/base/limits.ts";
import { splitKey } from "../../../core/store/batches/batch.ts";
import { LaneBuffers } from "./buffers.ts";
import { BulkBody } from "./bulk_body.ts";
import {
  type Asked,
  isPipelineFault,
  isTaken,
  Item,
  mayBeAnothersFault,
  outcomeOfItem,
} from "./bulk/outcomes.ts";
import { bulkUrl } from "./bulk_url.ts";
import { type Items, ItemsReader } from "./items.ts";
import type { Conversation, Judge } from "./protocol.ts";
import { isSuccess, type Reply, textOf } from "./reply.ts";
import { judgeTaken, type Taken } from "./taken_ids.ts";

const DEFAULT_BATCH = 5000;
/** The smallest of Amazon's instances take 10 MiB, actions included. */
const DEFAULT_BATCH_BYTES = 4 * MiB;
const MAX_REMEMBERED_WORDS = 64;

/** It is never sent: under a pipeline, it would fail every record of its request. */
const NOT_AN_OBJECT: Outcome = { kind: "rejected", detail: "A document must be a JSON object" };
const UNSENT: Outcome = { kind: "unavailable", detail: "The request before it failed" };

export function elasticsearch(
  url: URL,
  { acceptDuplicateIds = false }: { acceptDuplicateIds?: boolean | undefined },
): Conversation {
  const { index, label, target, fetchTarget, secrets } = bulkUrl(url);
  const [bodies, replies] = [new LaneBuffers(), new LaneBuffers()];
  return {
    traits: {
      label,
      dropsRepeatsOf: "records",
      defaultBatch: DEFAULT_BATCH,
      defaultBatchBytes: DEFAULT_BATCH_BYTES,
      // An index keeps no order, and with one request a node uses one core for each shard.
      defaultConcurrency: 2,
    },
    secrets,
    targetOf: () => target,
    async converse(request, exchange, judge): Promise<Result> {
      const acceptsDuplicate = acceptDuplicateIds || request.attempt > 1;
      const asked = { index, acceptsDuplicate, redact: remembering(judge.redact) };
      const outcomes = Array<Outcome>(request.count).fill(NOT_AN_OBJECT);
      const body = new BulkBody(request, bodies);
      const settle = (from: number, to: number, outcomeOf: (i: number) => Outcome): void => {
        for (let at = from; at < to; at++) outcomes[body.placeOf(at)] = outcomeOf(at - from);
      };
      const taken: Taken[] = [];
      // Where the parts that are still to be sent end, the last first.
      const ends = [body.count];
      for (let from = 0; from < body.count;) {
        const to = ends.at(-1)!;
        const items = new BulkItems(body, from, to, asked);
        const reader = new ItemsReader(items, replies, request.lane);
        const content = { type: "application/x-ndjson", body: body.between(from, to) };
        const said = await exchange(content, (chunk) => reader.read(chunk));
        if (!reader.isComplete) {
          const outcome = "kind" in said ? said : outcomeOfWhole(said, request, judge);
          if (to - from === body.count) return outcome;
          settle(from, body.count, (i) => i < items.count ? outcome : UNSENT);
          break;
        }
        if (items.blamesAll) {
          ends.push((from + to) >>> 1);
        } else {
          settle(from, to, (i) => items.outcomeOf(i));
          for (const one of items.taken) taken.push(one);
          from = ends.pop()!;
        }
      }
      // A key that we made is random, so only our own attempt explains it.
      const doubted = acceptDuplicateIds
        ? []
        : taken.filter(({ place }) => !splitKey(request.keyOf(place)));
      if (doubted.length > 0) {
        const found = await judgeTaken(doubted, request, { target: fetchTarget, exchange, judge });
        doubted.forEach(({ place }, i) => outcomes[place] = found[i]!);
      }
      // As one outcome it counts as a rejection, so a pipeline that sets every _id stops the pass.
      return outcomes.every((outcome) => "isPartlyRejected" in outcome) ? outcomes[0]! : outcomes;
    },
  };
}

/** The items of the reply to some of a body's documents. */
class BulkItems implements Items {
  readonly count: number;
  /** The 409s that count as delivered. */
  readonly taken: Taken[] = [];
  readonly #outcomes: Outcome[] = [];
  readonly #body: BulkBody;
  readonly #from: number;
  readonly #asked: Asked;
  #blamed = 0;
  #pipelineFaults = 0;

  constructor(body: BulkBody, from: number, to: number, asked: Asked) {
    this.count = to - from;
    this.#body = body;
    this.#from = from;
    this.#asked = asked;
  }

  /** None was stored, and the fault may be that of only one. */
  get blamesAll(): boolean {
    return this.count > 1 && this.#blamed === this.count;
  }

  /** A pipeline that is missing for every record is no one record's fault. */
  outcomeOf(i: number): Outcome {
    const outcome = this.#outcomes[i]!;
    const isSetup = this.count > 1 && this.#pipelineFaults === this.count && "detail" in outcome;
    return isSetup ? { kind: "misconfigured", detail: outcome.detail } : outcome;
  }

  takeUsual(chunk: Uint8Array, start: number): number {
    const end = this.#body.endOfCreated(this.#from + this.#outcomes.length, chunk, start);
    if (end >= 0) this.#outcomes.push(DELIVERED);
    return end;
  }

  take(value: unknown): boolean {
    const item = Item.safeParse(value).data?.create;
    if (!item) return false;
    if (mayBeAnothersFault(item)) this.#blamed++;
    if (isPipelineFault(item)) this.#pipelineFaults++;
    const document = this.#from + this.#outcomes.length;
    const id = this.#body.idOf(document);
    const outcome = outcomeOfItem(item, id, this.#asked);
    this.#outcomes.push(outcome);
    if (isTaken(item) && outcome === DELIVERED) {
      // A cluster may forbid naming an index in a body, so it is named only where that is needed.
      const index = item.error?.index === this.#asked.index ? undefined : item.error?.index;
      this.taken.push({ place: this.#body.placeOf(document), id, index: index ?? undefined });
    }
    return true;
  }
}

/** A busy shard gives thousands of items the same words, and hiding secrets in them is slow. */
function remembering(redact: (text: string) => string): (text: string) => string {
  const known = new Map<string, string>();
  return (text) => {
    const shown = known.get(text) ?? redact(text);
    if (known.size < MAX_REMEMBERED_WORDS) known.set(text, shown);
    return shown;
  };
}

function outcomeOfWhole(reply: Reply, request: Request, judge: Judge): Outcome {
  if (isSuccess(reply.status)) {
    const note = "not a _bulk reply with an item for each record";
    return { kind: "unknown", detail: judge.detailOf(reply, note) };
  }
  const outcome = judge.outcomeOf(reply, request);
  if (judge.isListed(reply.status)) return outcome;
  const detail = judge.detailOf(reply);
  // What is wrong with a record comes in its item, so this is about the URL or a gateway.
  if (outcome.kind === "rejected" && !outcome.tooLarge) return { kind: "misconfigured", detail };
  // A cluster that has no manager yet says so before it hands anything to a shard.
  const isBlocked = /^\{"error":\{"root_cause":\[\{"type":"cluster_block_exception"/;
  return reply.status === 503 && isBlocked.test(textOf(reply))
    ? { kind: "unavailable", detail }
    : outcome;
}
