/** Notices a state that was put back from a copy, which may not know all that has been sent. */
import { type Problem, problem, ProblemError } from "../../base/problems.ts";
import type { Progress, Route } from "./route.ts";

const CAUSE = "It is a copy of the state, while the spool is the one that it was made for";

/** Nothing is wrong if the spool was copied along with the state. */
export function restoredProblems(route: Route): Problem[] {
  const { files } = route.seams;
  const cursorId = (): string | undefined => files.stat(route.cursorPath)?.id;
  const id = cursorId();
  const progress = route.readProgress();
  // If the id has changed meanwhile, a pass is writing the cursor right now.
  const isCopy = progress.file !== undefined && progress.file !== id && id === cursorId();
  const isOpen = progress.isHalfAnswered || isCopy && isSameSpool(route, progress);
  return isOpen ? [problem(route.path, "restored", CAUSE)] : [];
}

export function checkNotRestored(route: Route): void {
  if (restoredProblems(route).length > 0) throw new ProblemError(route.path, "restored", CAUSE);
}

function isSameSpool(route: Route, { cursor, places }: Progress): boolean {
  const { seams: { files }, state: { spool } } = route;
  // A cursor that has never seen a file knows its spool only by the path.
  if (cursor.directory === "") return places.spool === route.places().spool;
  return files.stat(spool.directory)?.id === cursor.directory ||
    cursor.files.some(({ name, id }) => files.stat(`${spool.directory}/${name}`)?.id === id);
}
