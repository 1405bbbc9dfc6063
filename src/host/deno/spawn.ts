import { errnoOf } from "../../core/base/errors.ts";
import type { Child, Spawn } from "../../core/base/seams.ts";

export const spawn: Spawn = {
  start(program, how) {
    // With --allow-run=PROGRAM it would start, and then could be neither watched nor ended.
    if (Deno.permissions.requestSync({ name: "run" }).state !== "granted") {
      throw new Error("Requires run access, run again with the --allow-run flag and no list");
    }
    return new Deno.Command(program, { ...how, stdin: "piped", stderr: "piped", detached: true })
      .spawn();
  },
  signalGroup(group, signal) {
    try {
      Deno.kill(-group, signal);
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound) && errnoOf(error) !== "EPERM") throw error;
    }
  },
};

/** A program that reads its input and writes its output, in our own process group. */
export function startFilter(program: string, args: string[]): Child {
  return new Deno.Command(program, { args, stdin: "piped", stdout: "piped", stderr: "null" })
    .spawn();
}
