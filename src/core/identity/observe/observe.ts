/** Observing: all the I/O that matching needs. An idle spool costs no more than its listing. */
import { FINGERPRINT_BYTES, MAX_COMPARED_LOGS, QUIET_FILE_SECONDS } from "../../base/limits.ts";
import { NEWLINE } from "../../base/text.ts";
import type { Listing, SpoolFile } from "../../files/listing.ts";
import { familiesOf, mayBecome, mayBeCopy } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import { Writers } from "../../files/writers.ts";
import { type CursorEntry, logsOf } from "../cursor.ts";
import { type Entries, indexByHead } from "../entries.ts";
import { isOutside, type Link, mayHaveFreedInode, type Seen } from "../facts.ts";
import { findCopies, mayStillCopy } from "./copies.ts";
import { type Examiner, stampOf } from "./examiner.ts";
import { hasThawed, listFollowed, listNeighbours, mayHoldLog } from "./neighbours.ts";

export async function observe(
  spool: Spool,
  entries: Entries,
  listing: Listing,
  examiner: Examiner,
): Promise<Seen[]> {
  const observer = new Observer(spool, entries, examiner);
  const listed = [...listing.files, ...listFollowed(spool, listing, entries)];
  const all = withoutHardLinks(listed, entries).map(unseen);
  await observer.linkByInode(all);

  const settled = new Set(all.flatMap(({ links }) => links.filter(isPlain).map((l) => l.entry)));
  const lost = entries.active.filter((entry) => !settled.has(entry));
  const strangers = all.filter(({ links, size, file, wasCopy }) =>
    !links.some(isPlain) && (size > 0 || file.hold) && !wasCopy
  );
  const sought = lost.filter((entry) => (entries.placeOf(entry)?.role ?? "send") !== "send");
  if (sought.length > 0 && listing.complete) {
    const names = new Set(listed.map(({ name }) => name));
    const neighbours = await listNeighbours(spool, listing, sought);
    const others = neighbours.filter((file) => !names.has(file.name) && !hasThawed(file, entries))
      .map(unseen);
    await observer.linkNeighbours(others, sought);
    all.push(...others);
  }
  if (lost.length === 0 && !examiner.hasLooked && strangers.length === 0) return all;

  // A copy may have to stand in for its original.
  const copies = lost.length > 0 ? all.filter(({ wasCopy }) => wasCopy) : [];
  await observer.linkByContent([...strangers, ...copies], lost);
  await findCopies(entries, examiner, all, [...strangers, ...copies]);
  await observer.noteWriters(all);
  return all;
}

