/**
 * What is remembered of finished batches. The newest receipts are in the index itself and older
 * ones in runs, so a tick replaces one small file whatever the history.
 */
import { concat } from "@std/bytes";
import * as z from "zod/mini";
import { removeIfThere, syncPath, writeDurably } from "../../base/io.ts";
import {
  MAX_MERGED_RECEIPTS,
  MAX_RECENT_RECEIPTS,
  RECEIPT_IDS,
  RECEIPT_SECONDS,
} from "../../base/limits.ts";
import { Count, readSealed, seal } from "../../base/sealed.ts";
import { decode, encode } from "../../base/text.ts";
import { type LockedRoute, newRemoval, type Route } from "../route/route.ts";
import { keepLabel, labelIn, LabelsSchema, slotIn } from "./labels.ts";
import {
  countIds,
  formatLines,
  LINE_BYTES,
  NAME_LENGTH,
  type NewReceipts,
  parseReceipt,
  type Receipt,
  type ReceiptKind,
  receiptNames,
  sortedLines,
  sortedPlaces,
} from "./receipt_lines.ts";
import { readRun, runPath, RunSchema, search, withBlocks, writeRun } from "./receipt_run.ts";
import {
  addResults,
  findResult,
  type NewResults,
  noResults,
  resultsPath,
  ResultsSchema,
} from "./results.ts";

export const RECEIPTS_INDEX = "receipts/index.json";

const IndexSchema = z.object({
  delivered: Count,
  /** Batches that are in the total although their files may still be there. */
  counted: z.array(Count),
  /** Oldest first, as are the runs. */
  recent: z.array(z.string()),
  runs: z.array(RunSchema),
  nextRun: Count,
  /** No receipt that was made after this time has had to make room for newer ones. */
  crowdedOutAt: z.optional(z.number()),
  labels: z.optional(LabelsSchema),
  results: z.optional(ResultsSchema),
});
type Index = z.infer<typeof IndexSchema>;

export const EMPTY_RECEIPTS: Index = {
  delivered: 0,
  counted: [],
  recent: [],
  runs: [],
  nextRun: 1,
};

export class Receipts<R extends Route = Route> {
  readonly index: Index;
  readonly route: R;

  constructor(route: R, index?: Index) {
    this.route = route;
    this.index = index ??
      readSealed(route.seams.files, `${route.path}/${RECEIPTS_INDEX}`, IndexSchema);
  }

  /** The newest unexpired value for each text, or null. */
  lookUp(kind: ReceiptKind, texts: readonly string[]): (string | null)[] {
    return this.lookUpWhole(kind, texts).map((receipt) => receipt?.value ?? null);
  }

  lookUpWhole(kind: ReceiptKind, texts: readonly string[]): (Receipt | undefined)[] {
    const receipts = this.findWhole(receiptNames(this.route.seams.hash, kind, texts));
    return texts.map((_, index) => receipts.get(index));
  }

