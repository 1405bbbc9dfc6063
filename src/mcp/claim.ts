/** The tool `claim`. */
import { encode, toJson } from "../core/base/text.ts";
import { PageList } from "../core/commands/common/budget.ts";
import { problemsOfScope } from "../core/commands/inspect/scoped.ts";
import type { Problem } from "../core/base/problems.ts";
import { host } from "../host/mod.ts";
import { claim, type ClaimOptions, complete } from "../library/commands.ts";
import type { Arguments } from "./arguments.ts";
import type { Session } from "./session.ts";

export async function claimTool(
  session: Session,
  given: Arguments["claim"],
  signal: AbortSignal,
): Promise<object> {
  const maxBytes = session.budget(given.maxBytes);
  const { maxRecords } = given;
  const lease = await claim(session.spool, { ...claimOptions(session), maxRecords, maxBytes });
  const { token, records } = lease;
  // The answer to a call that was cancelled is never sent, so nothing can have arrived.
  if (token !== null && signal.aborted) {
    await complete(session.spool, token, { ...session.place, as: "retry" });
  } else if (token !== null) session.claimedFiles.set(token, records.flatMap(({ files }) => files));

  const { scope } = session.place;
  // What was parked or skipped on the way is counted over all scopes.
  const shown = { ...scope === undefined ? lease : { token, records }, problems: [] };
  const problems = scope === undefined
    ? lease.problems
    : problemsOfScope(session.route().state, scope, lease.problems);
  const page = new PageList<Problem>(maxBytes - encode(toJson(shown)).length);
  return { ...shown, problems: problems.filter((problem) => page.addWhole(problem)) };
}

/** A pass stores the options that it is given, so it is given those that the route has stored. */
function claimOptions(session: Session): ClaimOptions {
  const { maxStoreBytes: _, ...given } = session.options;
  const route = session.route();
  const stored = route.check() ? route.readSettings().reading : {};
  return { ...stored, ...given, ownerPid: host.processes.pid };
}
