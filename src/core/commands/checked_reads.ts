/** The core's two reads as they are exported, and their options, which the commands share. */
import type { Seams } from "../base/seams.ts";
import type { FileOptions } from "../files/spool.ts";
import type { Cursor } from "../identity/cursor.ts";
import type { RecordOptions } from "../records/admission.ts";
import { INPUTS } from "../records/inputs/options.ts";
import * as spool from "./read_spool.ts";
import {
  checkArgument,
  checkRules,
  FUNCTION,
  hasMethod,
  type Kind,
  type Rules,
  under,
} from "./common/option_rules.ts";
import type { ReadOptions } from "./read/position.ts";
import * as page from "./read/read_page.ts";

const SCHEMA: Kind = {
  what: "a zod schema, or another object with a safeParse method",
  fits: (value) => hasMethod(value, "safeParse"),
  writtenAs: "path",
};

/** `read` has its own codes for an offset that is not whole, or not in the file. */
const OFFSET: Kind = {
  what: "a number",
  fits: (value) => typeof value === "number" || typeof value === "string",
};

// deno-fmt-ignore
export const READ_RULES: Rules<ReadOptions> = {
  offset: { type: OFFSET, value: "N", help: "Start at this byte" },
  maxBytes: { type: "size", positive: true, help: "The most that a page may print (16KiB)" },
  next: { type: "text", value: "TOKEN", help: "Go on from the page that gave this token" },
  scope: { type: "text", value: "NAME", help: "Act within this scope" },
  spool: { type: "path", value: "SPOOL", help: "The spool that has that scope" },
  state: { type: "path", value: "DIR", help: "The state directory (SPOOL/.spoolbox)" },
};

// deno-fmt-ignore
export const FILE_RULES = under<Rules<FileOptions>>("Which files are read", {
  include: { type: "text", repeats: true, value: "GLOB", help: "Files to read (*.jsonl and *.ndjson)" },
  strict: { type: "flag", help: "Tight limits and permissions, for a private spool" },
  trustGroups: { type: "text", repeats: true, name: "trust-group", value: "GROUP", help: "A group that may have write access to files" },
  trustUsers: { type: "text", repeats: true, name: "trust-user", value: "USER", help: "A user whose files are read too" },
  onRewrite: { type: ["compare", "new"], help: "A file written afresh: send what is new in it, or all of it" },
});

// deno-fmt-ignore
export const RECORD_RULES = under<Rules<Omit<RecordOptions, "attachField" | "check">>>("Each record", {
  input: { type: INPUTS, help: "What the files hold (jsonl)" },
  multiline: { type: "text", value: "REGEX", help: "Lines that match continue the record before them" },
  where: { type: "text", repeats: true, value: "'FIELD OP VALUE'", help: "Skip other records. OP is =, !=, <, <=, >, >= or ~" },
  add: { type: "text", repeats: true, value: "FIELD=VALUE", help: "Add a field. VALUE may hold {hostname}, {file}, {key} and {time}" },
  keepKeys: { type: "field", repeats: true, name: "keep-key", help: "Remove every field but these" },
  idField: { type: "field", help: "Take keys from this field, and drop repeats" },
  partitionField: { type: "field", help: "Keep order and back-off apart for each value of this field" },
  holdOnPark: { type: "flag", help: "A parked record holds back its partition until it is resolved" },
  schema: { type: SCHEMA, help: "Park records that do not fit this JSON Schema" },
  dropKeys: { type: "field", repeats: true, name: "drop-key", help: "Remove this key at any depth, in any letter case" },
});

const SPOOL_RULES: Rules<spool.ReadSpoolOptions> = {
  ...FILE_RULES,
  ...RECORD_RULES,
  check: { type: FUNCTION },
  maxRecords: { type: "count", positive: true },
  maxBytes: { type: "size", positive: true },
};

/** Reads only what fits in the page. Following `nextOffset` rebuilds the file byte for byte. */
export function readPage(seams: Seams, path: string, options: ReadOptions = {}): page.TextPage {
  checkArgument("readPage", "path", { type: "path" }, path);
  checkRules("readPage", READ_RULES, options);
  return page.readPage(seams, path, options);
}

/**
 * One capped read of a spool. It is pure: a cursor goes in; records, the next cursor and counts
 * come out; nothing is written. Start with a cursor of null.
 */
export async function readSpool(
  seams: Seams,
  path: string,
  cursor: Cursor | null,
  options: spool.ReadSpoolOptions = {},
): Promise<spool.SpoolRead> {
  checkArgument("readSpool", "path", { type: "path" }, path);
  checkRules("readSpool", SPOOL_RULES, options);
  return await spool.readSpool(seams, path, cursor, options);
}
