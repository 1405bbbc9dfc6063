/** `inspect` for a task that must learn nothing of other scopes. `--scope` alone only narrows counts. */
import { directoriesOf, isWithin } from "../../attach/scopes.ts";
import type { Problem } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { StateDirectory } from "../../store/route/directory.ts";
import { inspect, type InspectOptions } from "./inspect.ts";
import { type InspectReport, pageOf } from "./inspect_report.ts";

/** A new field of the report stays hidden until it is named here. */
const SHOWN = [
  "route",
  "backlogBytes",
  "backlogAgeSeconds",
  "pending",
  "firstPending",
  "inFlight",
  "parked",
  "parkedByReason",
  "parkedByCause",
  "delivered",
  "partitions",
  "partitionsBehind",
  "waiting",
  "problems",
  "claims",
  "problemCount",
  "stuckClaims",
  "next",
] as const satisfies (keyof InspectReport)[];

export async function inspectScope(
  seams: Seams,
  spool: string,
  scope: string,
  options: InspectOptions,
): Promise<Partial<InspectReport>> {
  // It is cut into pages last, or `next` would count what is hidden.
  const unpaged = { ...options, scope, next: undefined, maxBytes: Infinity };
  const whole = await inspect(seams, spool, unpaged);
  const state = new StateDirectory(seams, spool, options.state);
  const problems = problemsOfScope(state, scope, whole.problems);
  const claims = whole.claims.filter(({ keys }) => keys.length > 0);
  const page = pageOf({ ...whole, problems, claims }, options);
  return Object.fromEntries(SHOWN.map((name) => [name, page[name]]));
}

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
  const message = "The route has this problem. Ask its operator to run `spoolbox inspect`.";
  return [
    ...problems.filter(isOwn),
    ...[...reasons].map((reason) => ({ path: directory, reason, message })),
  ];
}
