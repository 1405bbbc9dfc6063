/** Finds the routes that a refused command line was meant for, reading past its mistakes. */
import { parseArgs } from "@std/cli/parse-args";
import { SpoolboxError } from "../core/base/errors.ts";
import { host } from "../host/deno/mod.ts";
import { optionsOf } from "../library/options.ts";
import { meansDryRun, noteIfRefused } from "../library/refusals.ts";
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
  const sections: Values[] = typeof line.config === "string" ? sectionsOf(line.config) : [{}];
  for (const section of sections) {
    if (meansDryRun(line) || meansDryRun(section)) continue;
    await noteIfRefused(host, error, { ...section, ...line, spool: spool ?? section.spool });
  }
}

/** What the config says for each route. If it is not even JSON, that is nothing. */
function sectionsOf(path: string): Values[] {
  let top: Values;
  try {
    top = Object(readJsonFile("--config", path));
  } catch (error) {
    if (error instanceof SpoolboxError) return [{}];
    throw error;
  }
  const routes = Object.entries<unknown>(Object(top.routes))
    .map(([route, own]): Values => ({ route, ...top, ...Object(own) }));
  return (routes.length > 0 ? routes : [top]).map((section) => (
    {
      ...section,
      spool: pathInConfig(path, section.spool),
      state: pathInConfig(path, section.state),
    }
  ));
}
