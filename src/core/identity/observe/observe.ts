/** Observing: all the I/O that matching needs. An idle spool costs no more than its listing. */
import { FINGERPRINT_BYTES, QUIET_FILE_SECONDS } from "../../base/limits.ts";
import { decode, NEWLINE } from "../../base/text.ts";
import type { Listing, SpoolFile } from "../../files/listing.ts";
import { mayBeCopy } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import { Writers } from "../../files/writers.ts";
import { type CursorEntry, isDoubtedCopy } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import { type Link, mayHaveFreedInode, type Seen } from "../facts.ts";
import { findCopies, mayStillCopy } from "./copies.ts";
import { type Examiner, stampOf } from "./examiner.ts";
import { Linker } from "./linker.ts";
import { hasThawed, listFollowed, listNeighbours } from "./neighbours.ts";

export async function observe(
  spool: Spool,
  entries: Entries,
  listing: Listing,
  examiner: Examiner,
): Promise<Seen[]> {
  const linker = new Linker(spool, entries, examiner);
  const listed = [...listing.files, ...listFollowed(spool, listing, entries)];
  const all = withoutHardLinks(listed, entries).map(unseen);
  const changed = await linkByInode(all, entries, examiner, linker);

  const settled = new Set(all.flatMap(({ links }) => links.filter(isPlain).map((l) => l.entry)));
  const lost = entries.active.filter((entry) => !settled.has(entry));
  const strangers = all.filter(({ links, size, file, wasCopy }) =>
    !links.some(isPlain) && (size > 0 || file.hold) && !wasCopy
  );
  if (lost.length + strangers.length + changed.length === 0) return all;

  // A log of heartbeats looks the same after a truncation. Only a copy of it can tell.
  const grown = changed.filter(({ links }) => links.some(isPlain));
  const repetitive = grown.filter(({ file }) => isRepetitive(examiner.measured(file).head));
  const sought = [...lost, ...repetitive.map(({ links }) => links.find(isPlain)!.entry)]
    .filter((entry) => (entries.placeOf(entry)?.role ?? "send") !== "send");
  if (sought.length > 0) {
    const names = new Set(listed.map(({ name }) => name));
    const neighbours = (await listNeighbours(spool, listing, entries, sought))
      .filter((file) => !names.has(file.name) && !hasThawed(file, entries)).map(unseen);
    await linker.linkNeighbours(neighbours, sought);
    all.push(...neighbours);
  }

  // A copy may have to stand in for its original, or show that one with a short opening is new.
  const short = grown.filter(({ links }) => links[0]!.entry.offset < FINGERPRINT_BYTES);
  const shortNames = new Set(short.map(({ file }) => file.name));
  strangers.push(
    ...all.filter(({ wasCopy }) => wasCopy && (lost.length > 0 || shortNames.has(wasCopy.copyOf!))),
  );
  await linker.linkByContent(strangers, lost);
  await linker.linkAppended(changed, all);
  await findCopies(entries, examiner, all, strangers);
  await noteWritersAndVariety(new Writers(spool.seams), examiner, all);
  return all;
}

/** Links each file to the entry with its inode. Gives those that had to be measured. */
async function linkByInode(
  all: Seen[],
  entries: Entries,
  examiner: Examiner,
  linker: Linker,
): Promise<Seen[]> {
  const names = new Set(all.map(({ file }) => file.name));
  const changed: [Seen, CursorEntry[]][] = [];
  for (const seen of all) {
    const { name, stat } = seen.file;
    const sharing = entries.withId(stat.id)
      .filter(({ copyOf }) => !copyOf || mayStillCopy(seen.file, copyOf, names));
    const named = sharing.filter((entry) => entry.name === name && entry.retiredAt === undefined);
    const own = named.length > 0 ? named : sharing;
    const stamp = stampOf(stat);
    const same = own.find((entry) =>
      entry.stamp === stamp && !entry.refused &&
      (entry.name === name || own.length === 1 && (stat.birthMs !== null || !names.has(entry.name)))
    );
    if (same) seen.size = same.size;
    if (same?.copyOf) seen.wasCopy = same;
    else if (same) seen.links.push(untouched(seen, same));
    else changed.push([seen, own]);
  }

  // A log is measured before its copy, so that a copy still being made will end no earlier.
  const measured: Seen[] = [];
  for (const isCopy of [false, true]) {
    for (const [seen, own] of changed) {
      const { file } = seen;
      if (mayBeCopy(file) !== isCopy) continue;
      // A copy that was empty in the listing may have been filled since, if anything has changed.
      if (file.stat.size === 0 && own.length === 0 && !(isCopy && examiner.hasLooked)) continue;
      seen.size = (await examiner.measure(file))?.size ?? 0;
      measured.push(seen);
      for (const entry of own) if (!entry.copyOf) await linker.link(seen, entry);
    }
  }
  return measured;
}

