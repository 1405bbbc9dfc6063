/**
 * What is remembered of finished batches. The newest receipts are in the index itself and older
 * ones in runs, so a tick replaces one small file whatever the history.
 */
import { concat } from "@std/bytes";
import * as z from "zod/mini";
import { removeIfThere, syncPath, writeDurably } from "../io.ts";
import { RECEIPT_IDS, RECEIPT_SECONDS } from "../limits.ts";
import type { Route } from "../state/route.ts";
import { Count, readSealed, seal } from "../state/sealed.ts";
import { encode } from "../text.ts";
import {
  LINE_BYTES,
  NAME_LENGTH,
  readRun,
  type Run,
  runPath,
  RunSchema,
  searchRun,
  sortedLines,
  sortedPlaces,
  TIME_LENGTH,
  VALUE_LENGTH,
  writeRun,
} from "./receipt_run.ts";

export const RECEIPTS_INDEX = "index.json";
const MAX_RECENT = 128;
/** Bounds the cost of a merge, and lets whole runs expire. */
const MAX_MERGED = 100_000;

/**
 * `id`: the hash of the bytes that came with it. `series`: how many keys with that random part
 * are settled. `key`: how a person resolved it. `token`: what an agent said of its claim.
 * `delivered`: how many records of a scope were.
 */
export type ReceiptKind = "id" | "series" | "key" | "token" | "delivered";

export interface Receipt {
  kind: ReceiptKind;
  name: string;
  value: string;
}

const IndexSchema = z.object({
  delivered: Count,
  /** Batches that are in the total although their files may still be there. */
  counted: z.array(Count),
  /** Oldest first, as are the runs. */
  recent: z.array(z.string()),
  runs: z.array(RunSchema),
  nextRun: Count,
});
type Index = z.infer<typeof IndexSchema>;

export const EMPTY_RECEIPTS: Index = {
  delivered: 0,
  counted: [],
  recent: [],
  runs: [],
  nextRun: 1,
};

const nameIn = (line: string): string => line.slice(0, NAME_LENGTH);
const timeIn = (line: string): number => Number(line.slice(-TIME_LENGTH));

/** The kind's initial ends each name, so that ids can be counted. */
function countIds(lines: Uint8Array): number {
  let ids = 0;
  for (let at = NAME_LENGTH - 1; at < lines.length; at += LINE_BYTES) {
    ids += Number(lines[at] === 0x69);
  }
  return ids;
}

export class Receipts {
  readonly index: Index;
  readonly #route: Route;
  readonly #directory: string;

  static indexPath(route: Route): string {
    return `${route.directory("receipts")}/${RECEIPTS_INDEX}`;
  }

  constructor(route: Route, index?: Index) {
    this.#route = route;
    this.#directory = route.directory("receipts");
    this.index = index ?? readSealed(route.seams.files, Receipts.indexPath(route), IndexSchema);
  }

  /** The newest unexpired value for each name, or null. */
  lookUp(kind: ReceiptKind, names: readonly string[]): (string | null)[] {
    if (names.length === 0) return [];
    const hashed = names.map((name) => this.#hashed(kind, name));
    const lines = new Map<string, string>();
    const found = (line: string): void => void lines.set(nameIn(line), line);
    const bytes = encode(hashed.join(""));
    const wanted = { names: bytes, places: sortedPlaces(bytes, NAME_LENGTH) };
    for (const run of this.index.runs) {
      searchRun(this.#route.seams, this.#directory, run, wanted, found);
    }
    this.index.recent.forEach(found);
    const oldest = this.#now() - RECEIPT_SECONDS;
    return hashed.map((name) => {
      const line = lines.size > 0 ? lines.get(name) : undefined;
      return line && timeIn(line) >= oldest ? line.slice(NAME_LENGTH, -TIME_LENGTH).trim() : null;
    });
  }

  /** Records a finished batch. It may be repeated, and is durable when it returns. */
  add(batch: number, delivered: number, receipts: readonly Receipt[]): void {
    const { index } = this;
    if (!index.counted.includes(batch)) {
      const time = String(Math.floor(this.#now())).padStart(TIME_LENGTH, "0");
      for (const { kind, name, value } of receipts) {
        index.recent.push(`${this.#hashed(kind, name)} ${value.padEnd(VALUE_LENGTH)} ${time}`);
      }
      const open = new Set(this.#route.numbersOf("marks"));
      index.counted = [...index.counted.filter((number) => open.has(number)), batch];
      index.delivered += delivered;
      if (index.recent.length > MAX_RECENT) this.#moveRecentToRun();
      this.#expire();
    }
    this.save();
  }

  save(): void {
    const { files } = this.#route.seams;
    writeDurably(files, Receipts.indexPath(this.#route), [seal(this.index)]);
    const wanted = new Set(this.index.runs.map((run) => runPath(this.#directory, run)));
    for (const name of files.names(this.#directory)) {
      const path = `${this.#directory}/${name}`;
      if (name.endsWith(".run") && !wanted.has(path)) removeIfThere(files, path);
    }
  }

  /** Throws if any block of the run is damaged. */
  verify(run: Run): void {
    readRun(this.#route.seams, this.#directory, run);
  }

  /** Merges with the newest runs while they are of a like size, which keeps the runs few. */
  #moveRecentToRun(): void {
    const { index } = this;
    const { seams } = this.#route;
    let lines: Uint8Array = encode(index.recent.join("\n") + "\n");
    for (let last; (last = index.runs.at(-1)); index.runs.pop()) {
      const count = lines.length / LINE_BYTES;
      if (last.count > 2 * count || last.count + count > MAX_MERGED) break;
      lines = concat([readRun(seams, this.#directory, last), lines]);
    }
    const sorted = sortedLines(lines);
    const number = index.nextRun++;
    const headerBytes = writeRun(seams, runPath(this.#directory, { number }), sorted);
    syncPath(seams.files, this.#directory);
    const count = sorted.length / LINE_BYTES;
    index.runs.push({ number, count, ids: countIds(sorted), newestAt: this.#now(), headerBytes });
    index.recent = [];
  }

  /** Drops the oldest runs once the rest hold a full window, or they are too old. */
  #expire(): void {
    const { runs } = this.index;
    for (let oldest; (oldest = runs[0]); runs.shift()) {
      const rest = runs.slice(1);
      const isSpare = rest.reduce((sum, run) => sum + run.ids, 0) >= RECEIPT_IDS ||
        rest.reduce((sum, run) => sum + run.count, 0) >= 4 * RECEIPT_IDS;
      if (!isSpare && oldest.newestAt >= this.#now() - RECEIPT_SECONDS) break;
    }
  }

  #hashed(kind: ReceiptKind, name: string): string {
    return this.#route.seams.hash.sha256(name).slice(0, NAME_LENGTH - 1) + kind[0];
  }

  #now(): number {
    return this.#route.seams.clock.nowMs() / 1000;
  }
}
