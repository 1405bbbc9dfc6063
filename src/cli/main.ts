/** From the arguments to a command's result, and from that to the output and the exit status. */
import { resolve } from "@std/path";
import manifest from "../../deno.json" with { type: "json" };
import { unless, usageError } from "../core/base/errors.ts";
import { suggestion } from "../core/base/suggestion.ts";
import { asSpoolboxError } from "../core/base/problems.ts";
import { escapeControls, toJson } from "../core/base/text.ts";
import { files } from "../host/files.ts";
import { print } from "../host/streams.ts";
import { mergeLayers } from "../library/layers.ts";
import { libraryOptions, SCHEMAS } from "../library/options.ts";
import { COMMANDS } from "./commands/mod.ts";
import { ownArguments } from "./idle/quiet.ts";
import { parseArguments } from "./input/arguments.ts";
import { type Call, type Command, type Result, usageLine, type Values } from "./input/command.ts";
import { type Config, readConfig } from "./input/config.ts";
import { completions } from "./output/completions.ts";
import { commandHelp, generalHelp } from "./output/help.ts";
import { noteRefusedDrain } from "./refused_drain.ts";

export async function main(args: readonly string[]): Promise<number> {
  const own = ownArguments(args);
  // Records, or the messages of a protocol, leave no room there for a report.
  const output = { json: own.includes("--json"), isStdoutTaken: args[0] === "mcp" };
  let result: Result;
  try {
    const command = COMMANDS.find(({ name }) => name === args[0]);
    const text = askedText(command, own);
    if (text) {
      printLines(Deno.stdout, text);
      return 0;
    }
    if (!command) throw unknownCommand(args[0]);
    const calls = await plan(command, args.slice(1));
    output.json = calls[0]!.json;
    output.isStdoutTaken ||= calls.some(({ values }) => values.to === "-");
    result = await (calls.length > 1 ? command.runRoutes!(calls) : command.run(calls[0]!));
  } catch (thrown) {
    const { code, message, exitStatus } = asSpoolboxError(thrown);
    if (args[0] === "drain") await noteRefusedDrain(own.slice(1), thrown);
    result = {
      report: { error: { code, message } },
      stderr: [escapeControls(`spoolbox: ${message}`)],
      exitStatus,
    };
  }

  const stdout = output.isStdoutTaken ? Deno.stderr : Deno.stdout;
  printLines(stdout, output.json ? [toJson(result.report)] : result.stdout);
  if (!output.json) printLines(Deno.stderr, result.stderr);
  return result.exitStatus ?? 0;
}

function printLines(stream: Parameters<typeof print>[0], lines: readonly string[] = []): void {
  // A reader that has seen enough, such as `head`, is no failure.
  if (lines.length > 0) unless("EPIPE", () => print(stream, lines.join("\n") + "\n"));
}

function askedText(command: Command | undefined, args: readonly string[]): string[] | null {
  if (args.includes("--version")) return [`spoolbox ${manifest.version}`];
  if (args.includes("--help") || args.includes("-h") || args[0] === "help") {
    const about = command ?? COMMANDS.find(({ name }) => name === args[1]);
    return about ? commandHelp(about) : generalHelp(COMMANDS);
  }
  return args[0] === "completions" ? completions(args[1], COMMANDS) : null;
}

function unknownCommand(word: string | undefined): Error {
  return usageError(
    word === undefined || word.startsWith("-")
      ? "A command must come first. See spoolbox --help."
      : `There is no command ${word}.${
        suggestion(word, COMMANDS.map(({ name }) => name)) ||
        " The command comes first; see spoolbox --help."
      }`,
  );
}

/** One call for each route that is meant. The command line wins over a route, and that over the file. */
async function plan(command: Command, args: readonly string[]): Promise<Call[]> {
  const { operands: words, values } = parseArguments(command, args);
  const config = typeof values.config === "string" ? readConfig(values.config, command.name) : null;
  const routes = config?.routes ?? new Map<string, Values>();
  const asked = (values.route ?? config?.shared.route)?.toString();
  if (asked !== undefined && routes.size > 0 && !routes.has(asked)) {
    throw usageError(`The config has no route ${asked}.${suggestion(asked, [...routes.keys()])}`);
  }
  const usesRoutes = "route" in SCHEMAS[command.name] && routes.size > 0;
  const names = usesRoutes && asked === undefined ? [...routes.keys()] : [asked];
  if (names.length > 1 && !command.runRoutes) {
    throw usageError(`${command.name} needs --route NAME.`);
  }

  return await Promise.all(names.map(async (route): Promise<Call> => {
    const layers: Values[] = [config?.shared ?? {}, routes.get(route ?? "") ?? {}, values];
    const merged: Values = { ...mergeLayers(layers, "the config"), route };
    if (typeof merged.schema === "string") {
      merged.schema = (await import("./input/json_schema.ts")).loadSchema(merged.schema);
    }
    const json = merged.json === true || merged.format === "json";
    const operands = checkOperands(command, words, merged.spool);
    const hasSiblings = config && "otherRoutes" in SCHEMAS[command.name];
    const siblings = hasSiblings ? siblingsOf(config, route, operands[0]) : [];
    if (hasSiblings) merged.otherRoutes = siblings;
    return {
      operands,
      values: merged,
      json,
      siblings: siblings.map((name) => {
        const given = names.includes(name) ? values : { state: values.state };
        return {
          name,
          value: (key) => given[key] ?? routes.get(name)![key] ?? config!.shared[key],
        };
      }),
      get options() {
        return libraryOptions(command.name, merged);
      },
    };
  }));
}

/** The config's routes that share this one's spool, as written there or as given. */
function siblingsOf(
  { shared, routes }: Config,
  route: string | undefined,
  spool: unknown,
): string[] {
  const placeOf = (own: Values | undefined): unknown => {
    const path = (own?.spool ?? shared.spool)?.toString();
    return path &&
      (unless(["ENOENT", "EACCES", "ENOTDIR"], () => files.realPath(path)) ?? resolve(path));
  };
  const places = [placeOf(routes.get(route ?? "")), placeOf({ spool })];
  return [...routes].filter(([, own]) => places.includes(placeOf(own))).map(([name]) => name);
}

function checkOperands(command: Command, given: string[], spool: unknown): string[] {
  const { name, operands: wanted } = command;
  const needed = wanted.filter((operand) => !operand.startsWith("[")).length;
  // Beside a config's spool, the one word of `scope task` is the name.
  const isNameAlone = wanted[1] === "[NAME]" && given.length === 1 && typeof spool === "string";
  const lacksSpool = wanted[0] === "SPOOL" &&
    (given.length < needed || isNameAlone || name === "send" && /^\s*[[{]/.test(given[0]!));
  const operands = typeof spool === "string" && lacksSpool ? [spool, ...given] : given;
  // Otherwise `send RECORD` would make a spool of that name, and seem to have worked.
  if (operands.length < needed || operands === given && lacksSpool) {
    const missing = wanted[operands.length < needed ? operands.length : 0];
    throw usageError(`${name} needs ${missing}. ${usageLine(command)}`);
  }
  if (operands.length > wanted.length) {
    throw usageError(
      `That is one word too many; patterns and JSON need quotes. ${usageLine(command)}`,
    );
  }
  return operands;
}
