/** Finds the files that only repeat the start of another, as logrotate's copy does at first. */
import { dirname } from "@std/path";
import type { CursorEntry, Fingerprint } from "./cursor.ts";
import type { Examiner } from "./examiner.ts";
import { type SpoolFile, willPass } from "./listing.ts";
import { possibleOriginals } from "./names.ts";

export class Copies {
  readonly #files = new Set<SpoolFile>();
  readonly #byOriginal = new Map<SpoolFile, Fingerprint[]>();
  readonly #examiner: Examiner;
  readonly #entries: Map<SpoolFile, CursorEntry>;

  /** @param entries The files that have an entry, as the pairing goes on. */
  constructor(examiner: Examiner, entries: Map<SpoolFile, CursorEntry>) {
    this.#examiner = examiner;
    this.#entries = entries;
  }

  has(file: SpoolFile): boolean {
    return this.#files.has(file);
  }

  of(original: SpoolFile): Fingerprint[] | undefined {
    return this.#byOriginal.get(original);
  }

  async find(among: SpoolFile[], byName: ReadonlyMap<string, SpoolFile>): Promise<void> {
    // Whatever their names are now, these may have been copied under another.
    const suspects = [...this.#entries].filter(([file, entry]) => entry.copies || file.hold);
    for (const file of among) {
      const named = possibleOriginals(file.name, file).flatMap((name) => byName.get(name) ?? [])
        // A log in its own directory rules out one of that name above it.
        .filter(({ name }) => dirname(name) === dirname(file.name) || !byName.has(file.family));
      const renamed = suspects.map(([other]) => other)
        .filter((other) => other.family === file.family && file.role !== "live");
      for (const original of new Set([...named, ...renamed])) {
        if (await this.noteIfCopy(file, original)) break;
      }
    }
  }

  async noteIfCopy(file: SpoolFile, original: SpoolFile): Promise<boolean> {
    const print = await this.#asCopyOf(file, original);
    if (!print) return false;
    this.#files.add(file);
    this.#byOriginal.set(original, [...this.of(original) ?? [], print]);
    return true;
  }

  /** The fingerprint of `file` if it is the start of `original`. */
  async #asCopyOf(file: SpoolFile, original: SpoolFile): Promise<Fingerprint | null> {
    const entry = this.#entries.get(original);
    if (predates(file, original) && !entry?.copies) return null;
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
      if (entry) this.#entries.set(original, { ...entry, stamp: "" });
    }
    if (willPass(original.hold)) file.hold ??= "changed";
    else if (original.hold && known) {
      if (known.copies || await this.#examiner.matches(file, known.print)) file.hold ??= "copy";
    }
    return null;
  }
}

export function mayBeCopy(file: SpoolFile): boolean {
  return possibleOriginals(file.name, file).length > 0;
}

/** Whether its bytes were there before the other file was. */
function predates({ stat, role }: SpoolFile, other: SpoolFile): boolean {
  const { birthMs, mtimeMs } = other.stat;
  if (birthMs === null) return false;
  // A gzip is born late, but keeps its source's mtime. So does a log that was restored.
  const goesByMtime = role === "gzip" && other.role === "live" && mtimeMs >= birthMs;
  return (stat.birthMs ?? Infinity) < birthMs || goesByMtime && stat.mtimeMs < birthMs;
}
