/** Each command's options. Parsing, config files, help, completions and checks come from here. */
import { usageError } from "../core/base/errors.ts";
import { MAX_CONCURRENCY } from "../core/base/limits.ts";
import { FILE_RULES, READ_RULES, RECORD_RULES } from "../core/commands/checked_reads.ts";
import {
  checkArgument,
  checkRules,
  FUNCTION,
  hasMethod,
  type Kind,
  nameOf,
  type Rule,
  type Rules,
  under,
  type ValueType,
} from "../core/commands/common/option_rules.ts";
import type { RemoveOptions } from "../core/commands/route.ts";
import type { SendingOptions } from "../core/delivery/options.ts";
import type { ReadingOptions } from "../core/protocol/take_in.ts";
import { PARK_REASONS } from "../core/records/record.ts";
import type { RouteOptions } from "../core/store/open.ts";
import { ADDRESSES, DESTINATION_RULES } from "../destinations/mod.ts";
import type * as library from "./commands.ts";

/** The options of the library's function `N`, which are its last parameter. */
type Takes<N extends keyof typeof library> = Required<Parameters<typeof library[N]>> extends
  [...unknown[], infer Options] ? Options
  : never;

type Plain = "recover" | "inspect" | "resolve" | "release" | "send" | "claim" | "complete" | "read";

export type OptionsOf = { [N in Plain]: Takes<N> } & {
  /** A drain with no `to` is refused later, where `inspect` is told of it. */
  drain: Partial<Takes<"drain">>;
  scope: Takes<"scope"> & RemoveOptions;
  route: RemoveOptions;
  mcp:
    & Omit<Takes<"claim">, "ownerPid" | "maxRecords" | "retarget">
    & Pick<Takes<"send">, "maxStoreBytes">;
};
export type CommandName = keyof OptionsOf;

const TARGET: Kind = {
  what: "a URL, a command as a list of words, a function, {endpointFor}, or a Destination",
  fits: (to) =>
    typeof to === "string" || to instanceof URL || typeof to === "function" ||
    hasMethod(to, "send") || hasMethod(to, "endpointFor") ||
    Array.isArray(to) && to.every((word) => typeof word === "string"),
};

/** What is wrong with a record is said when it is turned into text. */
const RECORD: Kind = {
  what: "JSON as text or bytes, an object or an array",
  fits: (record) => typeof record === "string" || typeof record === "object",
};

const { state, scope, next } = READ_RULES;
const maxBytes = { ...READ_RULES.maxBytes, max: 2 ** 26 };
const maxStoreBytes = {
  type: "size",
  help: "Room for all attached files that are kept (1GiB)",
} as const;

// Unlike "text", it allows "": a config's route with that name must not stop the others.
const otherRoutes = {
  type: { what: "text", fits: (name: unknown): boolean => typeof name === "string" },
  repeats: true,
} as const;

// deno-fmt-ignore
const ROUTE: Rules<RouteOptions> = {
  route: { type: "text", value: "NAME", help: "Which route (default)" },
  state,
  otherRoutes,
  ttlSeconds: { type: "age", help: "How long a dead agent's claim is left alone (5m)" },
};

// deno-fmt-ignore
const SENDING = under<Rules<SendingOptions>>("Sending", {
  batch: { type: "count", positive: true, help: "Records a request (1; many for a store, a file or stdout)" },
  batchBytes: { type: "size", positive: true, help: "Bytes a request, unless one record is longer" },
  concurrency: { type: "count", positive: true, max: MAX_CONCURRENCY, help: "Requests at once (1, which keeps the order; 2 for OpenSearch and S3)" },
  idempotent: { type: "flag", help: "Repeats of a key are safe: retry what may have arrived" },
  atLeastOnce: { type: "flag", help: "A repeat is better than a parked record: retry unknowns for ever" },
  rate: { type: "rate", positive: true, help: "Records a second, kept across passes; delays, never drops" },
  maxAgeSeconds: { type: "age", positive: true, help: "Park records that are this old as expired" },
  splitRejected: { type: "flag", help: "Halve a rejected request to find the records at fault" },
  maxRecords: { type: "count", positive: true, help: "Stop after this many records (claim: 1)" },
  maxSeconds: { type: "age", positive: true, name: "max-seconds", value: "N", help: "Start nothing new after this long" },
  signal: { type: { what: "an AbortSignal", fits: (value) => "aborted" in Object(value) } },
});

// deno-fmt-ignore
const READING: Rules<Omit<ReadingOptions, "check">> = {
  ...FILE_RULES,
  ...RECORD_RULES,
  attachField: { type: "field", heading: "Each record", help: "Attach the files that this field names" },
  from: { type: ["start", "end"], help: "Where a new route, or a new cursor, starts" },
  retarget: { type: "flag", help: "Allow another destination or id field, or fewer dropped keys or patterns" },
};

