/** Links a file to the entries that it may have to do with, and to no more of them. */
import { startsWith } from "@std/bytes";
import { dirname } from "@std/path";
import { checksum } from "../../base/checksum.ts";
import { groupBy } from "../../base/group_by.ts";
import { FINGERPRINT_BYTES, MAX_COMPARED_LOGS, MAX_FINGERPRINTS } from "../../base/limits.ts";
import { NEWLINE } from "../../base/text.ts";
import { familiesOf, isCompressedName, mayBecome } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import { type CursorEntry, logsOf } from "../cursor.ts";
import { type Entries, indexByHead } from "../entries.ts";
import { isOutside, type Link, mayHaveFreedInode, type Seen } from "../facts.ts";
import type { Examiner } from "./examiner.ts";
import { isInOldDirectory, mayHoldLog, mayHoldUnseenLines } from "./neighbours.ts";

export class Linker {
  readonly #spool: Spool;
  readonly #entries: Entries;
  readonly #examiner: Examiner;

  constructor(spool: Spool, entries: Entries, examiner: Examiner) {
    this.#spool = spool;
    this.#entries = entries;
    this.#examiner = examiner;
  }

  async link(seen: Seen, entry: CursorEntry): Promise<Link> {
    const { file } = seen;
    const measure = file.hold ? null : await this.#examiner.measure(file);
    const head = measure?.head ?? new Uint8Array();
    const { print } = entry;
    const hasHead = startsAs(head, entry);
    const isSameId = entry.id === file.stat.id;
    const isSameName = entry.name === file.name || entry.home === file.name;
    const place = isSameId && isSameName ? null : this.#entries.placeOf(entry);
    const link: Link = {
      seen,
      entry,
      kin: isSameName ? "name" : place ? this.#kinOf(seen, place.family) : "none",
      mayBecome: !place || mayBecome(place, file),
      isSameId,
      isUntouched: false,
      isWrittenOver: isSameId && (measure?.size ?? 0) <= entry.size && !measure?.isPadded &&
        file.stat.mtimeMs !== (entry.writtenMs ?? file.stat.mtimeMs),
      hasHead,
      // Under its own name, a file that was empty has nothing to show that it is the same log.
      hasPrint: print.bytes === 0
        ? isSameId && isOutside(seen)
        : hasHead && await this.#hasPrint(seen, entry),
      isOneLine: (head.indexOf(NEWLINE) + 1 || head.length) >= print.bytes,
      lines: null,
    };
    if (measure) seen.size = measure.size;
    seen.links.push(link);
    return link;
  }

