/** Every option, once. The parser, the help, the config file and the completions come from here. */
import { usageError } from "../core/base/errors.ts";
import { MAX_CONCURRENCY } from "../core/base/limits.ts";
import {
  checkRules,
  FUNCTION,
  hasMethod,
  type Kind,
  OFFSET,
  type Rule,
  SCHEMA,
  type ValueType,
} from "../core/commands/common/option_rules.ts";
import { PARK_REASONS } from "../core/records/record.ts";

export type CommandName =
  | "drain"
  | "recover"
  | "inspect"
  | "resolve"
  | "release"
  | "send"
  | "claim"
  | "complete"
  | "read"
  | "scope"
  | "route";

export interface Option extends Rule {
  /** As in `--name`, and in a config file. */
  name: string;
  /** As in the library. */
  key: string;
  type: ValueType;
  /** What the help calls its value. */
  value: string;
  commands: readonly CommandName[];
  help: string;
  /** What the library takes, if that is not what the command line does. */
  kind?: Kind;
  /** The library has no such option. This is what to do there. */
  instead?: string;
}

const ROUTE: CommandName[] = [
  "drain",
  "recover",
  "inspect",
  "resolve",
  "release",
  "claim",
  "complete",
];
const EVERY: CommandName[] = [...ROUTE, "send", "read", "scope", "route"];
const FILES: CommandName[] = ["drain", "claim", "inspect", "recover"];
const READS: CommandName[] = ["drain", "claim"];
const DRAIN: CommandName[] = ["drain"];
const repeats = true;
const positive = true;

const TARGET: Kind = {
  what: "a URL, a command as a list of words, a function, or a Destination",
  fits: (to) =>
    typeof to === "string" || to instanceof URL || typeof to === "function" ||
    hasMethod(to, "send") || Array.isArray(to) && to.every((word) => typeof word === "string"),
};

function option(
  usage: string,
  type: Option["type"],
  commands: Option["commands"],
  help: string,
  more: Partial<Option> = {},
): Option {
  const [name = "", value = ""] = usage.split(" ");
  const key = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  const shown = typeof type === "string" ? value : value || type.join("|");
  return {
    name,
    key: type === "age" ? `${key}Seconds` : key,
    type,
    value: shown,
    commands,
    help,
    ...more,
  };
}

