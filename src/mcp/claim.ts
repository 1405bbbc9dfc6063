/** The tool `claim`. */
import { SpoolboxError } from "../core/base/errors.ts";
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

  // What was parked or skipped on the way is counted over all scopes.
  return session.place.scope === undefined ? lease : { token, records, problems: lease.problems };
}

function claimOptions(session: Session): ClaimOptions {
  const route = session.route();
  const names = route.state.routeNames();
  const { maxStoreBytes: _, ...options } = session.reading();
  if (!options.route && !options.from && names.length > 0 && !route.exists()) {
    throw new SpoolboxError(
      "no_route",
      `There is no route ${route.name}, only ${names.join(", ")}. Whoever starts the server must ` +
        `pass --route ${
          names.length === 1 ? names[0] : "NAME"
        }, or --from start or --from end to add one.`,
    );
  }
  session.checkReading();
  return { ...options, ownerPid: host.processes.pid };
}
