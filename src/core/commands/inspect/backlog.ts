/** What the spool holds that a route has not taken in. */
import type { Problem } from "../../base/problems.ts";
import { scopeOfFile } from "../../files/names.ts";
import { type Cursor, unreadBytes } from "../../identity/cursor.ts";
import type { KnownSpool } from "../../identity/lines/memory.ts";
import { gapProblems } from "../../identity/survey/gaps.ts";
import { surveySpool, type TrackedFile, type Waiting } from "../../identity/survey/survey.ts";
import { noMatchProblems } from "../../protocol/take_in.ts";
import type { InputOptions } from "../../records/inputs/options.ts";
import { SpoolReader } from "../../records/reader.ts";

interface Backlog {
  bytes: number;
  /** When its oldest line was written, in seconds since the epoch; Infinity if it has none. */
  since: number;
  problems: Problem[];
  waiting: Waiting[];
}

export async function measureBacklog(
  spool: KnownSpool,
  progress: { batch: number; cursor: Cursor; skipped?: number | undefined },
  scope: string | undefined,
  { input, multiline }: InputOptions = {},
): Promise<Backlog> {
  const survey = await surveySpool(spool, progress.cursor);
  const isShown = (name: string): boolean => scope === undefined || scopeOfFile(name) === scope;
  const isShownPath = ({ path }: { path: string }): boolean =>
    isShown(path.slice(spool.directory.length + 1));
  const tracked = survey.tracked.filter(({ file }) => isShown(file.name));
  const reader = new SpoolReader(spool, { ...survey, tracked }, null, { input, multiline });
  const firstLines = await reader.peek().finally(() => reader.close());
  const unread = tracked.filter(({ entry }) => unreadBytes(entry) > 0);
  const problems = [
    ...reader.problems,
    ...gapProblems(spool, survey.gaps),
    ...noMatchProblems(spool, survey, progress.batch + (progress.skipped ?? 0)),
  ];
  const heldBytes = scope === undefined ? survey.heldBytes : 0;
  return {
    bytes: unread.reduce((sum, { entry }) => sum + unreadBytes(entry), heldBytes),
    since: unread.reduce(
      (min, file) => Math.min(min, writtenAt(file, firstLines.get(file))),
      Infinity,
    ),
    problems: problems.filter(isShownPath),
    waiting: reader.waiting.filter(isShownPath),
  };
}

/**
 * Lines carry no time that we know of, and a busy file's mtime is always fresh. So the unread
 * lines are taken to have come evenly between the last read and the last write. For a single line
 * that is the mtime.
 */
function writtenAt({ file, entry }: TrackedFile, firstLineBytes = 0): number {
  const modifiedAt = file.stat.mtimeMs / 1000;
  const share = firstLineBytes / unreadBytes(entry) || 1;
  return Math.min(modifiedAt, entry.readAt + (modifiedAt - entry.readAt) * share);
}
