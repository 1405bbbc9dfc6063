/**
 * Pairs cursor entries with files. This is the one mechanism behind every kind of rotation: a
 * file is its inode plus a fingerprint, and an entry whose own file is gone or no longer matches
 * adopts the one file that has its content.
 */
import { CHECKSUM_OF_NOTHING, extendChecksum } from "../checksum.ts";
import { problem } from "../problems.ts";
import { NEWLINE } from "../text.ts";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import { type Examiner, stampOf } from "./examiner.ts";
import { type SpoolFile, willPass } from "./listing.ts";
import { isGzipName, possibleOriginals } from "./names.ts";
import type { Spool } from "./spool.ts";

export class Pairing {
  /** The files that have an entry. */
  readonly entries = new Map<SpoolFile, CursorEntry>();
  /** The entries that have no file. */
  readonly orphans: Set<CursorEntry>;
  /** Files that only repeat the start of another, such as logrotate's copy before it truncates. */
  readonly copies = new Set<SpoolFile>();
  /** Bytes that an adopting entry had seen, and that its new file lacks. */
  readonly shortfalls: { name: string; bytes: number }[] = [];

  /** The fingerprints of the copies, by original. */
  readonly #copiesOf = new Map<SpoolFile, Fingerprint[]>();
  readonly #spool: Spool;
  readonly #examiner: Examiner;
  readonly #files: SpoolFile[];

  constructor(spool: Spool, examiner: Examiner, files: SpoolFile[], entries: CursorEntry[]) {
    this.#spool = spool;
    this.#examiner = examiner;
    this.#files = files;
    this.orphans = new Set(entries);
  }

  async run(): Promise<void> {
    await this.#pairBy((entry) => entry.id, (file) => file.stat.id);
    // A moved disk, or an editor's save, keeps the name and changes the inode.
    await this.#pairBy((entry) => entry.name, (file) => file.name);
    await this.#findCopies();
    await this.#adoptByContent();
    for (const file of this.#strangers()) {
      if (!(await this.#examiner.measure(file))?.size) continue;
      this.entries.set(file, this.#examiner.entryFor(file, null));
    }
    const onHold = new Set(this.#files.filter((file) => file.hold).map((file) => file.family));
    for (const [file, entry] of this.entries) {
      const copies = this.#copiesOf.get(file) ??
        (onHold.has(file.family) ? entry.copies : undefined);
      if (copies !== entry.copies) this.entries.set(file, { ...entry, copies });
    }
  }

  /** Whether the names allow that this file came from the entry's. */
  isRelated(entry: CursorEntry, file: SpoolFile): boolean {
    const family = this.#spool.patterns.placePath(entry.name)?.family ?? entry.name;
    return family === file.family || possibleOriginals(file.name, file).includes(family);
  }

  #strangers(): SpoolFile[] {
    // A copy that was empty in the listing may have been filled since, if anything has changed.
    const mayHaveFilled = (file: SpoolFile): boolean => this.#examiner.hasLooked && mayBeCopy(file);
    return this.#files.filter((file) =>
      !this.entries.has(file) && !this.copies.has(file) && !file.hold &&
      (file.stat.size > 0 || file.role === "gzip" || mayHaveFilled(file))
    );
  }

  #pair(file: SpoolFile, entry: CursorEntry, next: CursorEntry): void {
    this.orphans.delete(entry);
    this.entries.set(file, next);
  }

  async #pairBy(
    entryKey: (entry: CursorEntry) => string,
    fileKey: (file: SpoolFile) => string,
  ): Promise<void> {
    if (this.orphans.size === 0) return;
    const byKey = new Map([...this.orphans].map((entry) => [entryKey(entry), entry]));
    for (const file of this.#files) {
      const entry = byKey.get(fileKey(file));
      if (!entry || !this.orphans.has(entry) || this.entries.has(file)) continue;
      const next = await this.#continued(entry, file);
      if (next) this.#pair(file, entry, next);
    }
  }

  /**
   * The entry as it goes on in a file that has its id or its name; null if that is another file.
   * An id alone proves little: where there are no birth times, a new file gets a removed one's.
   */
  async #continued(entry: CursorEntry, file: SpoolFile): Promise<CursorEntry | null> {
    const isOwn = entry.id === file.stat.id;
    const unchecked = entry.name === file.name ? entry : { ...entry, name: file.name };
    if (isOwn && entry.stamp === stampOf(file.stat)) return unchecked;

    // An unread file's fingerprint may be a few bytes, which a new copy of another file has too.
    const mayBeFooled = entry.offset === 0 && !entry.copies && mayBeCopy(file);
    if (!mayBeFooled && await this.#examiner.matches(file, entry.print)) {
      return this.#examiner.entryFor(file, entry);
    }
    const print = isOwn && await this.#printOverHole(file, entry);
    if (print) return this.#examiner.entryFor(file, { ...entry, print });

    const isSameKind = isGzipName(entry.name) === isGzipName(file.name);
    return isOwn && file.hold && isSameKind && this.isRelated(entry, file) ? unchecked : null;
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

  async #findCopies(): Promise<void> {
    const byName = new Map(this.#files.map((file) => [file.name, file]));
    // Whatever their names are now, these may have been copied under another.
    const suspects = [...this.entries].filter(([file, entry]) => entry.copies || file.hold);
    for (const file of this.#strangers()) {
      const named = possibleOriginals(file.name, file).flatMap((name) => byName.get(name) ?? []);
      const renamed = suspects.map(([other]) => other)
        .filter((other) => other.family === file.family && file.role !== "live");
      for (const original of new Set([...named, ...renamed])) {
        if (await this.#noteIfCopy(file, original)) break;
      }
    }
  }

  async #noteIfCopy(file: SpoolFile, original: SpoolFile): Promise<boolean> {
    const print = await this.#asCopyOf(file, original);
    if (!print) return false;
    this.copies.add(file);
    this.#copiesOf.set(original, [...this.#copiesOf.get(original) ?? [], print]);
    return true;
  }

