/** What is made from the schemas: the command line's options, and the library's checks. */
import {
  checkRules,
  nameOf,
  type Rule,
  type ValueType,
} from "../core/commands/common/option_rules.ts";
import { COMMAND_LINE_ONLY, type CommandName, type OptionsOf, SCHEMAS } from "./schemas.ts";

/** One command's option, as the command line and a config file have it. */
export interface Option extends Rule {
  command: string;
  /** As in the library. */
  key: string;
  name: string;
  type: ValueType;
  usage: string;
  help: string;
}

const VALUE_NAMES: Record<string, string> = {
  count: "N",
  rate: "N",
  size: "SIZE",
  age: "AGE",
  codes: "LIST",
  field: "FIELD",
  path: "FILE",
};

export const OPTIONS: readonly Option[] = Object.entries(SCHEMAS).flatMap(([command, rules]) => {
  const more = Object.entries(COMMAND_LINE_ONLY).filter(([, { of }]) =>
    of?.includes(command) ?? true
  );
  return [...Object.entries<Rule>(rules), ...more].flatMap(([key, rule]) => {
    const { help } = rule;
    const name = nameOf(key, rule);
    const type = writtenType(rule);
    const value = typeof type === "string" ? VALUE_NAMES[type] ?? "" : type.join("|");
    return help
      ? { usage: `--${name} ${value}`.trim(), ...rule, command, key, name, type, help }
      : [];
  });
});

function writtenType({ type }: Rule): ValueType {
  if (typeof type === "string" || !("fits" in type)) return type;
  return type.isInFile ? "path" : "text";
}

export function optionsOf(command: CommandName): Option[] {
  return OPTIONS.filter((option) => option.command === command);
}

/** A hint that names the commands that have such an option, if any do. */
export function belongsTo(isMeant: (option: Option) => boolean): string {
  const owners = OPTIONS.filter(isMeant).map(({ command }) => command);
  return owners.length > 0 ? ` It belongs to ${owners.join(", ")}.` : "";
}

/** Throws on an option that is unknown, of the wrong type, or required and missing. */
export function checkOptions<N extends CommandName>(command: N, options: unknown): OptionsOf[N] {
  checkRules<OptionsOf[N]>(command, SCHEMAS[command], options, (key) => hintFor(command, key));
  return options;
}

/** For a key that is an option's name in another spelling, such as `timeout` or `drop_key`. */
function hintFor(command: CommandName, key: string): string {
  const bare = (word: string): string => word.replace(/[-_]/g, "").toLowerCase();
  const isMeant = (option: Option): boolean =>
    bare(option.name) === bare(key) || bare(option.key) === bare(key);
  const meant = optionsOf(command).find(isMeant);
  if (!meant) return belongsTo(isMeant);
  return ` ${COMMAND_LINE_ONLY[meant.key]?.instead ?? `Did you mean ${meant.key}?`}`;
}
