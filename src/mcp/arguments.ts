/** The tools' arguments: the options that are safe for an agent, by the rules of their commands. */
import type { Tool } from "@modelcontextprotocol/server";
import { usageError } from "../core/base/errors.ts";
import { suggestion } from "../core/base/suggestion.ts";
import { DEFAULT_READ_LIMITS, KiB } from "../core/base/limits.ts";
import { checkRules, type Kind, nameOf, type Rule } from "../core/commands/common/option_rules.ts";
import { OPTIONS, type OptionsOf, optionsOf, SCHEMAS } from "../library/options.ts";
import type { ParkReason } from "../core/base/problems.ts";

/** No other option can be given by an agent. A new option of a command is not among them. */
const SAFE = {
  send: ["id", "attach"],
  claim: ["maxRecords", "maxBytes"],
  complete: ["as", "result", "detail", "retryAfterSeconds"],
  read: ["offset", "next", "maxBytes", "rows"],
  inspect: ["key", "parked", "reason", "next", "maxBytes"],
} as const;

export type ToolName = keyof typeof SAFE;

type Safe<N extends ToolName> = Pick<OptionsOf[N], typeof SAFE[N][number] & keyof OptionsOf[N]>;

export interface Arguments {
  send: Safe<"send"> & { record: string };
  claim: Safe<"claim">;
  complete: Safe<"complete"> & { token: string };
  read: Safe<"read"> & { file: string; rows?: boolean };
  inspect: Safe<"inspect"> & { key?: string; parked?: boolean; reason?: ParkReason };
}

/** These may be JSON or its text. A tool always gets the text. */
export const JSON_ARGUMENTS: readonly string[] = ["record", "result"];
const JSON_TEXT: Kind = {
  what: `a JSON object or array at most ${DEFAULT_READ_LIMITS.maxDepth} deep, or the text of one`,
  fits: (value) => typeof value === "string",
};

/** As long as a path can be. Results quote keys and paths, and must stay small. */
const MAX_TEXT_LENGTH = 4 * KiB;

// deno-fmt-ignore
const OPERANDS: Partial<Record<ToolName, Record<string, Rule>>> = {
  send: { record: { type: JSON_TEXT, required: true, help: "One JSON object or array. Give it as text if it has integers above 2^53" } },
  complete: { token: { type: "text", required: true, help: "The token that claim gave" } },
  read: { file: { type: "path", required: true, help: "A path among your own files, or an absolute one" } },
};

const DESCRIPTIONS: Record<ToolName, string> = {
  send: "Queue one record, with any attached files, and get its key. It is durable on return. " +
    "Give an id, and a repeat of the call is harmless.",
  claim: "Take waiting records that you will deliver yourself. From now on they count as maybe " +
    "sent, so call complete with the token. The token is null if nothing waits. Each body is " +
    "JSON text, and read takes the paths in files until you complete.",
  complete: "Say what became of all the records of a claim. Say retry only if nothing arrived, " +
    "and unknown if you cannot tell. It may be repeated.",
  read: "Read one page of a text file: your own, a granted one, or one attached to a record that " +
    "you have claimed. Pass the page's next to go on.",
  inspect: "Count the records that wait, are in flight, are parked or were delivered. With key, " +
    "say what became of one. With parked, list those that need a person.",
};

const TOOL_NAMES = Object.keys(SAFE) as ToolName[];

function rulesOf(tool: ToolName, maxBytes: number): Record<string, Rule> {
  const rules = { ...OPERANDS[tool] };
  const ofLibrary: Record<string, Rule> = SCHEMAS[tool];
  for (const key of SAFE[tool]) {
    const rule = ofLibrary[key] ?? optionsOf(tool).find((option) => option.key === key)!;
    rules[key] = key === "maxBytes"
      ? { ...rule, max: maxBytes }
      : JSON_ARGUMENTS.includes(key)
      ? { ...rule, type: JSON_TEXT }
      : rule;
  }
  return rules;
}

