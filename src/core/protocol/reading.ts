/** A route remembers how it reads: a pass by hand that lacks cron's `--drop-key` would leak. */
import { usageError } from "../base/errors.ts";
import { dropsField } from "../base/json/dropper.ts";
import { type Problem, problem } from "../base/problems.ts";
import { Patterns } from "../files/names.ts";
import {
  type LockedRoute,
  type Reading,
  readingOf,
  type Route,
  type Settings,
} from "../store/route/route.ts";

type Given = Reading & { retarget?: boolean | undefined };

/** What a pass has done so far. */
interface Done {
  /** Whether it is about to move the cursor. */
  moves: boolean;
  hasRead: boolean;
  /** How many of its records were with the id field, and without. */
  with: number;
  without: number;
}

/** The stored options that a pass lacks, so that it would leak a key or send the repeats of an id. */
function leftOut(last: Settings, given: Given): { does: string; flag: string }[] {
  const { dropKeys = [], idField } = last.reading;
  const left = dropKeys.filter((key) => !given.dropKeys?.some((k) => dropsField(k, key)))
    .map((key) => ({ does: `dropping ${key}`, flag: `--drop-key ${key}` }));
  if (forgetsIdField(last, given)) {
    left.push({ does: `taking its ids from ${idField}`, flag: `--id-field ${idField}` });
  }
  return left;
}

function forgetsIdField({ reading: { idField }, idFieldIs }: Settings, given: Given): boolean {
  // A field that no record has had is most likely a slip, and may be mended freely.
  const isMend = idFieldIs !== undefined && given.idField !== undefined;
  return idField !== undefined && given.idField !== idField && !isMend;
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

/** An idle pass stores the options that it adds, and keeps those that it forgets. */
export function keepReading(route: LockedRoute, given: Given, done: Done): Problem[] {
  const last = route.readSettings();
  const left = leftOut(last, given);
  const forgotten = given.retarget ? undefined : left[0];
  if (forgotten && done.moves) {
    askToRead(route, given.include);
    const { does, flag } = forgotten;
    throw usageError(`Route ${route.name} has been ${does}. Pass ${flag}, or --retarget to stop.`);
  }
  const { idField, attachField, dropKeys } = forgotten ? withForgotten(last, given) : given;
  const lacksInclude = !done.hasRead && !given.include?.length && !given.retarget;
  const { include } = lacksInclude ? last.reading : given;
  const onRewrite = given.onRewrite ?? last.reading.onRewrite;
  const rest = done.moves ? given : last.reading;
  const reading = readingOf({ ...rest, include, onRewrite, idField, attachField, dropKeys });
  const next = withReading(last, reading, given.include);
  if (next.idFieldIs && done.without > 0) next.idFieldIs = "missing";
  if (done.with > 0) next.idFieldIs = undefined;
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

function withForgotten(last: Settings, given: Given): Reading {
  const { reading } = last;
  const keys = new Set([...reading.dropKeys ?? [], ...given.dropKeys ?? []]);
  return {
    idField: forgetsIdField(last, given) ? reading.idField : given.idField,
    attachField: given.attachField ?? reading.attachField,
    dropKeys: keys.size > 0 ? [...keys] : reading.dropKeys,
  };
}

/** The settings of a route that now reads in this way. */
export function withReading(last: Settings, reading: Reading, ...asked: Include[]): Settings {
  const { idField, include } = reading;
  const isNew = idField !== last.reading.idField;
  const idFieldIs = idField === undefined ? undefined : isNew ? "untried" : last.idFieldIs;
  return { ...last, reading, idFieldIs, otherIncludes: besides(include, last, ...asked) };
}

export function noFieldProblems(
  route: Route,
  { idFieldIs, reading }: Settings = route.readSettings(),
): Problem[] {
  const cause = `No record has had the --id-field ${reading.idField}, so no repeat is dropped`;
  return idFieldIs === "missing" ? [problem(route.path, "no_field", cause)] : [];
}
