/** The spool as one route reads it, with that route's memory of lines. */
import { COMPARED_PARKED_RECORDS, DEFAULT_READ_LIMITS } from "../base/limits.ts";
import { ProblemError } from "../base/problems.ts";
import { defineSpool, type FileOptions } from "../files/spool.ts";
import { type KnownSpool, withMemory } from "../identity/lines/memory.ts";
import { keptBytes } from "../records/record.ts";
import { parkedFileNames, parkedRecords } from "./parked.ts";
import type { Route } from "./route/route.ts";

export function spoolOf(route: Route, options: FileOptions): KnownSpool {
  const home = { directory: route.directory("lines"), parkedRecords: () => newestParked(route) };
  return withMemory(defineSpool(route.seams, route.state.spool, options), home);
}

function* newestParked(route: Route): Generator<Uint8Array> {
  let [count, bytes] = [0, 0];
  try {
    for (const name of parkedFileNames(route).reverse()) {
      for (const record of parkedRecords(route, name)) {
        // Such a line is in its file unchanged, so it is no mend that would explain a difference.
        if (record.reason === "ambiguous") continue;
        const line = keptBytes(record);
        yield line;
        bytes += line.length;
        if (++count >= COMPARED_PARKED_RECORDS || bytes > DEFAULT_READ_LIMITS.maxReadBytes) return;
      }
    }
  } catch (error) {
    // With fewer parked lines to go by, more is in doubt. `inspect` names the damage.
    if (!(error instanceof ProblemError)) throw error;
  }
}