// deno-fmt-ignore
export const OPTIONS: readonly Option[] = [
  option("to DEST", "text", DRAIN, "https://…, nats://HOST/SUBJECT, file:PATH, or - for stdout", { kind: TARGET }),
  option("batch N", "count", DRAIN, "Records a request (1; a whole batch for file: and -)", { positive }),
  option("batch-bytes SIZE", "size", DRAIN, "Bytes a request, unless one record is longer", { positive }),
  option("concurrency N", "count", DRAIN, "Requests at once (1, which keeps the order)", { positive, max: MAX_CONCURRENCY }),
  option("idempotent", "flag", READS, "Repeats of a key are safe: retry what may have arrived"),
  option("at-least-once", "flag", DRAIN, "A repeat is better than a parked record: retry unknowns for ever"),
  option("timeout AGE", "age", DRAIN, "For a connection, and for each request (30s)", { positive }),
  option("rate N", "rate", DRAIN, "Records a second, kept across passes; delays, never drops", { positive }),
  option("max-age AGE", "age", DRAIN, "Park records that are this old as expired", { positive }),
  option("retry-on LIST", "codes", DRAIN, "Statuses or exit codes that mean nothing was taken"),
  option("reject-on LIST", "codes", DRAIN, "Those that mean the records are at fault"),
  option("stop-on LIST", "codes", DRAIN, "Those that mean the destination is misconfigured"),
  option("ok-when FIELD=VALUE", "text", DRAIN, "HTTP: a 2xx is delivered only if its JSON has this"),
  option("split-rejected", "flag", DRAIN, "Halve a rejected request to find the records at fault"),

  option("header HEADER", "text", DRAIN, "\"Name: value\"; other users can see it in ps", { repeats, key: "headers" }),
  option("header-file FILE", "path", DRAIN, "Headers, one a line, read at each pass"),
  option("gzip", "flag", DRAIN, "Compress HTTP bodies"),
  option("sign-secret-file FILE", "path", DRAIN, "Sign requests as Standard Webhooks"),
  option("ca-file FILE", "path", DRAIN, "More authorities to trust (PEM)"),
  option("cert-file FILE", "path", DRAIN, "A client certificate (PEM)"),
  option("key-file FILE", "path", DRAIN, "Its private key (PEM)"),
  option("creds-file FILE", "path", DRAIN, "NATS: a .creds file, an NKey seed, a token or USER:PASSWORD"),
  option("accept-duplicate-ids", "flag", DRAIN, "NATS: hosts share ids, so a duplicate is delivered"),

  option("owner-pid PID", "count", ["claim"], "The agent; the lease lasts as long as this process", { positive, max: 2 ** 31 - 1 }),
  option("max-records N", "count", READS, "Stop after this many records (claim: 1)", { positive }),
  option("max-seconds N", "age", DRAIN, "Start nothing new after this long", { positive, key: "maxSeconds" }),
  option("ignore-backoff", "flag", DRAIN, "Try now, even if the destination has just failed"),
  option("retarget", "flag", READS, "Allow another destination or id field, or fewer dropped keys"),
  option("dry-run", "flag", DRAIN, "Count what would be sent; send and write nothing"),

  option("accept-damage", "flag", ["recover"], "Set damaged state aside; park what may have been sent"),
  option("acknowledge", "flag", ["recover"], "End the warning about past gaps and refused drains"),
  option("state-was", ["moved", "restored"], ["recover"], "For a copy of the state: is it the latest, or older?"),
  option("check", "flag", ["inspect"], "Exit 1 if anything needs a person"),
  option("max-lag AGE", "age", ["inspect"], "Also exit 1 if a record has waited longer than this"),
  option("parked", "flag", ["inspect"], "List the parked records, a page at a time", { instead: "Call inspectParked." }),
  option("key KEY", "text", ["inspect"], "Say what became of a record or a request", { instead: "Call inspectKey." }),
  option("format", ["text", "json", "prometheus"], ["inspect"], "How to print (text)", { instead: "It gives an object." }),
  option("key KEY", "text", ["resolve"], "This record, or this request's records", { repeats, key: "keys" }),
  option("reason REASON", PARK_REASONS, ["resolve"], "The records parked for this reason"),
  option("all", "flag", ["resolve"], "Every parked record"),
  option("as", ["retry", "delivered", "discarded"], ["resolve"], "retry says that a repeat is safe"),
  option("new-key", "flag", ["resolve"], "Retry under new keys"),
  option("claim INSTANCE", "text", ["release"], "The instance that inspect shows"),
  option("as", ["parked", "retry", "delivered"], ["release"], "What may have been sent (parked)"),
  option("force", "flag", ["release"], "Even if the pid that it names is alive"),
  option("as", ["delivered", "retry", "rejected", "unknown"], ["complete"], "retry says that nothing arrived"),
  option("id ID", "text", ["send"], "The record's key; sending it again is then harmless"),
  option("attach PATH", "path", ["send"], "A file or directory to copy and deliver with it", { repeats }),
  option("max-store-bytes SIZE", "size", ["send"], "Room for all attached files that are kept (1GiB)"),
  option("offset N", "text", ["read"], "Start at this byte", { kind: OFFSET }),
  option("rows", "flag", ["read"], "Preview JSON or JSON Lines as rows", { instead: "Call readRows." }),
  option("max-bytes SIZE", "size", ["read", "inspect"], "The most that a page may print (16KiB)", { positive, max: 2 ** 26 }),
  option("next TOKEN", "text", ["read", "inspect"], "Go on from the page that gave this token"),
  option("grant DIR", "path", ["scope"], "A directory that the scope may read", { repeats, key: "grants" }),
  option("max-file-bytes SIZE", "size", ["scope"], "The largest file that it may read or attach"),
  option("remove", "flag", ["route", "scope"], "Remove the one that is named", { instead: "Call removeRoute or removeScope." }),
  option("force", "flag", ["route", "scope"], "Even if records are lost with it"),
  option("scope NAME", "text", ["send", "read", "inspect"], "Act within this scope"),
  option("spool SPOOL", "path", ["read"], "The spool that has that scope"),

  option("include GLOB", "text", FILES, "Files to read (*.jsonl and *.ndjson)", { repeats }),
  option("strict", "flag", FILES, "Tight limits and permissions, for a private spool"),
  option("trust-group GROUP", "text", FILES, "A group that may have write access to files", { repeats, key: "trustGroups" }),
  option("trust-user USER", "text", FILES, "A user whose files are read too", { repeats, key: "trustUsers" }),
  option("on-rewrite", ["compare", "new"], FILES, "A file written afresh: send what is new in it, or all of it"),
  option("from", ["start", "end"], [...READS, "recover"], "Where a new route, or a new cursor, starts"),
  option("id-field FIELD", "field", READS, "Take keys from this field, and drop repeats"),
  option("attach-field FIELD", "field", [...READS, "send"], "Attach the files that this field names"),
  option("schema FILE", "path", READS, "Park records that do not fit this JSON Schema", { kind: SCHEMA }),
  option("drop-key FIELD", "field", READS, "Remove this key at any depth, in any letter case", { repeats, key: "dropKeys" }),
  option("delete-finished AGE", "age", DRAIN, "Delete settled files that are this old and not open"),

  option("route NAME", "text", ROUTE, "Which route (default)"),
  option("state DIR", "path", EVERY, "The state directory (SPOOL/.spoolbox)"),
  option("ttl AGE", "age", ROUTE, "How long a dead agent's claim is left alone (5m)"),
  option("config FILE", "path", EVERY, "Read options, and routes, from this JSON file", { instead: "Pass the options themselves." }),
  option("json", "flag", EVERY, "Print one JSON object", { instead: "It gives an object." }),
];

