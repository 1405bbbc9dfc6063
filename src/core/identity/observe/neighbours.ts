/** Files outside the patterns that a log may have become, as `a.jsonl_2027.gz` or `old/a.jsonl.1`. */
import { basename, dirname, join } from "@std/path";
import { groupBy } from "../../base/group_by.ts";
import { MTIME_SLACK_MS } from "../../base/limits.ts";
import type { Stat } from "../../base/seams.ts";
import { checkEntry } from "../../files/confinement.ts";
import { holdFor, type Listing, type SpoolFile, willPass } from "../../files/listing.ts";
import { isCompressedName, scopeOfFile, withoutCompression } from "../../files/names.ts";
import type { Spool } from "../../files/spool.ts";
import type { CursorEntry } from "../cursor.ts";
import type { Entries } from "../entries.ts";
import { isNamedAfter } from "../facts.ts";

/** The files that earlier passes have followed out of the patterns, where they still are. */
export function listFollowed(spool: Spool, listing: Listing, entries: Entries): SpoolFile[] {
  return entries.active.flatMap((entry) => {
    const isFollowed = entry.home !== undefined && entries.placeOf(entry)?.name === entry.home &&
      !/(^|\/)(\.\.)?(\/|$)/.test(entry.name);
    const file = isFollowed
      ? lookAt(spool, entry.name, () => miss(listing, entries, [entry]))
      : null;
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
  entries: Entries,
  lost: readonly CursorEntry[],
): Promise<SpoolFile[]> {
  const { files } = spool.seams;
  const found: SpoolFile[] = [];
  const missed = (): void => miss(listing, entries, lost);
  let room = spool.limits.maxDirectoryEntries;
  const walk = async (directory: string, sinceMs: number, descends: boolean): Promise<void> => {
    try {
      for await (const { name, kind } of files.list(join(spool.directory, directory))) {
        if (--room < 0 || found.length >= spool.limits.maxFiles) return;
        const path = join(directory, name);
        if (name.startsWith(".") || name.endsWith(".spoolbox")) continue;
        if (kind === "directory" && descends) await walk(path, sinceMs, false);
        if (kind !== "file" || spool.patterns.placePath(path)) continue;
        const file = lookAt(spool, path, missed);
        // It may have been renamed a moment ago, to a name that this listing has passed.
        if (!file && !name.includes("\ufffd")) missed();
        if (file && file.stat.mtimeMs >= sinceMs - MTIME_SLACK_MS) found.push(file);
      }
    } catch (error) {
      const hold = holdFor(spool, directory, error);
      if (hold !== "changed" && willPass(hold)) missed();
    }
  };
  for (const [directory, here] of groupBy(lost, (e) => dirname(e.home ?? e.name))) {
    const sinceMs = here.reduce((min, { writtenMs = 0 }) => Math.min(min, writtenMs), Infinity);
    await walk(directory, sinceMs, true);
  }
  return [...new Map(found.map((file) => [file.name, file])).values()];
}

/** Whether a file with another inode may be opened, to see if it starts as the entry's log did. */
export function mayHoldLog(file: SpoolFile, entry: CursorEntry): boolean {
  const { name, stat } = file;
  return (isCompressedName(name) || isNamedAfter(file, entry)) &&
    stat.uid === (entry.uid ?? stat.uid) && scopeOfFile(name) === scopeOfFile(entry.name);
}

/**
 * `a.log` was empty at the last pass, and `old/a.log.1` or `a-2027.log.gz` was written since. With
 * only the name to go by, `a.info.1.gz` and `a.log.bak.gz` do not count.
 */
export function mayHoldUnseenLines(file: SpoolFile, entry: CursorEntry): boolean {
  const letters = (name: string): string => basename(name).replace(/\P{L}|(?<=\d)[TZ]/gu, "");
  const { name, stat } = file;
  return stat.mtimeMs > (entry.writtenMs ?? Infinity) && mayHoldLog(file, entry) &&
    isNamedAfter(file, entry) && /\d/.test(basename(name)) &&
    letters(withoutCompression(name)) === letters(entry.name);
}

/** `old/a.log.1` is a rotated `a.log`, unless that directory has an `a.log` of its own. */
export function isInOldDirectory(spool: Spool, { name }: SpoolFile, family: string): boolean {
  const beside = spool.patterns.placePath(join(dirname(family), basename(name)));
  return beside?.family === family && beside.role === "rotated" &&
    spool.seams.files.stat(join(spool.directory, dirname(name), basename(family))) === null;
}

export function hasThawed({ stat }: SpoolFile, entries: Entries): boolean {
  return entries.withId(stat.id).some(({ isFrozen, size }) => isFrozen && stat.size > size);
}

/** What has become of these entries cannot be told in this pass. */
function miss(listing: Listing, entries: Entries, sought: readonly CursorEntry[]): void {
  listing.complete = false;
  for (const entry of sought) listing.unsure.add(entries.familyOf(entry));
}

function lookAt(spool: Spool, name: string, missed: () => void): SpoolFile | null {
  const { files } = spool.seams;
  const path = `${spool.directory}/${name}`;
  let [stat, parent]: (Stat | null)[] = [];
  try {
    [stat, parent] = [files.stat(path), files.stat(dirname(path))];
    if (stat && parent) checkEntry(spool, name, "file", stat, parent);
    return stat && parent ? outside(name, stat, null) : null;
  } catch (error) {
    const hold = holdFor(spool, name, error);
    if (!stat && willPass(hold)) missed();
    return stat ? outside(name, stat, hold) : null;
  }
}

function outside(name: string, stat: Stat, hold: SpoolFile["hold"]): SpoolFile {
  return { name, stat, hold, family: name, role: "outside", rank: "", order: name };
}
