/** What becomes of the entries that no file has claimed, and what has been lost with them. */
import { basename, dirname } from "@std/path";
import { groupBy } from "../../base/group_by.ts";
import { MAX_RETIRED, MAX_RETIRED_PER_NAME, RETIRED_SECONDS } from "../../base/limits.ts";
import { type CursorEntry, unreadBytes } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import { isOutside, type Link, type Seen } from "../facts.ts";
import { mayHideLog } from "../match/clauses.ts";
import { type Board, GOES_ON, type Kind } from "../match/match.ts";
import type { Gap } from "./gaps.ts";

export interface Parting {
  /** Entries whose files may still be there. */
  kept: CursorEntry[];
  retired: CursorEntry[];
  gaps: Gap[];
}

const STARTS_ANEW: readonly Kind[] = ["new", "in_doubt", "forked", "regrown"];

/** @param isAllInSight False if a file may be there and not listed. */
export function partWith(
  entries: Entries,
  all: readonly Seen[],
  board: Board,
  { isAllInSight, nowSeconds }: { isAllInSight: boolean; nowSeconds: number },
): Parting {
  const kindOf = (seen: Seen | undefined): Kind =>
    seen && board.verdicts.get(seen)?.kind || "ignored";
  const goesOn = (entry: CursorEntry): boolean => GOES_ON.includes(kindOf(board.owners.get(entry)));
  const lost = entries.active.filter((entry) => !goesOn(entry));
  const anew = all.filter((seen) => STARTS_ANEW.includes(kindOf(seen)));
  const parting: Parting = { kept: [], retired: entries.retired, gaps: shortfalls(board) };
  if (lost.length + anew.length === 0 && !entries.retired.some(goesOn)) return parting;

  const byName = new Map(all.map((seen) => [seen.file.name, seen]));
  const history = groupBy(
    anew.filter(isNewHistory),
    (s) => s.file.family,
  );
  const mayBeThere = (entry: CursorEntry): boolean => {
    const namesake = byName.get(entry.name);
    // `cp` empties a file before it fills it.
    const isBeingFilled = namesake?.size === 0 && !namesake.isQuiet && !history.has(entry.name);
    return !isAllInSight || entries.placeOf(entry) === null || isBeingFilled ||
      !board.owners.has(entry) &&
        board.linksTo(entry).some((link) =>
          link.seen.file.hold ? mayHideLog(link) : ["waiting", "tied"].includes(kindOf(link.seen))
        );
  };
  parting.kept = lost.filter(mayBeThere);
  const isKept = new Set(parting.kept);

  const leaving = [
    ...entries.retired.filter((e) => !goesOn(e)),
    ...lost.filter((e) => !isKept.has(e)),
  ];
  const idsInUse = new Set(anew.map(({ file }) => file.stat.id));
  const retired = leaving.map((entry): CursorEntry => {
    const successor = kindOf(byName.get(entry.home ?? entry.name));
    const isSuperseded = entry.isSuperseded || STARTS_ANEW.includes(successor) || undefined;
    const isLive = entries.placeOf(entry)?.role === "live" && entry.home === undefined;
    // Lines may have been appended since the last pass, unless the file is written only once.
    const mayHaveGrown = isLive && !entry.isSuperseded && !board.rewritesAreNew &&
      (entry.hasGrown && successor === "new" || history.has(entry.name));
    const isMended = entry.refused && successor !== "ignored";
    const bytes = entry.retiredAt !== undefined || isMended ? 0 : unreadBytes(entry);
    if (bytes > 0 || mayHaveGrown) {
      const suspect = board.linksTo(entry).find((link) => isOutside(link.seen) && link.hasPrint);
      parting.gaps.push({
        name: entry.name,
        bytes,
        mayHaveGrown,
        suspect: suspect?.seen.file.name,
      });
    }
    const retiredAt = entry.retiredAt ?? nowSeconds;
    // If the file was written over, its inode no longer says anything about this entry.
    const id = idsInUse.has(entry.id) ? "" : entry.id;
    return { ...entry, id, retiredAt, isSuperseded: isSuperseded || mayHaveGrown || undefined };
  });
  parting.retired = newest(retired, nowSeconds);
  parting.gaps.push(...outrun(entries, board, leaving, history), ...passedOver(all, board));
  return parting;
}

/** A rotated file that no pass has seen, and not one that `rotatelogs -n` has written over. */
function isNewHistory({ file, links }: Seen): boolean {
  return file.role !== "live" && !links.some((link) => link.isSameId && link.kin === "name");
}

/** Bytes that a pass had seen, and that the file which goes on lacks. */
function shortfalls({ verdicts }: Board): Gap[] {
  const gaps: Gap[] = [];
  for (const { kind, link } of verdicts.values()) {
    if (!link || link.entry.refused || link.entry.retiredAt !== undefined) continue;
    const bytes = kind === "continued" || kind === "remnant"
      ? link.entry.size - Math.max(link.entry.offset, link.seen.size)
      : kind === "rewritten" && lacksUnread(link)
      ? unreadBytes(link.entry)
      : 0;
    if (bytes > 0) gaps.push({ name: link.entry.name, bytes });
  }
  return gaps;
}

/** The unread lines came after the last one read, so they went if that did, or if nothing follows. */
function lacksUnread({ seen, lines, entry }: Link): boolean {
  return entry.compare === undefined && (!lines!.reachesEnd || lines!.appendedAt >= seen.size);
}

/** A family whose live file was empty at the last pass, and of which nothing known is left. */
function outrun(
  entries: Entries,
  { owners }: Board,
  leaving: readonly CursorEntry[],
  history: ReadonlyMap<string, Seen[]>,
): Gap[] {
  const isLeaving = new Set(leaving);
  return [...history].flatMap(([name, files]) => {
    const known = entries.relativesOf(files[0]!.file).filter((e) => e.retiredAt === undefined);
    const isOutrun = files.length > 1 && files[0]!.file.role !== "send" && known.length > 0 &&
      known.every((entry) => isLeaving.has(entry) && entry.name !== name && !owners.has(entry));
    return isOutrun ? [{ name, bytes: 0, mayHaveGrown: true }] : [];
  });
}

/** After two rotations out of the patterns between passes, nothing proves that the later is ours. */
function passedOver(all: readonly Seen[], { verdicts }: Board): Gap[] {
  const shape = ({ file }: Seen): string =>
    `${dirname(file.name)}/${basename(file.name).replace(/\d+/g, "0").replace(/\.[a-z]\w*$/, "")}`;
  const outside = all.filter(isOutside);
  const followed = outside.filter((seen) => {
    const entry = verdicts.get(seen)?.link?.entry;
    return entry !== undefined && entry.home === undefined && /\d/.test(basename(seen.file.name));
  });
  return followed.flatMap((first) =>
    outside.filter((seen) =>
      verdicts.get(seen)?.kind === "ignored" && seen.links.length === 0 &&
      shape(seen) === shape(first) && seen.file.stat.mtimeMs >= first.file.stat.mtimeMs
    ).map(({ file }) => (
      { name: first.file.family, bytes: 0, mayHaveGrown: true, suspect: file.name }
    ))
  );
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
