/** Observes which files only repeat the start of another, as logrotate's copy does at first. */
import { groupBy } from "../group_by.ts";
import { dirname } from "@std/path";
import type { Fingerprint } from "../spool/cursor.ts";
import { type SpoolFile, willPass } from "../spool/listing.ts";
import { familiesOf, mayBeCopy, possibleOriginals, withoutCompression } from "../spool/names.ts";
import type { Entries } from "./entries.ts";
import type { Examiner } from "./examiner.ts";
import { isOutside, type Seen } from "./facts.ts";

/** Fills in `whole`, `wasCopy`, `originals`, `copies` and `mayCopyUnreadable`. */
export async function findCopies(
  entries: Entries,
  examiner: Examiner,
  all: readonly Seen[],
  strangers: readonly Seen[],
): Promise<void> {
  const hasChanged = ({ links }: Seen): boolean => !links.some((link) => link.isUntouched);
  const isStranger = new Set(strangers);
  const suspects = all.filter((seen) =>
    (isStranger.has(seen) || seen.wasCopy || isUnreadHistory(seen)) && !isOutside(seen)
  );
  if (!suspects.some(({ file }) => mayBeCopy(file) || file.role === "live")) return;

  const byName = groupBy(all.flatMap(namesOf), ([name]) => withoutCompression(name));
  const byFamily = groupBy(all, ({ file }) => file.family);
  const compared = new Set<Seen>();
  for (const seen of suspects) {
    const { file } = seen;
    const named = [file.name, ...possibleOriginals(file.name, file)]
      .filter((name) => mayStillCopy(file, name, byName))
      .flatMap((name) => byName.get(withoutCompression(name)) ?? []).map(([, other]) => other);
    if (seen.size === 0 || named.length < 2 && !mayBeCopy(file)) continue;

    seen.whole = seen.wasCopy?.print ?? await examiner.print(file, seen.size);
    seen.wasCopy ??= entries.copies.find((entry) =>
      entry.print.hash === seen.whole?.hash && entry.size === seen.size &&
      mayStillCopy(file, entry.copyOf!, byName) &&
      familiesOf(entries.placeOf(entry) ?? file).some((name) =>
        familiesOf(file).includes(name)
      )
    ) ?? null;
    // What was a copy, or may be one of a file that cannot be read, may have any name by now.
    const kin = (byFamily.get(file.family) ?? []).filter((other) =>
      file.role !== "live" && (seen.wasCopy || other.file.hold || isOutside(other))
    );
    for (const original of new Set([...named, ...kin])) {
      if (original === seen || isOutside(original) && original.links.length === 0) continue;
      if (!isStranger.has(seen) && !hasChanged(original)) continue;
      compared.add(original);
      if (seen.whole && await startsWith(examiner, original, seen.whole)) {
        seen.originals.push(original);
        original.copies.push(seen);
      }
    }
    for (const original of new Set([...named, ...kin])) {
      if (original === seen || seen.originals.length > 0) continue;
      if (compared.delete(original)) await holdIfChanged(examiner, original);
      noteHold(seen, original);
    }
  }
}

/** A log in its own directory rules out one of that name above it. */
export function mayStillCopy(
  file: SpoolFile,
  original: string,
  names: { has(name: string): boolean },
): boolean {
  return dirname(original) === dirname(file.name) || !names.has(file.family);
}

/** The name that it has, and those that it had at the last pass. */
function namesOf(seen: Seen): [string, Seen][] {
  const own = seen.links.filter(({ isSameInode, hasPrint }) => isSameInode && hasPrint);
  const names = [seen.file.name, ...own.map(({ entry }) => entry.name)];
  return [...new Set(names)].map((name) => [name, seen]);
}

/** A rotated file with lines still to be read, which may have been copied back to the live name. */
function isUnreadHistory({ file, size, links }: Seen): boolean {
  return file.role !== "live" &&
    links.some(({ isSameInode, entry }) => isSameInode && entry.offset < size);
}

async function startsWith(examiner: Examiner, seen: Seen, print: Fingerprint): Promise<boolean> {
  // This saves unpacking a.log.1.gz on every pass while its unpacked form is beside it.
  const known = seen.links.find(({ isUntouched }) => isUntouched)?.entry.print;
  if (known?.bytes === print.bytes && seen.file.role !== "live") return known.hash === print.hash;
  return await examiner.hasPrint(seen.file, print);
}

/** If the original was truncated just now, it proves nothing that it does not start like a copy. */
async function holdIfChanged(examiner: Examiner, original: Seen): Promise<void> {
  const { file, links, size } = original;
  const known = links.find(({ isSameInode, hasPrint }) => isSameInode && hasPrint)?.entry.print;
  const print = known ?? (size > 0 && await examiner.measure(file) && examiner.sight(file).print);
  if (print && !await examiner.hasPrint(file, print)) file.hold ??= "changed";
}

function noteHold(seen: Seen, { file, links }: Seen): void {
  if (willPass(file.hold)) seen.file.hold ??= "changed";
  else if (file.hold) {
    const entries = links.filter(({ isSameInode }) => isSameInode).map(({ entry }) => entry);
    seen.mayCopyUnreadable ||= seen.links.some((l) => l.hasPrint && entries.includes(l.entry));
  }
}
