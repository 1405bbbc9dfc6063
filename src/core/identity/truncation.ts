/** Whether a file that is the start of another is a copy of it, or a log in its own right. */
import { isCompressedName, withoutCompression } from "../spool/names.ts";
import type { Seen } from "./facts.ts";
import type { Board } from "./match.ts";

export function isCopyOf(copy: Seen, original: Seen, { verdicts }: Board): boolean {
  const kind = verdicts.get(original)?.kind;
  if (kind === "copy" || original.file.role === "outside" && kind !== "continued") return false;
  if (withoutCompression(copy.file.name) === withoutCompression(original.file.name)) {
    // Of two that are the same, the one that has been read is the original, or else the plain one.
    return copy.size < original.size || kind !== undefined || isCompressedName(copy.file.name);
  }
  if (copy.variety === "distinct") return true;
  return truncationSince(copy, original) === "no" &&
    (copy.wasCopy !== null || !predates(copy, original) && !isAnotherLog(original));
}

/**
 * Whether the original was truncated after the copy was made, and has the same lines again. Only a
 * producer that repeats itself can bring that about, as one of heartbeats does.
 */
export function truncationSince(copy: Seen, original: Seen): "no" | "perhaps" | "surely" {
  const laterMs = original.file.stat.mtimeMs - copy.file.stat.mtimeMs;
  const own = original.links.find(({ isSameInode, hasPrint }) => isSameInode && hasPrint);
  const isCopyOfLog = original.file.role === "live" && !copy.isOpen && !predates(copy, original) &&
    copy.variety !== "distinct" && !copy.links.some((link) => link.isSameInode && link.hasPrint);
  if (!isCopyOfLog || laterMs < 0 || own?.isUntouched && !copy.wasCopy) return "no";
  // It was written after the copy was made, and yet is no longer.
  if (original.size === copy.size && (laterMs > 0 || own?.isWrittenOver)) return "surely";
  return original.variety === "repeats" && !isAnotherLog(original) ? "perhaps" : "no";
}

/** A new file has taken the log's name, and has the same heartbeats as the old one. */
function isAnotherLog({ variety, links }: Seen): boolean {
  return variety === "repeats" && !links.some(({ isSameInode }) => isSameInode) &&
    links.some(({ kin, entry }) => kin === "name" && entry.retiredAt === undefined);
}

/** Whether its bytes were there before the other file was. */
function predates({ file: { stat, name } }: Seen, { file: other }: Seen): boolean {
  const { birthMs, mtimeMs } = other.stat;
  if (birthMs === null) return false;
  // A gzip is born late, but keeps its source's mtime. So does a log that was restored.
  const goesByMtime = isCompressedName(name) && other.role === "live" && mtimeMs >= birthMs;
  return (stat.birthMs ?? Infinity) < birthMs || goesByMtime && stat.mtimeMs < birthMs;
}
