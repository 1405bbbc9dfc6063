/** The statements that write a table. `$1` and `$2` are the keys and the bodies. */
import type { Existing } from "./existing.ts";
import type { TableFacts } from "./table.ts";

export interface Statements {
  copy: string;
  insert: string;
  /** Gives a `Compared` for each record, in order. */
  compare: string;
}

export interface Inserted {
  /** The keys of the rows that were added; null if there is a row for each record. */
  keys: string[] | null;
}

export interface Compared {
  existing: Existing;
}

export function statementsFor(table: string, { mayReadBody, hasTriggers }: TableFacts): Statements {
  const addedAll = hasTriggers ? "false" : "count(*) = cardinality($1)";
  // A key is unique in one table only, so its children by inheritance may have it several times.
  const verdict = mayReadBody
    ? `WHEN bool_or(stored.body = sent.body) THEN 'same'
      WHEN bool_or(stored.body @> sent.body) THEN 'more' ELSE 'other'`
    : "ELSE 'unreadable'";
  return {
    copy: `COPY ${table} (key, body) FROM STDIN (FORMAT binary)`,
    // If a killed attempt's statement is still running, ON CONFLICT waits to see how it ends.
    insert: `
      WITH added AS (
        INSERT INTO ${table} (key, body) SELECT unnest($1::text[]), unnest($2::jsonb[])
        ON CONFLICT (key) DO NOTHING RETURNING key
      )
      SELECT CASE WHEN NOT ${addedAll} THEN coalesce(json_agg(key), '[]') END AS keys FROM added`,
    compare: `
      SELECT CASE WHEN count(stored.key) = 0 THEN 'nothing' ${verdict} END AS existing
      FROM unnest($1::text[], $2::jsonb[]) WITH ORDINALITY AS sent (key, body, place)
      LEFT JOIN ${table} AS stored ON stored.key = sent.key GROUP BY place ORDER BY place`,
  };
}
