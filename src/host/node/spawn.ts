/** The `Spawn` seam, on Node and Bun. */
import { type ChildProcess, spawn as spawnChild, type SpawnOptions } from "node:child_process";
import fs from "node:fs";
import { constants } from "node:os";
import process from "node:process";
import { unless } from "../../core/base/errors.ts";
import type { Child, Spawn } from "../../core/base/seams.ts";
import { decode } from "../../core/base/text.ts";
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
    if (child.pid === undefined) throw notStarted(program, child);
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

const CAUSES = {
  ENOENT: "No such file or directory",
  EACCES: "Permission denied",
  EMFILE: "Too many open files",
  // A program whose loader is missing cannot be told from this.
  EAGAIN: "Too many processes, or it is built for another system",
};

/** Node gives the errno only in a later event, so it is worked out again. */
function notStarted(program: string, child: ChildProcess): Error {
  const paths = program.includes("/")
    ? [program]
    : (process.env.PATH ?? "").split(":").map((directory) => `${directory}/${program}`);
  // Only when descriptors have run out does Node give the child no `stdio`.
  const code = child.stdio === undefined ? "EMFILE" : faultOf(paths) ?? faultOfScript(paths);
  return Object.assign(new Error(`Failed to spawn '${program}': ${CAUSES[code]}`), { code });
}

function canRun(path: string): boolean {
  return fs.existsSync(path) && fs.statSync(path).isFile() &&
    unless("EACCES", () => fs.accessSync(path, fs.constants.X_OK)) !== null;
}

function faultOf(paths: string[]): "EACCES" | "ENOENT" | null {
  if (paths.some(canRun)) return null;
  return paths.some((path) => fs.existsSync(path)) ? "EACCES" : "ENOENT";
}

/** One of the paths can be run, but the program in its #! line may not. */
function faultOfScript(paths: string[]): keyof typeof CAUSES {
  const head = new Uint8Array(256);
  unless("EACCES", () => {
    const fd = fs.openSync(paths.find(canRun)!, "r");
    try {
      fs.readSync(fd, head);
    } finally {
      fs.closeSync(fd);
    }
  });
  const interpreter = /^#![ \t]*([^ \t\n\0]+)/.exec(decode(head))?.[1];
  return (interpreter === undefined ? null : faultOf([interpreter])) ?? "EAGAIN";
}
