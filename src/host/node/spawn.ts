/** The `Spawn` seam, on Node and Bun. */
import { spawn as spawnChild, type SpawnOptions } from "node:child_process";
import fs from "node:fs";
import { constants } from "node:os";
import process from "node:process";
import { unless } from "../../core/base/errors.ts";
import type { Child, Spawn } from "../../core/base/seams.ts";
import { Pipe } from "./pipe.ts";

type Use = "piped" | "inherit" | "ignore";

export const spawn: Spawn = {
  start: (program, { args, env, stdout }) =>
    start(program, args, [stdout, "piped"], { env: { ...process.env, ...env }, detached: true }),
  signalGroup(group, signal) {
    unless(["ESRCH", "EPERM"], () => process.kill(-group, signal));
  },
};

/** A program that reads its input and writes its output, in our own process group. */
export function startFilter(program: string, args: string[]): Child {
  return start(program, args, ["piped", "ignore"], {});
}

function start(program: string, args: string[], outputs: [Use, Use], how: SpawnOptions): Child {
  const pipes: Pipe[] = [];
  try {
    const stdio = (["piped", ...outputs] as const).map((use, fd) =>
      use === "piped" ? (pipes[fd] = new Pipe(fd === 0 ? "read" : "write")).theirs : use
    );
    const child = spawnChild(program, args, { ...how, stdio }).on("error", () => {});
    if (child.pid === undefined) throw notStarted(program);
    return {
      pid: child.pid,
      status: new Promise((resolve) => {
        child.once("exit", (code, signal) => {
          pipes[0]!.close();
          pipes.forEach((pipe) => pipe.wake());
          resolve({ code: code ?? 128 + constants.signals[signal!], signal });
        });
      }),
      stdin: pipes[0]!.writable(),
      stdout: pipes[1]?.readable() ?? new ReadableStream(),
      stderr: pipes[2]?.readable() ?? new ReadableStream(),
    };
  } catch (error) {
    pipes.forEach((pipe) => pipe.close());
    throw error;
  } finally {
    pipes.forEach((pipe) => fs.closeSync(pipe.theirs));
  }
}

/** Node gives the errno only in a later event, so it is worked out again. */
function notStarted(program: string): Error {
  const paths = program.includes("/")
    ? [program]
    : (process.env.PATH ?? "").split(":").map((directory) => `${directory}/${program}`);
  const cannotRun = (path: string): boolean =>
    !fs.statSync(path).isFile() ||
    !unless("EACCES", () => (fs.accessSync(path, fs.constants.X_OK), true));
  const [code, words] = paths.filter((path) => fs.existsSync(path)).some(cannotRun)
    ? ["EACCES", "Permission denied"]
    : ["ENOENT", "No such file or directory"];
  return Object.assign(new Error(`Failed to spawn '${program}': ${words}`), { code });
}
