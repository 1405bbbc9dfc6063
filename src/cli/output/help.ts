import { optionsOf } from "../../library/options.ts";
import type { Command } from "../input/command.ts";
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

export function commandHelp(
  { name, summary, operands, usage, notes, examples }: Command,
): string[] {
  const options = optionsOf(name).flatMap((option) => {
    const flag = `--${option.name} ${option.value}`.trim();
    const help = option.repeats ? `${option.help} (repeatable)` : option.help;
    return flag.length > FLAG_WIDTH
      ? [flag, `${"".padEnd(FLAG_WIDTH)}  ${help}`]
      : `${flag.padEnd(FLAG_WIDTH)}  ${help}`;
  });
  return [
    `Usage: spoolbox ${[name, ...operands, usage].join(" ").trim()}`,
    "",
    `${summary}.`,
    "",
    notes,
    "",
    "Options:",
    ...indented(options),
    "",
    "Examples:",
    ...indented(examples),
  ];
}
