/** The conditions that the rules are made of. Each reads as "it is…". */
import { basename } from "@std/path";
import { MTIME_SLACK_MS } from "../../base/limits.ts";
import { willPass } from "../../files/listing.ts";
import { familiesOf, isCompressedName, withoutCompression } from "../../files/names.ts";
import { isDoubtedCopy } from "../cursor.ts";
import { isNamedAfter, type Link, mayHaveFreedInode, type Seen } from "../facts.ts";
import type { Board } from "./match.ts";
import { isCopyOf, mayRepeat, truncationSince } from "./truncation.ts";

// Of a file.

export function onHold({ file }: Seen): boolean {
  return file.hold !== null;
}

/** That file may be what the log has become, so nothing is decided without it. */
export function inUnsettledFamily({ file }: Seen, { unsettled }: Board): boolean {
  return unsettled.size > 0 && familiesOf(file).some((family) => unsettled.has(family));
}

export function copyOfAnOriginal(seen: Seen, board: Board): boolean {
  return seen.originals.some((original) => isCopyOf(seen, original, board));
}

export function perhapsRepeated(seen: Seen): boolean {
  return seen.originals.some((original) => mayRepeat(original, seen));
}

/** While gzip is at work, `a.log.1` stands for `a.log.1.gz` too. */
export function notSecondForm(seen: Seen, board: Board): boolean {
  const name = withoutCompression(seen.file.name);
  return !seen.originals.some((other) =>
    withoutCompression(other.file.name) === name && isCopyOf(seen, other, board)
  );
}

export function perhapsCopyOfUnreadable({ mayCopyUnreadable }: Seen): boolean {
  return mayCopyUnreadable;
}

export function copyWithNoOriginal({ hasLostOriginal }: Seen): boolean {
  return hasLostOriginal;
}

export function knownAsCopy({ wasCopy }: Seen): boolean {
  return wasCopy !== null;
}

// Of a link: its entry, and its names.

/** No other file has claimed the entry. One that is claimed lives on in that file. */
export function free({ entry }: Link, { owners }: Board): boolean {
  return !owners.has(entry);
}

export function named({ kin }: Link): boolean {
  return kin === "name";
}

export function sameFamily({ kin }: Link): boolean {
  return kin === "name" || kin === "family";
}

/** Nothing else has been read under the name since. A status file may go up, down, up. */
export function lastUnderName(link: Link): boolean {
  return named(link) && !link.entry.isSuperseded;
}

/** A name that a rotation can have given the entry's file. */
export function rotatedName({ kin, mayBecome, seen }: Link): boolean {
  return mayBecome && kin !== "none" && (kin !== "name" || seen.file.role !== "live");
}

/** The file stands where the log was last: on its inode, under its name, or one rotation on. */
export function successor(link: Link, board: Board): boolean {
  return free(link, board) && !link.entry.isSuperseded &&
    (named(link) || surelySameInode(link) || rotatedName(link));
}

export function successorOrProven(link: Link, board: Board): boolean {
  return successor(link, board) || sameFamily(link) && proofThatCounts(link);
}

// Its inode.

export function surelySameInode(link: Link): boolean {
  return link.isUntouched || link.isSameId && !mayHaveFreedInode(link);
}

// Its content.

/** A fingerprint misses a title that was changed in the middle, so the lines have a say too. */
export function startingWithAll({ hasPrint, lines, entry }: Link): boolean {
  return hasPrint && (lines?.firstNewLineAt ?? Infinity) >= entry.offset;
}

/** A log that was short, and has since gone, may be the start of a later one. */
export function notOutweighed(link: Link, board: Board): boolean {
  return !link.seen.links.some((other) => free(other, board) && weighsMore(other, link));
}

function weighsMore(other: Link, { lines, entry }: Link): boolean {
  if (other.hasPrint && other.entry.offset > entry.print.bytes && !other.entry.isSuperseded) {
    return true;
  }
  if (!other.lines) return false;
  if (!lines) return uniqueProof(other) && !other.entry.retiredAt && !other.entry.isOvertaken;
  const { shared, opening, sharesMost } = other.lines;
  // An older copy that is put back may go on with lines that were read under its name since.
  if (entry.isSuperseded && !other.entry.isSuperseded && sameFamily(other) && shared > opening) {
    return true;
  }
  // Heartbeats here and there weigh nothing.
  const lead = (uniqueProof(other) || sharesMost || other.lines.isOnlyStart ? shared : opening) -
    lines.shared;
  return lead > 0 || lead === 0 && !!entry.isSuperseded && !other.entry.isSuperseded;
}

/** One that has shrunk was truncated, though it starts as it did. */
export function holdingAllSeen({ seen, entry }: Link): boolean {
  return seen.size >= entry.size;
}

export function movedAsItWas(link: Link, { hasMoved }: Board): boolean {
  const { seen, entry } = link;
  return startingWithAll(link) && seen.size === entry.size && !entry.isSuperseded &&
    (hasMoved || seen.file.stat.mtimeMs === entry.writtenMs && !link.isSameId);
}

