/** Bytes that have left the spool unread. */
import { type Problem, problem } from "../../base/problems.ts";
import { type Listing, willPass } from "../../files/listing.ts";
import { withoutCompression } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import type { RefusedFile } from "../cursor.ts";
import type { Seen } from "../facts.ts";

export interface Gap {
  /** The file that had them. */
  name: string;
  /** How many a pass had seen. */
  bytes: number;
  /** More may have been appended after the last pass. */
  mayHaveGrown?: boolean | undefined;
  /** A file outside the patterns that may have them. */
  suspect?: string | undefined;
}

export function gapProblems(spool: Spool, gaps: readonly Gap[]): Problem[] {
  return gaps.map(({ name, bytes, mayHaveGrown, suspect }) => {
    const seen =
      `${bytes} bytes of the file that last had this name were removed before they could be read`;
    const cause = !mayHaveGrown
      ? seen
      : bytes > 0
      ? `At least ${seen}`
      : "A file that had this name is nowhere to be found, with whatever was appended since the last pass";
    const hint = suspect === undefined
      ? ""
      : `. If ${suspect} is that log, copy it to ${name}.1 or another rotated name to have the rest sent`;
    return problem(`${spool.directory}/${name}`, "gap", cause + hint);
  });
}

/**
 * The files that are refused and have no entry, and the gaps of those that have gone since.
 *
 * @param unread The files with no entry.
 */
export function refusedFiles(
  last: readonly RefusedFile[],
  listing: Listing,
  unread: readonly Seen[],
): { refused: RefusedFile[]; gaps: Gap[] } {
  const wasRefused = new Set(last.map(({ id }) => id));
  const refused = unread.filter(({ file: { hold, stat } }) =>
    stat.kind === "file" && hold !== null &&
    (wasRefused.has(stat.id) || typeof hold === "object" && !willPass(hold))
  ).map((seen) => ({ name: seen.file.name, id: seen.file.stat.id, size: unreadIn(seen) }))
    .filter(({ size }) => size > 0);
  if (last.length === 0) return { refused, gaps: [] };

  // One that is mended by saving or unpacking it has another inode.
  const ids = new Set(listing.files.map(({ stat }) => stat.id));
  const others = listing.files.filter(({ stat }) => !wasRefused.has(stat.id));
  const names = new Set(others.map(({ name }) => withoutCompression(name)));
  const gone = last.filter(({ id, name }) => !ids.has(id) && !names.has(withoutCompression(name)));
  return listing.complete
    ? { refused, gaps: gone.map(({ name, size }) => ({ name, bytes: size })) }
    : { refused: [...refused, ...gone], gaps: [] };
}

/** Of a file that gets no entry: the bytes past those that an entry with its inode has seen. */
export function unreadIn({ file, links }: Seen): number {
  return Math.max(0, file.stat.size - (links.find(({ isSameId }) => isSameId)?.entry.size ?? 0));
}
