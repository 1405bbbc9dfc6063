/** `--where`: skips the records that fail a condition. */
import { equals } from "@std/bytes";
import { compareNumbers, isJsonNumber, smallWhole } from "../../base/json/decimal.ts";
import { Field } from "../../base/json/field.ts";
import type { JsonScanner } from "../../base/json/scanner.ts";
import { skipSpace, skipValue } from "../../base/json/skip.ts";
import { decode, encode } from "../../base/text.ts";
import {
  compilePattern,
  type Condition,
  DATE,
  needOf,
  parseCondition,
  seeksWord,
} from "./condition.ts";
import type { Stage } from "./stage.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const NULL = encode("null");

/** For each need of a condition that was tried on a record: whether any has met it. */
export type Needs = Map<string, boolean>;

export function whereStage(scanner: JsonScanner, where: readonly string[], needs: Needs): Stage {
  const tests = where.map((text) => new Test(parseCondition(text), scanner, needs));
  return ({ written }) => {
    let passes = true;
    // A record that has failed one condition may be the only one with the next one's field.
    for (const test of tests) if ((passes || !test.isMet) && !test.holds(written)) passes = false;
    return passes ? "keep" : "skip";
  };
}

/** Judges one value as written; null if it is not of a kind that can be judged. */
type Match = (value: Uint8Array) => boolean | null;

class Test {
  /** Whether a record has had what the condition needs. */
  isMet = false;

  readonly #scanner: JsonScanner;
  readonly #field: Field;
  readonly #match: Match;
  readonly #seeksWord: boolean;
  readonly #isNegated: boolean;
  readonly #isOfNull: boolean;
  readonly #need: string;
  readonly #needs: Needs;

  constructor(condition: Condition, scanner: JsonScanner, needs: Needs) {
    this.#scanner = scanner;
    this.#field = new Field(condition.field);
    this.#match = matchFor(condition);
    this.#seeksWord = seeksWord(condition);
    this.#isNegated = condition.operator === "!=";
    this.#isOfNull = condition.kind === "null";
    this.#need = needOf(condition);
    this.#needs = needs;
  }

  /** A missing field counts as null, and `!=` holds exactly where `=` does not. */
  holds(record: Uint8Array): boolean {
    const value = this.#field.find(this.#scanner, record);
    const isList = value !== null && value[0] === OPEN_ARRAY && !this.#isOfNull;
    const matches = isList ? this.#matchAny(value) : this.#matchOne(value ?? NULL);
    if (!this.isMet) {
      this.isMet = value !== null && matches !== null;
      if (!this.#needs.get(this.#need)) this.#needs.set(this.#need, this.isMet);
    }
    return (matches === true) !== this.#isNegated;
  }

  #matchOne(value: Uint8Array): boolean | null {
    const matches = this.#match(value);
    const mayBeSlip = matches === false && !this.isMet && this.#seeksWord;
    return mayBeSlip && isJsonNumber(textOf(value) ?? "") ? null : matches;
  }

  #matchAny(list: Uint8Array): boolean | null {
    let matches: boolean | null = null;
    for (let at = skipSpace(list, 1); !matches && at < list.length && list[at] !== CLOSE_ARRAY;) {
      const end = skipValue(list, at);
      matches = this.#matchOne(list.subarray(at, end)) ?? matches;
      at = skipSpace(list, skipSpace(list, end) + 1);
    }
    return matches;
  }
}

function matchFor({ operator, kind, value }: Condition): Match {
  const [below, same, above] = ["<", "=", ">"].map((sign) => operator.includes(sign));
  const accepts = (order: number): boolean => (order < 0 ? below : order > 0 ? above : same)!;
  switch (kind) {
    case "null":
      return (found) => found[0] === NULL[0];
    case "number": {
      const whole = smallWhole(encode(value));
      return (found) => {
        const small = whole < 0 ? -1 : smallWhole(found);
        if (small >= 0) return accepts(small - whole);
        const text = textOf(found);
        return text !== null && isJsonNumber(text) ? accepts(compareNumbers(text, value)) : null;
      };
    }
    case "date":
      return (found) => {
        // Only as much as was given is compared, so `<=2027-01-31` takes in all of that day.
        const text = textOf(found)?.slice(0, value.length).replace(" ", "T") ?? "";
        const bound = value.replace(" ", "T");
        return DATE.test(text) ? accepts(text < bound ? -1 : Number(text > bound)) : null;
      };
    case "text": {
      const quoted = encode(JSON.stringify(value));
      return (found) => {
        if (found[0] === QUOTE && !found.includes(BACKSLASH)) return equals(found, quoted);
        const text = textOf(found);
        return text === null ? null : text === value;
      };
    }
    case "pattern": {
      const pattern = compilePattern(value);
      return (found) => {
        const text = textOf(found);
        return text === null ? null : pattern.test(text);
      };
    }
  }
}

/** A string's text, or a number or boolean as it is written; null for any other value. */
function textOf(value: Uint8Array): string | null {
  const first = value[0];
  if (first === OPEN_OBJECT || first === OPEN_ARRAY || first === NULL[0]) return null;
  const written = decode(value);
  if (first !== QUOTE) return written;
  return written.includes("\\") ? JSON.parse(written) : written.slice(1, -1);
}
