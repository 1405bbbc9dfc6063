import { SpoolboxError, usageError } from "../../core/base/errors.ts";
import { asSpoolboxError, type Problem, problem } from "../../core/base/problems.ts";
import type { Seams } from "../../core/base/seams.ts";
import { plural } from "../../core/base/text.ts";
import { askToRead } from "../../core/protocol/reading.ts";
import type { PassReport } from "../../core/protocol/tally.ts";
import { StateDirectory } from "../../core/store/route/directory.ts";
import { Route } from "../../core/store/route/route.ts";
import { host } from "../../host/mod.ts";
import { type DrainOptions, drainWith } from "../../library/drain.ts";
import { checkMayFollow, Follower } from "../../library/follow/follower.ts";
import { cacheIfQuiet } from "../idle/write_cache.ts";
import type { Call, Command, Result } from "../input/command.ts";
import { teller } from "../output/follow_lines.ts";
import { passLines } from "../output/lines.ts";
import { ProgressLine } from "../output/progress.ts";
import { runEach } from "../output/routes.ts";
import { type Start, startRoutes } from "./start_routes.ts";

type Shared = Pick<DrainOptions, "signal" | "watch"> & Start;
type Drain = Call<"drain">;

export const drainCommand: Command<"drain"> = {
  name: "drain",
  summary: "Send what waits in the spool, in one bounded pass",
  operands: ["SPOOL"],
  usage: "(--to URL | --to file:PATH | --to - | -- COMMAND ARG...)",
  notes: `SPOOL is a directory, or one file. A record that may have arrived is parked, and never
sent again unless you pass --idempotent or use resolve. A command gets records on stdin,
and exits 0 if it took them, 75 if it took none and should be tried later, or 65 to reject.
It can answer for each record: see SPOOLBOX_KEYS and SPOOLBOX_OUTCOMES in the manual.
With --follow it makes a pass at each write, until SIGTERM or SIGINT.`,
  examples: [
    "spoolbox drain ./spool --to https://example.com/events",
    "spoolbox drain ./spool --to https://example.com/bulk --batch 1000 --idempotent",
    "spoolbox drain ./spool --to https://example.com/events --follow",
    "spoolbox drain app.log --to file:/srv/archive/app.jsonl",
    "spoolbox drain ./spool -- ./notify.sh",
  ],
  run: (call) =>
    call.values.follow
      ? followRoute(call, signalToStop(), {})
      : withSignals((shared) => drainRoute(call, shared)),
  async runRoutes(calls) {
    const follows = calls.some(({ values }) => values.follow);
    if (follows && !calls.every(({ values }) => values.follow)) {
      throw usageError("Only some routes have follow. Put it at the top, or pass --route NAME.");
    }
    if (follows) calls.forEach(({ options }) => checkMayFollow(options));
    const starts = await startRoutes(calls);
    const nameOf = (call: Drain): string => String(call.values.route);
    if (follows) {
      const signal = signalToStop();
      return await runEach(
        calls,
        (call) => followRoute(call, signal, starts.get(call) ?? {}, nameOf(call)),
      );
    }
    return await withSignals((shared) =>
      runEach(calls, (call) => drainRoute(call, { ...shared, ...starts.get(call) }, nameOf(call)))
    );
  },
};

/** One pass, which deletes nothing until the config's other routes have been told. */
async function passOf(
  seams: Seams,
  call: Drain,
  options: Partial<DrainOptions>,
  keep?: Parameters<typeof drainWith>[3],
): Promise<PassReport> {
  const deletes = options.deleteFinishedSeconds !== undefined;
  const held = deletes && !options.dryRun ? await tellSiblings(call) : [];
  const allowed = held.length > 0 ? { ...options, deleteFinishedSeconds: undefined } : options;
  const report = await drainWith(seams, call.operands[0]!, allowed, keep);
  report.problems.push(...held);
  return report;
}

