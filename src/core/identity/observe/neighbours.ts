/** Files outside the patterns that a log may have become, as `a.jsonl_2027.gz` or `old/a.jsonl.1`. */
import { basename, dirname, join } from "@std/path";
import { groupBy } from "../../base/group_by.ts";
import { MTIME_SLACK_MS } from "../../base/limits.ts";
import type { Stat } from "../../base/seams.ts";
import { checkEntry } from "../../files/confinement.ts";
import { holdFor, type Listing, type SpoolFile, willPass } from "../../files/listing.ts";
import { isCompressedName, scopeOfFile } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import type { CursorEntry } from "../cursor.ts";
import type { Entries } from "../entries.ts";

/** The files that earlier passes have followed out of the patterns, where they still are. */
export function listFollowed(spool: Spool, listing: Listing, entries: Entries): SpoolFile[] {
  return entries.active.flatMap((entry) => {
    const isFollowed = entry.home !== undefined && entries.placeOf(entry)?.name === entry.home &&
      !/(^|\/)(\.\.)?(\/|$)/.test(entry.name);
    const file = isFollowed ? lookAt(spool, listing, entry.name) : null;
    return file?.stat.id === entry.id && !hasThawed(file, entries)
      ? [{ ...file, family: entries.placeOf(entry)!.family }]
      : [];
  });
}

/**
 * The files in each lost entry's directory, or one below it, that were written no earlier than the
 * entry's own. None is opened.
 */
export async function listNeighbours(
  spool: Spool,
  listing: Listing,
  lost: readonly CursorEntry[],
): Promise<SpoolFile[]> {
  const { files } = spool.seams;
  const found: SpoolFile[] = [];
  let room = spool.limits.maxDirectoryEntries;
  const walk = async (directory: string, sinceMs: number, descends: boolean): Promise<void> => {
    try {
      for await (const { name, kind } of files.list(join(spool.directory, directory))) {
        if (--room < 0 || found.length >= spool.limits.maxFiles) return;
        const path = join(directory, name);
        if (name.startsWith(".") || name.endsWith(".spoolbox")) continue;
        if (kind === "directory" && descends) await walk(path, sinceMs, false);
        if (kind !== "file" || spool.patterns.placePath(path)) continue;
        const file = lookAt(spool, listing, path);
        // It may have been renamed a moment ago, to a name that this listing has passed.
        if (!file && !name.includes("\ufffd")) listing.complete = false;
        if (file && file.stat.mtimeMs >= sinceMs - MTIME_SLACK_MS) found.push(file);
      }
    } catch (error) {
      if (willPass(holdFor(spool, directory, error)) && descends) {
        listing.complete &&= files.stat(join(spool.directory, directory)) === null;
      }
    }
  };
  for (const [directory, entries] of groupBy(lost, (e) => dirname(e.home ?? e.name))) {
    const sinceMs = entries.reduce((min, { writtenMs = 0 }) => Math.min(min, writtenMs), Infinity);
    await walk(directory, sinceMs, true);
  }
  return [...new Map(found.map((file) => [file.name, file])).values()];
}

/**
 * Whether a file with another inode may be opened to see if it continues the entry's log. One that
 * is neither compressed nor named like the log with a number may be the destination: `app.out`.
 */
export function mayHoldLog({ name, stat }: SpoolFile, entry: CursorEntry): boolean {
  const stem = basename(entry.home ?? entry.name).replace(/\..*/s, "");
  const isNamedLike = basename(name).startsWith(stem) &&
    /\d/.test(basename(name).slice(stem.length));
  return (isCompressedName(name) || isNamedLike) && stat.uid === (entry.uid ?? stat.uid) &&
    scopeOfFile(name) === scopeOfFile(entry.name);
}

export function hasThawed({ stat }: SpoolFile, entries: Entries): boolean {
  return entries.withId(stat.id).some(({ isFrozen, size }) => isFrozen && stat.size > size);
}

function lookAt(spool: Spool, listing: Listing, name: string): SpoolFile | null {
  const { files } = spool.seams;
  const path = `${spool.directory}/${name}`;
  let [stat, parent]: (Stat | null)[] = [];
  try {
    [stat, parent] = [files.stat(path), files.stat(dirname(path))];
    if (stat && parent) checkEntry(spool, name, "file", stat, parent);
    return stat && parent ? outside(name, stat, null) : null;
  } catch (error) {
    const hold = holdFor(spool, name, error);
    if (!stat && willPass(hold)) listing.complete = false;
    return stat ? outside(name, stat, hold) : null;
  }
}

function outside(name: string, stat: Stat, hold: SpoolFile["hold"]): SpoolFile {
  return { name, stat, hold, family: name, role: "outside", rank: "", order: name };
}
