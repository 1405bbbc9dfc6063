/**
 * Pairs cursor entries with files. This is the one mechanism behind every kind of rotation: a
 * file is its inode plus a fingerprint, and an entry whose own file is gone or no longer matches
 * adopts the one file that has its content.
 */
import { CHECKSUM_OF_NOTHING, extendChecksum } from "../checksum.ts";
import { problem } from "../problems.ts";
import { NEWLINE } from "../text.ts";
import { Copies, mayBeCopy } from "./copies.ts";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import { type Examiner, stampOf } from "./examiner.ts";
import type { Gap } from "./gaps.ts";
import type { SpoolFile } from "./listing.ts";
import { isGzipName, mayBecome, possibleOriginals } from "./names.ts";
import type { Spool } from "./spool.ts";

export class Pairing {
  /** The files that have an entry. */
  readonly entries = new Map<SpoolFile, CursorEntry>();
  /** The entries that have no file. */
  readonly orphans: Set<CursorEntry>;
  readonly copies: Copies;
  /** Bytes that an adopting entry had seen, and that its new file lacks. */
  readonly shortfalls: Gap[] = [];

  readonly #spool: Spool;
  readonly #examiner: Examiner;
  readonly #files: SpoolFile[];
  readonly #byName: Map<string, SpoolFile>;
  readonly #byFamily = new Map<string, SpoolFile[]>();
  /** The files with no entry, by the head of each fingerprint that is looked for. */
  readonly #byHead = new Map<number, SpoolFile[]>();

  constructor(spool: Spool, examiner: Examiner, files: SpoolFile[], entries: CursorEntry[]) {
    this.#spool = spool;
    this.#examiner = examiner;
    this.#files = files;
    this.#byName = new Map(files.map((file) => [file.name, file]));
    for (const file of files) {
      if (!this.#byFamily.get(file.family)?.push(file)) this.#byFamily.set(file.family, [file]);
    }
    this.orphans = new Set(entries);
    this.copies = new Copies(examiner, this.entries);
  }

  async run(): Promise<void> {
    await this.#pairByInode();
    await this.copies.find(this.#strangers(), this.#byName);
    await this.#indexByHead();
    // Those that know the most choose first, since a few bytes fit many files.
    const orphans = [...this.orphans].sort((a, b) =>
      b.print.bytes - a.print.bytes || b.offset - a.offset || b.size - a.size
    );
    for (const entry of orphans) await this.#adoptByContent(entry);

    for (const file of this.#strangers()) {
      if (!(await this.#examiner.measure(file))?.size) continue;
      this.entries.set(file, this.#examiner.entryFor(file, null));
    }
    const onHold = new Set(this.#files.filter((file) => file.hold).map((file) => file.family));
    for (const [file, entry] of this.entries) {
      const copies = this.copies.of(file) ?? (onHold.has(file.family) ? entry.copies : undefined);
      if (copies !== entry.copies) this.entries.set(file, { ...entry, copies });
    }
  }

  /** Whether the names allow that this file came from the entry's. */
  isRelated(entry: CursorEntry, file: SpoolFile): boolean {
    const family = this.#spool.patterns.placePath(entry.name)?.family ?? entry.name;
    return family === file.family || possibleOriginals(file.name, file).includes(family);
  }

  #isFree(file: SpoolFile): boolean {
    return !this.entries.has(file) && !this.copies.has(file);
  }

  #strangers(): SpoolFile[] {
    // A copy that was empty in the listing may have been filled since, if anything has changed.
    const mayHaveFilled = (file: SpoolFile): boolean => this.#examiner.hasLooked && mayBeCopy(file);
    return this.#files.filter((file) =>
      this.#isFree(file) && !file.hold &&
      (file.stat.size > 0 || file.role === "gzip" || mayHaveFilled(file))
    );
  }

  #pair(file: SpoolFile, entry: CursorEntry, next: CursorEntry): void {
    this.orphans.delete(entry);
    this.entries.set(file, next);
  }

  async #pairByInode(): Promise<void> {
    const byId = new Map([...this.orphans].map((entry) => [entry.id, entry]));
    for (const file of this.#files) {
      const entry = byId.get(file.stat.id);
      const next = entry && this.orphans.has(entry) && await this.#continued(entry, file);
      if (next) this.#pair(file, entry, next);
    }
  }

  /**
   * The entry as it goes on in the file that has its id; null if that may be another file. An id
   * alone proves little: where there are no birth times, a new file gets a removed one's.
   */
  async #continued(entry: CursorEntry, file: SpoolFile): Promise<CursorEntry | null> {
    const unchecked = entry.name === file.name ? entry : { ...entry, name: file.name };
    if (entry.stamp === stampOf(file.stat)) return unchecked;

    if (await this.#examiner.matches(file, entry.print)) {
      const next = this.#examiner.entryFor(file, entry);
      if (next.size === entry.size || file.role === "send") return next;
      // One that has shrunk was truncated, though it starts as it did.
      return next.size > entry.size && !this.#mayBeImpostor(entry, file) ? next : null;
    }
    const print = await this.#printOverHole(file, entry);
    if (print) return this.#examiner.entryFor(file, { ...entry, print });

    const isSameKind = isGzipName(entry.name) === isGzipName(file.name);
    return file.hold && isSameKind && this.isRelated(entry, file) ? unchecked : null;
  }