/** Whether it is beyond question the entry's file, so that neither needs any other link. */
function isPlain(link: Link): boolean {
  const { seen: { file, size }, entry } = link;
  return link.isUntouched && entry.retiredAt === undefined ||
    link.isSameId && link.hasPrint && !link.isWrittenOver && size >= entry.size &&
      file.name === entry.name && entry.retiredAt === undefined && !mayHaveFreedInode(link);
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
    isOpen: false,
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

class Observer {
  readonly #spool: Spool;
  readonly #entries: Entries;
  readonly #examiner: Examiner;

  constructor(spool: Spool, entries: Entries, examiner: Examiner) {
    this.#spool = spool;
    this.#entries = entries;
    this.#examiner = examiner;
  }

  /** Measures each file that has changed, and links it to the entry with its inode. */
  async linkByInode(all: Seen[]): Promise<void> {
    const names = new Set(all.map(({ file }) => file.name));
    const changed: [Seen, readonly CursorEntry[]][] = [];
    for (const seen of all) {
      const { name, stat } = seen.file;
      let own: readonly CursorEntry[] = this.#entries.withId(stat.id)
        .filter(({ copyOf }) => !copyOf || mayStillCopy(seen.file, copyOf, names));
      const isShared = own.length > 1;
      if (isShared && own.some((entry) => entry.name === name && entry.retiredAt === undefined)) {
        own = own.filter((entry) => entry.name === name && entry.retiredAt === undefined);
      }
      const stamp = stampOf(stat);
      const same = own.find((entry) =>
        entry.stamp === stamp && !entry.refused &&
        (entry.name === name || !isShared && (stat.birthMs !== null || !names.has(entry.name)))
      );
      if (!same) changed.push([seen, own]);
      else if (same.copyOf) [seen.size, seen.wasCopy] = [same.size, same];
      else [seen.size, seen.links] = [same.size, [untouched(seen, same)]];
    }

    // A log is measured before its copy, so that a copy still being made will end no earlier.
    changed.sort(([a], [b]) => Number(mayBeCopy(a.file)) - Number(mayBeCopy(b.file)));
    for (const [seen, own] of changed) {
      const { file } = seen;
      // A copy that was empty in the listing may have been filled since, if anything has changed.
      const mayHaveFilled = this.#examiner.hasLooked && mayBeCopy(file);
      if (file.stat.size > 0 || own.length > 0 || mayHaveFilled) await this.#measure(seen);
      for (const entry of own) if (!entry.copyOf) await this.#link(seen, entry);
    }
  }

  /** Links each file to its relatives, and to the entries with no file that start as it does. */
  async linkByContent(strangers: Seen[], lost: readonly CursorEntry[]): Promise<void> {
    if (strangers.length === 0) return;
    const isLost = new Set(lost);
    const startingLike = indexByHead([...lost, ...this.#entries.retired]);
    for (const seen of strangers) {
      const { file } = seen;
      const head = (await this.#measure(seen))?.head;
      const relatives = isOutside(seen) ? [] : this.#entries.relativesOf(file)
        .filter((entry) => file.role !== "send" || entry.name === file.name);
      // Many files may start alike, and those with the same length are the likeliest.
      const alike = head && !isOutside(seen) ? startingLike(head) : [];
      const likeliest = alike.length <= MAX_COMPARED_LOGS ? alike : [
        ...alike.filter((entry) => entry.size === seen.size).slice(0, MAX_COMPARED_LOGS),
        ...alike.slice(0, MAX_COMPARED_LOGS),
      ];
      const linked = new Set(seen.links.map(({ entry }) => entry));
      for (const entry of new Set([...relatives, ...likeliest])) {
        if (!linked.has(entry)) await this.#link(seen, entry);
      }
      if (head) await this.#compareLines(seen, isLost);
    }
  }

  /** Links files outside the patterns to the lost entries whose inode or head they have. */
  async linkNeighbours(neighbours: Seen[], lost: readonly CursorEntry[]): Promise<void> {
    const isLost = new Set(lost);
    const startingLike = indexByHead(lost);
    for (const seen of neighbours) {
      const { file } = seen;
      const own = this.#entries.withId(file.stat.id).filter((entry) => isLost.has(entry));
      const head = lost.some((entry) => mayHoldLog(file, entry)) && await this.#examiner.head(file);
      const alike = head ? startingLike(head).filter((entry) => mayHoldLog(file, entry)) : [];
      for (const entry of new Set([...own, ...alike.slice(0, MAX_COMPARED_LOGS)])) {
        file.family = this.#entries.placeOf(entry)!.family;
        await this.#measure(seen);
        const link = await this.#link(seen, entry);
        const isRenamed = link.isSameId && file.stat.birthMs !== null && link.hasPrint;
        if (!isRenamed && entry.lines) link.lines = await this.#likeness(link);
      }
    }
  }

  /** Asks who has a file open only where that can decide something, since asking is slow. */
  async noteWriters(all: Seen[]): Promise<void> {
    const writers = new Writers(this.#spool.seams);
    for (const seen of all) {
      const { stat } = seen.file;
      if (seen.size === 0 || seen.links.some(({ lines }) => lines?.isOnlyStart)) {
        seen.isQuiet = writers.isClosedFor(stat, QUIET_FILE_SECONDS);
        seen.isOpen = seen.size > 0 && seen.file.role !== "live" && writers.isWriting(stat);
      }
      if (seen.originals.length === 0) continue;
      for (const each of [seen, ...seen.originals]) {
        Object.assign(each, await this.#examiner.variety(each));
      }
      seen.isOpen ||= !seen.isDistinct && writers.isWriting(stat);
    }
  }

  async #measure(seen: Seen): ReturnType<Examiner["measure"]> {
    const measure = await this.#examiner.measure(seen.file);
    if (measure) seen.size = measure.size;
    return measure;
  }

  async #link(seen: Seen, entry: CursorEntry): Promise<Link> {
    const { file } = seen;
    const measure = file.hold ? null : await this.#examiner.measure(file);
    const head = measure?.head ?? new Uint8Array();
    const hasHead = indexByHead([entry])(head).length > 0;
    const isSameId = entry.id === file.stat.id;
    const isSameName = entry.name === file.name || entry.home === file.name;
    const place = isSameId && isSameName ? null : this.#entries.placeOf(entry);
    const link: Link = {
      seen,
      entry,
      kin: isSameName
        ? "name"
        : !place || isOutside(seen)
        ? "none"
        : place.family === file.family
        ? "family"
        : familiesOf(file).includes(place.family)
        ? "alike"
        : "none",
      mayBecome: !place || mayBecome(place, file),
      isSameId,
      isUntouched: false,
      isWrittenOver: isSameId && seen.size <= entry.size && !measure?.isPadded &&
        file.stat.mtimeMs !== (entry.writtenMs ?? file.stat.mtimeMs),
      hasHead,
      hasPrint: hasHead && seen.size >= entry.print.bytes &&
        (entry.print.bytes === 0 || await this.#examiner.hasPrint(file, entry.print)),
      isOneLine: (head.indexOf(NEWLINE) + 1 || head.length) >= entry.print.bytes,
      lines: null,
    };
    seen.links.push(link);
    return link;
  }

  /** Reading a file through is slow, so this is done only where a fingerprint cannot decide. */
  async #compareLines(seen: Seen, isLost: ReadonlySet<CursorEntry>): Promise<void> {
    const { file, links } = seen;
    const isContinued = ({ entry, hasPrint, isSameId, kin, isWrittenOver }: Link): boolean =>
      hasPrint && isLost.has(entry) && entry.retiredAt === undefined && (
        // Two KiB of fingerprint leave no room for an edit, and a rotator makes none.
        kin !== "name" ? isSameId || file.role !== "live" : file.stat.mtimeMs === entry.writtenMs
      ) && !isWrittenOver;
    if (links.length === 1 && isContinued(links[0]!)) return;

    const newest = links.findLast(({ kin }) => kin === "family");
    const worthIt = links.filter((link) => {
      const { entry, kin } = link;
      if (!entry.lines || link.isUntouched || isContinued(link)) return false;
      if (kin === "none" || kin === "alike") {
        return link.isSameId || link.hasPrint && entry.retiredAt !== undefined;
      }
      const mayBeIt = isLost.has(entry) ||
        entry.retiredAt !== undefined && !entry.isSuperseded && link.mayBecome;
      return link.hasHead || mayBeIt && !links.some(isContinued) ||
        file.role === "live" && (kin === "name" || link === newest);
    });
    // The lost are the likeliest, and go last, since the reader can use the last comparison again.
    worthIt.sort((a, b) => Number(isLost.has(a.entry)) - Number(isLost.has(b.entry)));
    for (const link of worthIt.slice(-MAX_COMPARED_LOGS)) link.lines = await this.#likeness(link);
    if (links.some(({ lines }) => lines?.proof === "parked_lines")) {
      Object.assign(seen, await this.#examiner.variety(seen));
    }
  }

  #likeness({ seen, entry }: Link): ReturnType<Examiner["likeness"]> {
    return this.#examiner.likeness(seen, logsOf(entry));
  }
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
    isOneLine: entry.print.bytes < FINGERPRINT_BYTES,
    lines: null,
  };
}
