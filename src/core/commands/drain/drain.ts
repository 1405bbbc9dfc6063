/** One bounded pass: recover, take in, claim, send, settle, and round again. */
import type { Destination } from "../../base/destination.ts";
import type { Seams } from "../../base/seams.ts";
import type { SendingOptions } from "../../delivery/options.ts";
import { Sending } from "../../delivery/sending.ts";
import type { Deleting } from "../../protocol/housekeeping.ts";
import type { ReadingOptions } from "../../protocol/take_in.ts";
import type { PassReport } from "../../protocol/tally.ts";
import { nameRoute, type RouteOptions } from "../../store/open.ts";
import { Pass } from "./pass.ts";

/** How far a drain has come. */
export interface DrainProgress {
  /** Records so far. */
  delivered: number;
  /** Records so far. */
  parked: number;
  /** Of the spool, not yet taken in. */
  bytesLeft: number;
}

/** Options of a drain. */
export interface DrainSettings extends RouteOptions, ReadingOptions, SendingOptions, Deleting {
  /** Try the destination now, even if it failed a moment ago. */
  ignoreBackoff?: boolean | undefined;
  /** Count what would be sent, and write nothing. */
  dryRun?: boolean | undefined;
  /** Called once at the start, with a function that tells the progress at any later time. */
  watch?: ((progress: () => DrainProgress) => void) | undefined;
}

/** "A pass" in docs/internals.md, one batch a turn. */
export async function drain(
  seams: Seams,
  spool: string,
  destination: Destination,
  options: DrainSettings,
): Promise<PassReport> {
  const route = nameRoute(seams, spool, options);
  const pass = new Pass(route, new Sending(seams, destination, options), options);
  return await pass.run(async () => {
    do {
      const turn = await route.locked(async (locked) => {
        const open = await pass.recover(locked);
        const batch = await pass.takeIn(locked, open);
        return batch && pass.claim(locked, batch);
      });
      if (!turn) continue;
      await pass.send(turn);
      await route.locked((locked) => pass.settle(locked, turn));
    } while (await pass.goesOn());
  });
}
