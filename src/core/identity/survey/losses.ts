/** What the verdicts say has been lost, or may have been. */
import { basename, dirname } from "@std/path";
import { groupBy } from "../../base/group_by.ts";
import { MTIME_GRAIN_MS } from "../../base/limits.ts";
import { isCompressedName, withoutCompression } from "../../files/names.ts";
import { type CursorEntry, unreadBytes } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import { isNamedAfter, isOutside, type Link, type Seen } from "../facts.ts";
import { type Board, GOES_ON, kindOf } from "../match/match.ts";
import type { Gap } from "./gaps.ts";

const EMPTY_GZIP_BYTES = 20;

export class Losses {
  readonly #entries: Entries;
  readonly #all: readonly Seen[];
  readonly #board: Board;
  /** By family, the rotated files that no pass has seen. */
  readonly #history: Map<string, Seen[]>;

  constructor(entries: Entries, all: readonly Seen[], board: Board) {
    this.#entries = entries;
    this.#all = all;
    this.#board = board;
    // One that `rotatelogs -n` has written over does not count.
    const isHistory = (seen: Seen): boolean =>
      seen.file.role === "rotated" && /new|in_doubt/.test(kindOf(seen, board)) &&
      !seen.links.some((link) =>
        link.isSameId && (link.kin === "name" || link.entry.size === 0 && seen.size === 0) ||
        link.lines?.sharesMost
      );
    this.#history = groupBy(all.filter(isHistory), ({ file }) => file.family);
  }

  hasNewHistory({ name }: CursorEntry): boolean {
    return this.#history.has(name);
  }

  /** The gap of an entry with no file. */
  with(entry: CursorEntry, isReplaced: boolean): Gap | null {
    const board = this.#board;
    const links = board.linksTo(entry);
    const isActive = entry.retiredAt === undefined;
    // A file in doubt may be this log, with all that it had, unless it is far too short for that.
    const doubted = links.find(({ seen, lines }) =>
      kindOf(seen, board) === "in_doubt" && lines?.sharesMost &&
      2 * (seen.size - lines.appendedAt) >= unreadBytes(entry)
    );
    const isMended = entry.refused && isReplaced;
    const isJoined = links.some(({ seen, hasPrint }) =>
      hasPrint && seen.size >= entry.size && kindOf(seen, board) === "rewritten"
    );
    const isKept = isMended || isJoined || doubted && !lacksUnread(doubted);
    const bytes = isActive && !isKept ? unreadBytes(entry) : 0;

    // Lines may have been appended since the last pass, unless the file is written only once.
    const isLog = this.#entries.placeOf(entry)?.role === "live" && entry.home === undefined &&
      !entry.isSuperseded && !entry.isSucceeded && !board.rewritesAreNew;
    const suspect = links.find(({ seen, hasPrint, lines }) =>
      isOutside(seen) && (hasPrint || entry.size === 0 && seen.originals.length === 0) &&
      seen.size > entry.offset && (isNamedAfter(seen.file, entry) || lines?.proof && isReplaced)
    );
    const isGone = entry.size > 0 &&
      (entry.hasGrown && isReplaced || isActive && this.hasNewHistory(entry));
    const mayHaveGrown = isLog && !doubted && (isGone || !!suspect);
    if (bytes === 0 && !mayHaveGrown) return null;
    return { name: entry.name, bytes, mayHaveGrown, suspect: suspect?.seen.file.name };
  }

  /** The gaps that belong to none of the entries that are `leaving`. */
  besides(leaving: readonly CursorEntry[]): Gap[] {
    return [...this.#shortfalls(), ...this.#outrun(new Set(leaving)), ...this.#passedOver()];
  }

  /** Bytes that a pass had seen, and that the file which goes on lacks. */
  *#shortfalls(): Generator<Gap> {
    for (const { kind, link } of this.#board.verdicts.values()) {
      if (!link || !GOES_ON.includes(kind)) continue;
      const { entry, seen } = link;
      const bytes = kind !== "rewritten"
        ? entry.size - Math.max(entry.offset, seen.size)
        : lacksUnread(link)
        ? unreadBytes(entry)
        : 0;
      if (bytes > 0 && !entry.refused && entry.retiredAt === undefined) {
        yield { name: entry.name, bytes };
      }
    }
  }

  /** A family whose live file was empty at the last pass, and that has lost a file since. */
  *#outrun(leaving: ReadonlySet<CursorEntry>): Generator<Gap> {
    if (this.#history.size === 0) return;
    const known = groupBy(
      this.#entries.active.filter(({ size }) => size > 0),
      (entry) => this.#entries.familyOf(entry),
    );
    for (const [name, files] of this.#history) {
      const isAllGone = known.get(name)?.every((entry) =>
        leaving.has(entry) && entry.name !== name
      );
      if (isAllGone && files.length > 1 || this.#wasRotatedAway(name, files, leaving)) {
        yield { name, bytes: 0, mayHaveGrown: true };
      }
    }
  }

  /**
   * The empty file's inode has gone, and all that follows it were live files too. A copy would be
   * born after the live file, or be written all at once.
   */
  #wasRotatedAway(name: string, history: Seen[], leaving: ReadonlySet<CursorEntry>): boolean {
    const empty = [...leaving].find((entry) => entry.name === name && entry.size === 0);
    const liveBirthMs = this.#all.find(({ file }) => file.name === name)?.file.stat.birthMs ?? 0;
    const wasLive = ({ file: { name, stat } }: Seen): boolean =>
      !isCompressedName(name) &&
      (stat.birthMs ?? Infinity) < Math.min(liveBirthMs, stat.mtimeMs - MTIME_GRAIN_MS);
    return !!empty && !this.#board.linksTo(empty).some(({ isSameId }) => isSameId) &&
      history.every(wasLive);
  }

  /** A new file named like one that a log has become. Nothing proves that it is that log's too. */
  *#passedOver(): Generator<Gap> {
    const outside = groupBy(
      this.#all.filter(isOutside),
      ({ file: { name } }) =>
        `${dirname(name)}/${basename(withoutCompression(name)).replace(/\d+/g, "0")}`,
    );
    for (const [shape, files] of outside) {
      const followed = files.find((seen) => kindOf(seen, this.#board) !== "ignored");
      const others = files.filter(({ links, file: { name, stat } }) =>
        links.length === 0 && stat.size > (isCompressedName(name) ? EMPTY_GZIP_BYTES : 0)
      );
      if (!followed || others.length === 0 || !basename(shape).includes("0")) continue;
      const name = followed.file.family;
      const lastSeenMs = this.#entries.active.filter((e) => this.#entries.familyOf(e) === name)
        .reduce((latest, { writtenMs = 0 }) => Math.max(latest, writtenMs), 0);
      for (const { file } of others.filter(({ file }) => file.stat.mtimeMs > lastSeenMs)) {
        yield { name, bytes: 0, mayHaveGrown: true, suspect: file.name };
      }
    }
  }
}

/** The unread lines came after the last one read, so they went if that did, or if nothing follows. */
function lacksUnread({ seen, lines, entry }: Link): boolean {
  return entry.compare === undefined && (!lines!.reachesEnd || lines!.appendedAt >= seen.size);
}
