/** What an option's value may be. JavaScript callers have no types, and a typo must not be ignored. */
import { usageError } from "../../base/errors.ts";
import { suggestion } from "../../base/suggestion.ts";
import { fieldFault } from "../../base/json/field.ts";

/** A kind of value that only a program can give, such as a function. */
export interface Kind {
  /** It ends the sentence "It must be". */
  what: string;
  fits(value: unknown): boolean;
  /** What the command line gives in its place; text by default. */
  writtenAs?: "path";
}

export type ValueType =
  | "flag"
  | "text"
  | "path"
  /** A FIELD, such as `meta.id`. */
  | "field"
  /** A whole number. */
  | "count"
  /** Any number. */
  | "rate"
  | "size"
  | "age"
  /** A list of HTTP statuses or exit codes. */
  | "codes"
  /** One of these words. */
  | readonly string[];

export interface Rule {
  type: ValueType | Kind;
  /** Its value is a list of that type. */
  repeats?: true;
  /** It must be above 0. */
  positive?: true;
  max?: number;
  required?: true;
  /** Without it, only a program can give the option. */
  help?: string;
  /** These two are needed only if they do not follow, as `--max-age AGE` does from `maxAgeSeconds`. */
  name?: string;
  value?: string;
  heading?: string;
}

type TypeFor<V> = [V] extends [boolean] ? "flag"
  : [V] extends [number] ? "count" | "rate" | "size" | "age"
  : [V] extends [string] ? string extends V ? "text" | "path" | "field" : readonly V[]
  : [V] extends [readonly number[]] ? "codes"
  : Kind;

type RuleFor<V> = [V] extends [readonly string[]] ? { type: TypeFor<string> | Kind; repeats: true }
  : { type: TypeFor<V>; repeats?: never };

/** A rule of the right type for each member of the interface `T`, and no other. */
export type Rules<T> = {
  [K in keyof T]-?:
    & Rule
    & RuleFor<NonNullable<T[K]>>
    & (undefined extends T[K] ? { required?: never } : { required: true });
};

/** As in `--name`, and in a config file. */
export function nameOf(key: string, { name }: Rule): string {
  return name ?? key.replace(/Seconds$/, "").replace(/[A-Z]/g, "-$&").toLowerCase();
}

/** Puts options under a heading of `drain --help`. */
export function under<T extends Record<string, Rule>>(heading: string, rules: T): T {
  for (const rule of Object.values(rules)) rule.heading = heading;
  return rules;
}

export function hasMethod(value: unknown, name: PropertyKey): boolean {
  return typeof Reflect.get(Object(value), name) === "function";
}

export const FUNCTION: Kind = { what: "a function", fits: (value) => typeof value === "function" };

/** The rest of a sentence that starts with the option's name, or null. It never quotes a secret. */
export function valueFault(rule: Rule, value: unknown): string | null {
  const { type } = rule;
  const names = commaList(rule, value);
  if (names) return `names one field. Write ${JSON.stringify(names)}.`;
  if (typeof type === "object") {
    if ("fits" in type) return type.fits(value) ? null : `must be ${type.what}.`;
    if (typeof value === "string" && type.includes(value)) return null;
    const hint = typeof value === "string" ? suggestion(value, type) : "";
    return `must be one of ${type.join(", ")}.${hint}`;
  }
  switch (type) {
    case "flag":
      return typeof value === "boolean" ? null : "must be true or false.";
    case "text":
    case "path":
    case "field":
      if (typeof value !== "string") return "must be text.";
      if (value === "") return "must not be empty.";
      if (type === "path" && value.includes("\0")) return "must not hold a NUL.";
      return type === "field" ? fieldFault(value) : null;
    case "codes":
      return Array.isArray(value) && value.every(isFailureCode)
        ? null
        : "must list failures, such as 500,502.";
    case "count":
    case "size":
      return Number.isSafeInteger(value) ? rangeFault(rule, value) : "must be a whole number.";
    case "rate":
    case "age":
      return Number.isFinite(value) ? rangeFault(rule, value) : "must be a number.";
  }
}

function isFailureCode(code: unknown): boolean {
  return typeof code === "number" && Number.isInteger(code) && code > 0 && code < 600 &&
    Math.floor(code / 100) !== 2;
}

function rangeFault({ positive, max = Infinity }: Rule, value: unknown): string | null {
  const number = Number(value);
  if (positive && number <= 0) return "must be above 0.";
  if (number < 0) return "must be 0 or more.";
  return number > max ? `must be at most ${max}.` : null;
}

/** The names in `a,b`, if that was meant as a list of fields. */
export function commaList({ type, repeats }: Rule, value: unknown): string[] | null {
  if (type !== "field" || !repeats || typeof value !== "string" || !value.includes(",")) {
    return null;
  }
  return value.split(",").map((name) => name.trim()).filter(Boolean);
}

/** Throws unless an argument of the function `caller` is of its type. */
export function checkArgument(caller: string, name: string, rule: Rule, value: unknown): void {
  const fault = valueFault(rule, value);
  if (fault) throw usageError(`${caller}: ${name} ${fault}`);
}

/** Throws unless every option has a rule, and keeps it. One that is `undefined` is not given. */
export function checkRules<T>(
  caller: string,
  rules: Rules<T> & Record<string, Rule>,
  options: unknown,
  hintFor: (key: string) => string = () => "",
): asserts options is T {
  // The entries of a Map, and the options inside a Promise, would go unseen.
  if (Object.prototype.toString.call(options) !== "[object Object]") {
    throw usageError(`${caller}: the options must be a plain object.`);
  }
  const given: Record<string, unknown> = Object(options);
  const keys = Object.keys(rules);
  for (const key in given) {
    if (keys.includes(key)) continue;
    const hint = hintFor(key) || suggestion(key, keys) || ` It has ${keys.join(", ")}.`;
    throw usageError(`${caller} has no option ${key}.${hint}`);
  }
  for (const [key, rule] of Object.entries<Rule>(rules)) {
    const value = given[key];
    if (value === undefined) continue;
    if (value === null) throw usageError(`${caller}: ${key} must not be null. Leave it out.`);
    if (!rule.repeats) checkArgument(caller, key, rule, value);
    else if (Array.isArray(value)) {
      for (const [i, item] of value.entries()) checkArgument(caller, `${key}[${i}]`, rule, item);
    } else throw usageError(`${caller}: ${key} must be a list. Put it in [].`);
  }
  const missing = keys.find((key) => rules[key]!.required && given[key] === undefined);
  if (missing) throw usageError(`${caller} needs the option ${missing}.`);
}
