/** From an option's text to its value. */
import { valueFault } from "../../core/commands/common/option_rules.ts";
import type { Option } from "../../library/options.ts";

const SECONDS: Record<string, number> = { "": 1, ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const BYTES: Record<string, number> = {
  "": 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
};

const EXAMPLES = {
  age: "must be an age, such as 30, 500ms, 5m, 2h or 7d.",
  size: "must be a size, such as 4096, 64KiB or 2MB.",
};

type Parsed = { value: unknown } | { fault: string };

export function parseValue(option: Option, text: string): Parsed {
  const { name, type } = option;
  if (type === "path" && text.startsWith("~")) return fromHome("", text);
  if (name === "to" && /^file:~/i.test(text)) return fromHome("file:", text.slice("file:".length));
  const value = valueIn(text, type);
  if (Number.isNaN(value) && (type === "age" || type === "size")) return { fault: EXAMPLES[type] };
  const fault = valueFault(option, value);
  return fault === null ? { value } : { fault };
}

function valueIn(text: string, type: Option["type"]): unknown {
  if (type === "age") return scaled(text, SECONDS);
  if (type === "size") return Math.floor(scaled(text.toLowerCase(), BYTES));
  if (type === "count" || type === "rate") return scaled(text, { "": 1 });
  return type === "codes" ? text.split(",").flatMap(codesIn) : text;
}

function scaled(text: string, units: Record<string, number>): number {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text) ?? [];
  return Number(number) * (Object.hasOwn(units, unit) ? units[unit]! : NaN);
}

/** A shell leaves the `~` of `file:~/out` and `--state=~/state` alone, and a config has no shell. */
function fromHome(prefix: string, path: string): Parsed {
  if (!/^~(\/|$)/.test(path)) {
    return { fault: "can start with ~/ but not ~NAME. Write the whole path, or ./~NAME." };
  }
  const home = Deno.env.get("HOME");
  if (!home) return { fault: "starts with ~, and HOME is not set. Write the whole path." };
  return { value: prefix + home + path.slice(1) };
}

/** `503` is itself, and `5xx` is 500 to 599. */
function codesIn(word: string): number[] {
  const hundreds = /^ ?(\d)xx$/i.exec(word)?.[1];
  if (hundreds) return Array.from({ length: 100 }, (_, rest) => Number(hundreds) * 100 + rest);
  return [/^ ?\d+$/.test(word) ? Number(word) : NaN];
}
