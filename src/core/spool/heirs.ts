/** Chooses the file that an entry adopts when its own is gone or no longer matches. */
import { CHECKSUM_OF_NOTHING, extendChecksum } from "../checksum.ts";
import { problem } from "../problems.ts";
import { NEWLINE } from "../text.ts";
import { mayBeCopy } from "./copies.ts";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import type { Examiner } from "./examiner.ts";
import type { SpoolFile } from "./listing.ts";
import { familiesOf, mayBecome } from "./names.ts";
import type { Spool } from "./spool.ts";

/** Whether the names allow that this file came from the entry's. */
export function isRelated({ patterns }: Spool, entry: CursorEntry, file: SpoolFile): boolean {
  return familiesOf(file).includes(patterns.placePath(entry.name)?.family ?? entry.name);
}

export class Heirs {
  readonly #spool: Spool;
  readonly #examiner: Examiner;
  readonly #isFree: (file: SpoolFile) => boolean;
  /** The file with each entry's name and content: a moved disk, or an editor's save, leaves one. */
  readonly #namesakes = new Map<CursorEntry, SpoolFile>();
  /** The candidates by each family that they may be from, and by each head that is looked for. */
  readonly #byFamily = new Map<string, Set<SpoolFile>>();
  readonly #byHead = new Map<number, SpoolFile[]>();
  /** Those that matched each fingerprint. Many entries may have the same one. */
  readonly #matched = new Map<string, SpoolFile[]>();
  #spokenFor = new Set<SpoolFile>();

  constructor(spool: Spool, examiner: Examiner, isFree: (file: SpoolFile) => boolean) {
    this.#spool = spool;
    this.#examiner = examiner;
    this.#isFree = isFree;
  }

  /** Gives the namesakes that are just as long as their entries last saw. */
  async findNamesakes(
    orphans: Iterable<CursorEntry>,
    byName: ReadonlyMap<string, SpoolFile>,
  ): Promise<Set<SpoolFile>> {
    const unchanged = new Set<SpoolFile>();
    for (const entry of orphans) {
      const file = byName.get(entry.name);
      if (!file || (await this.#among([file], entry.print)).length === 0) continue;
      this.#namesakes.set(entry, file);
      if (this.#sizeOf(file) === entry.size) unchanged.add(file);
    }
    this.#spokenFor = new Set(this.#namesakes.values());
    return unchanged;
  }

  /** Keeps the search from opening every file for every entry. */
  async index(orphans: Iterable<CursorEntry>, candidates: SpoolFile[]): Promise<void> {
    for (const { print, copies = [] } of orphans) {
      for (const { head } of [print, ...copies]) this.#byHead.set(head, []);
    }
    for (const file of candidates) {
      for (const family of familiesOf(file)) {
        this.#byFamily.set(family, (this.#byFamily.get(family) ?? new Set()).add(file));
      }
      let sum = CHECKSUM_OF_NOTHING;
      for (const byte of (await this.#examiner.measure(file))?.head ?? []) {
        this.#byHead.get(sum = extendChecksum(sum, byte))?.push(file);
      }
    }
  }

  /** The files that an earlier pass knew as copies of the entry's. */
  async copiesSeenBy(entry: CursorEntry): Promise<Set<SpoolFile>> {
    const seen = new Set<SpoolFile>();
    for (const copy of entry.copies ?? []) {
      for (const file of await this.#matching(copy)) {
        // A copy that was still being made may have been a few bytes that any file starts with.
        if (this.#sizeOf(file) === copy.bytes && mayBeCopy(file)) seen.add(file);
      }
    }
    return seen;
  }

  /** Null if there is none. Files that tie are put on hold. */
  async choose(entry: CursorEntry, copies: ReadonlySet<SpoolFile>): Promise<SpoolFile | null> {
    const namesake = this.#namesakes.get(entry);
    if (!namesake || namesake.hold || !this.#isFree(namesake)) {
      return this.#ofAnotherName(entry, copies);
    }
    if (namesake.role !== "live") return namesake;
    // A new log may begin as the last one did. Then the last one is beside it.
    const older = [...this.#byFamily.get(namesake.family) ?? []].filter((file) =>
      file.family === namesake.family && file !== namesake && !copies.has(file)
    );
    return this.#withAllSeen(entry, await this.#among(older, entry.print)) ?? namesake;
  }

  async #ofAnotherName(
    entry: CursorEntry,
    copies: ReadonlySet<SpoolFile>,
  ): Promise<SpoolFile | null> {
    const placement = this.#spool.patterns.placePath(entry.name);
    const relatives = this.#byFamily.get(placement?.family ?? entry.name) ?? new Set();
    const all = (await this.#matching(entry.print)).filter((file) =>
      relatives.has(file) ? !placement || mayBecome(placement, file) : !this.#spokenFor.has(file)
    );
    // Copies of one file do not tie: the last has all that the others have.
    const files = all.slice(0, -1).every((file) => copies.has(file)) ? all.slice(-1) : all;
    if (files.length === 0) return null;

    const related = files.filter((file) => relatives.has(file));
    const { head } = this.#examiner.measured(files[0]!);
    // Many files start with the same line, so one line makes no live file the heir of a stranger.
    const isOneLine = (head.indexOf(NEWLINE) + 1 || head.length) >= entry.print.bytes;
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

  #withAllSeen(entry: CursorEntry, files: SpoolFile[]): SpoolFile | undefined {
    return files.find((file) => this.#sizeOf(file) >= entry.size);
  }

  #sizeOf(measured: SpoolFile): number {
    return this.#examiner.measured(measured).size;
  }

  async #matching(print: Fingerprint): Promise<SpoolFile[]> {
    const key = `${print.bytes} ${print.hash}`;
    const files = this.#matched.get(key)?.filter((file) => this.#isFree(file) && !file.hold) ??
      await this.#among(this.#byHead.get(print.head)!, print);
    this.#matched.set(key, files);
    return files;
  }

  async #among(candidates: SpoolFile[], print: Fingerprint): Promise<SpoolFile[]> {
    const files: SpoolFile[] = [];
    for (const file of candidates) {
      if (!this.#isFree(file) || !await this.#examiner.matches(file, print)) continue;
      // It was too short to match when it was measured, so it is being written right now.
      if (this.#sizeOf(file) < print.bytes) file.hold = "changed";
      else files.push(file);
    }
    return files;
  }
}
