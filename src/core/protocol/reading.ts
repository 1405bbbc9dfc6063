/** A route remembers how it reads: a pass by hand that lacks cron's `--drop-key` would leak. */
import type { SpoolboxError } from "../base/errors.ts";
import { type Problem, problem, REMEDIES } from "../base/problems.ts";
import { Patterns } from "../files/names.ts";
import { needOf, parseCondition } from "../records/stages/condition.ts";
import type { Needs } from "../records/stages/where.ts";
import {
  type LockedRoute,
  type Reading,
  readingOf,
  type Route,
  type Settings,
  unmetNeeds,
} from "../store/route/route.ts";
import { type Change, changesOf, refusalOf, withForgotten } from "./reading_changes.ts";

type Given = Reading & { retarget?: boolean | undefined };

/** What a pass has done so far. */
interface Done {
  /** Whether it is about to move the cursor. */
  moves: boolean;
  hasRead: boolean;
  /** How many of its records were with the id field, and without. */
  with: number;
  without: number;
  needs: Needs;
}

type Include = Reading["include"];

/** Those of the route's patterns, and of `more`, that `include` does not have. None is the default. */
function besides(include: Include, last: Settings, ...more: Include[]): Settings["otherIncludes"] {
  const covers = (wide: Include = [], narrow: Include = []): boolean =>
    narrow.length === 0 ? wide.length === 0 : narrow.every((pattern) => wide.includes(pattern));
  const others: NonNullable<Include>[] = [];
  for (const each of [...last.otherIncludes ?? [], last.reading.include, ...more]) {
    if (![include, ...others].some((known) => covers(known, each))) others.push(each ?? []);
  }
  return others.length > 0 ? others : undefined;
}

/** From now on, no other route deletes such a file before this one has read it. */
export function askToRead(route: LockedRoute, include: Include): void {
  // A pattern that is refused must not be stored.
  Patterns.forDirectory(include ?? []);
  const last = route.readSettings();
  route.updateSettings({ otherIncludes: besides(last.reading.include, last, include) });
}

export function includeFlags(include: readonly string[]): string {
  return include.map((pattern) => `--include '${pattern}'`).join(" ") || "the default patterns";
}

function changesFor(route: Route, last: Settings, given: Given): Change[] {
  const { batch, skipped } = route.readProgress();
  return changesOf(last, given, !last.isRemade && (batch > 0 || skipped !== undefined));
}

/** An option that is only left out does no harm until something is read. */
function refusalFor(
  route: Route,
  changes: readonly Change[],
  { retarget }: Given,
  moves: boolean,
): SpoolboxError | null {
  const refused = !retarget && changes.find(({ isDeliberate }) => moves || isDeliberate);
  return refused ? refusalOf(route.name, refused) : null;
}

/** Throws as `keepReading` would. */
export function checkReading(route: Route, given: Given, moves: boolean): void {
  const refusal = refusalFor(route, changesFor(route, route.readSettings(), given), given, moves);
  if (refusal) throw refusal;
}

/** An idle pass stores the options that it adds, and keeps those that it forgets. */
export function keepReading(route: LockedRoute, given: Given, done: Done): Problem[] {
  const last = route.readSettings();
  const left = changesFor(route, last, given);
  const refusal = refusalFor(route, left, given, done.moves);
  if (refusal) {
    askToRead(route, given.include);
    throw refusal;
  }
  const ofRecords = withForgotten(last, given, given.retarget ? [] : left);
  const lacksInclude = !done.hasRead && !given.include?.length && !given.retarget;
  const { include } = lacksInclude ? last.reading : given;
  const onRewrite = given.onRewrite ?? last.reading.onRewrite;
  const rest = done.moves ? given : last.reading;
  const reading = readingOf({ ...rest, include, onRewrite, ...ofRecords });
  const next = withReading(last, reading, given.include);
  if (next.idFieldIs && done.without > 0) next.idFieldIs = "missing";
  if (done.with > 0) next.idFieldIs = undefined;
  if (done.hasRead) next.isRemade = undefined;
  next.whereNeeds = withNeeds(next, done.needs);
  route.updateSettings(given.retarget ? { ...next, otherIncludes: undefined } : next);
  if (!given.retarget) return [];
  const narrowed = (next.otherIncludes ?? [])
    .map((other) => ({ does: "keeping some files from deletion", flag: includeFlags(other) }));
  return [...left, ...narrowed].map(({ does, flag }) =>
    problem(
      route.path,
      "retargeted",
      `It has stopped ${does}, since --retarget came without ${flag}`,
    )
  );
}

/** It forgets the needs of conditions that the route no longer has. */
function withNeeds({ reading, whereNeeds = [] }: Settings, seen: Needs): Settings["whereNeeds"] {
  const needs = new Set(reading.where?.map((text) => needOf(parseCondition(text))));
  const known = [...needs].flatMap((need) => {
    const isMet = whereNeeds.find((each) => each.need === need)?.isMet;
    return isMet === undefined && !seen.has(need)
      ? []
      : { need, isMet: isMet === true || seen.get(need) === true };
  });
  return known.length > 0 ? known : undefined;
}

/** The settings of a route that now reads in this way. */
export function withReading(last: Settings, reading: Reading, ...asked: Include[]): Settings {
  const { idField, include } = reading;
  const isNew = idField !== last.reading.idField;
  const idFieldIs = idField === undefined ? undefined : isNew ? "untried" : last.idFieldIs;
  return { ...last, reading, idFieldIs, otherIncludes: besides(include, last, ...asked) };
}

export function noFieldProblems(route: Route): Problem[] {
  const settings = route.readSettings();
  return [...noIdProblems(route, settings), ...unmetProblems(route, unmetNeeds(settings))];
}

export function unmetProblems(route: Route, needs: readonly string[]): Problem[] {
  const remedy = `${REMEDIES.no_field} To read again what a slip has skipped, remove the route ` +
    `with \`spoolbox route SPOOL ${route.name} --remove\`.`;
  return needs.map((need) =>
    problem(route.path, "no_field", `No record has had ${need}, so no file is deleted`, remedy)
  );
}

export function noIdProblems(
  route: Route,
  { idFieldIs, reading }: Settings = route.readSettings(),
): Problem[] {
  const cause = `No record has had the --id-field ${reading.idField}, so no repeat is dropped`;
  return idFieldIs === "missing" ? [problem(route.path, "no_field", cause)] : [];
}
