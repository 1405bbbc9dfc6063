/**
 * Pairs cursor entries with files. This is the one mechanism behind every kind of rotation: a
 * file is its inode plus a fingerprint, and an entry whose own file is gone or no longer matches
 * adopts the one file that has its content.
 */
import { Copies, mayBeCopy } from "./copies.ts";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import { type Examiner, stampOf } from "./examiner.ts";
import type { Gap } from "./gaps.ts";
import { Heirs, isRelated } from "./heirs.ts";
import type { SpoolFile } from "./listing.ts";
import { isGzipName } from "./names.ts";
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

  constructor(spool: Spool, examiner: Examiner, files: SpoolFile[], entries: CursorEntry[]) {
    this.#spool = spool;
    this.#examiner = examiner;
    this.#files = files;
    this.orphans = new Set(entries);
    this.copies = new Copies(examiner, this.entries);
  }

  async run(): Promise<void> {
    await this.#pairByInode();
    const byName = new Map(this.#files.map((file) => [file.name, file]));
    const heirs = new Heirs(this.#spool, this.#examiner, (file) => this.#isFree(file));
    const unchanged = await heirs.findNamesakes(this.orphans, byName);
    await this.copies.find(this.#strangers().filter((file) => !unchanged.has(file)), byName);
    if (this.orphans.size > 0) await heirs.index(this.orphans, this.#strangers());
    // Those that know the most choose first, since a few bytes fit many files.
    const orphans = [...this.orphans].sort((a, b) =>
      b.print.bytes - a.print.bytes || b.offset - a.offset || b.size - a.size
    );
    for (const entry of orphans) await this.#adoptByContent(entry, heirs);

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
    return file.hold && isSameKind && isRelated(this.#spool, entry, file) ? unchecked : null;
  }

  /** A fingerprint may be of a few bytes, with which a new copy or gzip starts too. */
  #mayBeImpostor(entry: CursorEntry, file: SpoolFile): boolean {
    const isIdWeak = file.stat.birthMs === null ||
      entry.offset === 0 && !isRelated(this.#spool, entry, file);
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

  async #adoptByContent(entry: CursorEntry, heirs: Heirs): Promise<void> {
    const seenAsCopies = await heirs.copiesSeenBy(entry);
    const heir = await heirs.choose(entry, seenAsCopies);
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
}
