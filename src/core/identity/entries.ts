/** A cursor's entries, indexed so that no file has to be tried against all of them. */
import { dirname } from "@std/path";
import { CHECKSUM_OF_NOTHING, extendChecksum } from "../base/checksum.ts";
import { groupBy } from "../base/group_by.ts";
import { FINGERPRINT_BYTES } from "../base/limits.ts";
import type { Named } from "../files/listing.ts";
import type { Patterns } from "../files/names.ts";
import type { Cursor, CursorEntry } from "./cursor.ts";

export class Entries {
  /** Those that had a file at the last pass, oldest first within a family. */
  readonly active: CursorEntry[];
  /** Those that stand for a copy of another file. */
  readonly copies: CursorEntry[];
  readonly retired: CursorEntry[];

  readonly #patterns: Patterns;
  readonly #byId: Map<string, CursorEntry[]>;
  readonly #places = new Map<CursorEntry, Named | null>();

  constructor(patterns: Patterns, { files, retired = [] }: Cursor) {
    this.#patterns = patterns;
    this.active = files.filter((entry) => !entry.copyOf);
    this.copies = files.filter((entry) => entry.copyOf);
    this.retired = retired;
    this.#byId = groupBy([...files, ...retired], ({ id }) => id);
  }

  /** There are several if an inode was reused, or if two inodes above 2^53 round to one number. */
  withId(id: string): readonly CursorEntry[] {
    return this.#byId.get(id) ?? [];
  }

  /** Where its log stands among the patterns; null if they have been narrowed to leave it out. */
  placeOf(entry: CursorEntry): Named | null {
    if (!this.#places.has(entry)) {
      const name = [entry.name, entry.home].find((name) => name && this.#patterns.placePath(name));
      this.#places.set(entry, name ? { ...this.#patterns.placePath(name)!, name } : null);
    }
    return this.#places.get(entry)!;
  }

  /** Whether a log of that family has been followed out of the patterns, into that directory. */
  hasFollowed(family: string, directory: string): boolean {
    return [...this.active, ...this.retired].some((entry) =>
      entry.home !== undefined && dirname(entry.name) === directory &&
      this.familyOf(entry) === family
    );
  }

  familyOf(entry: CursorEntry): string {
    return this.placeOf(entry)?.family ?? entry.name;
  }
}

/** Gives a function that finds the entries whose first KiB a head starts with. */
export function indexByHead(entries: Iterable<CursorEntry>): (head: Uint8Array) => CursorEntry[] {
  const byHead = groupBy(entries, ({ print }) => print.head);
  const lengths = new Uint8Array(FINGERPRINT_BYTES + 1);
  for (const group of byHead.values()) {
    for (const { print } of group) lengths[Math.min(print.bytes, FINGERPRINT_BYTES)] = 1;
  }
  return (head) => {
    const found: CursorEntry[][] = [];
    for (let at = 0, sum = CHECKSUM_OF_NOTHING; byHead.size > 0 && at < head.length;) {
      sum = extendChecksum(sum, head[at++]!);
      if (lengths[at] && byHead.has(sum)) found.push(byHead.get(sum)!);
    }
    return found.flat();
  };
}
