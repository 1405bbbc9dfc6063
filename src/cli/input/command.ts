import type { CommandName, OptionsOf } from "../../library/options.ts";

/** Parsed options, under the library's names. */
export type Values = Record<string, unknown>;

/** One run of a command, for one route. */
export interface Call<N extends CommandName = CommandName> {
  /** The arguments that are not options. */
  operands: string[];
  values: Values;
  /** Those of the values that are for the library. */
  readonly options: OptionsOf[N];
  json: boolean;
  /** The config's routes of the same spool. A value is read only when needed, as is its variable. */
  siblings: { name: string; value(key: string): unknown }[];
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
