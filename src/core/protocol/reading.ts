/** A route remembers how it reads: a pass by hand that lacks cron's `--drop-key` would leak. */
import { usageError } from "../base/errors.ts";
import { dropsField } from "../base/json/dropper.ts";
import { type Problem, problem } from "../base/problems.ts";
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
function leftOut({ reading, idFieldIs }: Settings, given: Given): { does: string; flag: string }[] {
  const { dropKeys = [], idField } = reading;
  const left = dropKeys.filter((key) => !given.dropKeys?.some((k) => dropsField(k, key)))
    .map((key) => ({ does: `dropping ${key}`, flag: `--drop-key ${key}` }));
  // A field that no record has had is most likely a slip, and may be mended freely.
  const isMend = idFieldIs !== undefined && given.idField !== undefined;
  if (idField !== undefined && given.idField !== idField && !isMend) {
    left.push({ does: `taking its ids from ${idField}`, flag: `--id-field ${idField}` });
  }
  return left;
}

/** An idle pass stores the options that it adds, and keeps those that it forgets. */
export function keepReading(route: LockedRoute, given: Given, done: Done): Problem[] {
  const last = route.readSettings();
  const left = leftOut(last, given);
  const forgotten = given.retarget ? undefined : left[0];
  if (forgotten && done.moves) {
    const { does, flag } = forgotten;
    throw usageError(`Route ${route.name} has been ${does}. Pass ${flag}, or --retarget to stop.`);
  }
  const { idField, attachField, dropKeys } = forgotten ? last.reading : given;
  const lacksInclude = !done.hasRead && !given.include?.length && !!last.reading.include?.length;
  const { include } = lacksInclude ? last.reading : given;
  const onRewrite = given.onRewrite ?? last.reading.onRewrite;
  const rest = done.moves ? given : last.reading;
  const reading = readingOf({ ...rest, include, onRewrite, idField, attachField, dropKeys });
  let { idFieldIs } = last;
  if (idField !== last.reading.idField) idFieldIs = "untried";
  if (idFieldIs && done.without > 0) idFieldIs = "missing";
  if (idField === undefined || done.with > 0) idFieldIs = undefined;
  route.updateSettings({ reading, idFieldIs, lacksInclude: lacksInclude || undefined });
  return (forgotten ? [] : left).map(({ does, flag }) =>
    problem(
      route.path,
      "retargeted",
      `It has stopped ${does}, since --retarget came without ${flag}`,
    )
  );
}

export function noFieldProblems(
  route: Route,
  { idFieldIs, reading }: Settings = route.readSettings(),
): Problem[] {
  const cause = `No record has had the --id-field ${reading.idField}, so no repeat is dropped`;
  return idFieldIs === "missing" ? [problem(route.path, "no_field", cause)] : [];
}
