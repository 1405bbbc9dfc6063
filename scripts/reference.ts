/** `deno task docs`: writes docs/reference.md from `--help`. A test keeps the two the same. */
import { COMMANDS } from "../src/cli/commands/mod.ts";
import { commandHelp, generalHelp } from "../src/cli/output/help.ts";
import { ROOT } from "./run.ts";

export function reference(): string {
  const block = (lines: string[]): string => `\`\`\`text\n${lines.join("\n")}\n\`\`\``;
  return [
    "# Command reference",
    "This page is the output of `--help`. `deno task docs` writes it.",
    block(generalHelp(COMMANDS)),
    ...COMMANDS.flatMap((command) => [`## ${command.name}`, block(commandHelp(command))]),
  ].join("\n\n") + "\n";
}

if (import.meta.main) Deno.writeTextFileSync(`${ROOT}/docs/reference.md`, reference());
