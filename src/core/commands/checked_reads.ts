/** The core's two reads as they are exported: each refuses an option that it does not know. */
import type { Seams } from "../base/seams.ts";
import type { Cursor } from "../identity/cursor.ts";
import * as spool from "../records/read_spool.ts";
import {
  checkArgument,
  checkRules,
  FUNCTION,
  OFFSET,
  type Rule,
  SCHEMA,
} from "./common/option_rules.ts";
import type { ReadOptions } from "./read/position.ts";
import * as page from "./read/read_page.ts";

const PAGE_RULES: Record<keyof ReadOptions, Rule> = {
  offset: { type: OFFSET },
  next: { type: "text" },
  maxBytes: { type: "size", positive: true },
  scope: { type: "text" },
  spool: { type: "path" },
  state: { type: "path" },
};

const SPOOL_RULES: Record<keyof spool.ReadSpoolOptions, Rule> = {
  include: { type: "text", repeats: true },
  strict: { type: "flag" },
  trustGroups: { type: "text", repeats: true },
  trustUsers: { type: "text", repeats: true },
  onRewrite: { type: ["compare", "new"] },
  idField: { type: "field" },
  dropKeys: { type: "field", repeats: true },
  schema: { type: SCHEMA },
  check: { type: FUNCTION },
  maxRecords: { type: "count", positive: true },
  maxBytes: { type: "size", positive: true },
};

/** Reads only what fits in the page. Following `nextOffset` rebuilds the file byte for byte. */
export function readPage(seams: Seams, path: string, options: ReadOptions = {}): page.TextPage {
  checkArgument("readPage", "path", { type: "path" }, path);
  checkRules("readPage", PAGE_RULES, options);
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
