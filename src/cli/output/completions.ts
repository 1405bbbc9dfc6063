/** Shell completions, from the schemas of options. */
import { usageError } from "../../core/base/errors.ts";
import { type Option, optionsOf } from "../../library/options.ts";
import type { Command } from "../input/command.ts";

export function completions(shell: string | undefined, commands: readonly Command[]): string[] {
  if (shell === "bash") return bash(commands);
  if (shell === "zsh") return ["autoload -U +X bashcompinit && bashcompinit", ...bash(commands)];
  if (shell === "fish") return fish(commands);
  throw usageError("Name a shell: spoolbox completions bash, zsh or fish.");
}

const choices = ({ type }: Option): string | null =>
  typeof type === "string" ? null : type.join(" ");

function bash(commands: readonly Command[]): string[] {
  const cases = commands.flatMap(({ name }) => {
    const options = optionsOf(name);
    return [
      ...options.filter(choices).map((o) => `"${name} --${o.name} "*) words="${choices(o)}" ;;`),
      `"${name} "*" -"*) words="${
        options.map((option) => `--${option.name}`).join(" ")
      } --help" ;;`,
    ];
  });
  return [
    "_spoolbox() {",
    '  local word="${COMP_WORDS[COMP_CWORD]}" words=""',
    '  case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]} $word" in',
    ...cases.map((line) => `    ${line}`),
    "  esac",
    `  [ "$COMP_CWORD" = 1 ] && words="${commands.map(({ name }) => name).join(" ")} completions"`,
    '  COMPREPLY=($(compgen -W "$words" -- "$word"))',
    "}",
    "complete -o default -F _spoolbox spoolbox",
  ];
}

function fish(commands: readonly Command[]): string[] {
  const quote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
  return commands.flatMap(({ name, summary }) => [
    `complete -c spoolbox -n __fish_use_subcommand -f -a ${name} -d ${quote(summary)}`,
    ...optionsOf(name).map((option) => {
      const when = `-n '__fish_seen_subcommand_from ${name}'`;
      const words = choices(option);
      const value = words ? ` -x -a '${words}'` : option.type === "flag" ? "" : " -r";
      return `complete -c spoolbox ${when} -l ${option.name}${value} -d ${quote(option.help)}`;
    }),
  ]);
}