  /** Links each file to its likely relatives, and to the entries that start as it does. */
  async linkByContent(strangers: Seen[], lost: readonly CursorEntry[]): Promise<void> {
    if (strangers.length === 0) return;
    const { retired, active } = this.#entries;
    const isLost = new Set(lost);
    const startingLike = indexByHead([...retired, ...active]);
    const byName = groupBy([...retired, ...active], (entry) => entry.home ?? entry.name);
    const fileless = groupBy([...retired, ...lost], (entry) => this.#entries.familyOf(entry));
    const newest = new Map(active.map((entry) => [this.#entries.familyOf(entry), entry]));
    // A log may have been edited and renamed at once. With many, there is no telling which.
    const isFew = strangers.length * lost.length <= MAX_COMPARED_LOGS;

    for (const seen of strangers) {
      const { file } = seen;
      const head = (await this.#examiner.measure(file))?.head;
      const families = isOutside(seen) || file.role === "send" ? [] : familiesOf(file);
      const isCandidate = (entry: CursorEntry): boolean =>
        isLost.has(entry) || entry.retiredAt !== undefined ||
        families.includes(this.#entries.familyOf(entry));
      const candidates = isOutside(seen) ? [] : [
        ...families.flatMap((family) => fileless.get(family)?.slice(-MAX_COMPARED_LOGS) ?? []),
        ...await this.#likeliest(seen, head ? startingLike(head).filter(isCandidate) : []),
        ...families.flatMap((family) => newest.get(family) ?? []),
        ...byName.get(file.name) ?? [],
        ...isFew && file.role === "live" && !byName.has(file.name) ? lost : [],
      ];
      const linked = new Set(seen.links.map(({ entry }) => entry));
      for (const entry of new Set(candidates)) if (!linked.has(entry)) await this.link(seen, entry);
      if (head) await this.#compareLines(seen, isLost, isFew);
    }
  }

  /** `cat a.log >> a.log.1; : > a.log` leaves a log at the end of a file that has only grown. */
  async linkAppended(changed: Seen[], all: readonly Seen[]): Promise<void> {
    for (const seen of changed) {
      const { file, links, size } = seen;
      const own = links.find((link) => link.isSameId && link.hasPrint && link.entry.offset < size);
      if (!own || file.role !== "rotated") continue;
      const entry = this.#entries.active.findLast(({ name }) => name === file.family);
      if (!entry?.lines || entry.offset === 0 || entry === own.entry) continue;
      const gained = await this.#examiner.bytesAt(file, own.entry.offset, FINGERPRINT_BYTES);
      if (!gained || !startsAs(gained, entry)) continue;
      // A writer that has not reopened the log may write the same first line as one that has.
      const log = all.find(({ links }) =>
        links.some((l) => l.entry === entry && l.isSameId && l.hasPrint)
      )?.file;
      const head = log?.role === "live" && await this.#examiner.head(log);
      if (log && !(head && startsWith(head, gained))) continue;
      const link = links.find((other) => other.entry === entry) ?? await this.link(seen, entry);
      link.isAppended = true;
      for (const each of [own, link]) await this.#compare(each);
    }
  }

  /** Links files outside the patterns to the entries whose inode or head they have. */
  async linkNeighbours(neighbours: Seen[], sought: readonly CursorEntry[]): Promise<void> {
    const isSought = new Set(sought);
    const startingLike = indexByHead(sought);
    const empty = sought.filter(({ size }) => size === 0);
    for (const seen of neighbours) {
      const { file } = seen;
      const mayHold = (entry: CursorEntry): boolean => mayHoldLog(file, entry);
      const head = sought.some(mayHold) ? await this.#examiner.head(file) : null;
      // A compressor may not have written enough yet for its file to show a head.
      const mayBeUnfinished = head?.length === 0 && isCompressedName(file.name) &&
        file.stat.size > 0 && !await this.#examiner.measure(file);
      const alike = mayBeUnfinished ? sought : head ? startingLike(head) : [];
      const own = this.#entries.withId(file.stat.id).filter((entry) => isSought.has(entry));
      const likely = [...own, ...await this.#likeliest(seen, alike.filter(mayHold))];
      const unseen = likely.length > 0 ? [] : empty.filter((e) => mayHoldUnseenLines(file, e));
      for (const entry of new Set([...likely, ...unseen])) {
        file.family = this.#entries.familyOf(entry);
        const link = await this.link(seen, entry);
        link.isWhereOthersWent = link.isOneLine &&
          this.#entries.hasFollowed(file.family, dirname(file.name));
        const isRenamed = link.isSameId && file.stat.birthMs !== null && link.hasPrint;
        if (!isRenamed && entry.lines) await this.#compare(link);
      }
    }
  }

  #kinOf(seen: Seen, family: string): Link["kin"] {
    const { file } = seen;
    if (isOutside(seen)) return isInOldDirectory(this.#spool, file, family) ? "family" : "none";
    return family === file.family ? "family" : familiesOf(file).includes(family) ? "alike" : "none";
  }

  /** Thousands of logs may open alike. Those whose fingerprint it has come first. */
  async #likeliest(seen: Seen, alike: readonly CursorEntry[]): Promise<readonly CursorEntry[]> {
    if (alike.length <= MAX_COMPARED_LOGS) return alike;
    const size = (await this.#examiner.measure(seen.file))?.size ?? 0;
    const byLength = groupBy(
      alike.filter(({ print }) => print.bytes <= size),
      (e) => e.print.bytes,
    );
    const found: CursorEntry[] = [];
    for (const bytes of [...byLength.keys()].sort((a, b) => b - a).slice(0, MAX_FINGERPRINTS)) {
      const hash = (await this.#examiner.print(seen.file, bytes))?.hash;
      found.push(...byLength.get(bytes)!.filter(({ print }) => print.hash === hash));
      if (found.length > 0) break;
    }
    return [...found.slice(-MAX_COMPARED_LOGS), ...alike.slice(-2)];
  }

  /** Format 1 went past NULs at the end, so its fingerprint may reach beyond the content. */
  async #hasPrint({ file }: Seen, { print, lines }: CursorEntry): Promise<boolean> {
    const isLongEnough = !lines || this.#examiner.measured(file).size >= print.bytes;
    return isLongEnough && await this.#examiner.hasPrint(file, print);
  }

  /** Reading a file through is slow, so this is done only where a fingerprint cannot decide. */
  async #compareLines(seen: Seen, isLost: ReadonlySet<CursorEntry>, isFew: boolean): Promise<void> {
    const { file, links } = seen;
    // A rotator makes no edit, and a file with the same mtime has had none.
    const isContinued = ({ entry, hasPrint, isSameId, kin, isWrittenOver }: Link): boolean =>
      hasPrint && isLost.has(entry) && !isWrittenOver && !entry.hasShrunk &&
      (kin === "name"
        ? file.stat.mtimeMs === entry.writtenMs
        : file.role !== "live" || isSameId && kin !== "family");
    // Yesterday's log of one heartbeat may be the start of any.
    const isFound = links.some((link) =>
      isContinued(link) &&
      (link.isSameId && !mayHaveFreedInode(link) || file.role === "live" ||
        link.entry.print.bytes >= FINGERPRINT_BYTES)
    );
    const newest = links.findLast(({ kin }) => kin === "family");
    const worthIt = links.filter((link) => {
      const { entry, kin } = link;
      const isRetired = entry.retiredAt !== undefined;
      if (!entry.lines || link.isUntouched || isContinued(link)) return false;
      if (kin === "none" || kin === "alike") {
        return link.isSameId ||
          (isRetired ? link.hasPrint : isFew && !isFound && isLost.has(entry));
      }
      const mayBeIt = isLost.has(entry) || isRetired && !entry.isSuperseded && link.mayBecome;
      return !isFound && (link.hasHead || mayBeIt || isRetired) ||
        file.role === "live" && (kin === "name" || link === newest);
    });
    // The lost are the likeliest, and go last, since the reader can use the last comparison again.
    worthIt.sort((a, b) => Number(isLost.has(a.entry)) - Number(isLost.has(b.entry)));
    for (const link of worthIt.slice(-MAX_COMPARED_LOGS)) await this.#compare(link);
  }

  async #compare(link: Link): Promise<void> {
    link.lines = await this.#examiner.likeness(link.seen, logsOf(link.entry));
  }
}

function startsAs(bytes: Uint8Array, { print }: CursorEntry): boolean {
  const length = Math.min(print.bytes, FINGERPRINT_BYTES);
  return length > 0 && bytes.length >= length && checksum(bytes, 0, length) === print.head;
}
