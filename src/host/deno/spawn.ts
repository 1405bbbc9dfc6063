import { errnoOf } from "../../core/base/errors.ts";
import type { Spawn } from "../../core/base/seams.ts";

export const spawn: Spawn = {
  start: (program, how) =>
    new Deno.Command(program, { ...how, stdin: "piped", stderr: "piped", detached: true }).spawn(),
  signalGroup(group, signal) {
    try {
      Deno.kill(-group, signal);
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound) && errnoOf(error) !== "EPERM") throw error;
    }
  },
};
