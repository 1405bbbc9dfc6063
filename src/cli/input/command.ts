import { usageError } from "../../core/base/errors.ts";
import { checkOptions, optionsOf } from "../../library/options.ts";
import { type CommandName, type OptionsOf, SCHEMAS } from "../../library/schemas.ts";

/** Parsed options, under the library's names. */
export type Values = Record<string, unknown>;

/** One run of a command, for one route. */
export interface Call<N extends CommandName = CommandName> {
  command: N;
  /** The arguments that are not options. */
  operands: string[];
  values: Values;
  json: boolean;
}

export interface Result {
  /** What `--json` prints. */
  report: object;
  /** What is printed otherwise, as lines that are safe for a terminal. */
  stdout?: string[];
  stderr?: string[];
  exitStatus?: number;
}

export interface Command<N extends CommandName = CommandName> {
  name: N;
  summary: string;
  /** Its operands; one in brackets may be left out. */
  operands: string[];
  /** The options that the usage line shows. */
  usage: string;
  notes: string;
  examples: string[];
  run(call: Call<N>): Promise<Result>;
  /** If it can run all the routes of a config file at once: makes one result of theirs. */
  runRoutes?(calls: Call<N>[]): Promise<Result>;
}

export function usageLine({ name, operands, usage }: Command): string {
  return `Usage: spoolbox ${name} ${operands.join(" ")} ${usage}`;
}

/** The values that are for the library. */
export function optionsFrom<N extends CommandName>({ command, values }: Call<N>): OptionsOf[N] {
  const missing = optionsOf(command).find(({ key, required }) => required && !(key in values));
  if (missing) throw usageError(`${command} needs ${missing.usage}.`);
  const own = Object.entries(values).filter(([key]) => key in SCHEMAS[command]);
  return checkOptions(command, Object.fromEntries(own));
}
