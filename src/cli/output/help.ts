import { type Option, optionsOf } from "../../library/options.ts";
import { type Command, usageLine } from "../input/command.ts";
import { table } from "./lines.ts";

const FLAG_WIDTH = 23;

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

export function generalHelp(commands: readonly Command[]): string[] {
  return [
    "spoolbox moves JSON Lines records from a spool directory to HTTP, a command, a file or a",
    "broker. Each record is delivered, waiting, or parked with its bytes and a reason.",
    "",
    "Usage: spoolbox COMMAND [OPTIONS]",
    "",
    ...indented(table([
      ...commands.map(({ name, summary }) => [name, summary] as const),
      ["completions", "Print completions for bash, zsh or fish"],
    ])),
    "",
    "Examples:",
    ...indented([
      ...commands[0]!.examples.slice(0, 1),
      "spoolbox inspect ./spool",
      "spoolbox drain --help",
    ]),
    "",
    "An AGE is seconds, or 500ms, 30s, 5m, 2h, 7d. A SIZE is bytes, or 64KiB, 2MB.",
    "A FIELD is a member's name, or a path such as meta.id.",
    "Exit status: 0 all well; 1 needs a person; 2 wrong call; 75 a later pass will retry.",
  ];
}

export function commandHelp(command: Command): string[] {
  const { name, summary, notes, examples } = command;
  const groups = Map.groupBy(optionsOf(name), (o) => name === "drain" && o.heading || "Options");
  const lines = [usageLine(command), "", `${summary}.`, "", notes, ""];
  for (const [heading, options] of groups) {
    lines.push(`${heading}:`, ...indented(options.flatMap(optionLines)), "");
  }
  return [...lines, "Examples:", ...indented(examples)];
}

function optionLines({ usage, help, repeats }: Option): string[] {
  const text = repeats ? `${help} (repeatable)` : help;
  return usage.length > FLAG_WIDTH
    ? [usage, `${"".padEnd(FLAG_WIDTH)}  ${text}`]
    : [`${usage.padEnd(FLAG_WIDTH)}  ${text}`];
}
