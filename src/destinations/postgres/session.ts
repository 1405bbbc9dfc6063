/** One connection, on `pg`, whose client never reconnects and never sends a statement again. */
// @ts-types="@types/pg"
import pg from "pg";
import type { Refusal } from "../../core/base/destination.ts";
import { nodeTls } from "../../host/deno/tls.ts";
import { within } from "../common/deadlines.ts";
import { type Failure, judgeLogin, judgeTransaction } from "./errors.ts";
import type { PostgresTarget } from "./target.ts";

/** The server gives up first, so it can say that it stored nothing, and holds no lock for us. */
const SERVER_SHARE_OF_TIMEOUT = 0.9;
const GOODBYE_MS = 1000;

/** What `pg` gives a query when the server asks for a COPY's input, as pg-copy-streams uses it. */
interface CopyWire {
  stream: { write(bytes: Uint8Array): void };
  endCopyFrom(): void;
}

export type Query = <Row extends object>(text: string, values: unknown[]) => Promise<Row[]>;

export class Session {
  readonly #client: pg.Client;
  readonly #timeoutMs: number;
  readonly #begin: string;
  #isOpen = true;

  static async open(target: PostgresTarget): Promise<Session | Refusal> {
    const session = new Session(target);
    const connected = session.#client.connect().then(() => session, judgeLogin);
    const opened = await within(target.timeoutMs, connected);
    if (opened !== session) session.#drop();
    return opened ?? { kind: "unavailable", detail: session.#tooSlow("connection") };
  }

  private constructor(target: PostgresTarget) {
    this.#client = new pg.Client(configOf(target));
    this.#client.on("error", () => this.#drop());
    this.#timeoutMs = target.timeoutMs;
    const limit = `${Math.ceil(target.timeoutMs * SERVER_SHARE_OF_TIMEOUT)}ms`;
    // Each setting lasts for one transaction, since a pooler lends the server's session to others.
    // Only at this level of isolation does ON CONFLICT accept a row that it had to wait for.
    // A host that loses its link in mid-request would otherwise hold its keys locked for two hours.
    this.#begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT
      set_config('tcp_keepalives_idle', '10', true), set_config('tcp_keepalives_interval', '5', true),
      set_config('idle_in_transaction_session_timeout', '${limit}', true),
      CASE WHEN current_setting('synchronous_commit') = 'off'
        THEN set_config('synchronous_commit', 'local', true) END,
      CASE WHEN current_setting('statement_timeout')::interval NOT BETWEEN '1ms' AND '${limit}'
        THEN set_config('statement_timeout', '${limit}', true) END`;
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Runs a statement in a transaction of its own, in one round trip. Rows mean that it is on disk. */
  run<Row extends object>(text: string, values: unknown[]): Promise<Row[] | Failure> {
    return this.#transaction((client) => [
      Promise.all([client.query(this.#begin), client.query<Row>(text, values)])
        .then(([, { rows }]) => rows),
      client.query("COMMIT"),
    ]);
  }

  /** The same for a `COPY … FROM STDIN`, which takes two round trips. */
  copy(text: string, messages: Iterable<Uint8Array>): Promise<{ count: number } | Failure> {
    return this.#transaction((client) => {
      const inputEnded = Promise.withResolvers<void>();
      const copied = new Promise<{ count: number }>((resolve, reject) => {
        const query = new pg.Query(`${this.#begin}; ${text}`, (error, results) => {
          inputEnded.resolve();
          if (error) reject(error);
          else resolve({ count: [results].flat().at(-1)!.rowCount! });
        });
        const handleCopyInResponse = (wire: CopyWire): void => {
          for (const message of messages) wire.stream.write(message);
          wire.endCopyFrom();
          inputEnded.resolve();
        };
        client.query(Object.assign(query, { handleCopyInResponse }));
      });
      return [copied, inputEnded.promise.then(() => client.query("COMMIT"))];
    });
  }

  /** A transaction that fires triggers, and is committed only if what `work` found is fit to keep. */
  attempt<T extends { isKept: boolean }>(work: (query: Query) => Promise<T>): Promise<T | Failure> {
    return this.#transaction((client) => {
      const begun = client.query(this.#begin);
      const query: Query = async (text, values) => (await client.query(text, values)).rows;
      const worked = Promise.allSettled([begun, work(query)]).then(([begin, result]) => {
        if (begin.status === "rejected") throw begin.reason;
        if (result.status === "rejected") throw result.reason;
        return result.value;
      });
      const isKept = worked.then(({ isKept }) => isKept, () => false);
      return [worked, isKept.then((is) => client.query(is ? "COMMIT" : "ROLLBACK"))];
    }, true);
  }

  async #transaction<T>(
    start: (client: pg.Client) => [work: Promise<T>, commit: Promise<pg.QueryResult>],
    firesTriggers = false,
  ): Promise<T | Failure> {
    if (!this.#isOpen) return { kind: "unavailable", detail: "The connection closed" };
    const steps = await within(this.#timeoutMs, Promise.allSettled(start(this.#client)));
    if (!steps) {
      this.#drop();
      return { kind: "unknown", detail: this.#tooSlow("answer") };
    }
    const [work, commit] = steps;
    if (work.status === "fulfilled" && commit.status === "fulfilled") return work.value;
    const isRolledBack = commit.status === "fulfilled" && commit.value.command === "ROLLBACK";
    const error = steps.find((step) => step.status === "rejected")!.reason;
    const failure = judgeTransaction(error, isRolledBack, firesTriggers);
    // After a failover, the next connection may reach a better server.
    if (failure.kind !== "rejected") await this.close();
    return failure;
  }

  async close(): Promise<void> {
    if (this.#isOpen) await within(GOODBYE_MS, this.#client.end());
    this.#drop();
  }

  #drop(): void {
    this.#isOpen = false;
    this.#client.connection.stream.destroy();
  }

  #tooSlow(what: string): string {
    return `No ${what} within ${this.#timeoutMs / 1000} s`;
  }
}

function configOf(target: PostgresTarget): pg.ClientConfig {
  const { host, port, database, user, password, applicationName, tls } = target;
  return {
    host,
    port,
    database,
    user,
    // Given no function, the driver would look for a password of its own.
    password() {
      if (password !== undefined) return password;
      throw new Error("The server wants a password. Give it in PGPASSWORD or --creds-file");
    },
    application_name: applicationName,
    pipeline: true,
    sslnegotiation: "postgres",
    ssl: tls !== null && {
      ...tls.cert !== undefined && { cert: tls.cert, key: tls.key },
      // As in libpq, an authority that is named is the only one.
      ca: tls.ca ?? [...nodeTls().getCACertificates(), ...nodeTls().getCACertificates("system")],
      // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
      rejectUnauthorized: true,
      ...!tls.checksName && { checkServerIdentity: () => undefined },
    },
  };
}