export function uniqueProof({ lines }: Link): boolean {
  return lines?.proof === "unique_lines";
}

/** Each line that `send` writes has a key of its own, so there one shared line is proof. */
export function proof({ lines, seen }: Link): boolean {
  return lines !== null && (lines.proof !== null || seen.file.role === "send" && lines.shared > 0);
}

/**
 * A new log of heartbeats differs from the last only in that one's bad line. And a job may print
 * the same ten lines of text each day.
 */
function proofThatCounts(link: Link): boolean {
  if (link.lines?.isUntimed) return false;
  return uniqueProof(link) || proof(link) && !link.seen.hasRepeats;
}

/** Every log of a family may open with the same ten lines. */
export function proofBeyondOpening(link: Link): boolean {
  if (!proofThatCounts(link)) return false;
  const { shared, opening, read, isOnlyStart } = link.lines!;
  return shared > opening || opening === read || isOnlyStart;
}

/** After `cat a.log >> a.log.1`, what a.log.1 has gained starts as a.log does. */
export function appendedToHistory(link: Link): boolean {
  return Boolean(link.isAppended && link.lines?.shared) &&
    (uniqueProof(link) || !link.seen.hasRepeats);
}

/** The log has not been emptied yet, as it will be by the next step of such a rotation. */
export function stillInItsFile({ entry }: Link, board: Board): boolean {
  return board.linksTo(entry).some((link) => link.isSameId && link.hasPrint);
}

/** `cat a.log >> a.bak; mv a.bak a.log` starts as one log does, and goes on with all of another. */
export function appendedToOlder(link: Link): boolean {
  const { seen, hasPrint, lines } = link;
  return lastUnderName(link) && !hasPrint &&
    seen.links.some((older) => older.hasPrint && older.lines) &&
    uniqueProof(link) && lines!.shared === lines!.read;
}

/** `sed … a.log > b.log; rm a.log`, or a job that is much like the one before. */
export function mostlyThatLog(link: Link): boolean {
  return uniqueProof(link) && link.lines!.sharesMost &&
    link.entry.retiredAt === undefined;
}

/**
 * A file outside the patterns may hold anything. `backup.gz` may start with a log and go on with
 * secrets, and `app-2027.out` may be the destination, so a plain one needs a truncation to explain it.
 */
export function trustedNeighbour(link: Link, board: Board): boolean {
  const { seen: { file }, entry } = link;
  const isExplained = isCompressedName(file.name) || entry.home !== undefined ||
    board.linksTo(entry).some(({ isSameId }) => isSameId);
  return link.kin === "family" && (!link.isOneLine || !!link.isWhereOthersWent) ||
    isNamedAfter(file, entry) && uniqueProof(link) && isExplained;
}

export function onlyStart({ lines }: Link): boolean {
  return lines?.isOnlyStart ?? false;
}

export function halfWritten({ seen, lines }: Link): boolean {
  return seen.isHalfWritten && lines !== null;
}

/** A rotated file is finished once its rotator has closed it. */
export function stillBeingWritten({ seen }: Link): boolean {
  return seen.file.role === "live" ? !seen.isQuiet : seen.isOpen;
}

/** It shares more than an opening that is under a quarter of the lines read. */
export function sharingMoreThanOpening({ lines }: Link): boolean {
  return lines !== null && lines.shared > 0 &&
    (lines.shared > lines.opening || 4 * lines.opening >= lines.read);
}

/** State of format 1 has no lines until a pass has seen the file, and a memory can be damaged. */
export function unremembered(link: Link): boolean {
  return lastUnderName(link) && link.lines === null && link.entry.offset > 0;
}

// Copies and truncations.

export function shortCopy({ seen, entry, hasPrint, lines }: Link, board: Board): boolean {
  const links = board.linksTo(entry);
  // A log that was edited, or is being copied over, has not been truncated.
  const isThere = (other: Link): boolean =>
    named(other) && !!other.lines &&
    (other.lines.shared > (lines?.shared ?? 0) || other.seen.isHalfWritten);
  const wasTruncated = links.some(({ isSameId }) => isSameId) && !links.some(isThere);
  const isItsStart = hasPrint || entry.offset === 0 ||
    lines?.isOnlyStart && lines.opening === lines.shared;
  return copyWithNoOriginal(seen) && entry.name === seen.wasCopy!.copyOf && wasTruncated &&
    isItsStart === true;
}

/** A copy that was compressed before all of it had parked. */
export function partlyParkedCopy(link: Link): boolean {
  const { seen, entry } = link;
  return isDoubtedCopy(entry) && entry.offset < entry.size && entry.retiredAt === undefined &&
    seen.size === entry.size && rotatedName(link) && startingWithAll(link);
}

/** The next `cp a.log a.log.1` writes over the last copy. If the log repeats itself, that one seems to grow. */
export function notCopiedOver({ seen, entry }: Link): boolean {
  const isLaterLog = (other: Link): boolean =>
    other.entry.size > entry.size && other.entry.retiredAt === undefined && rotatedName(other) &&
    startingWithAll(other);
  return !isDoubtedCopy(entry) || !seen.links.some(isLaterLog);
}

