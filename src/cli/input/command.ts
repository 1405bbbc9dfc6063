import { type CommandName, PARSED } from "../../library/options.ts";

/** Parsed options, under the library's names. */
export type Values = Record<string, unknown>;

/** One run of a command, for one route. */
export interface Call {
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

export interface Command {
  name: CommandName;
  summary: string;
  /** Its operands; one in brackets may be left out. */
  operands: string[];
  /** The options that the usage line shows. */
  usage: string;
  notes: string;
  examples: string[];
  run(call: Call): Promise<Result>;
  /** If it can run all the routes of a config file at once: makes one result of theirs. */
  runRoutes?(calls: Call[]): Promise<Result>;
}

/** The table of options has typed and checked these values. */
export function optionsFrom<T>({ values }: Call): T {
  return { ...values, [PARSED]: true } as T;
}
