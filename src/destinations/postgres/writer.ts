/** Inserts a request's records, and finds out what became of each. */
import {
  DELIVERED,
  type Outcome,
  type Refusal,
  type Request,
  type Result,
} from "../../core/base/destination.ts";
import { asRefusal, type Failure } from "./errors.ts";
import { type Existing, judgeExisting } from "./existing.ts";
import { Output, Rows } from "./rows.ts";
import { Session } from "./session.ts";
import { DESCRIBE_TABLE, faultOfTable, missingTable, type TableFacts } from "./table.ts";
import type { PostgresTarget } from "./target.ts";

/** The retry is an INSERT, which says which rows those are. */
const TABLE_CHANGED: Outcome = { kind: "unknown", detail: "A new trigger passed over some rows" };

/** A request on its way. */
interface Job {
  request: Request;
  rows: Rows;
  outcomes: Outcome[];
  /** Once this is set, nothing more is sent, and the records that are left wait for this reason. */
  refusal: Refusal | null;
}

export class Writer {
  readonly session: Session;
  readonly #output = new Output();
  readonly #acceptsDuplicates: boolean;
  readonly #copy: string | null;
  readonly #insert: string;
  readonly #compare: string;

  static async open(
    target: PostgresTarget,
    table: string,
    acceptsDuplicates: boolean,
  ): Promise<Writer | Refusal> {
    const session = await Session.open(target);
    if ("kind" in session) return session;
    const rows = await session.run<TableFacts>(DESCRIBE_TABLE, [table]);
    const [facts] = "kind" in rows ? [] : rows;
    const detail = facts ? faultOfTable(table, facts) : missingTable(table);
    if (detail === null) return new Writer(session, table, facts!, acceptsDuplicates);
    await session.close();
    return "kind" in rows ? asRefusal(rows) : { kind: "misconfigured", detail };
  }

  private constructor(
    session: Session,
    table: string,
    { mayReadBody, takesCopy }: TableFacts,
    acceptsDuplicates: boolean,
  ) {
    this.session = session;
    this.#acceptsDuplicates = acceptsDuplicates;
    this.#copy = takesCopy ? `COPY ${table} (key, body) FROM STDIN (FORMAT binary)` : null;
    // If a killed attempt's statement is still running, ON CONFLICT waits to see how it ends.
    this.#insert = `
      WITH added AS (
        INSERT INTO ${table} (key, body) SELECT unnest($1::text[]), unnest($2::jsonb[])
        ON CONFLICT (key) DO NOTHING RETURNING key
      )
      SELECT CASE WHEN count(*) <> cardinality($1) THEN coalesce(json_agg(key), '[]') END AS keys
      FROM added`;
    const verdict = mayReadBody
      ? "CASE WHEN stored.body = sent.body THEN 'same' ELSE 'other' END"
      : "'unreadable'";
    this.#compare = `
      SELECT coalesce(
        (SELECT ${verdict} FROM ${table} AS stored WHERE stored.key = sent.key LIMIT 1), 'nothing'
      ) AS existing
      FROM unnest($1::text[], $2::jsonb[]) WITH ORDINALITY AS sent (key, body, place) ORDER BY place`;
  }

  async write(request: Request): Promise<Result> {
    const rows = new Rows(request, this.#output);
    // COPY costs the server two thirds of what the INSERT does, but fails on a key that is there.
    if (this.#copy !== null && request.attempt === 1) {
      const copied = await this.session.copy(this.#copy, rows.asCopy());
      if ("count" in copied) return copied.count === request.count ? DELIVERED : TABLE_CHANGED;
      if (copied.kind !== "rejected") return copied;
    }
    const outcomes = Array<Outcome>(request.count).fill(DELIVERED);
    await this.#store({ request, rows, outcomes, refusal: null }, [...outcomes.keys()], false);
    return outcomes;
  }

  /**
   * One bad record fails a whole statement, and the error does not say which. So a refused statement
   * is halved until the record stands alone. Gives whether any was refused.
   *
   * @param holdsBadRecord The other half went in whole, so there is no point in trying this one.
   */
  async #store(job: Job, indexes: number[], holdsBadRecord: boolean): Promise<boolean> {
    const isAlone = indexes.length === 1;
    if (isAlone || !holdsBadRecord) {
      const failure = job.refusal ?? await this.#tryToInsert(job, indexes);
      if (!failure) return false;
      if (isAlone || failure.kind !== "rejected") {
        fail(job, indexes, failure);
        return true;
      }
    }
    const middle = indexes.length >> 1;
    const wasInFirstHalf = await this.#store(job, indexes.slice(0, middle), false);
    await this.#store(job, indexes.slice(middle), !wasInFirstHalf);
    return true;
  }

  async #tryToInsert(job: Job, indexes: number[]): Promise<Failure | null> {
    const values = job.rows.asArrays(indexes);
    const reply = await this.session.run<{ keys: string[] | null }>(this.#insert, values);
    if ("kind" in reply) return reply;
    const { keys } = reply[0]!;
    if (keys === null) return null;
    const added = new Set(keys);
    // Of two records with one key, only the first was added.
    await this.#explain(job, indexes.filter((index) => !added.delete(job.request.keyOf(index))));
    return null;
  }

  /** In a statement of its own, because the INSERT cannot see a row that it waited for. */
  async #explain(job: Job, indexes: number[]): Promise<void> {
    const { request, rows, outcomes } = job;
    const reply = await this.session.run<{ existing: Existing }>(
      this.#compare,
      rows.asArrays(indexes),
    );
    if ("kind" in reply) return fail(job, indexes, asRefusal(reply));
    const facts = { isRetry: request.attempt > 1, acceptsDuplicates: this.#acceptsDuplicates };
    indexes.forEach((index, i) => {
      outcomes[index] = judgeExisting(reply[i]!.existing, { key: request.keyOf(index), ...facts });
    });
  }
}

function fail(job: Job, indexes: number[], failure: Failure): void {
  for (const index of indexes) job.outcomes[index] = failure;
  if (failure.kind !== "rejected") job.refusal ??= asRefusal(failure);
}
