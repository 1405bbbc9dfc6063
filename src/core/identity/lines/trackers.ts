/** The trackers of one reader, and the I/O that they need. */
import {
  type Content,
  endBeforeNuls,
  type Fingerprint,
  openContent,
  printOf,
} from "../../files/content.ts";
import { holdFor, type SpoolFile } from "../../files/listing.ts";
import { type CursorEntry, logsOf } from "../cursor.ts";
import { compareLines, type Comparison } from "./comparison.ts";
import type { LineHashes } from "./line_hashes.ts";
import type { KnownSpool } from "./memory.ts";
import { scanAll } from "./scan.ts";
import { Tracker } from "./tracker.ts";

interface Tracked {
  file: SpoolFile;
  entry: CursorEntry;
  comparison?: Comparison | undefined;
}

export class Trackers {
  readonly #spool: KnownSpool;
  readonly #all = new Map<Tracked, { tracker: Tracker; compared: Fingerprint | null }>();
  /** Those that have seen lines since the last `remember`. */
  readonly #busy = new Set<Tracked>();
  readonly #isText: (file: SpoolFile) => boolean;
  #hasLearnt = false;

  /** @param isText Whether a file is cut as text, and not as JSON Lines. */
  constructor(spool: KnownSpool, isText: (file: SpoolFile) => boolean) {
    this.#spool = spool;
    this.#isText = isText;
  }

  async of(tracked: Tracked, content: Content): Promise<Tracker> {
    if (!this.#all.has(tracked)) {
      const { size, compare } = tracked.entry;
      const comparison = !compare ? null : tracked.comparison ??
        await compareLines(this.#spool, content, size, logsOf(tracked.entry));
      tracked.comparison = undefined;
      // Lines that cannot be placed are in doubt.
      if (compare && !(comparison?.fresh.isWhole || comparison?.reachesEnd)) {
        tracked.entry = { ...tracked.entry, doubtBefore: size };
      }
      if (compare && tracked.entry.offset === 0) tracked.entry = withoutCounts(tracked.entry);
      const tracker = new Tracker(tracked.entry, comparison);
      this.#all.set(tracked, { tracker, compared: comparison?.print ?? null });
    }
    this.#busy.add(tracked);
    return this.#all.get(tracked)!.tracker;
  }

  /** False if the file has been rewritten again since its lines were compared. */
  async isAsCompared(tracked: Tracked, content: Content): Promise<boolean> {
    const { compared } = this.#all.get(tracked)!;
    // To reach the end of a compressed file, all of it would be unpacked for each read.
    if (!compared || content.compression) return true;
    return (await printOf(this.#spool.seams.hash, content, compared.bytes))?.hash === compared.hash;
  }

  forget(): void {
    for (const tracked of this.#busy) this.#all.get(tracked)!.tracker.forget();
    this.#busy.clear();
  }

  /** Brings the entries' memory up to their offsets. */
  async remember(all: readonly Tracked[]): Promise<void> {
    for (const tracked of this.#busy) {
      const { tracker } = this.#all.get(tracked)!;
      tracked.entry = tracker.remember(this.#spool.memory, tracked.entry);
      this.#noteCutting(tracked);
      if (tracked.entry.offset === tracked.entry.size) this.#all.delete(tracked);
    }
    this.#busy.clear();
    for (const tracked of this.#hasLearnt ? [] : all) {
      const { file, entry } = tracked;
      if (!entry.lines && !entry.copyOf && !file.hold) await this.#learn(tracked);
    }
    this.#hasLearnt = true;
  }

  /** A survey knows no options, and has to cut the file as its lines were cut. */
  #noteCutting(tracked: Tracked): void {
    const { file, entry } = tracked;
    const isText = this.#isText(file) || undefined;
    if (!entry.lines || entry.lines.isText === isText) return;
    tracked.entry = { ...entry, lines: { ...entry.lines, isText } };
  }

  /** For an entry of format 1, or of `--from end`: its lines are those before its offset. */
  async #learn(tracked: Tracked): Promise<void> {
    const { memory, seams: { hash } } = this.#spool;
    const { file, entry } = tracked;
    let content: Content | null = null;
    let learnt: { entry: CursorEntry; hashes: LineHashes } | null = null;
    try {
      content = openContent(this.#spool, file);
      if (!content) return;
      // Format 1 went past NULs at the end, where records may yet be written.
      const offset = content.compression ? entry.offset : endBeforeNuls(content.file, entry.offset);
      const hashes = await scanAll(this.#spool, content, offset, memory.bound, this.#isText(file));
      const print = offset < entry.offset && await printOf(hash, content, offset);
      if ((await printOf(hash, content, entry.print.bytes))?.hash !== entry.print.hash) return;
      const isAtEnd = print && entry.offset >= entry.size;
      learnt = {
        hashes,
        entry: isAtEnd ? { ...entry, offset, size: offset, print, stamp: "" } : entry,
      };
    } catch (error) {
      // The next pass tries again. Anything but a failure to read the file is thrown again.
      holdFor(this.#spool, file.name, error);
    } finally {
      await content?.close();
    }
    if (!learnt) return;
    const { hashes } = learnt;
    tracked.entry = { ...learnt.entry, lines: memory.store(hashes.count, [hashes.bytes()]) };
    this.#noteCutting(tracked);
    hashes.free();
  }
}

/**
 * A joined record may have taken lines past the offset, which are counted and not yet remembered.
 * After a rewrite the count could fall on an edited line, so all that looks new is in doubt.
 */
function withoutCounts(entry: CursorEntry): CursorEntry {
  if (!entry.streams) return entry;
  const streams = entry.streams.map((state) => ({ ...state, taken: 0 }));
  if (entry.streams.every(({ taken }) => taken === 0)) return entry;
  return { ...entry, streams, doubtBefore: entry.size };
}
