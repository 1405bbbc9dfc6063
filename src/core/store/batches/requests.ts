/** Requests of several records, whose key is all that a destination sees of them. */
import { DEFAULT_READ_LIMITS } from "../../base/limits.ts";
import type { Hash } from "../../base/seams.ts";
import { seriesKey } from "../../records/record.ts";
import { type Batch, keyOf, requestKey, splitKey } from "./batch.ts";
import type { Ledger } from "./ledger.ts";
import type { Span } from "./marks.ts";

/** Cuts a batch into its requests as last reserved. Any other record stands by itself. */
export function* requestsOf(ledger: Ledger): Generator<Span> {
  for (let from = 0, to = 0; from < ledger.count; from = to) {
    to = from + 1;
    const end = ledger.requestEnd(from);
    while (to < end && ledger.stateOf(to) === ledger.stateOf(from)) to++;
    // `--max-age` may have parked a part of one that never left, which is then no request.
    if (to < end) {
      for (let at = from; at < to; at++) yield { from: at, to: at + 1 };
    } else {
      yield { from, to };
    }
  }
}

/** The keys that one like `ID-7+100` stands for; null for any other, a hash of keys included. */
export function membersOf(key: string): string[] | null {
  const [, start = "", count] = /^(.*)\+([1-9]\d*)$/s.exec(key) ?? [];
  const first = splitKey(start);
  if (!first || Number(count) > DEFAULT_READ_LIMITS.maxReadLines) return null;
  return Array.from({ length: Number(count) }, (_, i) => seriesKey(first.series, first.place + i));
}

/** The key that a header would have as this one: `order 17` for `order%2017`. */
export function unescapedKey(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
    return key;
  }
}

/** A record of an open batch. */
export interface Match {
  index: number;
  key: string;
  /** The request that it is in, which may be itself alone. */
  request: Span & { key: string };
}

/** Keys that someone has named, each a record's or a request's. */
export class NamedKeys {
  /** From a key to the named ones that stand for it. */
  readonly #named = new Map<string, string[]>();

  constructor(keys: readonly string[]) {
    for (const named of keys) {
      for (const key of [named, ...membersOf(named) ?? []]) {
        this.#named.set(key, [...this.#named.get(key) ?? [], named]);
      }
    }
  }

  /** The named keys that stand for this record. */
  namesFor({ key, request }: { key: string; request?: string | undefined }): string[] {
    return [...this.#named.get(key) ?? [], ...request && this.#named.get(request) || []];
  }

  *matchesIn(hash: Hash, batch: Batch, ledger: Ledger): Generator<Match> {
    for (const { from, to } of requestsOf(ledger)) {
      const request = { from, to, key: requestKey(hash, batch, from, to) };
      const isNamed = this.#named.has(request.key);
      for (let index = from; index < to; index++) {
        const key = keyOf(batch, index);
        if (isNamed || this.#named.has(key)) yield { index, key, request };
      }
    }
  }
}
