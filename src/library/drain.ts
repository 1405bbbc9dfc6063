import type { Destination } from "../core/base/destination.ts";
import { usageError } from "../core/base/errors.ts";
import type { Seams } from "../core/base/seams.ts";
import { drain, type DrainSettings } from "../core/commands/drain/drain.ts";
import type { PassReport } from "../core/protocol/tally.ts";
import { StateDirectory } from "../core/store/route/directory.ts";
import { type DestinationOptions, openDestination, type Target } from "../destinations/mod.ts";
import { checkCall } from "./options.ts";
import { meansDryRun, noteIfRefused, noteRun } from "./refusals.ts";

/** Options of a drain. */
export interface DrainOptions extends Omit<DrainSettings, "check">, DestinationOptions {
  /** Where the records go. */
  to: Target;
}

/** @param keep May give a destination that an earlier pass opened. */
export async function drainWith(
  seams: Seams,
  spool: string,
  options: Partial<DrainOptions>,
  keep: (open: () => Destination) => Destination = (open) => open(),
): Promise<PassReport> {
  const pass = async (): Promise<PassReport> => {
    const { to } = options;
    if (to === undefined) throw usageError("drain needs --to, or a command after --.");
    checkCall("drain", {}, options);
    const state = new StateDirectory(seams, spool, options.state);
    return await drain(seams, spool, keep(() => openDestination(to, state, options)), options);
  };
  if (meansDryRun(options)) return await pass();
  const report = await pass().catch(async (error: unknown) => {
    await noteIfRefused(seams, error, { spool, state: options.state, route: options.route });
    throw error;
  });
  await noteRun(seams, spool, options);
  return report;
}
