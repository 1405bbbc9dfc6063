/** Whether a file that is the start of another is a copy of it, or a log in its own right. */
import { isCompressedName, withoutCompression } from "../../files/names.ts";
import type { Link, Seen } from "../facts.ts";
import type { Board } from "./match.ts";

export function isCopyOf(copy: Seen, original: Seen, { verdicts }: Board): boolean {
  const kind = verdicts.get(original)?.kind;
  if (kind === "copy" || original.file.role === "outside" && kind !== "continued") return false;
  if (withoutCompression(copy.file.name) === withoutCompression(original.file.name)) {
    // Of two that are the same, the one that has been read is the original, or else the plain one.
    if (copy.size !== original.size) return copy.size < original.size;
    return kind !== undefined || isCompressedName(copy.file.name);
  }
  if (copy.isDistinct) return true;
  return truncationSince(copy, original) === "no" &&
    (copy.wasCopy !== null || !predates(copy, original) && !isRenamedAndZipped(copy, original));
}

/**
 * Whether the original was truncated after the copy was made, and has the same lines again. Only a
 * producer that repeats itself can bring that about, as one of heartbeats does.
 */
export function truncationSince(copy: Seen, original: Seen): "no" | "perhaps" | "surely" {
  if (copy.isDistinct || !hadTimeToRegrow(copy, original)) return "no";
  const isLater = original.file.stat.mtimeMs > copy.file.stat.mtimeMs;
  // It was written after the copy was made, and yet is no longer. `touch` does that too.
  if (original.size === copy.size && (isLater || ownLink(original)?.isWrittenOver)) {
    return original.hasRepeats ? "surely" : "perhaps";
  }
  return original.hasRepeats && !isRenamedAndZipped(copy, original) ? "perhaps" : "no";
}

/**
 * A job prints ten lines with no time, `copytruncate` runs, and the job prints the same ten and one
 * more. That leaves the very files that `copy` and one more line do. Only the log's past can tell:
 * a pass has seen it whole beside the copy, or it has outgrown an earlier copy too.
 */
export function mayRepeat(original: Seen, copy: Seen): boolean {
  const isOnlyCopied = copy.wasCopy !== null || ownLink(original)?.entry.hasOutgrownCopy ||
    original.copies.some(({ size }) => size < copy.size);
  return copy.isUntimed && original.size > copy.size && !isOnlyCopied &&
    hadTimeToRegrow(copy, original);
}

/** Whether the live log has been written since the copy was made, with no pass to watch it. */
function hadTimeToRegrow(copy: Seen, original: Seen): boolean {
  const own = ownLink(original);
  const isCopyOfLog = original.file.role === "live" && !copy.isOpen && !predates(copy, original) &&
    !ownLink(copy);
  if (!isCopyOfLog || original.file.stat.mtimeMs < copy.file.stat.mtimeMs) return false;
  if (own?.isUntouched && !copy.wasCopy) return false;
  // An earlier pass may have seen it go past the copy's end, having found no sign of a truncation.
  return !own || own.entry.size <= copy.size;
}

function ownLink({ links }: Seen): Link | undefined {
  return links.find(({ isSameId, hasPrint }) => isSameId && hasPrint);
}

/** A new file has taken the log's name, and has the same heartbeats as the old one. */
function isRenamedAndZipped(copy: Seen, { hasRepeats, links }: Seen): boolean {
  const isLastLog = ({ kin, entry, hasPrint, isSameId }: Link): boolean =>
    kin === "name" && hasPrint && !isSameId && entry.retiredAt === undefined;
  return hasRepeats && isCompressedName(copy.file.name) && links.some(isLastLog);
}

/** Whether its bytes were there before the other file was. */
function predates({ file: { stat, name } }: Seen, { file: other }: Seen): boolean {
  const { birthMs, mtimeMs } = other.stat;
  if (birthMs === null) return false;
  // A gzip is born late, but keeps its source's mtime. So does a log that was restored.
  const goesByMtime = isCompressedName(name) && other.role === "live" && mtimeMs >= birthMs;
  return (stat.birthMs ?? Infinity) < birthMs || goesByMtime && stat.mtimeMs < birthMs;
}
