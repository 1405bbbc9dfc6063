/** Inserts a request's records, and finds out what became of each. */
import {
  DELIVERED,
  type Outcome,
  type Refusal,
  type Request,
  type Result,
} from "../../core/base/destination.ts";
import { asRefusal, type Failure } from "./errors.ts";
import { DROPPED, type Existing, judgeExisting } from "./existing.ts";
import { Output, Rows } from "./rows.ts";
import { Session } from "./session.ts";
import { type Compared, type Inserted, type Statements, statementsFor } from "./statements.ts";
import { DESCRIBE_TABLE, faultOfTable, missingTable, type TableFacts } from "./table.ts";
import type { PostgresTarget } from "./target.ts";
import { insertChecked } from "./triggers.ts";

/** The retry is an INSERT, which says which rows those are. */
const TABLE_CHANGED: Outcome = { kind: "unknown", detail: "A new trigger passed over some rows" };
const REKEYED: Failure = {
  kind: "misconfigured",
  detail: "A trigger stores a row under another key, where a retry would not find it. " +
    "Have it leave the column key as it is",
};

/** A request on its way. */
interface Job {
  request: Request;
  rows: Rows;
  outcomes: (Outcome | Failure)[];
  /** Under triggers: whether keys that are there are left out of the INSERT. */
  looksFirst: boolean;
  /** Whether a record has got past the triggers. */
  hasPassed: boolean;
  /** Once this is set, nothing more is sent, and the records that are left wait for this reason. */
  refusal: Refusal | null;
}

export class Writer {
  readonly session: Session;
  readonly #output = new Output();
  readonly #acceptsDuplicates: boolean;
  readonly #table: string;
  readonly #facts: TableFacts;
  readonly #statements: Statements;
  #lastRequestPassed = false;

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
    facts: TableFacts,
    acceptsDuplicates: boolean,
  ) {
    this.session = session;
    this.#acceptsDuplicates = acceptsDuplicates;
    this.#table = table;
    this.#facts = facts;
    this.#statements = statementsFor(table, facts);
  }

  async write(request: Request): Promise<Result> {
    const rows = new Rows(request, this.#output);
    // COPY costs the server two thirds of what the INSERT does, but fails on a key that is there.
    if (this.#facts.takesCopy && request.attempt === 1) {
      const copied = await this.session.copy(this.#statements.copy, rows.asCopy());
      if ("count" in copied) {
        if (copied.count === request.count) return DELIVERED;
        // The next connection reads the table's facts anew.
        await this.session.close();
        return TABLE_CHANGED;
      }
      if (copied.kind !== "rejected") return copied;
    }
    const outcomes = Array<Outcome>(request.count).fill(DELIVERED);
    const looksFirst = request.attempt > 1;
    const job = { request, rows, outcomes, looksFirst, hasPassed: false, refusal: null };
    await this.#store(job, [...outcomes.keys()], false);
    return this.#withTriggersJudged(job);
  }

  /** A table that a trigger misses is one record's fault only if other records get past it. */
  #withTriggersJudged({ outcomes, hasPassed }: Job): Outcome[] {
    const followsSuccess = this.#lastRequestPassed;
    this.#lastRequestPassed = hasPassed;
    return outcomes.map((outcome) => {
      if (!("inTrigger" in outcome)) return outcome;
      const { detail, inTrigger } = outcome;
      // A record that came alone has no other to be compared with.
      const isOwn = hasPassed ||
        outcomes.length === 1 && (followsSuccess || inTrigger === "raised");
      return isOwn ? { kind: "rejected", detail } : {
        kind: "misconfigured",
        detail: `A trigger lets no record through: ${detail}. Mend it, or what it uses`,
      };
    });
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
    if (this.#facts.hasTriggers) return this.#tryUnderTriggers(job, indexes);
    const values = job.rows.asArrays(indexes);
    const reply = await this.session.run<Inserted>(this.#statements.insert, values);
    if ("kind" in reply) return reply;
    const { keys } = reply[0]!;
    if (keys === null) return null;
    const added = new Set(keys);
    // Of two records with one key, only the first was added.
    await this.#explain(job, indexes.filter((index) => !added.delete(job.request.keyOf(index))));
    return null;
  }

  async #tryUnderTriggers(job: Job, indexes: number[]): Promise<Failure | null> {
    const insertion = { ...job, indexes, table: this.#table, statements: this.#statements };
    const found = await this.session.attempt((query) => insertChecked(query, insertion));
    // The refusal may be that of a child table's primary key.
    job.looksFirst ||= "kind" in found || !found.isKept;
    if ("kind" in found) {
      const deservesALook = found.kind === "rejected" && !insertion.looksFirst;
      return deservesALook && indexes.length === 1 ? this.#tryUnderTriggers(job, indexes) : found;
    }
    if (found.isKept) {
      job.hasPassed = true;
      for (const [index, existing] of found.taken) this.#settle(job, index, existing);
      return null;
    }
    if (found.fault !== "missing") {
      return found.fault === "rekeyed" ? REKEYED : this.#tryUnderTriggers(job, indexes);
    }
    const { missing } = found;
    if (missing.size === indexes.length) {
      for (const index of indexes) job.outcomes[index] = DROPPED;
    } else {
      // By themselves, they show whether they were dropped or stored under other keys.
      await this.#store(job, [...missing], false);
      await this.#store(job, indexes.filter((index) => !missing.has(index)), false);
    }
    return null;
  }

  /** In a statement of its own, because the INSERT cannot see a row that it waited for. */
  async #explain(job: Job, indexes: number[]): Promise<void> {
    const values = job.rows.asArrays(indexes);
    const reply = await this.session.run<Compared>(this.#statements.compare, values);
    if ("kind" in reply) return fail(job, indexes, asRefusal(reply));
    indexes.forEach((index, i) => this.#settle(job, index, reply[i]!.existing));
  }

  #settle({ request, outcomes }: Job, index: number, existing: Existing): void {
    outcomes[index] = judgeExisting(existing, {
      key: request.keyOf(index),
      isRetry: request.attempt > 1,
      acceptsDuplicates: this.#acceptsDuplicates,
    });
  }
}

function fail(job: Job, indexes: number[], failure: Failure): void {
  for (const index of indexes) job.outcomes[index] = failure;
  if (failure.kind !== "rejected") job.refusal ??= asRefusal(failure);
}
