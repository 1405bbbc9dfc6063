/** What a survey has to know of rotations: those that it found, and those that raced it. */
import { dirname } from "@std/path";
import { type Listing, type Named, type SpoolFile, willPass } from "../../files/listing.ts";
import { familiesOf, possibleOriginals, withoutCompression } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import type { Cursor, CursorEntry } from "../cursor.ts";

/** What happened between two listings. */
export interface Race {
  /** Those that may have been rotated. */
  families: Set<string>;
  /** Whether an entry with no file belongs to one of them. */
  touchesLost: boolean;
  /** Whether a file has appeared that may be a known one under another name, or a copy of one. */
  hasNewFile: boolean;
}

/** A listing is no snapshot: a rotation can hide a file from it, or make a copy just after. */
export function findRace(
  spool: Spool,
  before: Listing,
  after: Listing,
  unclaimed: readonly CursorEntry[],
): Race {
  const lost = unclaimed.flatMap(({ name, id }) => {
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
    ...after.vanished.filter(({ name }) => !listed.has(name)),
  ];
  const families = new Set([...touched.flatMap(familiesOf), ...after.unsure]);
  const touchesLost = lost.some(({ family }) => families.has(family));
  return { families, touchesLost, hasNewFile: appeared.length > 0 };
}

function idsByName({ files }: Listing): Map<string, string> {
  return new Map(files.map(({ name, stat }) => [name, stat.id]));
}

export function isRotated({ role }: Named): boolean {
  return role === "rotated" || role === "outside";
}

/** The files whose records will soon be readable, and are in no other. Later ones wait for them. */
export function inTransit(files: readonly SpoolFile[]): SpoolFile[] {
  return files.filter((file) => {
    if (file.hold !== "unfinished_gzip") return willPass(file.hold);
    const twin = files.find((other) =>
      other !== file && withoutCompression(other.name) === withoutCompression(file.name)
    );
    return !twin || (twin.stat.birthMs ?? 0) > (file.stat.birthMs ?? Infinity);
  });
}

/**
 * If a power cut undid a truncation, a rename or a removal after the cursor had moved on, bytes
 * that were taken in would come back in a file with no entry.
 */
export function rotatedPaths(
  cursor: Cursor,
  { files }: Listing,
  tracked: readonly { file: SpoolFile; entry: CursorEntry }[],
  lost: readonly CursorEntry[],
): string[] {
  const unchanged = new Set(cursor.files);
  const changed = tracked.filter(({ entry }) => !unchanged.has(entry));
  if (changed.length + lost.length === 0) return [];
  const before = new Map(cursor.files.map((entry) => [`${entry.id}/${entry.name}`, entry.offset]));
  const moved = changed.filter(({ entry }) =>
    before.get(`${entry.id}/${entry.name}`) !== entry.offset
  );
  const touched = new Set([
    ...moved.filter(({ entry }) => entry.offset > 0).map(({ file }) => file.name),
    ...moved.flatMap(({ file }) => possibleOriginals(file.name, file)),
    ...lost.map(({ name }) => name),
  ]);
  const names = [...moved.map(({ entry }) => entry), ...lost].map(({ name }) => name);
  return [
    ...files.filter((file) => !file.hold && touched.has(file.name)).map(({ name }) => name),
    ...new Set(names.map((name): string => dirname(name))),
  ];
}
