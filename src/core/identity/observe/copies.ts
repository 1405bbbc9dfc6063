/** Observes which files only repeat the start of another, as logrotate's copy does at first. */
import { groupBy } from "../../base/group_by.ts";
import type { Fingerprint } from "../../files/content.ts";
import type { SpoolFile } from "../../files/listing.ts";
import { familiesOf, mayBeCopy, possibleOriginals, withoutCompression } from "../../files/names.ts";
import type { Entries } from "../entries.ts";
import { isOurs, isOutside, type Seen } from "../facts.ts";
import type { Examiner } from "./examiner.ts";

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
    isOutside(seen)
      ? seen.links.some(({ kin, entry, isSameId }) =>
        (kin === "family" || entry.size === 0) && !isSameId
      )
      : isStranger.has(seen) || seen.wasCopy || isUnreadHistory(seen)
  );
  if (suspects.length === 0) return;

  const byName = groupBy(all.flatMap(namesOf), ([name]) => withoutCompression(name));
  const isOriginal = ({ file, links }: Seen): boolean =>
    file.hold !== null || file.role === "outside" ||
    links.some(({ entry }) => entries.copies.some(({ copyOf }) => copyOf === entry.name));
  const byFamily = groupBy(all.filter(isOriginal), ({ file }) => file.family);
  for (const seen of suspects) {
    const { file } = seen;
    // It may have grown since it was listed.
    if (seen.wasCopy?.size !== seen.size) seen.wasCopy = null;
    const twins = byName.get(withoutCompression(file.name))!
      .filter(([name, other]) => name === other.file.name).map(([, other]) => other);
    const named = (isOutside(seen)
      ? [file.family]
      : possibleOriginals(file.name, file).filter((name) =>
        mayStillCopy(file, name, byName)
      ))
      .flatMap((name) => byName.get(withoutCompression(name)) ?? []).map(([, other]) => other);
    if (seen.size === 0 || twins.length < 2 && !mayBeCopy(file) && !isOutside(seen)) continue;

    seen.whole = seen.wasCopy?.print ?? await examiner.print(file, seen.size);
    seen.wasCopy ??= entries.copies.find((entry) =>
      entry.print.hash === seen.whole?.hash && entry.size === seen.size &&
      mayStillCopy(file, entry.copyOf!, byName) &&
      familiesOf(entries.placeOf(entry) ?? file).some((name) => familiesOf(file).includes(name))
    ) ?? null;
    // The original may have any name by now.
    const wasOriginal = ({ file: other, links }: Seen): boolean =>
      other.rank > file.rank &&
      links.some(({ entry, hasPrint }) => hasPrint && entry.name === seen.wasCopy?.copyOf);
    const kin = (byFamily.get(file.family) ?? []).filter((other) =>
      file.role !== "live" && (wasOriginal(other) || other.file.hold || isOutside(other))
    );
    // A copy's own new gzip is not its original.
    const isItsGzip = (other: Seen): boolean =>
      !!seen.wasCopy && withoutCompression(other.file.name) === file.name && !other.file.hold &&
      other.file.name !== seen.wasCopy.copyOf && !other.links.some(({ isSameId }) => isSameId);
    const others = [...new Set([...twins, ...named, ...kin])].filter((other) =>
      other !== seen && isOurs(other) && !isItsGzip(other)
    );
    // While neither has changed, a copy stays one.
    const isAsItWas = (other: Seen): boolean =>
      !isStranger.has(seen) && !isOutside(seen) && !hasChanged(other);
    const compared = others.filter((other) => !isAsItWas(other));
    for (const original of compared) {
      if (!seen.whole || !await startsWith(examiner, original, seen.whole)) continue;
      if (original.file.role === "live" && await hasOtherSuccessor(examiner, seen, all)) continue;
      seen.originals.push(original);
      original.copies.push(seen);
    }
    if (seen.originals.length > 0) continue;
    for (const original of compared) await holdIfChanged(examiner, original);
    for (const original of others) noteHold(seen, original);
    seen.hasLostOriginal = seen.wasCopy !== null &&
      !others.some((other) => other.file.hold || isAsItWas(other));
  }
}

/** A log in its own directory rules out one of that name above it. */
export function mayStillCopy(
  file: SpoolFile,
  original: string,
  names: { has(name: string): boolean },
): boolean {
  return original.split("/").length >= file.name.split("/").length || !names.has(file.family);
}

/** The name that it has, and the live name if it had that at the last pass. */
function namesOf(seen: Seen): [string, Seen][] {
  const { name, family } = seen.file;
  const wasLive = seen.links.some((l) => l.isSameId && l.hasPrint && l.entry.name === family);
  return wasLive && name !== family ? [[name, seen], [family, seen]] : [[name, seen]];
}

/** A rotated file with lines still to be read, which may have been copied back to the live name. */
function isUnreadHistory({ file, size, links }: Seen): boolean {
  return file.role !== "live" &&
    links.some(({ isSameId, entry }) => isSameId && entry.offset < size);
}

async function startsWith(examiner: Examiner, seen: Seen, print: Fingerprint): Promise<boolean> {
  // This saves unpacking a.log.1.gz on every pass while its unpacked form is beside it.
  const known = seen.links.find(({ isUntouched }) => isUntouched)?.entry.print;
  if (known?.bytes === print.bytes && seen.file.role !== "live") return known.hash === print.hash;
  return await examiner.hasPrint(seen.file, print);
}

/** If `a.log.1` starts otherwise than the older `a.log.2`, the log has been emptied in between. */
async function hasOtherSuccessor(
  examiner: Examiner,
  seen: Seen,
  all: readonly Seen[],
): Promise<boolean> {
  const { family, rank, stat } = seen.file;
  // A clock may be set back, and numbers may count upward, so name and time must agree.
  const next = !seen.wasCopy &&
    all.find(({ file, size }) =>
      file.family === family && file.role === "rotated" && file.rank > rank &&
      file.stat.mtimeMs > stat.mtimeMs &&
      size >= seen.size
    );
  return !!next && !await startsWith(examiner, next, seen.whole!) && !next.file.hold;
}

/** If the original was truncated just now, it proves nothing that it does not start like a copy. */
async function holdIfChanged(examiner: Examiner, original: Seen): Promise<void> {
  const { file, links, size } = original;
  const untouched = links.find(({ isUntouched }) => isUntouched)?.entry.print;
  const print = untouched ??
    (size > 0 && await examiner.measure(file) && examiner.sight(file).print);
  const isAsSeen = !print ||
    await examiner.hasPrint(file, print) &&
      (file.role !== "live" || await examiner.print(file, size));
  if (!isAsSeen) file.hold ??= "changed";
}

function noteHold(seen: Seen, { file, links }: Seen): void {
  if (file.hold) {
    const entries = links.filter(({ isSameId }) => isSameId).map(({ entry }) => entry);
    seen.mayCopyUnreadable ||= seen.links.some((l) => l.hasPrint && entries.includes(l.entry));
  }
}