const REMOVING: Rules<RemoveOptions> = {
  force: { type: "flag", help: "Even if records are lost with it" },
  state,
  otherRoutes,
};

// deno-fmt-ignore
export const SCHEMAS: { [N in CommandName]: Rules<OptionsOf[N]> } = {
  drain: {
    to: { type: TARGET, value: "DEST", help: ADDRESSES },
    timeoutSeconds: { type: "age", positive: true, help: "For a connection, and for each request (30s)" },
    ignoreBackoff: { type: "flag", help: "Try now, even if the destination has just failed" },
    dryRun: { type: "flag", help: "Count what would be sent; send and write nothing" },
    deleteFinishedSeconds: { type: "age", help: "Delete settled files that are this old and not open" },
    ...SENDING,
    ...DESTINATION_RULES,
    ...READING,
    ...ROUTE,
    watch: { type: FUNCTION },
    commandOutputToStderr: { type: "flag" },
  },
  recover: {
    acceptDamage: { type: "flag", help: "Set damaged state aside; park what may have been sent" },
    acknowledge: { type: "flag", help: "End the warning about past gaps and refused drains" },
    stateWas: { type: ["moved", "restored"], help: "For a copy of the state: is it the latest, or older?" },
    ...FILE_RULES,
    ...RECORD_RULES,
    attachField: READING.attachField,
    from: READING.from,
    ...ROUTE,
  },
  inspect: {
    check: { type: "flag", help: "Exit 1 if anything needs a person" },
    maxLagSeconds: { type: "age", help: "Also exit 1 if a record has waited longer than this" },
    maxBytes,
    next,
    scope,
    ...FILE_RULES,
    ...ROUTE,
  },
  resolve: {
    keys: { type: "text", repeats: true, name: "key", value: "KEY", help: "This record, or this request's records" },
    reason: { type: PARK_REASONS, value: "REASON", help: "The records parked for this reason" },
    all: { type: "flag", help: "Every parked record" },
    as: { type: ["retry", "delivered", "discarded"], help: "retry says that a repeat is safe" },
    replace: { type: RECORD, value: "JSON", help: "Send this in place of the record; - reads it from stdin" },
    newKey: { type: "flag", help: "Retry under new keys" },
    ...ROUTE,
  },
  release: {
    claim: { type: "text", required: true, value: "INSTANCE", help: "The instance that inspect shows" },
    as: { type: ["parked", "retry", "delivered"], help: "What may have been sent (parked)" },
    force: { type: "flag", help: "Even if the pid that it names is alive" },
    ...ROUTE,
  },
  send: {
    id: { type: "text", value: "ID", help: "The record's key; sending it again is then harmless" },
    attach: { type: "path", repeats: true, value: "PATH", help: "A file or directory to copy and deliver with it" },
    maxStoreBytes,
    scope,
    attachField: READING.attachField,
    state,
    otherRoutes,
  },
  claim: {
    ownerPid: { type: "count", required: true, positive: true, max: 2 ** 31 - 1, value: "PID", help: "The agent; the lease lasts as long as this process" },
    maxRecords: SENDING.maxRecords,
    maxBytes: { ...maxBytes, help: "The most that the lease may print; no record is cut" },
    scope,
    idempotent: SENDING.idempotent,
    ...READING,
    ...ROUTE,
  },
  complete: {
    as: { type: ["delivered", "retry", "rejected", "unknown"], required: true, help: "retry says that nothing arrived" },
    result: { type: RECORD, value: "JSON", help: "With delivered: keep this in the receipt" },
    detail: { type: "text", value: "TEXT", help: "With rejected or unknown: why" },
    retryAfterSeconds: { type: "age", help: "With retry: hold their partitions back this long" },
    scope,
    ...ROUTE,
  },
  read: { ...READ_RULES, maxBytes },
  scope: {
    grants: { type: "path", repeats: true, name: "grant", value: "DIR", help: "A directory that the scope may read" },
    maxFileBytes: { type: "size", help: "The largest file that it may read or attach" },
    ...REMOVING,
  },
  route: REMOVING,
  mcp: {
    scope: { ...scope, help: "Bind every tool to this scope" },
    maxBytes: { ...maxBytes, help: "The largest result that an agent may ask for (1MiB)" },
    maxStoreBytes,
    idempotent: SENDING.idempotent,
    ...FILE_RULES,
    ...RECORD_RULES,
    attachField: READING.attachField,
    from: READING.from,
    ...ROUTE,
  },
};

/** What a listing of parked records takes besides the options of `inspect`. */
export const PARKED_RULES = { reason: { type: PARK_REASONS, value: "REASON" } };