/** @param route Its name, if it is one of several. */
async function followRoute(
  call: Drain,
  signal: AbortSignal,
  start: Start,
  route?: string,
): Promise<Result> {
  const options = { ...call.options, commandOutputToStderr: call.json };
  const tell = teller(route, !call.json ? null : options.to === "-" ? "stderr" : "stdout");
  let isFirst = true;
  const follower = new Follower(host, call.operands[0]!, options, {
    signal,
    tell,
    // One route whose disk is not mounted yet must not end the others.
    outlivesRefusal: route !== undefined,
    async pass(seams, changes, keep) {
      const from = options.from ?? (isFirst ? start.from : undefined);
      const report = await passOf(seams, call, { ...options, ...changes, from }, keep);
      if (isFirst && start.created) report.created = start.created;
      isFirst = false;
      return report;
    },
  });
  const report = await follower.run();
  // With no signal, it was ended by a broken pipe or by its route's removal.
  return { report, exitStatus: signal.aborted && !follower.removal ? 0 : 1 };
}

async function drainRoute(call: Drain, shared: Shared, route?: string): Promise<Result> {
  const { created, ...given } = shared;
  const options = { ...given, ...call.options, commandOutputToStderr: call.json };
  const deletes = options.deleteFinishedSeconds !== undefined;
  const pass = (seams: Seams): Promise<PassReport> => drainWith(seams, call.operands[0]!, options);
  const report = await passOf(host, call, options);
  if (created) report.created = created;
  // A file may become old enough to delete while nothing changes, and an idle tick would miss that.
  if (["done", "waiting"].includes(report.status) && !deletes && !options.dryRun) {
    const jsonGoesTo = options.to === "-" ? "stderr" : "stdout";
    await cacheIfQuiet(Deno.args, call.json ? jsonGoesTo : null, pass);
  }
  const { wouldSend, wouldPark, exitStatus } = report;
  const stdout = wouldSend === undefined ? [] : [
    `${route ? `${route}: ` : ""}would send ${plural(wouldSend, "record")}, and park ${wouldPark}` +
    (report.skipped ? `; would skip ${report.skipped}` : ""),
  ];
  return { report, stdout, stderr: passLines(report, route), exitStatus };
}

/** Before anything is deleted, each of the config's routes is told what it is now to read. */
async function tellSiblings({ operands: [spool], values, siblings }: Call): Promise<Problem[]> {
  const held: Problem[] = [];
  const stateAt = (path: unknown): StateDirectory =>
    new StateDirectory(host, spool!, path?.toString());
  for (const { name, value } of siblings.filter(({ name }) => name !== values.route)) {
    const state = stateAt(values.state);
    if (stateAt(value("state")).path !== state.path) {
      const message = `Route ${name} reads this spool with another state, so its files cannot ` +
        "be deleted safely. Give the routes one state, or take out delete-finished.";
      throw new SpoolboxError("config", message);
    }
    try {
      await new Route(state, name).open((route) => askToRead(route, value("include") as string[]));
    } catch (error) {
      const cause = `No file is deleted until route ${name} is mended`;
      held.push(problem(state.path, "not_deleted", cause, asSpoolboxError(error).message));
    }
  }
  return held;
}

/** The first signal lets requests in flight finish. The second is a kill, which is safe too. */
function onSignals(stop: () => void): void {
  let isStopping = false;
  for (const [name, number] of [["SIGINT", 2], ["SIGTERM", 15]] as const) {
    Deno.addSignalListener(name, () => {
      if (isStopping) Deno.exit(128 + number);
      isStopping = true;
      stop();
    });
  }
}

function signalToStop(): AbortSignal {
  const stopping = new AbortController();
  onSignals(() => stopping.abort());
  return stopping.signal;
}

async function withSignals(run: (shared: Shared) => Promise<Result>): Promise<Result> {
  const signal = { aborted: false };
  onSignals(() => signal.aborted = true);
  const progress = Deno.stderr.isTerminal() ? new ProgressLine() : null;
  try {
    return await run({ signal, watch: progress?.watch });
  } finally {
    progress?.stop();
  }
}
