import { errnoOf } from "../../core/base/errors.ts";
import type { Child, Spawn } from "../../core/base/seams.ts";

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

/** A program that reads its input and writes its output, in our own process group. */
export function startFilter(program: string, args: string[]): Child {
  return new Deno.Command(program, { args, stdin: "piped", stdout: "piped", stderr: "null" })
    .spawn();
}
