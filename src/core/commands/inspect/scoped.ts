/** What a scope is told of problems. It must learn nothing of other scopes. */
import { directoriesOf, isWithin } from "../../attach/scopes.ts";
import type { Problem } from "../../base/problems.ts";
import type { StateDirectory } from "../../store/route/directory.ts";

/** Those of the scope's own files; and of those that hold up the whole route, only the reasons. */
export function problemsOfScope(
  state: StateDirectory,
  scope: string,
  problems: readonly Problem[],
): Problem[] {
  const { directory } = state.spool;
  const isOwn = ({ path }: Problem): boolean => isWithin(path, directoriesOf(state, scope).records);
  const isOfRoute = ({ path, reason }: Problem): boolean =>
    reason !== "stuck_claim" &&
    (path === directory || !isWithin(path, directory) || isWithin(path, state.path));
  const reasons = new Set(problems.filter(isOfRoute).map(({ reason }) => reason));
  const message =
    "The route has this problem. Ask its operator to run `spoolbox inspect` with no scope.";
  return [
    ...problems.filter(isOwn),
    ...[...reasons].map((reason) => ({ path: directory, reason, message })),
  ];
}
