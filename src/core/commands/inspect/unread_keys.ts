/** Finds keys among the records that a route has not taken in. */
import { ProblemError } from "../../base/problems.ts";
import type { Cursor } from "../../identity/cursor.ts";
import { checkSeen, surveySpool } from "../../identity/survey/survey.ts";
import { SpoolReader } from "../../records/reader.ts";
import type { Reading, Route } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";

/** Reads as the route's last pass did. It throws if a file that may hold them cannot be read. */
export async function unreadKeys(
  route: Route,
  { cursor, reading }: { cursor: Cursor; reading: Reading },
  wanted: ReadonlySet<string>,
): Promise<Set<string>> {
  const spool = spoolOf(route, reading);
  const mayHoldKeys = (name: string): boolean =>
    reading.idField !== undefined || spool.patterns.placePath(name)?.role === "send";
  const survey = await surveySpool(spool, cursor);
  const tracked = survey.tracked.filter(({ file }) => mayHoldKeys(file.name));
  // A record that --where is going to skip waits until a pass has done so.
  const reader = new SpoolReader(spool, { ...survey, tracked }, null, {
    ...reading,
    where: undefined,
  });
  const found = new Set<string>();
  try {
    while (reader.hasMore && found.size < wanted.size) {
      const { notes, badLines } = await reader.read(Infinity, "look");
      for (const note of [...notes, ...badLines]) {
        if (note?.key !== undefined && wanted.has(note.key)) found.add(note.key);
      }
    }
  } finally {
    await reader.close();
  }
  if (found.size === wanted.size) return found;
  if (!survey.isSteady && reading.idField !== undefined) checkSeen(spool, "changed");
  const unread = reader.problems.find(({ path, reason }) =>
    (reason === "unreadable" || reason === "read_error") &&
    mayHoldKeys(path.slice(spool.directory.length + 1))
  );
  if (unread) throw new ProblemError(unread.path, unread.reason, "The key may be in it");
  return found;
}