export function optionsOf(command: CommandName): Option[] {
  return OPTIONS.filter(({ commands }) => commands.includes(command));
}

/** Marks options that the command line has parsed, and so checked. Its own are among them. */
export const PARSED = Symbol("parsed");

/** What only a program can give a drain. */
const DRAIN_ONLY: Record<string, Rule> = {
  signal: { type: { what: "an AbortSignal", fits: (value) => "aborted" in Object(value) } },
  watch: { type: FUNCTION },
  otherRoutes: { type: "text", repeats },
  commandOutputToStderr: { type: "flag" },
};

/** Throws on an option that is unknown, of the wrong type, or required and missing. */
export function checkOptions<T extends object>(
  command: CommandName,
  options: T,
  required: (keyof T)[] = [],
): T {
  const all = optionsOf(command);
  const isParsed = PARSED in Object(options);
  if (!isParsed) {
    const rules = Object.fromEntries(
      all.filter(({ instead }) => !instead).map((o) => [o.key, { ...o, type: o.kind ?? o.type }]),
    );
    const more = command === "drain" ? DRAIN_ONLY : {};
    checkRules(command, { ...rules, ...more }, options, (key) => hintFor(all, key));
  }
  for (const { name, key, value } of all) {
    if (!required.includes(key as keyof T) || options[key as keyof T] !== undefined) continue;
    throw usageError(`${command} needs ${isParsed ? `--${name} ${value}` : `the option ${key}`}.`);
  }
  return options;
}

/** For a key that is an option's name in another spelling, such as `timeout` or `drop_key`. */
function hintFor(own: readonly Option[], key: string): string {
  const bare = (word: string): string => word.replace(/[-_]/g, "").toLowerCase();
  const isMeant = (option: Option): boolean =>
    bare(option.name) === bare(key) || bare(option.key) === bare(key);
  const meant = own.find(isMeant);
  if (meant) return ` ${meant.instead ?? `Did you mean ${meant.key}?`}`;
  const owners = OPTIONS.filter(isMeant).flatMap(({ commands }) => commands);
  return owners.length > 0 ? ` It belongs to ${owners.join(", ")}.` : "";
}
