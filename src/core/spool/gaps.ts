/** Bytes that have left the spool unread. */
import { dirname, join } from "@std/path";
import { type Problem, problem } from "../problems.ts";
import type { CursorEntry } from "./cursor.ts";
import { holdFor, type Listing } from "./listing.ts";
import type { Spool } from "./spool.ts";

export interface Gap {
  /** The file that had them. */
  name: string;
  bytes: number;
  /** Where they are now, if that is known. */
  renamedTo?: string | undefined;
}

/** An entry's own file, under a name that matches no pattern. It is never opened. */
export interface Stray {
  name: string;
  size: number;
}

/** Looks for each orphan's file in the directory where it was. */
export async function findStrays(
  spool: Spool,
  listing: Listing,
  orphans: ReadonlySet<CursorEntry>,
): Promise<Map<CursorEntry, Stray>> {
  const { seams: { files }, patterns } = spool;
  const strays = new Map<CursorEntry, Stray>();
  const lost = [...orphans].filter(({ id, name }) => id !== "" && patterns.placePath(name));
  const byId = new Map(lost.map((entry) => [entry.id, entry]));
  for (const directory of new Set(listing.complete ? lost.map(({ name }) => dirname(name)) : [])) {
    try {
      for await (const { name, kind } of files.list(join(spool.directory, directory))) {
        const path = join(directory, name);
        if (kind !== "file" || patterns.placePath(path)) continue;
        const stat = files.stat(`${spool.directory}/${path}`);
        // Without a birth time, any new file may have the id.
        const entry = stat?.birthMs ? byId.get(stat.id) : undefined;
        if (stat && entry) strays.set(entry, { name: path, size: stat.size });
      }
    } catch (error) {
      if (holdFor(spool, directory, error) !== "changed") listing.complete = false;
    }
  }
  return strays;
}

/** What is lost with an entry that has no file in the spool. */
export function gapOf(entry: CursorEntry, stray: Stray | undefined): Gap[] {
  const bytes = entry.refused ? 0 : (stray ?? entry).size - entry.offset;
  return bytes > 0 ? [{ name: entry.name, bytes, renamedTo: stray?.name }] : [];
}

export function gapProblems(spool: Spool, gaps: readonly Gap[]): Problem[] {
  return gaps.map(({ name, bytes, renamedTo }) =>
    problem(
      `${spool.directory}/${name}`,
      "gap",
      renamedTo === undefined
        ? `${bytes} bytes of the file that last had this name were removed before they could be read`
        : `It became ${renamedTo}, which matches no pattern, with its last ${bytes} bytes unread`,
    )
  );
}
