/** What becomes of the entries that no file has claimed. */
import { MAX_RETIRED, MAX_RETIRED_PER_NAME, RETIRED_SECONDS } from "../../base/limits.ts";
import { type CursorEntry, isDoubtedCopy } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import type { Seen } from "../facts.ts";
import { mayHideLog } from "../match/clauses.ts";
import { type Board, kindOf, STARTS_ANEW } from "../match/match.ts";
import type { Gap } from "./gaps.ts";
import { Losses } from "./losses.ts";

export interface Parting {
  /** Entries whose files may still be there. */
  kept: CursorEntry[];
  retired: CursorEntry[];
  gaps: Gap[];
}

/** @param isAllInSight False if a file may be there and not listed. */
export function partWith(
  entries: Entries,
  all: readonly Seen[],
  board: Board,
  { isAllInSight, nowSeconds }: { isAllInSight: boolean; nowSeconds: number },
): Parting {
  const isUnclaimed = (entry: CursorEntry): boolean => !board.owners.has(entry);
  const lost = entries.active.filter(isUnclaimed);
  const anew = all.filter((seen) => STARTS_ANEW.includes(kindOf(seen, board)));
  const losses = new Losses(entries, all, board);
  if (lost.length + anew.length === 0 && entries.retired.every(isUnclaimed)) {
    return { kept: [], retired: entries.retired, gaps: losses.besides([]) };
  }

  const byName = new Map(all.map((seen) => [seen.file.name, seen]));
  const idsInUse = new Set(anew.map(({ file }) => file.stat.id));
  const hasSuccessor = (entry: CursorEntry): boolean => {
    const namesake = byName.get(entry.home ?? entry.name);
    return !!namesake?.size && !/waiting|tied|ignored/.test(kindOf(namesake, board));
  };
  const mayBeThere = (entry: CursorEntry): boolean => {
    const namesake = byName.get(entry.name);
    if (entry.size === 0 && idsInUse.has(entry.id)) return false;

    // `cp` empties a file before it fills it.
    const isBeingFilled = namesake?.size === 0 && entry.size > 0 && !namesake.isQuiet &&
      !losses.hasNewHistory(entry);
    return !isAllInSight || entries.placeOf(entry) === null || isBeingFilled ||
      board.unsettled.has(entries.familyOf(entry)) ||
      board.linksTo(entry).some((link) =>
        link.seen.file.hold ? mayHideLog(link) : /waiting|tied/.test(kindOf(link.seen, board))
      );
  };
  const kept = new Set(lost.filter(mayBeThere));
  const leaving = lost.filter((entry) => !kept.has(entry));

  // A copy that the next one was written over must not claim that one later.
  const isCopiedOver = (entry: CursorEntry): boolean =>
    isDoubtedCopy(entry) && entry.offset >= entry.size &&
    board.linksTo(entry).some(({ isSameId }) => isSameId);
  const retiring = leaving.filter((entry) => !isCopiedOver(entry));

  const gaps = losses.besides(leaving);
  const retired = [...entries.retired.filter(isUnclaimed), ...retiring].map(
    (entry): CursorEntry => {
      const isReplaced = hasSuccessor(entry) || entry.isOvertaken === true;
      const gap = losses.with(entry, isReplaced);
      if (gap) gaps.push(gap);
      return {
        ...entry,
        // If the file was written over, its inode no longer says anything about this entry.
        id: idsInUse.has(entry.id) ? "" : entry.id,
        retiredAt: entry.retiredAt ?? nowSeconds,
        isSuperseded: entry.isSuperseded || isReplaced || undefined,
        hasGrown: gap?.mayHaveGrown ? undefined : entry.hasGrown,
      };
    },
  );
  return {
    kept: [...kept].map((e) => asKept(e, board, hasSuccessor(e), losses.hasNewHistory(e))),
    retired: newest(retired, nowSeconds),
    gaps,
  };
}

/** Notes what the pass that decides about it may no longer see. */
function asKept(
  entry: CursorEntry,
  board: Board,
  hasSuccessor: boolean,
  hasNewHistory: boolean,
): CursorEntry {
  const link = board.linksTo(entry).find(({ isSameId }) => isSameId);
  const own = link?.seen;
  const isShorter = !!own && !own.file.hold && own.size < entry.offset;
  const isLonger = !!own && own.file.stat.size > entry.size;
  if (!isShorter && !isLonger && !hasSuccessor && !hasNewHistory) return entry;
  return {
    ...entry,
    ...own && own.file.name === entry.home && { name: entry.home, home: undefined },
    size: link?.hasPrint ? Math.max(entry.size, link.seen.size) : entry.size,
    hasShrunk: entry.hasShrunk || isShorter || undefined,
    hasGrown: entry.hasGrown || isLonger || hasNewHistory || undefined,
    isOvertaken: entry.isOvertaken || hasSuccessor || hasNewHistory || undefined,
  };
}

/** Those of the last day stay however many they are, since a whole directory may come back. */
function newest(retired: CursorEntry[], nowSeconds: number): CursorEntry[] {
  const counts = new Map<string, number>();
  return retired.reverse().filter(({ name, retiredAt, offset, compare }, rank) => {
    const age = nowSeconds - retiredAt!;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return (offset > 0 || compare) && age < RETIRED_SECONDS &&
      counts.get(name)! <= MAX_RETIRED_PER_NAME &&
      rank < (age < 24 * 3600 ? 4 * MAX_RETIRED : MAX_RETIRED);
  }).reverse();
}
