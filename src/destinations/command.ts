/** A command, run once for each request, with no shell. */
import {
  DELIVERED,
  type Destination,
  type Outcome,
  type Request,
  type Result,
} from "../core/base/destination.ts";
import { errnoOf, messageOf, usageError } from "../core/base/errors.ts";
import { MAX_DETAIL_BYTES } from "../core/base/limits.ts";
import type { Child } from "../core/base/seams.ts";
import { files } from "../host/files.ts";
import { spawn } from "../host/deno/spawn.ts";
import { printToStderr } from "../host/streams.ts";
import { OutcomeFiles } from "./command_outcomes.ts";
import { listedCodes } from "./common/codes.ts";
import { within } from "./common/deadlines.ts";
import { type SharedOptions, timeoutMs, tooSlow } from "./common/options.ts";
import { unfitPartition } from "./common/partitions.ts";
import { redactor } from "./common/secrets.ts";

/** Options of a command as a destination. */
export interface CommandOptions extends SharedOptions {
  /** Copy its standard output to standard error, to keep ours clean. */
  commandOutputToStderr?: boolean | undefined;
}

/** From sysexits.h, and the two that a shell gives when it cannot run something. */
const KINDS: Record<number, Outcome["kind"]> = {
  65: "rejected",
  75: "unavailable",
  77: "misconfigured",
  78: "misconfigured",
  126: "misconfigured",
  127: "misconfigured",
};
/** More than is kept, since half a secret, cut at that length, could not be found and hidden. */
const STDERR_LENGTH = 4 * MAX_DETAIL_BYTES;
const GRACE_MS = 1000;
/** A daemon that the command started may keep its pipes open for ever. */
const PIPE_WAIT_MS = 100;

export function commandDestination(
  argv: readonly string[],
  options: CommandOptions,
): Destination {
  const [program, ...args] = argv;
  if (!program) throw usageError("There is no command after --. Name one.");
  // Only in a URL: in a script, `${partition}` may be its own variable.
  if (args.some((arg) => /^\w+:\/\/\S*\{partition\}\S*$/.test(arg))) {
    throw usageError(
      "{partition} is not filled in for a command. Have it read SPOOLBOX_PARTITION.",
    );
  }
  const redact = redactor(args.filter((arg) => /^\S+:\/\/\S+$|^[\w-]+: /.test(arg)));
  const listed = listedCodes(options);

  const start = (request: Request, outcomes: OutcomeFiles): Child =>
    spawn.start(program, {
      args,
      env: {
        SPOOLBOX_KEY: request.key,
        SPOOLBOX_ATTEMPT: String(request.attempt),
        SPOOLBOX_SCOPE: request.scope ?? "",
        SPOOLBOX_PARTITION: request.partition ?? "",
        SPOOLBOX_FILES: request.files.length > 0 ? request.writeFiles() : "",
        ...outcomes.make(),
      },
      stdout: options.commandOutputToStderr ? "piped" : "inherit",
    });

  const run = async (request: Request, outcomes: OutcomeFiles): Promise<Result> => {
    let child: Child;
    try {
      child = start(request, outcomes);
    } catch (error) {
      return {
        kind: "misconfigured",
        detail: `It cannot be started: ${whyNotStarted(program, error)}`,
      };
    }
    let stderr = "";
    const decoder = new TextDecoder();
    const pipes = [
      follow(child.stderr, (chunk) => {
        stderr = (stderr + decoder.decode(chunk, { stream: true })).slice(-STDERR_LENGTH);
      }),
      ...options.commandOutputToStderr ? [follow(child.stdout, printToStderr)] : [],
    ];
    const stdin = child.stdin.getWriter();
    let status: Awaited<Child["status"]> | null = null;
    try {
      request.startedCommand(child.pid);
      // A command need not read its input: its exit status is what counts.
      stdin.write(request.body).then(() => stdin.close()).catch(() => {});
      status = await within(timeoutMs(options), child.status);
    } finally {
      if (status === null) await endGroup(child);
      await within(PIPE_WAIT_MS, Promise.all(pipes.map(({ ended }) => ended)));
      for (const pipe of pipes) pipe.cancel();
      stdin.abort().catch(() => {});
    }

    const code = status && !status.signal ? status.code : null;
    if (code === 0) return outcomes.read(DELIVERED, redact);
    const cause = !status ? tooSlow(options, "exit") : status.signal ?? `Exit ${status.code}`;
    const said = redact(stderr).trim().slice(-(MAX_DETAIL_BYTES - 64));
    const kind = code === null ? "unknown" : listed.get(code) ?? KINDS[code] ?? "unknown";
    return outcomes.read({ kind, detail: said ? `${cause}: ${said}` : cause }, redact);
  };

  const send = (request: Request): Result | Promise<Result> => {
    if (/[\0\p{Surrogate}]/u.test(request.partition ?? "")) {
      return unfitPartition("a NUL or half a character", "SPOOLBOX_PARTITION");
    }
    const outcomes = new OutcomeFiles(request);
    return run(request, outcomes).finally(() => outcomes.remove());
  };

  return { identity: JSON.stringify(argv), label: `command ${program}`, carriesFiles: true, send };
}

/** A script that starts with `#!/bin/bsh` fails with ENOENT, as if it were missing itself. */
function whyNotStarted(program: string, error: unknown): string {
  const isThere = program.includes("/") && files.stat(program)?.kind === "file";
  return isThere && errnoOf(error) === "ENOENT"
    ? "its #! line names no program. Check that line, and that the file has no CRLF line ends"
    : messageOf(error);
}

function follow(
  stream: ReadableStream<Uint8Array>,
  use: (chunk: Uint8Array) => void,
): { ended: Promise<void>; cancel(): void } {
  const reader = stream.getReader();
  const read = async (): Promise<void> => {
    for (let chunk; (chunk = (await reader.read()).value);) use(chunk);
  };
  return { ended: read().catch(() => {}), cancel: () => void reader.cancel().catch(() => {}) };
}

/** Asks the whole group to end, then makes sure, and waits for its leader. */
async function endGroup(child: Child): Promise<void> {
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    spawn.signalGroup(child.pid, signal);
    await within(GRACE_MS, child.status);
  }
}
