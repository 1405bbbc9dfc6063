/** Follows the reader through one file: says what each line is, and remembers those taken in. */
import { REMEMBERED_BAD_LINES } from "../../base/limits.ts";
import { type CursorEntry, logsOf } from "../cursor.ts";
import { Fate } from "./align.ts";
import { type Comparison, startOf } from "./comparison.ts";
import { free, LineHashes } from "./line_hashes.ts";
import { badLinesOf, type LineMemory, withBadLines } from "./memory.ts";
import { NONE } from "./twins.ts";

const PART_LINES = 16_384;

export class Tracker {
  readonly #added = new LineHashes();
  readonly #doubtBefore: number;
  #bad: Uint8Array[] = [];
  #comparison: Comparison | null;
  #mode: CursorEntry["compare"];
  /** The lines from this one on, and the bytes from this offset on, are all new. */
  #plainLine = 0;
  #plainAt = 0;
  #line = 0;

  /** @param comparison Of the file with the entry's lines, if the entry asks for one. */
  constructor(entry: CursorEntry, comparison: Comparison | null) {
    this.#doubtBefore = entry.doubtBefore ?? 0;
    this.#comparison = comparison;
    this.#mode = entry.compare;
    if (!comparison) return;
    const lastNotNew = comparison.fates.findLastIndex((fate) => fate !== Fate.NEW);
    this.#plainLine = Math.max(comparison.boundary, lastNotNew + 1);
    this.#plainAt = startOf(comparison, this.#plainLine);
  }

  /** Call for each line in turn. `offset` is where it starts in the file. */
  see(bytes: Uint8Array, start: number, end: number, offset: number): Fate {
    let fate: Fate = Fate.NEW;
    if (offset < this.#plainAt) {
      while (this.#comparison!.fresh.endOf(this.#line) <= offset) this.#line++;
      fate = this.#fateOf(this.#line);
    } else {
      this.#added.add(bytes, start, end);
    }
    return this.#doubted(fate, offset);
  }

  /** What `see` will say of the line at `offset`. */
  fateAt(offset: number): Fate {
    let fate: Fate = Fate.NEW;
    if (offset < this.#plainAt) {
      let [line, last] = [this.#line, this.#plainLine - 1];
      while (line < last) {
        const middle = line + last >>> 1;
        if (this.#comparison!.fresh.endOf(middle) <= offset) line = middle + 1;
        else last = middle;
      }
      fate = this.#fateOf(line);
    }
    return this.#doubted(fate, offset);
  }

  /** Notes a line that is parked for what it holds, which a user may then mend. */
  noteBad(bytes: Uint8Array, start: number, end: number): void {
    const hash = new LineHashes(1);
    hash.add(bytes, start, end);
    this.#bad = [...this.#bad.slice(1 - REMEMBERED_BAD_LINES), hash.bytes()];
  }

  /** For a read that will not be committed. */
  forget(): void {
    this.#added.count = 0;
  }

  /** Stores the lines seen since the last call, and gives the entry that knows them. */
  remember(memory: LineMemory, entry: CursorEntry): CursorEntry {
    let { lines, borrowed, compare } = entry;
    const isAtEnd = entry.offset === entry.size;
    if (this.#comparison) {
      const isPast = entry.offset >= this.#plainAt;
      // Until another line comes, the rest of the old log may, as during a `cp` in place.
      const { reachesEnd } = this.#comparison;
      const isBehind = isAtEnd
        ? !reachesEnd && this.#added.count === 0
        : !reachesEnd || this.#mode !== "rewritten";
      const isSameLog = this.#mode !== "in_doubt";
      const merged = memory.store(...this.#merge(this.#comparison, entry.offset));
      lines = withBadLines(merged, logsOf(entry).map(badLinesOf));
      borrowed = undefined;
      if (isPast) compare = !isBehind ? undefined : isSameLog ? "behind" : "in_doubt";
      if (isPast) this.#comparison = null;
    } else if (isAtEnd && this.#added.count > 0) {
      compare = undefined;
    }
    lines &&= withBadLines(memory.add(lines, this.#added), this.#bad.splice(0));
    this.forget();
    const doubtBefore = entry.offset < this.#doubtBefore ? entry.doubtBefore : undefined;
    return { ...entry, lines, borrowed, compare, doubtBefore };
  }

  #doubted(fate: Fate, offset: number): Fate {
    return fate === Fate.NEW && offset < this.#doubtBefore ? Fate.IN_DOUBT : fate;
  }

  #fateOf(line: number): Fate {
    const { fates, anchored } = this.#comparison!;
    // A heartbeat that follows the end of an older copy may be the old one, or a new one.
    const isUnsure = this.#mode === "in_doubt" || this.#mode === "behind" && line >= anchored;
    return fates[line] === Fate.OLD && isUnsure ? Fate.IN_DOUBT : fates[line] as Fate;
  }

  /**
   * The old lines and those taken in before `offset`, in the file's order. A line that was removed
   * stays, before the one that followed it, since an older copy may bring it back.
   */
  #merge(comparison: Comparison, offset: number): [count: number, parts: Iterable<Uint8Array>] {
    const { old: { hashes: old }, fresh, counterparts, fates, anchored, boundary } = comparison;
    const lineCount = this.#plainLine;
    const counts = (line: number): boolean =>
      line < lineCount && (fates[line] === Fate.OLD || fresh.endOf(line) <= offset);
    const isPlaced = new Uint8Array(old.count);
    let count = old.count;
    for (let line = 0; line < lineCount; line++) {
      if (!counts(line)) continue;
      if (counterparts[line] === NONE) count++;
      else isPlaced[counterparts[line]!] = 1;
    }

    const part = new LineHashes(PART_LINES);
    const addRemovedBefore = (twin: number): void => {
      let from = twin;
      while (from > 0 && !isPlaced[from - 1]) from--;
      for (; from < twin; from++) part.push(old.low(from), old.high(from));
    };
    // What a half-copied file lacks stays at the end, though a heartbeat there has an earlier twin.
    const tail = anchored > 0 ? counterparts[anchored - 1]! + 1 : old.count;
    const addRemovedTail = (): void => {
      if (anchored === 0) addRemovedBefore(old.count);
      for (let at = tail; at < old.count; at++) {
        if (!isPlaced[at]) part.push(old.low(at), old.high(at));
      }
    };
    /** Fills the part from this line on, and gives the next line. */
    const fill = (line: number): number => {
      for (part.count = 0; line <= lineCount && part.count < PART_LINES; line++) {
        if (line === boundary) addRemovedTail();
        if (!counts(line)) continue;
        const twin = counterparts[line]!;
        if (twin !== NONE && twin < tail) addRemovedBefore(twin);
        part.push(fresh.hashes.low(line), fresh.hashes.high(line));
      }
      return line;
    };
    function* parts(): Generator<Uint8Array> {
      for (let line = 0; line <= lineCount;) {
        line = fill(line);
        yield part.bytes();
      }
      free(isPlaced);
    }
    return [count, parts()];
  }
}
