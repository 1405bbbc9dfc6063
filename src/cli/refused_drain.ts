/** Finds the routes that a refused command line was meant for, reading past its mistakes. */
import { parseArgs } from "@std/cli/parse-args";
import { host } from "../host/mod.ts";
import { optionsOf } from "../library/options.ts";
import { ifPossible, meansDryRun, noteIfRefused } from "../library/refusals.ts";
import { namesOf } from "./input/arguments.ts";
import type { Values } from "./input/command.ts";
import { pathInConfig, readJsonFile } from "./input/config.ts";

/** @param args Those between `drain` and `--`. */
export async function noteRefusedDrain(args: readonly string[], error: unknown): Promise<void> {
  const { flags, valued } = namesOf(optionsOf("drain"));
  const { _: words, ...given } = parseArgs([...args], { boolean: flags, string: [...valued, "_"] });
  const line: Values = given;
  // The `-` of `--to -` is taken for an operand.
  const spool = words.find((word: string | number) => word !== "-");
  const config = typeof line.config === "string" ? line.config : "";
  // A config that is missing, or is not even JSON, says nothing.
  const top = config && await ifPossible(() => readJsonFile("--config", config));
  for (const section of sectionsOf(Object(top))) {
    if (meansDryRun(line) || meansDryRun(section)) continue;
    const pathOf = async (name: string): Promise<unknown> =>
      await ifPossible(() => pathInConfig(config, section[name])) ?? undefined;
    const meant = { ...section, state: await pathOf("state"), ...line };
    await noteIfRefused(host, error, { ...meant, spool: spool ?? await pathOf("spool") });
  }
}

/** What a config says for each route. */
function sectionsOf(top: Values): Values[] {
  const routes = Object.entries<unknown>(Object(top.routes));
  return routes.length > 0
    ? routes.map(([route, own]) => ({ route, ...top, ...Object(own) }))
    : [top];
}