/** Options that the library lacks. `instead` says what to do there; one with no `of` is every command's. */
// deno-fmt-ignore
const COMMAND_LINE_ONLY: Record<string, Rule & { of?: string[]; instead: string }> = {
  follow: { of: ["drain"], type: "flag", help: "Keep running, and send records as they come", instead: "Call open, and then run." },
  parked: { of: ["inspect"], type: "flag", help: "List the parked records, a page at a time", instead: "Call inspectParked." },
  reason: { of: ["inspect"], ...PARKED_RULES.reason, help: "With --parked: only those parked for this reason", instead: "Call inspectParked." },
  key: { of: ["inspect"], type: "text", value: "KEY", help: "Say what became of a record or a request", instead: "Call inspectKey." },
  format: { of: ["inspect"], type: ["text", "json", "jsonl", "prometheus"], value: "FORMAT", help: "text, json, prometheus; or jsonl, for all of --parked", instead: "It gives an object." },
  rows: { of: ["read"], type: "flag", help: "Preview JSON or JSON Lines as rows", instead: "Call readRows." },
  remove: { of: ["route", "scope"], type: "flag", help: "Remove the one that is named", instead: "Call removeRoute or removeScope." },
  config: { type: "path", help: "Read options, and routes, from this JSON file", instead: "Pass the options themselves." },
  json: { type: "flag", help: "Print one JSON object", instead: "It gives an object." },
};

/** One command's option, as the command line and a config file have it. */
export interface Option extends Rule {
  command: string;
  /** As in the library. */
  key: string;
  name: string;
  type: ValueType;
  /** Such as `--batch N`. */
  usage: string;
  help: string;
}

const VALUE_NAMES: Record<string, string> = {
  count: "N",
  rate: "N",
  size: "SIZE",
  age: "AGE",
  codes: "LIST",
  field: "FIELD",
  path: "FILE",
};

export const OPTIONS: readonly Option[] = Object.entries(SCHEMAS).flatMap(([command, rules]) => {
  const more = Object.entries(COMMAND_LINE_ONLY).filter(([, o]) => o.of?.includes(command) ?? true);
  return [...Object.entries<Rule>(rules), ...more].flatMap(([key, rule]) => {
    const { help, type: given } = rule;
    if (!help) return [];
    const name = nameOf(key, rule);
    const type = typeof given === "object" && "fits" in given ? given.writtenAs ?? "text" : given;
    const value = rule.value ?? (typeof type === "string" ? VALUE_NAMES[type] : type.join("|"));
    return { ...rule, command, key, name, type, help, usage: `--${name} ${value ?? ""}`.trim() };
  });
});

export function optionsOf(command: CommandName): Option[] {
  return OPTIONS.filter((option) => option.command === command);
}

/** A hint that names the commands that have such an option, if any do. */
export function belongsTo(isMeant: (option: Option) => boolean): string {
  const owners = OPTIONS.filter(isMeant).map(({ command }) => command);
  return owners.length > 0 ? ` It belongs to ${owners.join(", ")}.` : "";
}

/**
 * Throws on a wrong operand, and on an option that is unknown, of the wrong type or missing.
 *
 * @param caller The function that was called, if it is not named as its command is.
 */
export function checkCall<N extends CommandName>(
  command: N,
  operands: object,
  options: unknown,
  more: Record<string, Rule> = {},
  caller: string = command,
): OptionsOf[N] {
  for (const [name, value] of Object.entries(operands)) {
    const type = name === "spool" || name === "file" ? "path" : "text";
    checkArgument(caller, name, { type }, value);
  }
  const rules = { ...SCHEMAS[command], ...more };
  checkRules<OptionsOf[N]>(caller, rules, options, (key) => hintFor(command, key));
  return options;
}

/** The library's part of what the command line has parsed. */
export function libraryOptions(command: CommandName, values: object): OptionsOf[CommandName] {
  const missing = optionsOf(command).find(({ key, required }) => required && !(key in values));
  if (missing) throw usageError(`${command} needs ${missing.usage}.`);
  const own = Object.entries(values).filter(([key]) => key in SCHEMAS[command]);
  return checkCall(command, {}, Object.fromEntries(own));
}

/** For a key that is an option's name in another spelling, such as `timeout` or `drop_key`. */
function hintFor(command: CommandName, key: string): string {
  const bare = (word: string): string => word.replace(/[-_]/g, "").toLowerCase();
  const isMeant = (option: Option): boolean =>
    bare(option.name) === bare(key) || bare(option.key) === bare(key);
  const meant = optionsOf(command).find(isMeant);
  if (!meant) return belongsTo(isMeant);
  const instead = meant.key in SCHEMAS[command] ? null : COMMAND_LINE_ONLY[meant.key]?.instead;
  return ` ${instead ?? `Did you mean ${meant.key}?`}`;
}
