/** From the verdicts to a survey: the new entries in reading order, and what there is to tell. */
import { problem } from "../../base/problems.ts";
import type { Listing, SpoolFile } from "../../files/listing.ts";
import { withoutCompression } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import { type Cursor, type CursorEntry, logsOf } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import type { Seen } from "../facts.ts";
import type { KnownSpool } from "../lines/memory.ts";
import { startingWithAll } from "../match/clauses.ts";
import { type Board, GOES_ON, type Verdict } from "../match/match.ts";
import { type Examiner, stampOf } from "../observe/examiner.ts";
import { refusedFiles, unreadIn } from "./gaps.ts";
import { nextEntry } from "./next_entry.ts";
import { inSeries } from "./order.ts";
import { partWith } from "./retire.ts";
import { inTransit, isRotated, rotatedPaths } from "./rotations.ts";
import type { Survey, TrackedFile, Waiting } from "./survey.ts";

export interface Findings {
  cursor: Cursor;
  entries: Entries;
  listing: Listing;
  examiner: Examiner;
  all: readonly Seen[];
  board: Board;
}

interface Member {
  file: SpoolFile;
  seen: Seen;
  verdict: Verdict;
  entry: CursorEntry | null;
  place: number | undefined;
}

export function conclude(spool: KnownSpool, found: Findings): Survey {
  const { cursor, entries, listing, examiner, all, board } = found;
  // An empty directory in the spool's place is more likely an unmounted disk than a clean-out.
  const isUnmounted = listing.files.length === 0 && board.hasMoved;
  const isAllInSight = listing.complete && !isUnmounted;
  const nowSeconds = spool.seams.clock.nowMs() / 1000;
  const { kept, retired, gaps } = partWith(entries, all, board, { isAllInSight, nowSeconds });
  const members = membersOf(spool, found);
  const unread = members.filter(({ entry }) => !entry).map(({ seen }) => seen);
  const refusals = refusedFiles(
    cursor.refused ?? [],
    { ...listing, complete: isAllInSight },
    unread,
  );
  const survey: Survey = {
    ...emptySurvey(spool, listing),
    kept: [...kept, ...copiesOutOfSight(found, isAllInSight)],
    retired,
    refused: refusals.refused,
    directory: isUnmounted ? cursor.directory : listing.directory.id,
    gaps: [...gaps, ...refusals.gaps],
  };

  const onItsWay = new Set(inTransit(members.map(({ file }) => file)));
  for (const [series, group] of inSeries(members)) {
    let isHeldBack = false;
    for (const member of group) {
      const { file } = member;
      if (
        onItsWay.has(file) || member.verdict.kind === "waiting" && board.unsettled.has(file.family)
      ) {
        isHeldBack = true;
        if (isRotated(file) && typeof file.hold === "string") survey.isSteady = false;
      }
      tell(spool, survey, member, board);
      if (!member.entry) continue;
      const entry = isSucceeded(member, group)
        ? { ...member.entry, isSucceeded: true as const }
        : member.entry;
      const end = file.hold || isHeldBack ? entry.offset : entry.size;
      const comparison = entry.compare && examiner.compared(file, logsOf(entry));
      survey.tracked.push({ file, entry, series, end, comparison });
    }
  }
  const lost = entries.active.filter((entry) => !board.owners.has(entry));
  survey.rotated = rotatedPaths(cursor, listing, survey.tracked, lost);
  return survey;
}

/** Most passes find every file read, and just as it was. Null if this one does not. */
export function idleSurvey(spool: Spool, cursor: Cursor, listing: Listing): Survey | null {
  const { files: entries, retired = [], refused = [], directory } = cursor;
  const isSame = listing.directory.id === directory && listing.files.length === entries.length;
  if (!isSame || refused.length > 0) return null;
  const byName = new Map(listing.files.map((file) => [file.name, file]));
  const tracked: TrackedFile[] = [];
  for (const entry of entries) {
    const file = byName.get(entry.name);
    const isUntouched = file?.stat.id === entry.id && stampOf(file.stat) === entry.stamp;
    if (!isUntouched || file.hold || entry.copyOf || entry.offset < entry.size) return null;
    byName.delete(entry.name);
    tracked.push({ file, entry, series: file.family, end: entry.size });
  }
  return { ...emptySurvey(spool, listing), tracked, retired };
}

function emptySurvey(spool: Spool, listing: Listing): Survey {
  return {
    tracked: [],
    kept: [],
    retired: [],
    refused: [],
    rotated: [],
    directory: listing.directory.id,
    gaps: [],
    rewrites: [],
    problems: listing.problems,
    waiting: [],
    heldBytes: 0,
    unmatched: listing.files.length === 0 && spool.file === null ? listing.unmatched : null,
    isSteady: true,
  };
}

export function waitingIn(
  spool: Spool,
  file: SpoolFile,
  reason: Waiting["reason"],
  bytes: number,
): Waiting {
  const ageSeconds = Math.max(
    0,
    Math.floor((spool.seams.clock.nowMs() - file.stat.mtimeMs) / 1000),
  );
  return { path: `${spool.directory}/${file.name}`, reason, bytes, ageSeconds };
}

