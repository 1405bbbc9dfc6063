/** Reads one `--where`. A slip would skip records for good, so whatever may be one is refused. */
import { messageOf, usageError } from "../../base/errors.ts";
import { isJsonNumber } from "../../base/json/decimal.ts";
import { fieldFault } from "../../base/json/field.ts";

const OPERATORS = ["=", "!=", "<", "<=", ">", ">=", "~"] as const;
export type Operator = typeof OPERATORS[number];

export interface Condition {
  field: string;
  operator: Operator;
  kind: "null" | "number" | "date" | "text" | "pattern";
  /** Without its quotes. */
  value: string;
}

const MEANT: Record<string, string> = {
  "==": "=",
  "===": "=",
  "!==": "!=",
  "<>": "!=",
  "=!": "!=",
  "=>": ">=",
  "=<": "<=",
  "=~": "~",
  "~=": "~",
};

/** The start of an ISO 8601 time, whose order is that of its text. */
export const DATE = /^\d{4}-\d\d-\d\d/;

/** @param offset Where the fault is, from the start of the part in hand. */
type Refuse = (offset: number, why: string) => never;

export function parseCondition(text: string): Condition {
  const refuseFrom = (start: number): Refuse => (offset, why) => {
    throw usageError(`--where '${text}', at character ${start + offset + 1}: ${why}`);
  };
  const refuse: Refuse = refuseFrom(0);
  const [, before = "", sign = "", space = "", rest = ""] = /^([^=!<>~]*)([=!<>~]*)(\s*)(.*)$/s
    .exec(text)!;
  const field = before.trim();
  if (sign === "") {
    refuse(text.length, "there is no operator. Write FIELD OP VALUE in quotes, as 'level>=40'.");
  }
  if (field === "") refuse(0, "there is no field. Write FIELD OP VALUE, as 'level>=40'.");
  const joiner = /&&|\|\||\s(and|or)\s|^\s*(\(|not\s)/i.exec(before);
  if (joiner) refuse(joiner.index, ONE_CONDITION);
  const fault = fieldFault(field);
  if (fault) refuse(0, `a FIELD ${fault}`);
  const operator = OPERATORS.find((each) => each === sign) ?? refuse(before.length, notOne(sign));

  const written = rest.trimEnd();
  const refuseValue = refuseFrom(before.length + sign.length + space.length);
  if (written === "") refuseValue(0, 'there is no value. For empty text, write "".');
  const read = operator === "~" ? readPattern : operator.match(/[<>]/) ? readBound : readValue;
  return { field, operator, ...read(written, refuseValue) };
}

function notOne(sign: string): string {
  const remedy = MEANT[sign]
    ? `Did you mean ${MEANT[sign]}?`
    : sign === "!~"
    ? "For text without a WORD, write ~^(?![^]*WORD)."
    : `Use one of ${OPERATORS.join(" ")}, and put a value that starts with such a sign in quotes.`;
  return `${sign} is not an operator. ${remedy}`;
}

type Value = Pick<Condition, "kind" | "value">;

const ONE_CONDITION = 'it takes one condition. For "and", repeat --where; for "or", write ' +
  "FIELD~^(a|b)$. If this is a part of the value, put the value in quotes.";

function readValue(written: string, refuse: Refuse): Value {
  if (/^["']/.test(written)) return { kind: "text", value: unquoted(written, refuse) };
  const joiner = /&&|[|,=<>~]|\s(and|or)\s/i.exec(written);
  if (joiner) refuse(joiner.index, ONE_CONDITION);
  if (written.includes("*")) {
    refuse(written.indexOf("*"), "* is no wildcard. Use ~, or put the value in quotes.");
  }
  const kind = written === "null" ? "null" : isJsonNumber(written) ? "number" : "text";
  return { kind, value: written };
}

function unquoted(written: string, refuse: Refuse): string {
  const [quoted] = /^(?:'[^']*'|"(?:[^"\\]|\\.)*")/s.exec(written) ??
    refuse(0, "this quote is never closed. Close it.");
  if (quoted !== written) refuse(quoted.length, ONE_CONDITION);
  if (written[0] === "'") return written.slice(1, -1);
  try {
    return JSON.parse(written);
  } catch {
    return refuse(0, "text in double quotes is written as in JSON. Write \\\\ for a backslash.");
  }
}

/** By its letters, `level>=warn` would skip every error. */
function readBound(written: string, refuse: Refuse): Value {
  const { value } = readValue(written, refuse);
  if (isJsonNumber(value)) return { kind: "number", value };
  if (DATE.test(value)) return { kind: "date", value };
  return refuse(
    0,
    "only a number, or a date such as 2027-01-31, has an order. For words, list them: " +
      "'level~^(warn|error)$'.",
  );
}

function readPattern(written: string, refuse: Refuse): Value {
  const joiner = /&&|\|\||\s(and|or)\s+[\w.@-]+\s*[=!<>~]/i.exec(written);
  const isQuoted = /^("[^"]*"|'[^']*')$/.test(written);
  if (joiner && !isQuoted) refuse(joiner.index, ONE_CONDITION);
  if (/^\/.+\/[gimsu]*$/s.test(written)) {
    refuse(0, "a regular expression has no slashes around it. If they are text, put it in quotes.");
  }
  const value = isQuoted ? written.slice(1, -1) : written;
  try {
    compilePattern(value);
  } catch (error) {
    const hint = value.includes("(?i)") ? "For any letter case, write (?i:WORD)." : "Mend it.";
    const cause = messageOf(error).split(": ").at(-1);
    refuse(0, `this is not a regular expression of JavaScript's (${cause}). ${hint}`);
  }
  return { kind: "pattern", value };
}

/** With `u`, another dialect's `[[:digit:]]` or `\A` is an error, and not something else. */
export function compilePattern(source: string): RegExp {
  return new RegExp(source, "u");
}

/** The same for conditions that differ only in their spaces or their kind of quotes. */
export function meaningOf(text: string): string {
  return JSON.stringify(parseCondition(text));
}

/** Whether it looks for what no number is, as `level=error` and `level~^(warn|error)$` do. */
export function seeksWord({ kind, value }: Condition): boolean {
  if (kind === "text") return !isJsonNumber(value);
  return kind === "pattern" && /^[\p{L} _|()^$?:]+$/u.test(value);
}

/**
 * What some record must have had before the condition is trusted, in words. Against levels that
 * are all words, `level>=40` is as much a slip as a misspelt field, and so is the reverse.
 */
export function needOf(condition: Condition): string {
  const { field, kind } = condition;
  const sought = seeksWord(condition) ? "word" : kind === "number" || kind === "date" ? kind : null;
  return `${sought ? `a ${sought} in ` : ""}the --where field ${field}`;
}
