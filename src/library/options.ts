/** Every option, once. The parser, the help, the config file and the completions come from here. */
import { usageError } from "../core/errors.ts";
import { MAX_CONCURRENCY } from "../core/limits.ts";
import { PARK_REASONS } from "../core/record.ts";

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
  | "scope";

export interface Option {
  /** As in `--name`, and in a config file. */
  name: string;
  /** As in the library. */
  key: string;
  /** `count` is a whole number, `rate` any number, `codes` numbers with commas between. */
  type: "flag" | "text" | "path" | "count" | "rate" | "size" | "age" | "codes" | readonly string[];
  /** What the help calls its value. */
  value: string;
  commands: readonly CommandName[];
  help: string;
  repeats?: true;
  /** It must be above 0. */
  positive?: true;
  max?: number;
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
const EVERY: CommandName[] = [...ROUTE, "send", "read", "scope"];
const FILES: CommandName[] = ["drain", "claim", "inspect", "recover"];
const READS: CommandName[] = ["drain", "claim"];
const DRAIN: CommandName[] = ["drain"];
const repeats = true;
const positive = true;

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
  option("to DEST", "text", DRAIN, "https://…, nats://HOST/SUBJECT, file:PATH, or - for stdout"),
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
  option("retarget", "flag", READS, "Allow another destination, or fewer dropped keys"),
  option("dry-run", "flag", DRAIN, "Count what would be sent; send and write nothing"),

  option("accept-damage", "flag", ["recover"], "Set damaged state aside; park what may have been sent"),
  option("acknowledge", "flag", ["recover"], "End the warning about past gaps and refused drains"),
  option("check", "flag", ["inspect"], "Exit 1 if anything needs a person"),
  option("max-lag AGE", "age", ["inspect"], "Also exit 1 if a record has waited longer than this"),
  option("parked", "flag", ["inspect"], "List the parked records, a page at a time"),
  option("key KEY", "text", ["inspect"], "Say what became of one record"),
  option("format", ["text", "json", "prometheus"], ["inspect"], "How to print (text)"),
  option("key KEY", "text", ["resolve"], "This parked record", { repeats, key: "keys" }),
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
  option("offset N", "text", ["read"], "Start at this byte"),
  option("rows", "flag", ["read"], "Preview JSON or JSON Lines as rows"),
  option("max-bytes SIZE", "size", ["read", "inspect"], "The most that a page may print (16KiB)", { positive, max: 2 ** 26 }),
  option("next TOKEN", "text", ["read", "inspect"], "Go on from the page that gave this token"),
  option("grant DIR", "path", ["scope"], "A directory that the scope may read", { repeats, key: "grants" }),
  option("max-file-bytes SIZE", "size", ["scope"], "The largest file that it may attach"),
  option("scope NAME", "text", ["send", "read", "inspect"], "Act within this scope"),
  option("spool SPOOL", "path", ["read"], "The spool that has that scope"),

  option("include GLOB", "text", FILES, "Files to read (*.jsonl and *.ndjson)", { repeats }),
  option("strict", "flag", FILES, "Tight limits and permissions, for a private spool"),
  option("trust-group GROUP", "text", FILES, "A group that may have write access to files", { repeats, key: "trustGroups" }),
  option("from", ["start", "end"], [...READS, "recover"], "Where a new route, or a new cursor, starts"),
  option("id-field NAME", "text", READS, "Take keys from this field, and drop repeats"),
  option("attach-field NAME", "text", [...READS, "send"], "Attach the files that this field names"),
  option("schema FILE", "path", READS, "Park records that do not fit this JSON Schema"),
  option("drop-key NAME", "text", READS, "Remove this key at any depth", { repeats, key: "dropKeys" }),
  option("delete-finished AGE", "age", DRAIN, "Delete settled files that are this old and not open"),

  option("route NAME", "text", ROUTE, "Which route (default)"),
  option("state DIR", "path", EVERY, "The state directory (SPOOL/.spoolbox)"),
  option("ttl AGE", "age", ROUTE, "How long a dead agent's claim is left alone (5m)"),
  option("config FILE", "path", EVERY, "Read options, and routes, from this JSON file"),
  option("json", "flag", EVERY, "Print one JSON object"),
];

export function optionsOf(command: CommandName): Option[] {
  return OPTIONS.filter(({ commands }) => commands.includes(command));
}

/** Why a parsed value is out of range for its option, or null. */
export function rangeFault(
  { type, positive, max = Infinity }: Option,
  value: unknown,
): string | null {
  if (typeof type !== "string") {
    return type.includes(value as string) ? null : `must be one of ${type.join(", ")}`;
  }
  if (type === "codes") {
    const isCode = (code: unknown): boolean =>
      Number.isInteger(code) && Number(code) > 0 && Number(code) < 600 &&
      Math.floor(Number(code) / 100) !== 2;
    return Array.isArray(value) && value.every(isCode)
      ? null
      : "must list failures, such as 500,502";
  }
  if (type === "flag" || type === "text" || type === "path") return null;
  const isWhole = type === "count" || type === "size";
  if (
    typeof value !== "number" || !(isWhole ? Number.isSafeInteger(value) : Number.isFinite(value))
  ) {
    return `must be a ${isWhole ? "whole " : ""}number`;
  }
  if (value < 0 || positive && value === 0) return `must be ${positive ? "above 0" : "0 or more"}`;
  return value > max ? `must be at most ${max}` : null;
}

/** Types cannot keep out a batch of 0, and JavaScript callers have none. */
export function checkOptions<T extends object>(
  command: CommandName,
  options: T,
  required: (keyof T)[] = [],
): T {
  for (const option of optionsOf(command)) {
    const value: unknown = options[option.key as keyof T];
    if (value === undefined && required.includes(option.key as keyof T)) {
      throw usageError(`${command} needs --${option.name} ${option.value}.`);
    }
    const fault = value === undefined ? null : rangeFault(option, value);
    if (fault) throw usageError(`--${option.name} ${fault}.`);
  }
  return options;
}
