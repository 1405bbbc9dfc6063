/** `recover`, and with `--accept-damage` the way out of each damaged file. */
import { basename, dirname } from "@std/path";
import * as z from "zod/mini";
import { sweepStore } from "../../attach/bundle_store.ts";
import { SpoolboxError, usageError } from "../../base/errors.ts";
import { removeIfThere, syncPath } from "../../base/io.ts";
import type { Problem } from "../../base/problems.ts";
import { parseLine, splitLine } from "../../base/sealed.ts";
import type { Seams } from "../../base/seams.ts";
import { decode, plural } from "../../base/text.ts";
import type { FileOptions } from "../../files/spool.ts";
import { recoverRoute } from "../../protocol/recover.ts";
import { type PassReport, Tally } from "../../protocol/tally.ts";
import type { RecordOptions } from "../../records/admission.ts";
import { logDecision } from "../../store/audit.ts";
import {
  findRoute,
  type From,
  makeParts,
  type RouteOptions,
  startingProgress,
} from "../../store/open.ts";
import { parkedFileNames, parseParkedLine, readParked, writeParked } from "../../store/parked.ts";
import { runPath } from "../../store/receipts/receipt_run.ts";
import { EMPTY_RECEIPTS, Receipts, RECEIPTS_INDEX } from "../../store/receipts/receipts.ts";
import { restoredProblems } from "../../store/route/restored.ts";
import { type LockedRoute, newSettings, readingAs, type Route } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import {
  acknowledgeGaps,
  endRefusals,
  forgetAcknowledged,
  isWarningPath,
} from "../../store/warnings.ts";
import { examineHistory, examineRoute, noting } from "../common/examine.ts";
import { answerRestored, keepLaterBatches, lastNumberUsed, readingFor } from "./answer_restored.ts";
import { keepAside, repairBatch, repairMarks } from "./repair_batch.ts";

/** Options of `recover`. Files and records are by default read as the last pass did. */
export interface RecoverOptions extends RouteOptions, FileOptions, Omit<RecordOptions, "check"> {
  /** Set damaged state aside, and park what may have been sent. */
  acceptDamage?: boolean | undefined;
  /** End the warnings about past gaps and refused drains. */
  acknowledge?: boolean | undefined;
  /** For a state that is a copy: whether it was only `moved`, or an older one was `restored`. */
  stateWas?: "moved" | "restored" | undefined;
  /** Where to go on from if the cursor is damaged. `start` sends everything again. */
  from?: From | undefined;
}

/** What `recover` did. */
export interface RecoverReport extends PassReport {
  /** The damaged files that were replaced, and what that cost. */
  repairs: { path: string; result: string }[];
}

export async function recover(
  seams: Seams,
  spool: string,
  options: RecoverOptions,
): Promise<RecoverReport> {
  const found = findRoute(seams, spool, options);
  const { state } = found;
  const tally = new Tally(found);
  const repairs: RecoverReport["repairs"] = [];
  let isBusy = false;
  await tally.attempt(async () => {
    if (options.acceptDamage && state.exists()) repairs.push(...repairLayout(found));
    if (state.exists()) state.checkFormat();
    await sweepStore(state);
    await found.open(async (route) => {
      isBusy = route.anotherDrainRuns();
      // Options that are to be refused must change nothing first.
      noting([], () => readingFor(route, options));
      if (options.acceptDamage) route.upgradeFormat();
      const copied = (): Problem[] => noting([], () => restoredProblems(route)) ?? [];
      if (options.stateWas && copied().length > 0) keepLaterBatches(route, options.stateWas);
      // One repair can bring another file's damage to light, so look again after each.
      for (let damage: Problem[]; (damage = findDamage(route)).length > 0;) {
        // Other repairs need the settings, and then the cursor.
        const paths = damage.map(({ path }) => path);
        const path = [route.settingsPath, route.cursorPath].find((first) =>
          paths.includes(first)
        ) ?? paths[0]!;
        const isRepeat = repairs.some((repair) => repair.path === path);
        if (!options.acceptDamage || isRepeat) {
          return tally.report([...options.stateWas ? [] : copied(), ...damage]);
        }
        if (isBusy) throw new SpoolboxError("busy", "A drain is running. Let it end first.", 1);
        repairs.push({ path, result: await repair(route, path, options) });
      }
      if (repairs.length > 0) logDecision(route, "accept-damage", { from: options.from, repairs });
      if (copied().length > 0) {
        if (!options.stateWas) return tally.report(copied());
        await answerRestored(route, tally, options.stateWas, options);
      }
      if (options.acknowledge) {
        route.upgradeFormat();
        const { gaps } = route.readProgress();
        logDecision(route, "acknowledge", { gaps });
        acknowledgeGaps(route, gaps.count);
      }
      const reading = readingFor(route, { ...options, stateWas: undefined });
      await recoverRoute(route, tally, { ...options, ...reading, givesUp: options.acceptDamage });
    });
    if (options.acknowledge) await endRefusals(found);
  });
  tally.worked ||= repairs.length > 0;
  return { ...tally.conclude(isBusy && !tally.worked ? "busy" : undefined), repairs };
}

