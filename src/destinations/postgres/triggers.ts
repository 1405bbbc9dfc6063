/**
 * An INSERT into a table with triggers. One may put a row in a child table, where ON CONFLICT does
 * not look, or change its key. So nothing is committed unless a retry could find it by its key.
 */
import type { Request } from "../../core/base/destination.ts";
import type { Existing } from "./existing.ts";
import type { Rows } from "./rows.ts";
import type { Query } from "./session.ts";
import type { Compared, Inserted, Statements } from "./statements.ts";

/** With the table's oid, this names an advisory lock. It is "spoo" in ASCII. */
const LOCK_CLASS = 0x73706f6f;

/** Rows written to the table `$1` and all below it. Only the change within a transaction counts. */
const COUNT_WRITES = `
  WITH RECURSIVE family (member) AS (
    SELECT to_regclass($1)::oid
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
  )
  SELECT sum(pg_stat_get_xact_tuples_inserted(member))::float8 AS inserts,
    sum(pg_stat_get_xact_tuples_updated(member))::float8 AS updates FROM family`;

interface Writes {
  inserts: number;
  updates: number;
}

export interface Insertion {
  table: string;
  statements: Statements;
  request: Request;
  rows: Rows;
  indexes: number[];
  /** Whether to leave out the keys that are there, which costs a statement. */
  looksFirst: boolean;
}

export type Finding =
  /** Every record is stored, but for those whose key was taken. */
  | { isKept: true; taken: Map<number, Existing> }
  /** `unclear`: without a look beforehand, a row with another body may be ours or may be older. */
  | { isKept: false; fault: "rekeyed" | "unclear" }
  | { isKept: false; fault: "missing"; missing: Set<number> };

export async function insertChecked(query: Query, insertion: Insertion): Promise<Finding> {
  const { table, statements, request, rows, indexes, looksFirst } = insertion;
  const keyOf = (index: number): string => request.keyOf(index);
  const countWrites = async (): Promise<Writes> => (await query<Writes>(COUNT_WRITES, [table]))[0]!;
  const look = async (some: number[]): Promise<Map<number, Existing>> => {
    const found = some.length ? await query<Compared>(statements.compare, rows.asArrays(some)) : [];
    return new Map(some.map((index, i) => [index, found[i]!.existing]));
  };
  // First attempts share the lock. So a retry waits for one that was killed and is still committing.
  const lock = `pg_advisory_xact_lock${request.attempt === 1 ? "_shared" : ""}`;
  const [, before, earlier] = await Promise.all([
    query(`SELECT ${lock}(${LOCK_CLASS}, to_regclass($1)::oid::int)`, [table]),
    countWrites(),
    look(looksFirst ? indexes : []),
  ]);
  // Of two records with one key, only the first goes in.
  const unsentKeys = new Set(indexes.map(keyOf));
  const sent = new Set(
    indexes.filter((i) =>
      (earlier.get(i) ?? "nothing") === "nothing" && unsentKeys.delete(keyOf(i))
    ),
  );
  if (sent.size === 0) return { isKept: true, taken: earlier };

  const [[inserted], after] = await Promise.all([
    query<Inserted>(statements.insert, rows.asArrays([...sent])),
    countWrites(),
  ]);
  const returned = new Set(inserted!.keys);
  const added = new Set([...sent].filter((index) => returned.delete(keyOf(index))));
  if (returned.size > 0) return { isKept: false, fault: "rekeyed" };

  // An AFTER trigger may have updated a row since it was returned.
  const found = await look(indexes.filter((i) => after.updates > before.updates || !added.has(i)));
  const missing = new Set([...found.keys()].filter((index) => found.get(index) === "nothing"));
  if (missing.size === indexes.length && after.inserts > before.inserts) {
    return { isKept: false, fault: "rekeyed" };
  }
  if (missing.size > 0) return { isKept: false, fault: "missing", missing };
  for (const index of looksFirst ? sent : added) found.delete(index);
  const isClear = looksFirst || [...found.values()].every((existing) => existing === "same");
  return isClear ? { isKept: true, taken: found } : { isKept: false, fault: "unclear" };
}
