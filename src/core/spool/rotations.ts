/** What a survey has to know of rotations: those that it found, and those that raced it. */
import { dirname } from "@std/path";
import type { Cursor, CursorEntry } from "./cursor.ts";
import type { Pairing } from "./identity.ts";
import { type Listing, type Named, type SpoolFile, willPass } from "./listing.ts";
import { familiesOf, possibleOriginals, withoutGz } from "./names.ts";
import type { Spool } from "./spool.ts";

/** What happened between two listings. */
export interface Race {
  /** Those that may have been rotated. */
  families: Set<string>;
  /** Whether an entry with no file belongs to one of them. */
  touchesOrphan: boolean;
  /** Whether a file has appeared that may be a known one under another name, or a copy of one. */
  hasNewFile: boolean;
}

/** A listing is no snapshot: a rotation can hide a file from it, or make a copy just after. */
export function findRace(
  spool: Spool,
  before: Listing,
  after: Listing,
  orphans: Iterable<CursorEntry>,
): Race {
  const lost = [...orphans].flatMap(({ name, id }) => {
    const placement = spool.patterns.placePath(name);
    return placement ? [{ ...placement, name, id }] : [];
  });
  const known = [...lost, ...before.files.map((file) => ({ ...file, id: file.stat.id }))];
  const byId = new Map(known.map((file) => [file.id, file]));
  const names = new Set(known.map(({ name }) => name));
  const listed = idsByName(before);
  const appeared = after.files.filter((file) =>
    listed.get(file.name) !== file.stat.id &&
    (isRotated(file) || byId.has(file.stat.id) || familiesOf(file).some((name) => names.has(name)))
  );
  const touched = [
    ...appeared,
    ...appeared.flatMap(({ stat }) => byId.get(stat.id) ?? []),
    ...falseLinks(before, idsByName(after)),
    ...after.vanished.filter(({ name }) => !listed.has(name)),
  ];
  const families = new Set([...touched.flatMap(familiesOf), ...after.unsure]);
  const touchesOrphan = lost.some(({ family }) => families.has(family));
  return { families, touchesOrphan, hasNewFile: appeared.length > 0 };
}

function idsByName({ files }: Listing): Map<string, string> {
  return new Map(files.map(({ name, stat }) => [name, stat.id]));
}

/** Those that looked like a hard link, since they got the inode of a file removed in mid-listing. */
function falseLinks({ files }: Listing, now: ReadonlyMap<string, string>): SpoolFile[] {
  const isThere = ({ name, stat }: SpoolFile): boolean => now.get(name) === stat.id;
  const freed = new Set(files.filter((file) => !isThere(file)).map(({ stat }) => stat.id));
  return files.filter((file) => freed.has(file.stat.id) && isThere(file));
}

export function isRotated({ role }: Named): boolean {
  return role === "rotated" || role === "gzip";
}

/** Whether its records will soon be readable, and are in no other file. Later ones wait for them. */
export function isInTransit(file: SpoolFile, byName: ReadonlyMap<string, SpoolFile>): boolean {
  if (file.hold !== "unfinished_gzip") return willPass(file.hold);
  const original = byName.get(withoutGz(file.name));
  return !original || (original.stat.birthMs ?? 0) > (file.stat.birthMs ?? Infinity);
}

/**
 * If a power cut undid a truncation, a rename or a removal after the cursor had moved on, bytes
 * that were taken in would come back in a file with no entry.
 */
export function rotatedPaths(
  cursor: Cursor,
  { files }: Listing,
  { entries, orphans }: Pairing,
): string[] {
  const before = new Map(cursor.files.map((entry) => [entry.id, entry]));
  const moved = [...entries].filter(([file, entry]) => {
    const last = before.get(entry.id);
    return last?.name !== file.name || last.offset !== entry.offset;
  }).map(([file]) => file);
  const names = [...moved, ...orphans].map(({ name }) => name);
  const touched = new Set([
    ...moved.filter((file) => entries.get(file)!.offset > 0).map(({ name }) => name),
    ...moved.flatMap((file) => possibleOriginals(file.name, file)),
    ...[...orphans].map(({ name }) => name),
    // No read has synced these, and only their fingerprints will tell their copies from new files.
    ...[...entries.values()].filter((e) => e.copies && e.offset === 0).map(({ name }) => name),
  ]);
  const changed = files.filter((file) => !file.hold && touched.has(file.name));
  return [
    ...changed.map(({ name }) => name),
    ...new Set(names.map((name): string => dirname(name))),
  ];
}
