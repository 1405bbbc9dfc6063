/** Inserts a request's records, and finds out what became of each. */
import {
  DELIVERED,
  type Outcome,
  type Refusal,
  type Request,
} from "../../core/base/destination.ts";
import { Arrays } from "./arrays.ts";
import { asRefusal, type Failure } from "./errors.ts";
import { type Existing, judgeExisting } from "./existing.ts";
import { Session } from "./session.ts";
import { DESCRIBE_TABLE, faultOfTable, missingTable, type TableFacts } from "./table.ts";
import type { PostgresTarget } from "./target.ts";

/** A request on its way. */
interface Job {
  arrays: Arrays;
  isRetry: boolean;
  outcomes: Outcome[];
  /** Once this is set, nothing more is sent, and the records that are left wait for this reason. */
  refusal: Refusal | null;
}

export class Writer {
  readonly session: Session;
  readonly #acceptsDuplicates: boolean;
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
    { mayReadBody }: TableFacts,
    acceptsDuplicates: boolean,
  ) {
    this.session = session;
    this.#acceptsDuplicates = acceptsDuplicates;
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

  async write(request: Request): Promise<Outcome[]> {
    const outcomes = Array<Outcome>(request.count).fill(DELIVERED);
    const job = { arrays: new Arrays(request), isRetry: request.attempt > 1, outcomes };
    await this.#store({ ...job, refusal: null }, [...outcomes.keys()], false);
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
    const { arrays } = job;
    const rows = await this.session.run<{ keys: string[] | null }>(
      this.#insert,
      arrays.of(indexes),
    );
    if ("kind" in rows) return rows;
    const { keys } = rows[0]!;
    if (keys === null) return null;
    const added = new Set(keys);
    // Of two records with one key, only the first was added.
    await this.#explain(job, indexes.filter((index) => !added.delete(arrays.keys[index]!)));
    return null;
  }

  /** In a statement of its own, because the INSERT cannot see a row that it waited for. */
  async #explain(job: Job, indexes: number[]): Promise<void> {
    const { arrays, isRetry, outcomes } = job;
    const rows = await this.session.run<{ existing: Existing }>(this.#compare, arrays.of(indexes));
    if ("kind" in rows) return fail(job, indexes, asRefusal(rows));
    indexes.forEach((index, i) => {
      const facts = {
        key: arrays.keys[index]!,
        isRetry,
        acceptsDuplicates: this.#acceptsDuplicates,
      };
      outcomes[index] = judgeExisting(rows[i]!.existing, facts);
    });
  }
}

function fail(job: Job, indexes: number[], failure: Failure): void {
  for (const index of indexes) job.outcomes[index] = failure;
  if (failure.kind !== "rejected") job.refusal ??= asRefusal(failure);
}
