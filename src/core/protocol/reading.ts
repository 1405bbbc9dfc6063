/** A route remembers how it reads: a pass by hand that lacks cron's `--drop-key` would leak. */
import { SpoolboxError } from "../base/errors.ts";
import { type Problem, problem } from "../base/problems.ts";
import { Patterns } from "../files/names.ts";
import { parseAdditions } from "../records/stages/addition.ts";
import { checkRemoval } from "../records/stages/removal.ts";
import type { Needs } from "../records/stages/where.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import {
  type LockedRoute,
  newRemoval,
  type Reading,
  readingOf,
  type Route,
  type Settings,
} from "../store/route/route.ts";
import { knownNeeds } from "../store/route/no_field.ts";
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

/** Runs a pass. One that is refused, for whatever cause, still shows what the route is to read. */
export async function askingIfRefused<T>(
  route: Route,
  include: Include,
  pass: () => Promise<T>,
): Promise<T> {
  try {
    return await pass();
  } catch (error) {
    if (error instanceof SpoolboxError && error.exitStatus === 2) {
      await route.open((locked) => askToRead(locked, include));
    }
    throw error;
  }
}

export function includeFlags(include: readonly string[]): string {
  return include.map((pattern) => `--include '${pattern}'`).join(" ") || "the default patterns";
}

function changesFor(route: Route, last: Settings, given: Given): Change[] {
  const { batch, skipped } = route.readProgress();
  return changesOf(last, given, !last.isRemade && (batch > 0 || skipped !== undefined));
}

/** Refuses options that are each sound, but of which one removes a field that another needs. */
function checkTogether(reading: Reading): void {
  checkRemoval(reading);
  parseAdditions(reading.add ?? [], reading.dropKeys ?? []);
}

/**
 * Throws if the pass is refused, and else gives what it would stop doing. An option that is only
 * left out does no harm until something is read.
 */
export function checkReading(route: Route, given: Given, moves: boolean): Change[] {
  const last = route.readSettings();
  const changes = changesFor(route, last, given);
  if (given.retarget) return changes;
  const refused = changes.find(({ isDeliberate }) => moves || isDeliberate);
  if (refused) throw refusalOf(route.name, refused);
  checkTogether(withForgotten(last, given, changes));
  return changes;
}

/** An idle pass stores the options that it adds, and keeps those that it forgets. */
export function keepReading(route: LockedRoute, given: Given, done: Done): Problem[] {
  const last = route.readSettings();
  const left = checkReading(route, given, done.moves);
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
  next.needs = knownNeeds(reading, last.needs, done.needs);
  route.updateSettings(given.retarget ? { ...next, otherIncludes: undefined } : next);
  if (newRemoval(last.reading, reading)) new Receipts(route).eraseResults();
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

/** The settings of a route that now reads in this way. */
export function withReading(last: Settings, reading: Reading, ...asked: Include[]): Settings {
  const { idField, include } = reading;
  const isNew = idField !== last.reading.idField;
  const idFieldIs = idField === undefined ? undefined : isNew ? "untried" : last.idFieldIs;
  return { ...last, reading, idFieldIs, otherIncludes: besides(include, last, ...asked) };
}
