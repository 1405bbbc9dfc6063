/** From the words after the command's name to operands and values. */
import { parseArgs } from "@std/cli/parse-args";
import { usageError } from "../../core/base/errors.ts";
import { suggestion } from "../../core/base/suggestion.ts";
import { commaList } from "../../core/commands/common/option_rules.ts";
import { belongsTo, type Option, optionsOf } from "../../library/options.ts";
import type { Command, Values } from "./command.ts";
import { parseValue } from "./values.ts";

export function parseArguments(
  command: Command,
  args: readonly string[],
): { operands: string[]; values: Values } {
  const options = optionsOf(command.name);
  const { flags, valued } = namesOf(options);
  const parsed = parseArgs(joinValues(args, valued, flags), {
    "--": true,
    boolean: flags,
    string: [...valued, "_"],
    collect: valued,
    unknown(arg: string, name?: string): boolean {
      if (name === undefined) return true;
      const word = arg.split("=")[0]!;
      const hint = belongsTo((option) => option.name === name) ||
        suggestion(word, [...options.map((option) => `--${option.name}`), "--help"]) ||
        ` See spoolbox ${command.name} --help.`;
      throw usageError(`${command.name} has no option ${word}.${hint}`);
    },
  });

  const values: Values = {};
  for (const option of options) {
    // parseArgs infers its types from literal names, and ours come from a table.
    const given: unknown = parsed[option.name];
    if (given === true) values[option.key] = true;
    if (!Array.isArray(given) || given.length === 0) continue;
    const flag = `--${option.name}`;
    if (given.length > 1 && !option.repeats) throw usageError(`${flag} is given twice. Keep one.`);
    const list = given.map((text) => {
      const each = commaList(option, text)?.map((field) => `${flag} ${field}`);
      if (each) throw usageError(`${flag} names one field. Write ${each.join(" ")}.`);
      const result = parseValue(option, text);
      if ("fault" in result) throw usageError(`${flag} ${result.fault}`);
      return result.value;
    });
    values[option.key] = option.repeats ? list : list[0];
  }

  const operands = parsed._.map(String);
  const rest = parsed["--"] ?? [];
  if (command.name !== "drain" || !args.includes("--")) {
    return { operands: [...operands, ...rest], values };
  }
  if (values.to !== undefined) throw usageError("Give --to or a command after --, not both.");
  return { operands, values: { ...values, to: rest } };
}

export function namesOf(options: Option[]): { flags: string[]; valued: string[] } {
  return {
    flags: options.filter(({ type }) => type === "flag").map(({ name }) => name),
    valued: options.filter(({ type }) => type !== "flag").map(({ name }) => name),
  };
}

/** `--to -` and `--offset -1` have values that look like options, so each is joined to its name. */
function joinValues(args: readonly string[], valued: string[], flags: string[]): string[] {
  const joined: string[] = [];
  for (let i = 0; i < args.length; i++) {
    const arg = args[i]!;
    if (arg === "--") return [...joined, ...args.slice(i)];
    const [, name = "", inline] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (flags.includes(name) && inline !== undefined) throw usageError(`--${name} takes no value.`);
    const value = valued.includes(name) ? inline ?? args[++i] ?? "" : null;
    if (value === "" || inline === undefined && value?.startsWith("--")) {
      throw usageError(`--${name} needs a value.`);
    }
    joined.push(value === null ? arg : `--${name}=${value}`);
  }
  return joined;
}