/** The files that are ours, in name order. One outside the patterns comes before its family. */
function membersOf(spool: KnownSpool, { cursor, examiner, all, board }: Findings): Member[] {
  const places = new Map(cursor.files.map((entry, place) => [entry, place]));
  const namesNow = new Map<string, string>();
  for (const [{ name }, { file }] of all.some(({ wasCopy }) => wasCopy) ? board.owners : []) {
    namesNow.set(name, file.name);
  }
  const hasEntry = (seen: Seen): boolean =>
    !["waiting", "tied", "ignored"].includes(board.verdicts.get(seen)!.kind);
  const members = all.flatMap((seen): Member[] => {
    const { file } = seen;
    const verdict = board.verdicts.get(seen)!;
    if (verdict.kind === "ignored") return [];
    let entry = nextEntry(examiner, seen, verdict);
    // A note that it is a copy would lose its lines, unless its original is sure to be read. And
    // while it is being written, it may only start like that one.
    const isSure = seen.wasCopy || !seen.isOpen && seen.originals.some(hasEntry);
    if (verdict.kind === "copy" && !isSure) entry = null;
    // `a.log-01` is a copy of the log, and not of whatever is called `a.log` after a rotation.
    const copyOf = entry?.copyOf && seen.wasCopy && namesNow.get(entry.copyOf);
    if (copyOf && copyOf !== entry!.copyOf) entry = { ...entry!, copyOf };
    if (entry && verdict.kind === "new") entry = afterFormat1(spool, cursor, seen, entry);
    const last = GOES_ON.includes(verdict.kind) ? verdict.link!.entry : undefined;
    return [{ file, seen, verdict, entry, place: last && places.get(last) }];
  });
  const isInside = ({ file }: Member): number => Number(file.role !== "outside");
  return members.sort((a, b) => isInside(a) - isInside(b));
}

/**
 * Format 1 lost sight of a log once it was compressed with anything but gzip. One that was rotated
 * before that format's last pass has been read, or has had its gap. `b.log.zst` may be a log's end,
 * or a file that has never been read.
 */
function afterFormat1(
  spool: KnownSpool,
  cursor: Cursor,
  seen: Seen,
  entry: CursorEntry,
): CursorEntry {
  const { name, stat, family } = seen.file;
  if (cursor.version !== undefined || !/\.(zst|xz|bz2)$/.test(name)) return entry;
  const lastPassMs = spool.memory.lastPassMs() ??
    cursor.files.reduce((latest, { readAt }) => Math.max(latest, readAt * 1000), 0);
  if (cursor.directory === "" || stat.mtimeMs > lastPassMs) return entry;
  if (withoutCompression(name) === family || !seen.whole) {
    return { ...entry, doubtBefore: entry.size };
  }
  return { ...entry, offset: entry.size, print: seen.whole, lines: undefined, wasSkipped: true };
}

/** The notes of copies that no file has now, while one may turn up. */
function copiesOutOfSight({ entries, all, board }: Findings, isAllInSight: boolean): CursorEntry[] {
  if (entries.copies.length === 0) return [];
  const isSettled = (seen: Seen): boolean => board.verdicts.get(seen)?.kind !== "waiting";
  const met = new Set(all.filter(isSettled).map(({ wasCopy }) => wasCopy));
  const onHold = new Set(all.filter(({ file }) => file.hold).map(({ file }) => file.family));
  return entries.copies.filter((entry) =>
    !met.has(entry) && (!isAllInSight || onHold.has(entries.placeOf(entry)?.family ?? ""))
  );
}

function isSucceeded({ file, entry }: Member, series: readonly Member[]): boolean {
  const last = series.findLast((other) => other.entry && !other.entry.copyOf)?.file ?? file;
  return file.role === "live" && !entry!.isSucceeded && file !== last && last.stat.size > 0 &&
    last.stat.mtimeMs >= file.stat.mtimeMs;
}

function tell(spool: Spool, survey: Survey, member: Member, board: Board): void {
  const { file, seen, entry, verdict: { kind, link } } = member;
  const path = `${spool.directory}/${file.name}`;
  if (!entry && file.stat.kind === "file") survey.heldBytes += unreadIn(seen);
  if (file.hold === "unfinished_gzip") {
    survey.waiting.push(waitingIn(spool, file, file.hold, file.stat.size));
  } else if (file.hold) {
    if (file.hold !== "changed") survey.problems.push(file.hold);
  } else if (kind === "copy" || kind === "waiting" && !board.unsettled.has(file.family)) {
    const reason = kind === "copy" || seen.mayCopyUnreadable ? "copy" : "rewrite";
    survey.waiting.push(waitingIn(spool, file, reason, file.stat.size));
  } else if (kind === "tied") {
    const tied = board.linksTo(link!.entry).filter((l) =>
      board.verdicts.get(l.seen)?.kind === kind
    );
    const names = tied.map(({ seen }) => seen.file.name).join(", ");
    const cause = `${names} each start with what was read from ${link!.entry.name}`;
    survey.problems.push(problem(path, "ambiguous", cause, BREAK_TIE));
  } else if (kind === "rewritten" || kind === "forked") {
    if (startingWithAll(link!) || file.role === "send" || file.role === "outside") return;
    const cause = "It was rewritten, so only its lines that were never read are sent";
    survey.rewrites.push(problem(path, "rewritten", cause));
  }
}

const BREAK_TIE =
  "Move all but the oldest out of the spool for one pass, and bring back those that are not its copies.";