type Schema = NonNullable<Tool["inputSchema"]["properties"]>[string] & object;

function schemaOf({ type, positive, max }: Rule): Schema {
  if (type === JSON_TEXT) {
    return { anyOf: [{ type: "object" }, { type: "array", items: {} }, { type: "string" }] };
  }
  // The one other kind is read's offset.
  if (typeof type === "object" && "fits" in type) return { type: "integer", minimum: 0 };
  if (typeof type === "object") return { type: "string", enum: [...type] };
  if (type === "flag") return { type: "boolean" };
  if (type === "age") return { type: "number", minimum: 0 };
  if (type !== "count" && type !== "size") return { type: "string" };
  return { type: "integer", minimum: positive ? 1 : 0, ...max ? { maximum: max } : {} };
}

/** @param maxBytes The largest result that may be asked for. */
export function describeTools(maxBytes: number): Tool[] {
  return TOOL_NAMES.map((name) => {
    const rules = Object.entries(rulesOf(name, maxBytes));
    const properties = Object.fromEntries(rules.map(([key, rule]) => {
      const schema = rule.repeats ? { type: "array", items: schemaOf(rule) } : schemaOf(rule);
      return [key, { ...schema, description: withArgumentNames(name, rule.help!) }];
    }));
    const required = rules.filter(([, rule]) => rule.required).map(([key]) => key);
    const readOnlyHint = name === "read" || name === "inspect";
    return {
      name,
      description: DESCRIPTIONS[name],
      inputSchema: { type: "object", properties, required, additionalProperties: false },
      annotations: { readOnlyHint, destructiveHint: false, openWorldHint: false },
    };
  });
}

export function isTool(name: string): name is ToolName {
  return Object.hasOwn(SAFE, name);
}

export function unknownTool(name: string): Error {
  return usageError(`There is no tool ${name}. Call one of ${TOOL_NAMES.join(", ")}.`);
}

/** Throws on an argument that is unknown, of the wrong type or missing. */
export function checkArguments<N extends ToolName>(
  tool: N,
  given: Record<string, unknown>,
  maxBytes: number,
): Arguments[N] {
  const rules = rulesOf(tool, maxBytes);
  // Some clients fill in null for each argument that the model left out.
  const entries = Object.entries(given).filter(([, value]) => value !== null);
  for (const [key, value] of entries) {
    if (!Object.hasOwn(rules, key)) throw unknownArgument(tool, key, Object.keys(rules));
    const isLong = (text: unknown): boolean =>
      typeof text === "string" && text.length > MAX_TEXT_LENGTH;
    if (!JSON_ARGUMENTS.includes(key) && [value].flat().some(isLong)) {
      throw usageError(`${tool}: ${key} is over ${MAX_TEXT_LENGTH} characters. Shorten it.`);
    }
  }
  const checked: unknown = Object.fromEntries(entries);
  checkRules<unknown>(tool, rules, checked);
  return checked as Arguments[N];
}

function unknownArgument(tool: ToolName, key: string, keys: string[]): Error {
  const isOperators = OPTIONS.some((option) => option.command === "mcp" && option.key === key);
  const hint = isOperators && key !== "maxBytes"
    ? " Whoever starts the server decides that. Leave it out."
    : suggestion(key.slice(0, 100), keys) || ` Use only ${keys.join(", ")}.`;
  return usageError(`${tool} has no argument ${key}.${hint}`);
}

/** Messages are written for the command line: `--max-bytes` is `maxBytes` here, but not in a quoted command. */
export function withArgumentNames(tool: ToolName, text: string): string {
  const rules = Object.entries(rulesOf(tool, 0));
  return text.replace(
    /`[^`]*`|(?<=^|[ (])--([a-z-]+)/g,
    (flag, name) => rules.find(([key, rule]) => nameOf(key, rule) === name)?.[0] ?? flag,
  );
}
