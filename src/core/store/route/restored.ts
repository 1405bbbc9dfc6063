/** Notices a state that was put back from a copy, which may not know all that has been sent. */
import { SpoolboxError } from "../../base/errors.ts";
import { type Problem, problem } from "../../base/problems.ts";
import type { Progress, Route } from "./route.ts";

/** Nothing is wrong if the spool was copied along with the state. */
export function restoredProblems(route: Route): Problem[] {
  const { files } = route.seams;
  const cursorId = (): string | undefined => files.stat(route.cursorPath)?.id;
  const id = cursorId();
  const progress = route.readProgress();
  // If the id has changed meanwhile, a pass is writing the cursor right now.
  const isCopy = progress.file !== undefined && progress.file !== id && id === cursorId();
  const cause = "It is a copy of the state, while the spool is the one that it was made for";
  return isCopy && isSameSpool(route, progress) ? [problem(route.path, "restored", cause)] : [];
}

export function checkNotRestored(route: Route): void {
  const [found] = restoredProblems(route);
  if (found) throw new SpoolboxError(found.reason, `${found.path}: ${found.message}`);
}

function isSameSpool({ seams: { files }, state: { spool } }: Route, { cursor }: Progress): boolean {
  return files.stat(spool.directory)?.id === cursor.directory ||
    cursor.files.some(({ name, id }) => files.stat(`${spool.directory}/${name}`)?.id === id);
}
