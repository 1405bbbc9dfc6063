import { type Rules, under } from "../../core/commands/common/option_rules.ts";

/** Options of a PostgreSQL destination. */
export interface PostgresOptions {
  /** `NAME` or `SCHEMA.NAME`, with the columns `key text PRIMARY KEY` and `body jsonb`. */
  table?: string | undefined;
}

// deno-fmt-ignore
export const POSTGRES_RULES = under<Rules<PostgresOptions>>("PostgreSQL", {
  table: { type: "text", value: "NAME", help: "The table, with the columns key and body" },
});
