/** `no_field`: an option names a field that no record has had, which is most likely a slip. */
import { type Problem, problem, REMEDIES } from "../../base/problems.ts";
import { keepsField } from "../../base/json/keeper.ts";
import { addedField } from "../../records/stages/addition.ts";
import { needOf, parseCondition } from "../../records/stages/condition.ts";
import type { Needs } from "../../records/stages/where.ts";
import { needsOf, type Reading, type Route, type Settings } from "./route.ts";

/** What is stored and what was just seen, of the needs that `reading` has. */
export function knownNeeds(
  reading: Reading,
  stored: Settings["needs"],
  seen: Needs,
): Settings["needs"] {
  const known = needsOf(reading).flatMap((need) => {
    const isMet = seen.get(need) || (stored?.find((n) => n.need === need)?.isMet ?? seen.get(need));
    return isMet === undefined ? [] : { need, isMet };
  });
  return known.length > 0 ? known : undefined;
}

export function noFieldProblems(route: Route): Problem[] {
  return [...noIdProblems(route), ...missedProblems(route, route.readSettings().reading)];
}

/** For the needs that were looked for in vain, or may have been before the settings were lost. */
export function missedProblems(route: Route, reading: Reading, seen: Needs = new Map()): Problem[] {
  const needs = needsOf(reading);
  const last = needs.length > 0 && route.exists() ? route.readSettings() : null;
  const known = knownNeeds(reading, last?.needs, seen);
  const isMissed = (need: string): boolean =>
    !(known?.find((each) => each.need === need)?.isMet ?? !last?.isRemade);
  return unmetProblems(route, reading, needs.filter(isMissed));
}

export function unmetProblems(route: Route, reading: Reading, needs: readonly string[]): Problem[] {
  const { add = [], where = [] } = reading;
  return needs.map((need) => {
    const isAdded = where.map(parseCondition)
      .some((each) => needOf(each) === need && keepsField(add.map(addedField), each.field));
    const check = isAdded
      ? "--where judges a record as it was written, before --add gives it that field."
      : REMEDIES.no_field;
    const readAgain = route.exists() && route.readProgress().skipped
      ? " To read again what a slip has skipped, remove the route with " +
        `\`spoolbox route SPOOL ${route.name} --remove\`; what it has delivered then goes again too.`
      : "";
    const cause = `No record has had ${need}, so no file is deleted`;
    return problem(route.path, "no_field", cause, check + readAgain);
  });
}

export function noIdProblems(route: Route): Problem[] {
  const { idFieldIs, reading } = route.readSettings();
  const cause = `No record has had the --id-field ${reading.idField}, so no repeat is dropped`;
  return idFieldIs === "missing" ? [problem(route.path, "no_field", cause)] : [];
}
