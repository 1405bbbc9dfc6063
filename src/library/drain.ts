import { usageError } from "../core/base/errors.ts";
import type { Seams } from "../core/base/seams.ts";
import { drain, type DrainSettings } from "../core/commands/drain/drain.ts";
import type { PassReport } from "../core/protocol/tally.ts";
import { StateDirectory } from "../core/store/route/directory.ts";
import type { DestinationOptions } from "../destinations/common/options.ts";
import { openDestination, type Target } from "../destinations/mod.ts";
import { checkOptions } from "./options.ts";
import { meansDryRun, noteIfRefused, noteRun } from "./refusals.ts";

/** Options of a drain. */
export interface DrainOptions extends Omit<DrainSettings, "check">, DestinationOptions {
  /** Where the records go. */
  to: Target;
}

export async function drainWith(
  seams: Seams,
  spool: string,
  options: DrainOptions,
): Promise<PassReport> {
  // A JavaScript caller may pass anything, and is told so by the pass.
  const given: Partial<DrainOptions> = { ...options };
  if (meansDryRun(given)) return await pass(seams, spool, options);
  const report = await pass(seams, spool, options).catch(async (error: unknown) => {
    await noteIfRefused(seams, error, { spool, state: given.state, route: given.route });
    throw error;
  });
  await noteRun(seams, spool, options);
  return report;
}

async function pass(seams: Seams, spool: string, options: DrainOptions): Promise<PassReport> {
  if (options.to === undefined) throw usageError("drain needs --to, or a command after --.");
  checkOptions("drain", options);
  const destination = openDestination(
    options.to,
    new StateDirectory(seams, spool, options.state),
    options,
  );
  return await drain(seams, spool, destination, options);
}
