/** The entry that a verdict gives a file. */
import { isCompressedName } from "../../files/names.ts";
import { ALL_IT_GAINS, type CursorEntry, isDoubtedCopy, logsOf } from "../cursor.ts";
import { isOutside, type Link, type Seen } from "../facts.ts";
import { NO_LINES } from "../lines/memory.ts";
import { named, sameFamily, uniqueProof } from "../match/clauses.ts";
import type { Verdict } from "../match/match.ts";
import { truncationSince } from "../match/truncation.ts";
import { type Examiner, stampOf } from "../observe/examiner.ts";

/** Null if it gets none. An entry that has not changed stays the same object. */
export function nextEntry(
  examiner: Examiner,
  seen: Seen,
  { kind, link }: Verdict,
): CursorEntry | null {
  const { file, size } = seen;
  const fresh = (): CursorEntry => ({
    name: file.name,
    ...examiner.sight(file),
    offset: 0,
    readAt: Math.min(file.stat.birthMs ?? Infinity, file.stat.mtimeMs) / 1000,
    uid: file.stat.uid,
    lines: NO_LINES,
    hasOutgrownCopy: kind === "new" ? hasOutgrownCopy(seen) : undefined,
  });
  const inDoubt = (): Partial<CursorEntry> => ({ borrowed: allShared(seen), compare: "in_doubt" });
  switch (kind) {
    case "continued":
      // Its size and mtime may be as they were, and the next pass must look at it all the same.
      if (file.hold) {
        return { ...renamed(link!), stamp: "", size: Math.max(size, link!.entry.size) };
      }
      return link!.isUntouched ? renamed(link!) : continued(examiner, link!);
    case "remnant": {
      const entry = continued(examiner, link!);
      return entry.offset < size ? entry : { ...entry, offset: size, print: seen.whole! };
    }
    case "rewritten": {
      const entry = continued(examiner, link!);
      const { print } = examiner.sight(file);
      const others = alsoProven(link!);
      const logs = others.length === 0
        ? {}
        : { borrowed: inFileOrder([...others, link!]), lines: NO_LINES };
      const doubtBefore = entry.offset < (entry.doubtBefore ?? 0) ? size : undefined;
      const reset = { offset: 0, print, skipping: undefined, refused: undefined, doubtBefore };
      return { ...entry, ...reset, ...logs, compare: "rewritten" };
    }
    case "forked": {
      const borrowed = inFileOrder([...alsoProven(link!), link!]);
      return { ...fresh(), borrowed, compare: "rewritten" };
    }
    case "in_doubt":
      return link!.lines ? { ...fresh(), ...inDoubt() } : { ...fresh(), doubtBefore: size };
    case "regrown": {
      const copies = seen.copies.filter((copy) => truncationSince(copy, seen) === "perhaps");
      const entry = { ...fresh(), doubtBefore: Math.max(...copies.map((copy) => copy.size)) };
      return allShared(seen).length > 0 ? { ...entry, ...inDoubt() } : entry;
    }
    case "copy":
      return seen.wasCopy ? asNoted(seen, seen.wasCopy) : {
        ...fresh(),
        offset: size,
        print: seen.whole!,
        copyOf: seen.originals[0]!.file.name,
      };
    case "repeated":
      return { ...fresh(), doubtBefore: ALL_IT_GAINS };
    case "spent":
      return { ...asNoted(seen, seen.wasCopy!), copyOf: undefined, lines: undefined };
    case "new_so_far":
      return { ...fresh(), borrowed: logsOf(link!.entry) };
    case "new": {
      // A power cut may shorten a file before any of it is read. What was in doubt still is.
      const unread = seen.links.find(({ isSameId, entry }) => isSameId && entry.offset === 0);
      const doubtBefore = seen.copies.length > 0 && unread?.entry.doubtBefore;
      return doubtBefore ? { ...fresh(), doubtBefore: Math.min(doubtBefore, size) } : fresh();
    }
    case "waiting":
    case "tied":
    case "ignored":
      return null;
  }
}

/** It is noted only of text with no times, since nothing else needs it. */
function hasOutgrownCopy({ copies, size }: Seen): true | undefined {
  return copies.some((copy) => copy.isUntimed && copy.size < size) || undefined;
}

/** A copy's entry, for the file that has its content now. */
function asNoted({ file: { name, stat } }: Seen, entry: CursorEntry): CursorEntry {
  const stamp = stampOf(stat);
  if (entry.name === name && entry.id === stat.id && entry.stamp === stamp) return entry;
  return { ...entry, name, id: stat.id, stamp, writtenMs: stat.mtimeMs };
}

function renamed({ seen, entry }: Link): CursorEntry {
  const { name } = seen.file;
  const home = isOutside(seen) ? entry.home ?? entry.name : undefined;
  if (entry.name === name && entry.home === home && entry.retiredAt === undefined) return entry;
  // After `mv a.log.1 a.log`, what it gains is its writer's.
  const isLogAgain = isDoubtedCopy(entry) && seen.file.role === "live";
  const doubtBefore = isLogAgain ? entry.size : entry.doubtBefore;
  return { ...entry, name, home, doubtBefore, retiredAt: undefined, isSuperseded: undefined };
}

function continued(examiner: Examiner, link: Link): CursorEntry {
  const { seen, entry } = link;
  const sight = examiner.sight(seen.file);
  const hasGrown = link.isSameId && seen.size > entry.size;
  return {
    ...renamed(link),
    ...sight,
    print: entry.offset > 0 ? entry.print : sight.print,
    uid: seen.file.stat.uid,
    isFrozen: isOutside(seen) && !isCompressedName(seen.file.name) &&
        (!link.isSameId || entry.isFrozen) || undefined,
    compare: entry.compare ?? (entry.borrowed && seen.size > entry.size ? "in_doubt" : undefined),
    hasGrown: entry.hasGrown || hasGrown || undefined,
    hasOutgrownCopy: entry.hasOutgrownCopy ?? hasOutgrownCopy(seen),
    isSucceeded: hasGrown ? undefined : entry.isSucceeded,
    hasShrunk: undefined,
    isOvertaken: undefined,
  };
}

/**
 * The other logs that the file has lines of: `cat a.log.1 a.log > t; mv t a.log` joins two, and an
 * older copy may go back past one that was taken for new.
 */
function alsoProven(chosen: Link): Link[] {
  const isInFile = (link: Link): boolean =>
    sameFamily(link) &&
    (link.entry.isSuperseded || named(link) || chosen.isAppended && link.isSameId
      ? Boolean(link.lines?.shared)
      : uniqueProof(link));
  const hasOthers = chosen.lines!.firstNewLineAt < chosen.seen.size;
  return chosen.seen.links.filter((link) => hasOthers && link !== chosen && isInFile(link))
    .filter(({ lines }) => lines!.firstNewLineAt !== chosen.lines!.firstNewLineAt);
}

function inFileOrder(links: Link[]): ReturnType<typeof logsOf> {
  return links.sort((a, b) => a.lines!.appendedAt - b.lines!.appendedAt).flatMap(({ entry }) =>
    logsOf(entry)
  );
}

/** Of two logs of one name that share the same lines with it, the later has taken over the earlier's. */
function allShared({ links }: Seen): ReturnType<typeof logsOf> {
  const sharing = links.filter(({ lines }) => lines?.shared);
  const likeness = ({ entry, lines }: Link): string =>
    `${entry.name} ${lines!.shared} ${lines!.firstNewLineAt}`;
  return [...new Map(sharing.map((link) => [likeness(link), link.entry])).values()].flatMap(logsOf);
}