/** Whether it is beyond question the entry's file, so that neither needs any other link. */
function isPlain(link: Link): boolean {
  const { seen: { file, size }, entry } = link;
  if (entry.retiredAt !== undefined || entry.hasShrunk) return false;
  if (isDoubtedCopy(entry) && size > entry.size) return false;
  return link.isUntouched || link.isSameId && link.hasPrint && !link.isWrittenOver &&
      size >= entry.size && file.name === entry.name && !mayHaveFreedInode(link);
}

function isRepetitive(head: Uint8Array): boolean {
  const lines = decode(head).split("\n");
  return new Set(lines).size < lines.length - lines.length / 4;
}

/** Each of these is slow, so it is asked only where it can decide something. */
async function noteWritersAndVariety(
  writers: Writers,
  examiner: Examiner,
  all: Seen[],
): Promise<void> {
  for (const seen of all) {
    const { file, links, size, originals, copies } = seen;
    const isRelated = originals.length + copies.length > 0;
    const isUnsure = ({ lines, entry, isAppended }: Link): boolean =>
      lines?.proof === "parked_lines" || Boolean(entry.hasShrunk || isAppended);
    if (isRelated || links.some(isUnsure)) Object.assign(seen, await examiner.variety(seen));
    const isPart = links.some(({ lines }) => lines?.isOnlyStart);
    if (size === 0 || isPart) seen.isQuiet = writers.isClosedFor(file.stat, QUIET_FILE_SECONDS);
    const isStrange = links.some(({ lines, entry }) =>
      lines && lines.shared === lines.opening && entry.offset > 0
    ) &&
      !links.some(({ hasPrint }) =>
        hasPrint
      );
    if (isStrange && (await examiner.bytesAt(file, size - 1, 1))?.[0] !== NEWLINE) {
      seen.isHalfWritten = writers.isWriting(file.stat);
    }
    if (
      isPart && file.role !== "live" || originals.length > 0 && (!seen.isDistinct || seen.isUntimed)
    ) {
      // Its writer may have finished since it was measured.
      seen.isOpen = writers.isWriting(file.stat) ||
        Boolean((await examiner.bytesAt(file, size, 1))?.[0]);
    }
  }
}

function unseen(file: SpoolFile): Seen {
  return {
    file,
    size: 0,
    links: [],
    originals: [],
    copies: [],
    mayCopyUnreadable: false,
    wasCopy: null,
    hasLostOriginal: false,
    whole: null,
    isDistinct: false,
    hasRepeats: false,
    isUntimed: false,
    isOpen: false,
    isHalfWritten: false,
    isQuiet: false,
  };
}

/** Two names for one inode are one file. The name that the cursor knows comes first. */
function withoutHardLinks(files: SpoolFile[], entries: Entries): SpoolFile[] {
  const chosen = new Map<string, SpoolFile>();
  const key = ({ stat }: SpoolFile): string => `${stat.device}/${stat.id}/${stampOf(stat)}`;
  const linked = files.filter(({ stat }) => stat.links > 1);
  for (const file of linked) {
    const isKnown = entries.withId(file.stat.id).some(({ name }) => name === file.name);
    if (!chosen.has(key(file)) || isKnown) chosen.set(key(file), file);
  }
  return files.filter((file) => !(file.stat.links > 1) || chosen.get(key(file)) === file);
}

function untouched(seen: Seen, entry: CursorEntry): Link {
  return {
    seen,
    entry,
    kin: entry.name === seen.file.name ? "name" : "family",
    mayBecome: true,
    isSameId: true,
    isUntouched: true,
    isWrittenOver: false,
    hasHead: true,
    hasPrint: true,
    isOneLine: false,
    lines: null,
  };
}