function findDamage(route: LockedRoute): Problem[] {
  const found = examineRoute(route, undefined);
  examineHistory(route, found);
  for (const name of parkedFileNames(route)) noting(found.damage, () => readParked(route, name));
  // Marks are repaired against the parked records, so those come first.
  return found.damage.reverse();
}

/** What has to be there before the route can even be locked. */
function repairLayout(route: Route): RecoverReport["repairs"] {
  const { state, seams: { files } } = route;
  const damage: Problem[] = [];
  noting(damage, () => state.checkFormat());
  if (damage.length > 0) state.writeFormat();
  const missing = route.exists() ? route.missingParts() : [];
  makeParts(files, route.path, missing);
  if (missing.length > 0) syncPath(files, route.path);
  return [...damage.map(({ path }) => path), ...missing.map((name) => `${route.path}/${name}`)]
    .map((path) => ({ path, result: "Made anew" }));
}

/** Keeps a copy under `damaged/`, replaces the file, and says what that cost. */
async function repair(route: LockedRoute, path: string, options: RecoverOptions): Promise<string> {
  const { files } = route.seams;
  if (path === route.cursorPath && !options.from) {
    throw usageError(
      `${path} is damaged, so spoolbox cannot tell what has been sent. Add --from end to skip ` +
        "all that is in the spool now, or --from start to send all of it again.",
    );
  }
  const name = basename(path);
  const bytes = keepAside(route, path);
  if (path === route.cursorPath) return await repairCursor(route, options);
  if (name.endsWith(".batch")) return await repairBatch(route, parseInt(name), bytes);
  if (name.endsWith(".marks")) return repairMarks(route, parseInt(name), bytes);
  if (name.endsWith(".parked")) return repairParked(route, name, bytes);
  if (path === route.settingsPath) {
    // It may have been asked to read any file.
    const otherIncludes = options.include?.length ? undefined : [["**"]];
    route.writeSettings({ ...newSettings(route.seams, options), otherIncludes, isRemade: true });
    return "The route is unbound: the next drain binds it";
  }
  if (dirname(path) === route.directory("receipts")) return repairReceipts(route, path);
  removeIfThere(files, path);
  syncPath(files, dirname(path));
  if (isWarningPath(route, path)) return "What it said of refused drains or past gaps is forgotten";
  return name.endsWith(".log")
    ? "The audit log goes on without it"
    : "The scope has no grants until `spoolbox scope` is run again";
}

async function repairCursor(route: LockedRoute, options: RecoverOptions): Promise<string> {
  const { from } = options;
  const reading = readingAs(options, route.readSettings().reading);
  const spool = spoolOf(route, reading);
  const batch = lastNumberUsed(route);
  // The new cursor would hide that this is a copy, whose waiting records may have been sent.
  const isCopy = options.stateWas === "restored" ||
    !!noting([], () => restoredProblems(route))?.length;
  forgetAcknowledged(route);
  route.writeProgress({
    ...await startingProgress(spool, from),
    batch,
    isHalfAnswered: isCopy || undefined,
  });
  return from === "end"
    ? "What is in the spool now is skipped"
    : "What is in the spool now will be sent again";
}

function repairParked(route: LockedRoute, name: string, bytes: Uint8Array): string {
  const [first, rest] = splitLine(bytes.map((byte) => byte === 0 ? 0x0a : byte));
  const details = parseLine(decode(first), z.object({ details: z.array(z.string()) }))?.details;
  const lines = decode(rest).split("\n").slice(0, -1);
  const records = lines.flatMap((line) => parseParkedLine(line, details ?? []) ?? []);
  const warned = (detail: string): string =>
    `Its file was damaged, so check its bytes. ${detail}`.trim();
  writeParked(route, name, records.map((record) => ({ ...record, detail: warned(record.detail) })));
  return `${plural(records.length, "parked record")} could be saved; any others are lost`;
}

function repairReceipts(route: LockedRoute, path: string): string {
  if (path.endsWith(RECEIPTS_INDEX)) {
    new Receipts(route, EMPTY_RECEIPTS).save();
    return "The count of delivered records starts again, and earlier ids no longer deduplicate";
  }
  const { index } = new Receipts(route);
  const runs = index.runs.filter((run) => runPath(route, run) !== path);
  new Receipts(route, { ...index, runs }).save();
  return "The ids that it held no longer deduplicate";
}