  /** The fingerprint of `file` if it is the start of `original`. */
  async #asCopyOf(file: SpoolFile, original: SpoolFile): Promise<Fingerprint | null> {
    const entry = this.entries.get(original);
    const wasBornFirst = (file.stat.birthMs ?? Infinity) < (original.stat.birthMs ?? -Infinity);
    if (wasBornFirst && !entry?.copies) return null;
    // The original is measured first, so that a copy still being made will end no earlier.
    const measured = await this.#examiner.measure(original);
    const size = (await this.#examiner.measureAgain(file))?.size;
    const print = size ? await this.#examiner.print(file, size) : null;
    if (print && await this.#examiner.matches(original, print)) return print;
    // If the original was truncated just now, or cannot be read, the answer proves nothing.
    const known = entry ?? (measured && this.#examiner.entryFor(original, null));
    if (known && !await this.#examiner.matches(original, known.print) && !original.hold) {
      original.hold = "changed";
      // The next survey must look at it, even if its size and mtime say that it is as it was.
      if (entry) this.entries.set(original, { ...entry, stamp: "" });
    }
    if (willPass(original.hold)) file.hold ??= "changed";
    else if (original.hold && known) {
      if (known.copies || await this.#examiner.matches(file, known.print)) file.hold ??= "copy";
    }
    return null;
  }

  async #adoptByContent(): Promise<void> {
    // Those that know the most choose first, since a few bytes fit many files.
    const orphans = [...this.orphans].sort((a, b) =>
      b.offset - a.offset || b.print.bytes - a.print.bytes
    );
    const candidates = await this.#byHead(orphans.flatMap((e) => [e.print, ...e.copies ?? []]));
    const matching = async (print: Fingerprint): Promise<SpoolFile[]> => {
      const files: SpoolFile[] = [];
      for (const file of candidates.get(print.head) ?? []) {
        if (
          !this.entries.has(file) && !this.copies.has(file) &&
          await this.#examiner.matches(file, print)
        ) files.push(file);
      }
      return files;
    };

    for (const entry of orphans) {
      const seenAsCopies = new Set<SpoolFile>();
      for (const copy of entry.copies ?? []) {
        for (const file of await matching(copy)) {
          // A copy that was still being made may have been a few bytes that any file starts with.
          const isAllOfIt = (await this.#examiner.measure(file))?.size === copy.bytes;
          if (isAllOfIt && mayBeCopy(file)) seenAsCopies.add(file);
        }
      }
      // Copies of one file do not tie: the last has all that the others have.
      const heirs = await matching(entry.print);
      const areCopies = heirs.slice(0, -1).every((file) => seenAsCopies.has(file));
      const heir = await this.#choose(entry, areCopies ? heirs.slice(-1) : heirs);
      if (heir) this.#adopt(heir, entry, this.#examiner.entryFor(heir, entry));

      for (const file of seenAsCopies) {
        if (file === heir || heir && await this.#noteIfCopy(file, heir)) continue;
        // A copy that ends before the offset has nothing new in it.
        const next = this.#examiner.entryFor(file, null);
        const print = next.size < entry.offset && await this.#examiner.print(file, next.size);
        if (print) this.#adopt(file, entry, { ...next, offset: next.size, print });
      }
    }
  }

  #adopt(file: SpoolFile, entry: CursorEntry, next: CursorEntry): void {
    const bytes = entry.size - Math.max(entry.offset, next.size);
    if (bytes > 0 && this.orphans.has(entry)) this.shortfalls.push({ name: entry.name, bytes });
    this.#pair(file, entry, next);
  }

  /** The one file that the entry may adopt, of those that have its content. */
  async #choose(entry: CursorEntry, files: SpoolFile[]): Promise<SpoolFile | null> {
    const [first] = files;
    if (!first || entry.offset === 0) return first ?? null;
    const related = files.filter((file) => this.isRelated(entry, file));
    const { head } = (await this.#examiner.measure(first))!;
    const firstLineEnd = head.indexOf(NEWLINE) + 1;
    if (firstLineEnd === 0 ? head.length === entry.offset : firstLineEnd >= entry.offset) {
      // Many files start with the same line, so one line makes no file the heir of a stranger.
      return related[0] ?? files.find((file) => file.role !== "live") ?? null;
    }
    const tied = related.length > 0 ? related : files;
    if (tied.length === 1) return tied[0]!;
    const names = tied.map((file) => file.name).join(", ");
    for (const file of tied) {
      const cause = `${names} each start with what was read from ${entry.name}`;
      file.hold = problem(`${this.#spool.directory}/${file.name}`, "ambiguous", cause);
    }
    return null;
  }

  /** Indexes the unpaired files by each wanted head, so that the search is not quadratic. */
  async #byHead(prints: Fingerprint[]): Promise<Map<number, SpoolFile[]>> {
    const index = new Map<number, SpoolFile[]>(prints.map((print) => [print.head, []]));
    for (const file of prints.length > 0 ? this.#strangers() : []) {
      let sum = CHECKSUM_OF_NOTHING;
      for (const byte of (await this.#examiner.measure(file))?.head ?? []) {
        index.get(sum = extendChecksum(sum, byte))?.push(file);
      }
    }
    return index;
  }
}

function mayBeCopy(file: SpoolFile): boolean {
  return possibleOriginals(file.name, file).length > 0;
}
