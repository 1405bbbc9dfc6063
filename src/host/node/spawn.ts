/** The `Spawn` seam, on Node and Bun. */
import { type ChildProcess, spawn as spawnChild, type SpawnOptions } from "node:child_process";
import fs from "node:fs";
import { constants } from "node:os";
import process from "node:process";
import type { Readable, Writable } from "node:stream";
import { unless } from "../../core/base/errors.ts";
import type { Child, Spawn } from "../../core/base/seams.ts";

export const spawn: Spawn = {
  start: (program, { args, env, stdout }) =>
    start(program, args, {
      env: { ...process.env, ...env },
      stdio: ["pipe", stdout === "piped" ? "pipe" : "inherit", "pipe"],
      detached: true,
    }),
  signalGroup: (group, signal) =>
    void unless(["ESRCH", "EPERM"], () => process.kill(-group, signal)),
};

/** A program that reads its input and writes its output, in our own process group. */
export function startFilter(program: string, args: string[]): Child {
  return start(program, args, { stdio: ["pipe", "pipe", "ignore"] });
}

function start(program: string, args: string[], options: SpawnOptions): Child {
  const child = spawnChild(program, args, options).on("error", () => {});
  if (child.pid === undefined) throw notStarted(program, child);
  return {
    pid: child.pid,
    status: new Promise((resolve) => {
      child.once("exit", (code, signal) => {
        resolve({ code: code ?? 128 + constants.signals[signal!], signal });
      });
    }),
    stdin: writable(child.stdin!),
    stdout: readable(child.stdout),
    stderr: readable(child.stderr),
  };
}

/** Node gives the errno only in a later event, so it is worked out again. */
function notStarted(program: string, child: ChildProcess): Error {
  const paths = program.includes("/")
    ? [program]
    : (process.env.PATH ?? "").split(":").map((directory) => `${directory}/${program}`);
  const cannotRun = (path: string): boolean =>
    !fs.statSync(path).isFile() ||
    unless("EACCES", () => fs.accessSync(path, fs.constants.X_OK)) === null;
  const [code, words] = paths.filter((path) => fs.existsSync(path)).some(cannotRun)
    ? ["EACCES", "Permission denied"]
    : ["ENOENT", "No such file or directory"];
  for (const stream of child.stdio ?? []) stream?.destroy();
  return Object.assign(new Error(`Failed to spawn '${program}': ${words}`), { code });
}

/** On Node 20, `Readable.toWeb` throws where nobody can catch it if data comes after a cancel. */
function readable(stream: Readable | null): ReadableStream<Uint8Array> {
  const chunks: AsyncIterator<Uint8Array> | undefined = stream?.[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks?.next();
      if (!next || next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: () => void stream?.destroy(),
  });
}

function writable(stream: Writable): WritableStream<Uint8Array> {
  stream.on("error", () => {});
  return new WritableStream({
    write: (chunk) =>
      new Promise((resolve, reject) => {
        stream.write(chunk, (error) => error ? reject(error) : resolve());
      }),
    close: () => void stream.end(),
    abort: () => void stream.destroy(),
  });
}
