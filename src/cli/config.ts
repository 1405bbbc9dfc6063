/** `--config FILE`: the options' own names as JSON, at the top or under `routes`. */
import { dirname, resolve } from "@std/path";
import { messageOf, SpoolboxError, suggestion } from "../core/errors.ts";
import { readOptionFile } from "../destinations/options.ts";
import { type CommandName, type Option, OPTIONS } from "../library/options.ts";
import type { Values } from "./command.ts";
import { parseValue } from "./values.ts";

export interface Config {
  /** For every route. It holds only what applies to the command. */
  shared: Values;
  routes: Map<string, Values>;
}

export function readJsonFile(option: string, path: string): unknown {
  const text = readOptionFile(option, path);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the text, which may hold a secret.
    const line = /line \d+ column \d+/.exec(messageOf(error));
    const cause = text.includes("\0") ? "is not UTF-8" : `is not JSON${line ? `, at ${line}` : ""}`;
    throw new SpoolboxError(
      "config",
      `${path} ${cause}. Comments and trailing commas are not allowed.`,
    );
  }
}

export function readConfig(path: string, command: CommandName): Config {
  const fail = (where: string, why: string): never => {
    throw new SpoolboxError("config", `${path}: ${where} ${why}`);
  };
  const entriesOf = (where: string, value: unknown): [string, unknown][] =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? Object.entries(value)
      : fail(where, "must be an object.");

  const valueOf = (option: Option, where: string, given: unknown): unknown => {
    if (option.type === "flag") {
      return typeof given === "boolean" ? given : fail(where, "must be true or false.");
    }
    const isScalar = typeof given === "string" || typeof given === "number";
    if (!isScalar && !(option.type === "codes" && Array.isArray(given))) {
      fail(where, "must be text or a number.");
    }
    const result = parseValue(option, String(given));
    if ("fault" in result) return fail(where, result.fault);
    // Cron's working directory is not the user's, so paths start at the config file.
    const text = String(result.value);
    if (option.name === "to" && /^file:(?!\/)/.test(text)) {
      return `file:${resolve(dirname(path), text.slice(5))}`;
    }
    return option.type === "path" ? resolve(dirname(path), text) : result.value;
  };

  const section = (prefix: string, entries: [string, unknown][]): Values => {
    const values: Values = {};
    for (const [name, given] of entries) {
      const where = prefix + name;
      if (name === "command") {
        const isList = Array.isArray(given) && given.length > 0 &&
          given.every((w) => typeof w === "string");
        if (!isList) fail(where, 'must be a list of words, such as ["psql", "-c", "…"].');
        if (entries.some(([other]) => other === "to")) {
          fail(where, "cannot stand beside to. Keep one.");
        }
        if (command === "drain") values.to = given;
        continue;
      }
      const isForbidden = name === "config" ||
        prefix !== "" && (name === "route" || name === "json");
      const named = isForbidden ? [] : OPTIONS.filter((option) => option.name === name);
      const option = named.find(({ commands }) => commands.includes(command)) ?? named[0];
      const names = [...OPTIONS.map((o) => o.name), "command", "routes"].filter((other) =>
        other !== name
      );
      if (!option) return fail(where, `is not an option here.${suggestion(name, names)}`);
      const value = option.repeats && Array.isArray(given)
        ? given.map((item, i) => valueOf(option, `${where}[${i}]`, item))
        : option.repeats
        ? [valueOf(option, where, given)]
        : valueOf(option, where, given);
      if (option.commands.includes(command) || name === "spool") values[option.key] = value;
    }
    return values;
  };

  const top = entriesOf("the file", readJsonFile("--config", path));
  const routes = entriesOf("routes", top.find(([name]) => name === "routes")?.[1] ?? {});
  return {
    shared: section("", top.filter(([name]) => name !== "routes")),
    routes: new Map(routes.map(([name, route]) => [
      name,
      section(`routes.${name}.`, entriesOf(`routes.${name}`, route)),
    ])),
  };
}