  /** Whether every receipt that was made since then is still here. */
  hasAllSince(seconds: number): boolean {
    return Math.floor(seconds) >
      Math.max(this.index.crowdedOutAt ?? 0, this.#now() - RECEIPT_SECONDS);
  }

  /** The values for names that are hashed already, by the index of each that has one. */
  find(names: Uint8Array, places?: Uint32Array): Map<number, string> {
    return this.#find(names, ({ value }) => value, places);
  }

  findWhole(names: Uint8Array): Map<number, Receipt> {
    return this.#find(names, (whole) => whole);
  }

  /**
   * The slot for a destination, which is kept when the index is next saved.
   *
   * @param sentTo As in a reservation.
   */
  slotOf(sentTo: string | undefined): number {
    const labels = this.index.labels ??= [];
    const { bound } = this.route.readSettings();
    if (bound && sentTo !== undefined) keepLabel(labels, bound, this.#now());
    const slot = slotIn(labels, sentTo);
    const used = labels[slot - 1];
    if (used) used.usedAt = Math.ceil(this.#now());
    return slot;
  }

  labelOf(slot: number): string | undefined {
    return labelIn(this.index.labels ?? [], slot);
  }

  /** @param since The time of the receipt: an id that was used before may have had a result then. */
  resultOf(kind: ReceiptKind, text: string, since = 0): string | undefined {
    const { results } = this.index;
    if (!results || this.#holdsRemovedKeys()) return undefined;
    const name = decode(receiptNames(this.route.seams.hash, kind, [text]));
    return findResult(this.route, results, name, Math.max(since, this.#now() - RECEIPT_SECONDS));
  }

  /** Before the route moves on: its open batches know where their records went only by a hash. */
  keepBoundLabel(this: Receipts<LockedRoute>): void {
    const { bound } = this.route.readSettings();
    if (!bound || this.route.numbersOf("marks").length === 0) return;
    keepLabel(this.index.labels ??= [], bound, this.#now());
    this.save();
  }

  /** Once the route removes another key, since any result may quote a value of it. */
  eraseResults(this: Receipts<LockedRoute>): void {
    if (this.#dropOutdatedResults()) this.save();
  }

  #find<T>(
    names: Uint8Array,
    pick: (receipt: Receipt) => T,
    places: Uint32Array = sortedPlaces(names),
  ): Map<number, T> {
    const values = new Map<number, T>();
    if (names.length === 0) return values;
    const oldest = this.#now() - RECEIPT_SECONDS;
    const found = (index: number, line: string): void => {
      const receipt = parseReceipt(line);
      if (receipt.seconds >= oldest) values.set(index, pick(receipt));
      else values.delete(index);
    };
    for (const run of this.index.runs) {
      withBlocks(this.route, run, (blocks) => search(blocks, names, places, found));
    }
    const recent = sortedLines(this.#recentLines());
    search({ firsts: recent.subarray(0, NAME_LENGTH), read: () => recent }, names, places, found);
    return values;
  }

  /** Records a finished batch. It may be repeated, and is durable when it returns. */
  add(
    this: Receipts<LockedRoute>,
    batch: number,
    delivered: number,
    receipts: readonly (NewReceipts | NewResults)[],
  ): void {
    const { index } = this;
    if (!index.counted.includes(batch)) {
      const now = this.#now();
      this.#addResults(receipts.filter((some) => "resultAt" in some), now);
      const added = receipts.filter((some) => "valueAt" in some).map((some) =>
        formatLines(some, now)
      );
      const recent = concat([this.#recentLines(), ...added]);
      const isTooMany = recent.length > MAX_RECENT_RECEIPTS * LINE_BYTES;
      if (isTooMany) this.#addRun(recent);
      index.recent = isTooMany ? [] : decode(recent).split("\n").slice(0, -1);
      const open = new Set(this.route.numbersOf("marks"));
      index.counted = [...index.counted.filter((number) => open.has(number)), batch];
      index.delivered += delivered;
      this.#expire();
    }
    this.save();
  }

  save(this: Receipts<LockedRoute>): void {
    const { files } = this.route.seams;
    writeDurably(files, `${this.route.path}/${RECEIPTS_INDEX}`, [seal(this.index)]);
    const wanted = new Set([
      ...this.index.runs.map((run) => runPath(this.route, run)),
      ...this.index.results?.files.map((file) => resultsPath(this.route, file)) ?? [],
    ]);
    const directory = this.route.directory("receipts");
    for (const name of files.names(directory)) {
      const path = `${directory}/${name}`;
      if (/\.(run|results)$/.test(name) && !wanted.has(path)) removeIfThere(files, path);
    }
  }

  #addResults(this: Receipts<LockedRoute>, added: readonly NewResults[], now: number): void {
    const { index } = this;
    if (added.length === 0 && !index.results) return;
    this.#dropOutdatedResults();
    const { reading } = this.route.readSettings();
    index.results ??= noResults(reading);
    // After `--retarget` has let a key through again, dropping it once more is news.
    index.results.removal = noResults(reading).removal;
    addResults(this.route, index.results, added, now);
  }

  /** Gives whether it did. */
  #dropOutdatedResults(): boolean {
    if (!this.#holdsRemovedKeys()) return false;
    this.index.results = noResults(this.route.readSettings().reading, this.index.results!.nextFile);
    return true;
  }

  #holdsRemovedKeys(): boolean {
    const { results } = this.index;
    return !!results && newRemoval(results.removal, this.route.readSettings().reading) !== null;
  }

  /** Merges with the newest runs while they are of a like size, which keeps the runs few. */
  #addRun(newest: Uint8Array): void {
    const { index } = this;
    const { seams } = this.route;
    let lines = newest;
    for (let last; (last = index.runs.at(-1)); index.runs.pop()) {
      const count = lines.length / LINE_BYTES;
      if (last.count > 2 * count || last.count + count > MAX_MERGED_RECEIPTS) break;
      lines = concat([readRun(this.route, last), lines]);
    }
    const sorted = sortedLines(lines);
    const number = index.nextRun++;
    const headerBytes = writeRun(seams, runPath(this.route, { number }), sorted);
    syncPath(seams.files, this.route.directory("receipts"));
    const count = sorted.length / LINE_BYTES;
    index.runs.push({ number, count, ids: countIds(sorted), newestAt: this.#now(), headerBytes });
  }

  /** Drops the oldest runs once the rest hold `RECEIPT_IDS` ids, or they are too old. */
  #expire(): void {
    const { runs } = this.index;
    for (let oldest; (oldest = runs[0]); runs.shift()) {
      const rest = runs.slice(1);
      const isSurplus = rest.reduce((sum, run) => sum + run.ids, 0) >= RECEIPT_IDS ||
        rest.reduce((sum, run) => sum + run.count, 0) >= 4 * RECEIPT_IDS;
      if (!isSurplus && oldest.newestAt >= this.#now() - RECEIPT_SECONDS) break;
      this.index.crowdedOutAt = Math.max(oldest.newestAt, this.index.crowdedOutAt ?? 0);
    }
  }

  #recentLines(): Uint8Array {
    return encode(this.index.recent.map((line) => `${line}\n`).join(""));
  }

  #now(): number {
    return this.route.seams.clock.nowMs() / 1000;
  }
}
