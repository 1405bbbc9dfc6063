/** `--config FILE`: the options' own names as JSON, at the top or under `routes`. */
import { dirname, resolve } from "@std/path";
import { messageOf, SpoolboxError } from "../../core/base/errors.ts";
import { suggestion } from "../../core/base/suggestion.ts";
import { readOptionFile } from "../../host/option_files.ts";
import { type CommandName, type Option, OPTIONS } from "../../library/options.ts";
import type { Values } from "./command.ts";
import { parseValue } from "./values.ts";

export interface Config {
  /** For every route. It holds only what applies to the command. */
  shared: Values;
  routes: Map<string, Values>;
}

/** A place in a config file, such as `routes.api.header[1]`. */
interface Place {
  path: string;
  where: string;
}

export function readJsonFile(option: string, path: string): unknown {
  return parseJson(path, readOptionFile(option, path));
}

function parseJson(path: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the text, which may hold a secret.
    const place = /line \d+ column \d+/.exec(messageOf(error));
    throw new SpoolboxError(
      "config",
      `${path} is not JSON${
        place ? `, at ${place}` : ""
      }. Comments and trailing commas are not allowed.`,
    );
  }
}

export function readConfig(path: string, command: CommandName): Config {
  const at = (where: string): Place => ({ path, where });
  const text = readOptionFile("--config", path);
  const top = entriesOf(at("the file"), parseJson(path, text));
  refuseRepeats(path, text);
  const routes = entriesOf(at("routes"), top.find(([name]) => name === "routes")?.[1] ?? {});
  const shared = readSection(at(""), command, top.filter(([name]) => name !== "routes"));
  return {
    shared,
    routes: new Map(routes.map(([name, route]) => {
      const entries = entriesOf(at(`routes.${name}`), route);
      return [name, readSection(at(`routes.${name}.`), command, entries)];
    })),
  };
}

/** `JSON.parse` keeps the last of two members, so the first of two `drop-key`s would be sent. */
function refuseRepeats(path: string, json: string): void {
  const open: string[][] = [];
  for (const [token, quoted, colon] of json.matchAll(/("(?:[^"\\]|\\.)*")\s*(:)?|[{}]/g)) {
    if (token === "{") open.push([]);
    if (token === "}") open.pop();
    if (!colon) continue;
    const name: string = JSON.parse(quoted!);
    const names = open.at(-1)!;
    names.push(name);
    if (names.indexOf(name) === names.length - 1) continue;
    const where = open.map((outer) => outer.at(-1)).join(".");
    fail({ path, where }, "is given twice. Keep one; an option that repeats takes a list.");
  }
}

/** The value of `spool` or `state`, in a config that may be wrong elsewhere. */
export function pathInConfig(path: string, given: unknown): unknown {
  return readValue({ path, where: "" }, OPTIONS.find((o) => o.name === "state")!, given);
}

function fail({ path, where }: Place, why: string): never {
  throw new SpoolboxError("config", `${path}: ${where} ${why}`);
}

function entriesOf(place: Place, value: unknown): [string, unknown][] {
  return typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.entries(value)
    : fail(place, "must be an object.");
}

function readSection(
  { path, where: prefix }: Place,
  command: CommandName,
  entries: [string, unknown][],
): Values {
  const values: Values = {};
  for (const [name, given] of entries) {
    const place = { path, where: prefix + name };
    if (name === "command") {
      const isList = Array.isArray(given) && given.length > 0 &&
        given.every((word) => typeof word === "string");
      if (!isList) fail(place, 'must be a list of words, such as ["psql", "-c", "…"].');
      if (entries.some(([other]) => other === "to")) {
        fail(place, "cannot stand beside to. Keep one.");
      }
      if (command === "drain") values.to = given;
      continue;
    }
    const option = optionNamed(place, name, command, prefix !== "");
    const read = (): unknown => {
      if (!option.repeats) return readValue(place, option, given);
      return Array.isArray(given)
        ? given.map((item, i) => readValue({ path, where: `${place.where}[${i}]` }, option, item))
        : [readValue(place, option, given)];
    };
    // A variable is needed only where its value is used: a monitor that runs inspect has no token,
    // and a drain of one route has no other's. Any other mistake is named at once.
    if (!JSON.stringify(given).includes("${")) read();
    if (option.command === command || name === "spool") {
      Object.defineProperty(values, option.key, { enumerable: true, get: read });
    }
  }
  return values;
}

function optionNamed(place: Place, name: string, command: CommandName, inRoute: boolean): Option {
  const isForbidden = name === "config" || inRoute && (name === "route" || name === "json");
  const named = isForbidden ? [] : OPTIONS.filter((option) => option.name === name);
  const others = [...OPTIONS.map((o) => o.name), "command", "routes"].filter((n) => n !== name);
  return named.find((option) => option.command === command) ?? named[0] ??
    fail(place, `is not an option here.${suggestion(name, others)}`);
}

function readValue(place: Place, option: Option, given: unknown): unknown {
  if (option.type === "flag") {
    return typeof given === "boolean" ? given : fail(place, "must be true or false.");
  }
  const isScalar = typeof given === "string" || typeof given === "number";
  if (!isScalar && !(option.type === "codes" && Array.isArray(given))) {
    fail(place, "must be text or a number.");
  }
  const result = parseValue(option, withVariables(place, String(given)));
  if ("fault" in result) return fail(place, result.fault);

  // Cron's working directory is not the user's, so paths start at the config file.
  const value = String(result.value);
  if (option.name === "to" && /^file:(?!\/)/i.test(value)) {
    return `file:${resolve(dirname(place.path), value.slice("file:".length))}`;
  }
  return option.type === "path" ? resolve(dirname(place.path), value) : result.value;
}

/** Replaces each `${NAME}`. An empty one is refused too: `${DIR}/spool` would be `/spool`. */
function withVariables(place: Place, text: string): string {
  return text.replace(/\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?/g, (match, name: string | undefined) => {
    if (match === "$${") return "${";
    if (name === undefined) fail(place, "has a ${ that is not ${NAME}. For the text, write $${.");
    const value = Deno.env.get(name);
    return value ||
      fail(place, `uses \${${name}}, which is ${value === "" ? "empty" : "not set"}. Set it.`);
  });
}
