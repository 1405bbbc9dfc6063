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

/** Refuses a pass that would leak a dropped key, or send the repeats of an id. */
function checkReading({ name }: Route, settings: Settings, given: Given): void {
  if (given.retarget) return;
  const { dropKeys = [], idField } = settings.reading;
  const forgotten = dropKeys.find((key) => !given.dropKeys?.some((k) => dropsField(k, key)));
  if (forgotten !== undefined) {
    throw usageError(
      `Route ${name} has been dropping ${forgotten}. Pass --drop-key ${forgotten}, or --retarget to stop.`,
    );
  }
  // A field that no record has had is most likely a slip, and may be mended freely.
  const isMend = settings.idFieldIs !== undefined && given.idField !== undefined;
  if (idField !== undefined && given.idField !== idField && !isMend) {
    throw usageError(
      `Route ${name} takes its ids from ${idField}. Pass --id-field ${idField}, or --retarget to stop.`,
    );
  }
}

/** @param records How many of this pass's records were with the id field, and without. */
export function keepReading(
  route: LockedRoute,
  given: Given,
  records: { with: number; without: number },
): void {
  const last = route.readSettings();
  checkReading(route, last, given);
  const onRewrite = given.onRewrite ?? last.reading.onRewrite;
  let { idFieldIs } = last;
  if (given.idField !== last.reading.idField) idFieldIs = "untried";
  if (idFieldIs && records.without > 0) idFieldIs = "missing";
  if (given.idField === undefined || records.with > 0) idFieldIs = undefined;
  route.updateSettings({ reading: readingOf({ ...given, onRewrite }), idFieldIs });
}

export function noFieldProblems(
  route: Route,
  { idFieldIs, reading }: Settings = route.readSettings(),
): Problem[] {
  const cause = `No record has had the --id-field ${reading.idField}, so no repeat is dropped`;
  return idFieldIs === "missing" ? [problem(route.path, "no_field", cause)] : [];
}