export function notTruncatedSince(link: Link, board: Board): boolean {
  const { seen, entry } = link;
  const wasLive = seen.file.role === "live" || link.isSameId && entry.name === seen.file.family;
  // After copytruncate the log may open with the one line that was read. Its copy then differs.
  const hasOtherCopy = (): boolean =>
    board.linksTo(entry).some((other) =>
      other !== link && other.seen.file.role !== "live" && rotatedName(other) && other.hasPrint &&
      !other.seen.originals.includes(seen) && !uniqueProof(other) &&
      (other.seen.wasCopy?.copyOf ?? entry.name) === entry.name &&
      other.seen.file.stat.mtimeMs >= (entry.writtenMs ?? Infinity) - MTIME_SLACK_MS &&
      !other.seen.links.some(surelySameInode) && holdingAllSeen(other)
    );
  // One that a pass has seen shrink may have been put back by `cp`, unless it is all heartbeats.
  if (entry.hasShrunk && seen.hasRepeats && !uniqueProof(link)) return false;
  return seen.copies.every((copy) => truncationSince(copy, seen) === "no") &&
    (link.isUntouched || !wasLive || !hasOtherCopy());
}

/** `cp a.log a.log.1; sed -i … a.log`. A rotator would have left one of them the log's inode. */
export function copiedAside(link: Link, { owners, verdicts }: Board): boolean {
  const owner = owners.get(link.entry);
  const isByCopy = owner !== undefined && !isCompressedName(owner.file.name) &&
    !surelySameInode(verdicts.get(owner)!.link!);
  return isByCopy && link.entry.name === link.seen.file.name && !surelySameInode(link) &&
    link.seen.file.stat.birthMs !== null;
}

export function perhapsTruncated(seen: Seen): boolean {
  return seen.copies.some((copy) => truncationSince(copy, seen) === "perhaps");
}

/** `mv a.log a.log.1; cp a.log.1 a.log`: once a.log.1 is read, its lines will be known. */
export function repeatingUnread(link: Link, { owners }: Board): boolean {
  const owner = owners.get(link.entry);
  if (!owner || owner.file.role === "live" || owner.size <= link.entry.offset) return false;
  return sameFamily(link) && proofBeyondOpening(link) ||
    link.seen.copies.includes(owner) && owner.isDistinct;
}

/** A file that cannot be read now, as a half-written gzip, may be what the log has become. */
export function perhapsHidden(link: Link, board: Board): boolean {
  const isShared = link.hasPrint || (link.lines?.shared ?? 0) > 0;
  return isShared && lastUnderName(link) && board.linksTo(link.entry).some(mayHideLog);
}

export function mayHideLog({ seen: { file }, entry, kin, isSameId }: Link): boolean {
  const isRecent = file.stat.mtimeMs >= (entry.writtenMs ?? 0) - MTIME_SLACK_MS;
  const isRelated = kin !== "none" || isSameId ||
    file.role === "outside" && typeof file.hold === "string";
  return file.hold !== null && isRelated && (isRecent || willPass(file.hold));
}

// Rewrites, and moves to other names.

export function exportedAgain(link: Link, { rewritesAreNew, hasMoved }: Board): boolean {
  return rewritesAreNew && named(link) && link.seen.file.role === "live" &&
    !(hasMoved && startingWithAll(link));
}

export function notExportedAgain(link: Link, board: Board): boolean {
  return !(link.isWrittenOver && exportedAgain(link, board));
}

/** `sed -i.bak` and editors leave the old file beside the new. The new one is the log. */
export function notSetAside({ seen: { file }, entry }: Link, board: Board): boolean {
  if (file.role !== "outside" || file.name === entry.name) return true;
  const isBackupName = /^\D+$/.test(basename(file.name).replace(basename(entry.name), ""));
  const isEdit = (other: Link): boolean =>
    proofThatCounts(other) && other.lines!.shared > other.lines!.opening ||
    isBackupName && sharingMoreThanOpening(other);
  return board.rewritesAreNew ||
    !board.linksTo(entry).some((other) => named(other) && isEdit(other));
}

/**
 * Many files start with the same line, so one line makes no live file a vanished log. And a job
 * may write the same few lines each day, so a retired entry takes proof.
 */
export function movedHere(link: Link): boolean {
  const isEnough = link.entry.retiredAt !== undefined
    ? uniqueProof(link)
    : !link.isOneLine || (link.entry.offset === 0 ? link.isSameId : link.seen.file.role !== "live");
  return link.kin === "none" && startingWithAll(link) && isEnough;
}

export function tied(link: Link, board: Board): boolean {
  const isUndecided = ({ seen }: Link): boolean =>
    (board.verdicts.get(seen)?.kind ?? "tied") === "tied";
  return !link.isOneLine && link.entry.offset > 0 &&
    board.linksTo(link.entry).some((other) =>
      other !== link && movedHere(other) && isUndecided(other)
    );
}