  /** A fingerprint may be of a few bytes, with which a new copy or gzip starts too. */
  #mayBeImpostor(entry: CursorEntry, file: SpoolFile): boolean {
    const isIdWeak = file.stat.birthMs === null ||
      entry.offset === 0 && !this.isRelated(entry, file);
    return isIdWeak && !entry.copies && mayBeCopy(file);
  }

  /**
   * `send` only appends, so its file stays the same one even if a line that it never acknowledged
   * has turned into a hole. Null for any other change.
   */
  async #printOverHole(file: SpoolFile, entry: CursorEntry): Promise<Fingerprint | null> {
    if (file.role !== "send" || file.name !== entry.name) return null;
    const hasHole = await this.#examiner.hasHoleIn(file, entry.print);
    return hasHole ? await this.#examiner.print(file, entry.offset) : null;
  }

  /** Keeps the search for an orphan's content from being quadratic. */
  async #indexByHead(): Promise<void> {
    for (const { print, copies = [] } of this.orphans) {
      for (const { head } of [print, ...copies]) this.#byHead.set(head, []);
    }
    for (const file of this.orphans.size > 0 ? this.#strangers() : []) {
      let sum = CHECKSUM_OF_NOTHING;
      for (const byte of (await this.#examiner.measure(file))?.head ?? []) {
        this.#byHead.get(sum = extendChecksum(sum, byte))?.push(file);
      }
    }
  }

  async #matching(
    print: Fingerprint,
    among: SpoolFile[] = this.#byHead.get(print.head)!,
  ): Promise<SpoolFile[]> {
    const files: SpoolFile[] = [];
    for (const file of among) {
      if (this.#isFree(file) && await this.#examiner.matches(file, print)) files.push(file);
    }
    return files;
  }

  async #adoptByContent(entry: CursorEntry): Promise<void> {
    const seenAsCopies = new Set<SpoolFile>();
    for (const copy of entry.copies ?? []) {
      for (const file of await this.#matching(copy)) {
        // A copy that was still being made may have been a few bytes that any file starts with.
        const isAllOfIt = (await this.#examiner.measure(file))?.size === copy.bytes;
        if (isAllOfIt && mayBeCopy(file)) seenAsCopies.add(file);
      }
    }
    const heir = await this.#heirByName(entry, seenAsCopies) ??
      await this.#heirElsewhere(entry, seenAsCopies);
    if (heir) this.#adopt(heir, entry, this.#examiner.entryFor(heir, entry));

    for (const file of seenAsCopies) {
      if (file === heir || heir && await this.copies.noteIfCopy(file, heir)) continue;
      // A copy that ends before the offset has nothing new in it.
      const next = this.#examiner.entryFor(file, null);
      const print = next.size < entry.offset && await this.#examiner.print(file, next.size);
      if (print) this.#adopt(file, entry, { ...next, offset: next.size, print });
    }
  }

  #adopt(file: SpoolFile, entry: CursorEntry, next: CursorEntry): void {
    const bytes = entry.refused ? 0 : entry.size - Math.max(entry.offset, next.size);
    if (bytes > 0 && this.orphans.has(entry)) this.shortfalls.push({ name: entry.name, bytes });
    this.#pair(file, entry, next);
  }

  /** A moved disk, or an editor's save, keeps the name and changes the inode. */
  async #heirByName(entry: CursorEntry, seenAsCopies: Set<SpoolFile>): Promise<SpoolFile | null> {
    const named = this.#byName.get(entry.name);
    const [namesake] = await this.#matching(entry.print, named ? [named] : []);
    if (namesake?.role !== "live") return namesake ?? null;
    // So does a new log that begins as the last one did. Then the last one is beside it.
    const family = this.#byFamily.get(namesake.family)!;
    const older = family.filter((file) => file !== namesake && !seenAsCopies.has(file));
    return this.#withAllSeen(entry, await this.#matching(entry.print, older)) ?? namesake;
  }

  /** The first of these measured files that is as long as the entry's was. */
  #withAllSeen(entry: CursorEntry, files: SpoolFile[]): SpoolFile | undefined {
    return files.find((file) => this.#examiner.entryFor(file, null).size >= entry.size);
  }

  /** The one file of another name that the entry may adopt. */
  async #heirElsewhere(
    entry: CursorEntry,
    seenAsCopies: Set<SpoolFile>,
  ): Promise<SpoolFile | null> {
    const placement = this.#spool.patterns.placePath(entry.name);
    const all = (await this.#matching(entry.print))
      .filter((file) => !placement || mayBecome(placement, file));
    // Copies of one file do not tie: the last has all that the others have.
    const files = all.slice(0, -1).every((file) => seenAsCopies.has(file)) ? all.slice(-1) : all;
    const [first] = files;
    if (!first) return null;
    const related = files.filter((file) => this.isRelated(entry, file));
    const { head } = (await this.#examiner.measure(first))!;
    const firstLineEnd = head.indexOf(NEWLINE) + 1 || head.length;
    // Many files start with the same line, so one line makes no file the heir of a stranger.
    const isOneLine = firstLineEnd >= entry.print.bytes;
    const tied = related.length > 0
      ? related
      : files.filter(({ role }) => !isOneLine || role !== "live");
    if (tied.length < 2 || isOneLine || entry.offset === 0) {
      return this.#withAllSeen(entry, tied) ?? tied[0] ?? null;
    }
    const names = tied.map((file) => file.name).join(", ");
    for (const file of tied) {
      const cause = `${names} each start with what was read from ${entry.name}`;
      file.hold = problem(`${this.#spool.directory}/${file.name}`, "ambiguous", cause);
    }
    return null;
  }
}
