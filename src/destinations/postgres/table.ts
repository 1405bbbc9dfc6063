/** The table's name, and what the table must be for a commit to mean "delivered". */
import { usageError } from "../../core/base/errors.ts";
import { encode } from "../../core/base/text.ts";

/** PostgreSQL cuts a longer name short, which could make it another table's. */
const MAX_NAME_BYTES = 63;
const PART = /"(?:[^"]|"")+"|[^."][^.]*/.source;
const NAME = new RegExp(`^(?:(${PART})\\.)?(${PART})$`);

/** Gives it quoted for SQL. Capitals are kept, and a part with a dot goes in double quotes. */
export function readTableName(text: string | undefined): string {
  if (text === undefined) throw usageError("PostgreSQL needs a table. Pass --table NAME.");
  const parts = (NAME.exec(text) ?? []).slice(1).filter(Boolean)
    .map((part) => part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part);
  const isName = (part: string): boolean =>
    encode(part).length <= MAX_NAME_BYTES && !/\p{Cc}/u.test(part);
  if (parts.length === 0 || !parts.every(isName)) {
    throw usageError(
      `--table is NAME or SCHEMA.NAME, each of at most ${MAX_NAME_BYTES} bytes. ` +
        "Put a name that has a dot in double quotes.",
    );
  }
  return parts.map((part) => `"${part.replaceAll('"', '""')}"`).join(".");
}

export interface TableFacts {
  isTable: boolean;
  /** It, or one of its partitions. */
  unlogged: string | null;
  hasColumns: boolean;
  hasRule: boolean;
  hasTriggers: boolean;
  /** Another column that no row of ours would fill. */
  unfilled: string | null;
  mayReadBody: boolean;
  /** A COPY would store every row or none, and an INSERT could safely repeat it. */
  takesCopy: boolean;
}

/** No row if the table `$1` does not exist. The INSERT itself reports what else can be wrong. */
export const DESCRIBE_TABLE = `
  WITH columns AS (
    SELECT * FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
  ), parts AS (
    SELECT oid, relkind, relpersistence FROM pg_class
    WHERE oid = ANY (to_regclass($1) || ARRAY(SELECT relid FROM pg_partition_tree(to_regclass($1))))
  ), triggers AS (
    SELECT FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM parts) AND NOT tgisinternal
  )
  SELECT
    relkind IN ('r', 'p') AS "isTable",
    (SELECT min(oid::regclass::text) FROM parts WHERE relkind = 'r' AND relpersistence <> 'p')
      AS unlogged,
    (SELECT count(*) = 2 FROM columns
      WHERE (attname::text, atttypid::regtype::text) IN (('key', 'text'), ('body', 'jsonb')))
      AS "hasColumns",
    EXISTS (SELECT FROM pg_rewrite
      WHERE ev_class = to_regclass($1) AND ev_type = '3' AND ev_enabled <> 'D') AS "hasRule",
    EXISTS (TABLE triggers) AS "hasTriggers",
    (SELECT min(quote_ident(attname)) FROM columns
      WHERE attname NOT IN ('key', 'body') AND attnotnull AND NOT atthasdef AND attidentity = ''
      AND (SELECT typdefault IS NULL FROM pg_type WHERE oid = atttypid)
      AND NOT EXISTS (TABLE triggers))
      AS unfilled,
    EXISTS (SELECT FROM columns
      WHERE attname = 'body' AND has_column_privilege(attrelid, attnum, 'SELECT'))
      AS "mayReadBody",
    NOT relrowsecurity AND NOT EXISTS (TABLE triggers) AND (
      SELECT bool_and(indimmediate) IS TRUE FROM pg_index JOIN columns ON indrelid = attrelid
      WHERE attname = 'key' AND has_column_privilege(attrelid, attnum, 'SELECT')
      AND indisunique AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum AND indpred IS NULL)
      AS "takesCopy"
  FROM pg_class WHERE oid = to_regclass($1)`;

export function missingTable(table: string): string {
  return `There is no such table. Run: CREATE TABLE ${table} (key text PRIMARY KEY, body jsonb)`;
}

/** Why nothing may be sent to it, with the remedy; otherwise null. */
export function faultOfTable(table: string, facts: TableFacts): string | null {
  if (!facts.isTable) return "That is a view or the like. Name an ordinary or partitioned table";
  if (!facts.hasColumns) {
    return "The table needs the columns key text PRIMARY KEY and body jsonb. Alter it, or name another";
  }
  if (facts.hasRule) {
    return "The table has a rule for INSERT, which ON CONFLICT cannot work with. Use a trigger";
  }
  if (facts.unlogged !== null) {
    return "The table is unlogged, so a crash would empty it. " +
      `Run: ALTER TABLE ${facts.unlogged} SET LOGGED`;
  }
  if (facts.unfilled !== null) {
    return `Nothing fills the column ${facts.unfilled}. Give it a default, or run: ` +
      `ALTER TABLE ${table} ALTER ${facts.unfilled} DROP NOT NULL`;
  }
  return null;
}
