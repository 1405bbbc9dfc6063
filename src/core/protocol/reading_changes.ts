/** Which changes to a route's options for its records could leak, lose or misread some. */
import { type SpoolboxError, usageError } from "../base/errors.ts";
import { dropsField } from "../base/json/dropper.ts";
import { keepsField } from "../base/json/keeper.ts";
import { STORED_RECORD_OPTIONS } from "../records/admission.ts";
import { addedField } from "../records/stages/addition.ts";
import { meaningOf } from "../records/stages/condition.ts";
import type { Reading, Settings } from "../store/route/route.ts";

/** Something that the route has been doing, and that a pass would stop. */
export interface Change {
  option: keyof Reading;
  does: string;
  /** What would keep it as it is. */
  flag: string;
  /** The pass gives another value, and has not just left the option out. */
  isDeliberate?: boolean;
  advice?: string;
}

/** @param isUsed Whether the route has taken in or skipped anything. */
type Rule = (last: Settings, given: Reading, isUsed: boolean) => Change[];

const flags = (name: string, values: readonly string[]): string =>
  values.map((value) => `--${name} '${value}'`).join(" ");

const adviceFor = ({ needs = [] }: Settings): string =>
  needs.every(({ isMet }) => isMet)
    ? ""
    : " That does not go back for what was skipped: to read it again, remove the route instead.";

const RULES: Rule[] = [
  ({ reading: { dropKeys = [] } }, given) =>
    dropKeys.filter((key) => !given.dropKeys?.some((k) => dropsField(k, key)))
      .map((key) => ({ option: "dropKeys", does: `dropping ${key}`, flag: `--drop-key ${key}` })),

  ({ reading: { idField }, idFieldIs }, given) => {
    // A field that no record has had is most likely a slip, and may be mended freely.
    const isMend = idFieldIs !== undefined && given.idField !== undefined;
    if (idField === undefined || given.idField === idField || isMend) return [];
    const does = `taking its ids from ${idField}`;
    return [{ option: "idField", does, flag: `--id-field ${idField}` }];
  },

  // One pass without either would send a partition's later records past those that wait.
  ({ reading: { partitionField: field } }, { partitionField: given }) => {
    if (field === undefined || given === field) return [];
    const [does, flag] = [`taking its partitions from ${field}`, `--partition-field ${field}`];
    return [{ option: "partitionField", does, flag, isDeliberate: given !== undefined }];
  },

  ({ reading: { holdOnPark } }, given) =>
    holdOnPark && !given.holdOnPark
      ? [{
        option: "holdOnPark",
        does: "holding what follows a parked record",
        flag: "--hold-on-park",
      }]
      : [],

  // A shorter list leaks nothing.
  (last, given) => {
    const { keepKeys } = last.reading;
    if (!keepKeys || given.keepKeys?.every((key) => keepsField(keepKeys, key))) return [];
    const [does, flag] = [`keeping only ${keepKeys.join(", ")}`, flags("keep-key", keepKeys)];
    const isDeliberate = given.keepKeys !== undefined;
    return [{ option: "keepKeys", does, flag, isDeliberate, advice: adviceFor(last) }];
  },

  // A condition less sends what was to stay here, and one more skips records for good.
  (last, { where: given = [] }, isUsed) => {
    const { where = [] } = last.reading;
    const lacks = (list: readonly string[]) => (text: string): boolean =>
      !list.some((other) => meaningOf(other) === meaningOf(text));
    const isDeliberate = given.some(lacks(where));
    if (isDeliberate ? !isUsed : !where.some(lacks(given))) return [];
    const [does, flag] = where.length > 0
      ? [`sending only records where ${where.join(" and ")}`, flags("where", where)]
      : ["sending every record", "no --where"];
    return [{ option: "where", does, flag, isDeliberate, advice: adviceFor(last) }];
  },

  // Another value, or another field, is harmless. A record sent without its host cannot get it back.
  ({ reading: { add = [] } }, given) =>
    add.filter((text) => !given.add?.some((other) => addedField(other) === addedField(text)))
      .map((text) => (
        { option: "add", does: `adding ${addedField(text)}`, flag: flags("add", [text]) }
      )),

  // `text` reads a JSON object as `jsonl` does, and is what a route is told to try.
  ({ reading: { input = "jsonl" } }, { input: given }, isUsed) => {
    const isDeliberate = given !== undefined;
    const isHarmless = isDeliberate && !isUsed || input === "jsonl" && given === "text";
    if ((given ?? "jsonl") === input || isHarmless) return [];
    return [{ option: "input", does: `reading ${input}`, flag: `--input ${input}`, isDeliberate }];
  },

  ({ reading: { multiline } }, { multiline: given }, isUsed) => {
    const isDeliberate = given !== undefined;
    if (multiline === undefined || given === multiline || isDeliberate && !isUsed) return [];
    const flag = flags("multiline", [multiline]);
    return [{ option: "multiline", does: "joining lines", flag, isDeliberate }];
  },
];

export function changesOf(last: Settings, given: Reading, isUsed: boolean): Change[] {
  return RULES.flatMap((rule) => rule(last, given, isUsed));
}

export function refusalOf(route: string, { does, flag, advice = "" }: Change): SpoolboxError {
  return usageError(
    `Route ${route} has been ${does}. Pass ${flag}, or --retarget to stop.${advice}`,
  );
}

/** Whether there is an option that a later pass must not forget. */
export function isRemembered(given: Reading): boolean {
  const { idField, dropKeys, keepKeys, where, add, input = "jsonl", multiline } = given;
  return input !== "jsonl" || given.holdOnPark === true ||
    [idField, given.partitionField, dropKeys, keepKeys, where, add, multiline].some((value) =>
      value?.length
    );
}

/** Every option for records: as given, and with whatever these changes would have lost. */
export function withForgotten(
  { reading }: Settings,
  given: Reading,
  changes: readonly Change[],
): Reading {
  const names = Object.keys(STORED_RECORD_OPTIONS) as (keyof Reading)[];
  const isForgotten = (name: keyof Reading): boolean => changes.some((c) => c.option === name);
  const next: Reading = Object.fromEntries(
    names.map((name) => [name, (isForgotten(name) ? reading : given)[name]]),
  );
  if (changes.length > 0) next.attachField ??= reading.attachField;
  if (isForgotten("dropKeys")) {
    next.dropKeys = [...new Set([...reading.dropKeys ?? [], ...given.dropKeys ?? []])];
  }
  return next;
}
