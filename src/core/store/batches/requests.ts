/** Requests of several records, whose key is all that a destination sees of them. */
import type { Origin } from "../../base/destination.ts";
import { DEFAULT_READ_LIMITS } from "../../base/limits.ts";
import type { Hash } from "../../base/seams.ts";
import { seriesKey, type SetAside } from "../../records/record.ts";
import { type Batch, jointKey, keyOf, requestKey, splitKey } from "./batch.ts";
import type { Ledger } from "./ledger.ts";
import type { Span } from "./marks.ts";

/** A request, with the records in its range that belong to it. */
export interface Cut extends Span {
  members: readonly number[];
}

/** Cuts a batch into its requests as last reserved. Any other record stands by itself. */
export function* requestsOf(ledger: Ledger): Generator<Cut> {
  const isGiven = new Uint8Array(ledger.count);
  for (let from = 0; from < ledger.count; from++) {
    if (isGiven[from]) continue;
    const all = ledger.members(from);
    // `--max-age` may have parked a part of one that never left, which is then no request.
    const isWhole = all.every((at) => !isGiven[at] && ledger.stateOf(at) === ledger.stateOf(from));
    const members = isWhole ? all : [from];
    for (const at of members) isGiven[at] = 1;
    yield { from, to: members.at(-1)! + 1, members };
  }
}

/** The key of a request that has these records. */
export function keyOfAll(hash: Hash, batch: Batch, members: readonly number[]): string {
  const [from, to] = [members[0]!, members.at(-1)! + 1];
  return members.length === to - from
    ? requestKey(hash, batch, from, to)
    : jointKey(hash, members.map((at) => keyOf(batch, at)), batch.notes[from]?.scope);
}

/** By record, the requests with a mixed outcome that it was in. `ID-7+100` needs no such list. */
export function mixedKeys(hash: Hash, batch: Batch, ledger: Ledger): Map<number, string[]> {
  const keys = new Map<number, string[]>();
  batch.notes.forEach((note, at) => note?.mixedIn && keys.set(at, note.mixedIn));
  for (const members of ledger.mixed) {
    const key = keyOfAll(hash, batch, members);
    if (key.includes("+")) continue;
    for (const at of members) keys.set(at, [...keys.get(at) ?? [], key]);
  }
  return keys;
}

/** One that may have arrived brings its origin along when `resolve` moves it to a new batch. */
export function originOf(batch: Batch, ledger: Ledger, from: number, count: number): Origin {
  const first = batch.notes[from]?.origin;
  return first?.count === count
    ? { writtenAt: first.writtenAt, batch: first.batch, from: first.from }
    : { writtenAt: ledger.header.writtenAt, batch: batch.id, from };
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
  request: Cut & { key: string };
  mixedIn: string[] | undefined;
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
  namesFor(
    { key, request, mixedIn = [] }: Pick<SetAside, "request" | "mixedIn"> & { key: string },
  ): string[] {
    return [key, request ?? key, ...mixedIn].flatMap((each) => this.#named.get(each) ?? []);
  }

  *matchesIn(hash: Hash, batch: Batch, ledger: Ledger): Generator<Match> {
    const mixed = mixedKeys(hash, batch, ledger);
    for (const cut of requestsOf(ledger)) {
      const request = { ...cut, key: keyOfAll(hash, batch, cut.members) };
      for (const index of cut.members) {
        const record = { key: keyOf(batch, index), mixedIn: mixed.get(index) };
        const isNamed = this.namesFor({ ...record, request: request.key }).length > 0;
        if (isNamed) yield { ...record, index, request };
      }
    }
  }
}
