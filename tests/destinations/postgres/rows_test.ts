/** What becomes of each record, on a real PostgreSQL. */
import { assert, assertEquals, assertMatch } from "@std/assert";
import { inspectParked } from "../../../mod.ts";
import { sharingOneServer } from "../../support/postgres.ts";
import { lines, range, reasons, record, until, withLongerTimes } from "../../support/sandbox.ts";

const test = sharingOneServer();

const parked = async (box) => (await inspectParked(box.spool)).records;
const trigger = (body, when = "TRIGGER f BEFORE INSERT ON t") => `
  CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; RETURN NEW; END $$;
  CREATE ${when} FOR EACH ROW EXECUTE FUNCTION f();`;
const waiting = (pg, event) =>
  pg.sql(`SELECT count(*) FROM pg_stat_activity WHERE wait_event = '${event}'`).then(Number);

/** Takes locks in a transaction, and gives a function that ends it. */
async function hold(box, pg, statement) {
  const commands = [`BEGIN; ${statement}`, "SELECT pg_sleep(600)"].flatMap((sql) => ["-c", sql]);
  box.exec(["psql", "-X", ...commands], { env: pg.variables });
  const release = () =>
    pg.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
  box.defer(release);
  await until(() => waiting(pg, "PgSleep"));
  return release;
}

test(
  "records are stored in order, a request in a transaction, with numbers exact",
  async (box, pg) => {
    const exact = String
      .raw`{"n": 12345678901234567890123, "s": "é😀 \"'\\\t\n", "x": 0.10000000000000000001}`;
    box.write("a.jsonl", `${lines(0, 2500)}${exact}\r\n[]\n`);
    assertEquals((await pg.drain()).delivered, 2502);
    const stored = (await pg.sql("SELECT body FROM t ORDER BY split_part(key, '-', 2)::int")).split(
      "\n",
    );
    assertEquals(stored, [...range(0, 2500).map((n) => `{"n": ${n}}`), exact, "[]"]);
    assertEquals(await pg.sql("SELECT count(DISTINCT xmin::text) FROM t"), "2");
  },
);

test(
  "each record that PostgreSQL refuses parks alone, with the server's words",
  async (box, pg) => {
    await pg.sql(`
    ALTER TABLE t ADD CONSTRAINT positive CHECK (body->>'check' IS NULL);
    CREATE UNIQUE INDEX ON t ((body->>'n'));
    ${
      trigger(`IF NEW.body ? 'raise' THEN RAISE 'not today'; END IF;
      IF NEW.body ? 'own' THEN RAISE 'my own code' USING ERRCODE = 'ZX001'; END IF;
      IF NEW.body ? 'drop' THEN RETURN NULL; END IF`)
    }
    CREATE TABLE parents (id text PRIMARY KEY);
    ALTER TABLE t ADD parent text GENERATED ALWAYS AS (body->>'parent') STORED
      REFERENCES parents DEFERRABLE INITIALLY DEFERRED;
    CREATE ROLE tenant LOGIN; GRANT INSERT, SELECT ON t TO tenant;
    ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (NOT body ? 'theirs')`);
    const bad = [
      [
        String.raw`{"s":"\u0000"}`,
        /unsupported Unicode escape.*22P05.*cannot be converted to text/,
      ],
      [String.raw`{"s":"\ud800"}`, /surrogate/],
      ['{"big":1e1000000}', /overflows numeric/],
      ['{"check":1}', /violates check constraint "positive"/],
      ['{"n":0}', /duplicate key value violates unique constraint "t_expr_idx"/],
      ['{"raise":1}', /^not today \(SQLSTATE P0001\)$/],
      ['{"own":1}', /^my own code/],
      ['{"drop":1}', /trigger has probably dropped/],
      ['{"parent":"none"}', /violates foreign key/],
      ['{"theirs":1}', /row-level security/],
    ];
    box.write("a.jsonl", bad.map(([line], i) => `${lines(10 * i, 10 * i + 10)}${line}\n`).join(""));
    assertEquals((await pg.drain({ to: pg.url.replace("me@", "tenant@") })).delivered, 100);
    const found = await parked(box);
    assertEquals(
      found.map(({ body, reason }) => [body, reason]),
      bad.map(([b]) => [b, "rejected"]),
    );
    bad.forEach(([, words], i) => assertMatch(found[i].detail, words));
    assertEquals(await pg.sql("SELECT count(*) FROM t"), "100");
  },
);

test("one bad record in 1,000 is found with at most 21 statements", async (box, pg) => {
  await pg.sql(`
    CREATE SEQUENCE statements;
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN PERFORM nextval('statements'); RETURN NULL; END $$;
    CREATE TRIGGER f BEFORE INSERT ON t EXECUTE FUNCTION f();
    ALTER TABLE t ADD CHECK (body <> '${record(333)}')`);
  box.write("a.jsonl", lines(0, 1000));
  assertEquals((await pg.drain()).delivered, 999);
  const statements = Number(await pg.sql("SELECT last_value FROM statements"));
  assert(statements > 1 && statements <= 21, `${statements}`);
});

test(
  "a key that is taken is delivered if the body is the same, and else a conflict",
  async (box, pg) => {
    await pg.sql(`INSERT INTO t VALUES ('a', '{"id": "a"}'), ('b', '{"id": "b", "by": "another"}');
    CREATE ROLE blind LOGIN; GRANT INSERT, SELECT (key) ON t TO blind`);
    box.write("a.jsonl", '{"id":"a"}\n{"id":"b"}\n{"id":"c"}\n');
    const drain = (route, ...args) =>
      pg.drain("--id-field", "id", "--route", route, "--from", "start", ...args);
    assertEquals((await drain("default")).delivered, 2);
    assertEquals((await parked(box)).map(({ key, reason }) => [key, reason]), [["b", "conflict"]]);
    assertEquals(await pg.sql("SELECT body->>'by' FROM t WHERE key = 'b'"), "another");

    assertEquals((await drain("shared", "--accept-duplicate-ids")).delivered, 3);
    box.append("a.jsonl", '{"id":"d"}\n');
    const blind = await drain("blind", { to: pg.url.replace("me@", "blind@") });
    assertEquals([blind.delivered, blind.parked], [1, 3]);
  },
);

test(
  "a retry waits for a killed attempt that is still running, and parks nothing",
  async (box, pg) => {
    // Bodies differ from what was sent, so only "this is a retry" can explain the rows.
    await pg.sql(trigger(`IF NEW.body->>'n' = '5' THEN PERFORM pg_advisory_xact_lock(1); END IF;
    NEW.body = NEW.body || '{"seen": true}'`));
    await pg.sql("ALTER ROLE me SET default_transaction_isolation = serializable");
    box.defer(() => pg.sql("ALTER ROLE me RESET ALL"));
    const release = await hold(box, pg, "SELECT pg_advisory_xact_lock(1)");
    box.write("a.jsonl", lines(0, 10));
    const first = box.start("drain", "--to", pg.url, "--table", "t", { env: pg.env });
    await until(() => waiting(pg, "advisory"));
    await first.kill();
    const retry = pg.drain();
    await until(async () => await waiting(pg, "advisory") === 2);
    await release();
    const { delivered, code } = await retry;
    assertEquals([delivered, code, await pg.sql("SELECT count(*) FROM t")], [10, 0, "10"]);
  },
);

test(
  "a lock that outlasts --timeout leaves the records waiting, and no statement behind",
  async (box, pg) => {
    const release = await hold(box, pg, "LOCK t IN SHARE MODE");
    box.write("a.jsonl", lines(0, 3));
    await withLongerTimes(1, async (_, seconds) => {
      const { code, problems } = await pg.drain("--timeout", seconds);
      assertEquals([code, await waiting(pg, "relation")], [75, 0]);
      assertMatch(problems[0].message, /statement timeout/);
    });
    await release();
    assertEquals((await pg.drain()).delivered, 3);
  },
);

test(
  "a deadlock, a full disk or a lost session parks nothing, even while halving",
  async (box, pg) => {
    await pg.sql(
      `CREATE SEQUENCE tries; ${
        trigger(`IF NEW.body->>'n' = '0' THEN CASE nextval('tries')
      WHEN 1 THEN RAISE deadlock_detected;
      WHEN 2 THEN RAISE disk_full;
      WHEN 3 THEN PERFORM pg_terminate_backend(pg_backend_pid());
      ELSE END CASE; END IF`)
      }`,
    );
    box.write("a.jsonl", `${lines(0, 7)}${pg.badRecord}\n`);
    for (const words of [/40P01/, /53100/, /57P01/]) {
      const report = await pg.drain();
      assertEquals([report.code, report.delivered, report.parked], [75, 0, 0]);
      assertMatch(report.problems[0].message, words);
    }
    assertEquals((await pg.drain()).delivered, 7);
    assertEquals((await parked(box)).map(({ body }) => body), [pg.badRecord]);
  },
);

test(
  "a table that cannot keep the promise is misconfigured, and nothing is stored or parked",
  async (box, pg) => {
    const columns = "key text PRIMARY KEY, body jsonb";
    await pg.sql(`
    CREATE TABLE no_key (key text, body jsonb, id serial PRIMARY KEY);
    CREATE TABLE deferred (key text PRIMARY KEY DEFERRABLE, body jsonb);
    CREATE TABLE wrong_type (key text PRIMARY KEY, body text);
    CREATE TABLE wrong_name (key text PRIMARY KEY, doc jsonb);
    CREATE TABLE unfilled (${columns}, at date NOT NULL);
    CREATE UNLOGGED TABLE unlogged (${columns});
    CREATE TABLE parted (${columns}) PARTITION BY HASH (key);
    CREATE UNLOGGED TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE VIEW a_view AS SELECT * FROM unlogged;
    CREATE TABLE ruled (${columns}); CREATE RULE r AS ON INSERT TO ruled DO INSTEAD NOTHING;
    CREATE TABLE numbered (${columns}, id smallserial); SELECT setval('numbered_id_seq', 32767);
    CREATE ROLE stranger LOGIN`);
    box.write("a.jsonl", lines(0, 3));
    for (
      const [table, words, to] of [
        ["no_key", /no unique or exclusion constraint.*primary key/],
        ["deferred", /deferrable/],
        ["wrong_type", /needs the columns/],
        ["wrong_name", /needs the columns/],
        ["unfilled", /Nothing fills the column at/],
        ["unlogged", /ALTER TABLE unlogged SET LOGGED/],
        ["parted", /ALTER TABLE part SET LOGGED/],
        ["a_view", /view/],
        ["ruled", /a rule for INSERT/],
        ["numbered", /maximum value of sequence/],
        ["t", /permission denied.*needs INSERT/, pg.url.replace("me@", "stranger@")],
        ["t", /database "postgresx" does not exist/, `${pg.url}x`],
      ]
    ) {
      const report = await pg.drain({ table, to });
      assertEquals([table, report.delivered, reasons(report)], [table, 0, ["misconfigured"]]);
      assertMatch(report.problems[0].message, words);
    }
    await pg.sql(
      "ALTER TABLE part SET LOGGED; ALTER TABLE parted ADD at date NOT NULL DEFAULT now()",
    );
    assertEquals((await pg.drain({ table: "parted" })).delivered, 3);
  },
);

test("a missing table is answered with its CREATE, and a name stays a name", async (box, pg) => {
  await pg.sql('CREATE SCHEMA IF NOT EXISTS "My.Schema"');
  const names = {
    "Events": '"Events"',
    "x\"; DROP TABLE t; --' $1 \\": '"x""; DROP TABLE t; --\' $1 \\"',
    '"My.Schema".select': '"My.Schema"."select"',
  };
  for (const [table, quoted] of Object.entries(names)) {
    box.append("a.jsonl", lines(0, 1));
    const { problems } = await pg.drain("--retarget", { table });
    await pg.sql(/CREATE TABLE .*jsonb\)/.exec(problems[0].message)[0]);
    await pg.drain("--retarget", { table });
    assertEquals(await pg.sql(`SELECT count(*) FROM ${quoted}; SELECT count(*) FROM t`), "1\n0");
  }
});

test("a key may be any text, of any length", async (box, pg) => {
  const ids = ["it's", '{a,"b"}\\', "NULL", "é😀\n\t", " a ", "é".repeat(255)];
  const long = range(0, 500).map(() => crypto.randomUUID()).join("");
  box.write("a.jsonl", [...ids, long].map((id) => `${JSON.stringify({ id })}\n`).join(""));
  assertEquals((await pg.drain("--id-field", "id")).delivered, 7);
  const stored = JSON.parse(await pg.sql("SELECT json_agg(key) FROM t WHERE key = body->>'id'"));
  assertEquals(stored.sort(), [...ids].sort());
});

test("a commit is waited for, even where synchronous_commit is off", async (box, pg) => {
  await pg.sql(`ALTER TABLE t ADD mode text DEFAULT current_setting('synchronous_commit');
    ALTER ROLE me SET synchronous_commit = off`);
  box.defer(() => pg.sql("ALTER ROLE me RESET ALL"));
  box.write("a.jsonl", lines(0, 1));
  await pg.drain();
  await pg.sql("INSERT INTO t VALUES ('z: the control', '1')");
  assertEquals(await pg.sql("SELECT mode FROM t ORDER BY key"), "local\noff");
});

test(
  "a database that is not UTF-8 stores what it can hold unchanged, and the rest parks",
  async (box, pg) => {
    box.write("a.jsonl", '["é"]\n["😀"]\n["\\u00e8"]\n');
    for (const [encoding, held] of [["LATIN1", ["è", "é"]], ["SQL_ASCII", ["é", "😀"]]]) {
      const name = encoding.toLowerCase();
      await pg.sql(`CREATE DATABASE ${name} ENCODING '${encoding}' TEMPLATE template0`);
      await pg.sql("CREATE TABLE t (key text PRIMARY KEY, body jsonb)", name);
      const to = pg.url.replace(/postgres$/, name);
      const report = await pg.drain("--route", name, "--from", "start", { to });
      assertEquals([report.delivered, report.parked], [2, 1]);
      assertEquals(await pg.sql("SELECT body->>0 FROM t ORDER BY 1", name), held.join("\n"));
    }
  },
);

test("--concurrency uses a connection for each request in flight", async (box, pg) => {
  await pg.sql("ALTER TABLE t ADD pid int DEFAULT pg_backend_pid()");
  box.write("a.jsonl", lines(0, 3000).replace(/.*00\}/g, pg.badRecord));
  const { delivered } = await pg.drain("--concurrency", 4, "--batch", 50);
  assertEquals([delivered, (await parked(box)).length], [2971, 29]);
  assertEquals(await pg.sql("SELECT count(DISTINCT body), count(DISTINCT pid) FROM t"), "2971|4");
});

const CHILD = "CREATE TABLE child () INHERITS (t);";
const MOVE = "INSERT INTO child VALUES (NEW.*); RETURN NULL";
const count = async (pg) => Number(await pg.sql("SELECT count(*) FROM t"));

/** Kills a drain whose commit is held up, and lets that go on once the retry waits, or has ended. */
async function retryOfKilledCommit(box, pg, table, ...args) {
  await pg.sql(`CREATE SEQUENCE commits; CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN IF nextval('commits') = 1 THEN PERFORM pg_advisory_xact_lock(1); END IF; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON ${table} INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION stall()`);
  const release = await hold(box, pg, "SELECT pg_advisory_xact_lock(1)");
  const first = box.start("drain", "--to", pg.url, "--table", "t", ...args, { env: pg.env });
  await until(() => waiting(pg, "advisory"));
  await first.kill();
  let hasEnded = false;
  const retry = pg.drain(...args).finally(() => hasEnded = true);
  const active = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'spoolbox'";
  await until(async () =>
    hasEnded || await pg.sql(`${active} AND wait_event_type = 'Lock'`) === "2"
  );
  await release();
  const report = await retry;
  await until(async () => await pg.sql(active) === "0");
  return report;
}

for (
  const [what, more] of [["no key", ""], ["a key", "ALTER TABLE child ADD PRIMARY KEY (key);"]]
) {
  test(`a kill in the commit repeats nothing in a child table with ${what}`, async (box, pg) => {
    await pg.sql(CHILD + more + trigger(MOVE));
    box.write("a.jsonl", lines(0, 10));
    const { code, delivered } = await retryOfKilledCommit(box, pg, "child");
    assertEquals([code, delivered, await count(pg)], [0, 10, 10]);
  });
}

test(
  "a row that a trigger edits and moves is delivered, and a taken key is not",
  async (box, pg) => {
    await pg.sql(`${CHILD} INSERT INTO child VALUES ('b', '{}');
    ${trigger(`NEW.body = NEW.body - 'n'; ${MOVE}`)}`);
    box.write("a.jsonl", '{"id":"a","n":1}\n{"id":"b","n":2}\n');
    assertEquals([(await pg.drain("--id-field", "id")).delivered, await count(pg)], [1, 2]);
    assertEquals((await parked(box)).map(({ key, reason }) => [key, reason]), [["b", "conflict"]]);
  },
);

test("a trigger that changes the key is misconfigured, and nothing is stored", async (box, pg) => {
  await pg.sql(CHILD);
  box.write("a.jsonl", lines(0, 3));
  const rekey = "NEW.key = gen_random_uuid()";
  for (
    const sql of [
      trigger(rekey),
      trigger(`IF NEW.body->>'n' = '0' THEN ${rekey}; END IF; ${MOVE}`),
      trigger("UPDATE t SET key = 'x' || key WHERE key = NEW.key", "TRIGGER f AFTER INSERT ON t"),
    ]
  ) {
    await pg.sql(sql);
    const report = await pg.drain();
    assertEquals([reasons(report), report.parked, await count(pg)], [["misconfigured"], 0, 0], sql);
    assertMatch(report.problems[0].message, /under another key/);
    await pg.sql("DROP TRIGGER f ON t");
  }
  assertEquals((await pg.drain()).delivered, 3);
});

test(
  "on a retry, a row that contains the record is ours, and any other is unknown",
  async (box, pg) => {
    await pg.sql(trigger(`NEW.body = NEW.body - 'secret' || '{"seen": true}'`));
    box.write("a.jsonl", '{"id":"a"}\n{"id":"b","secret":1}\n');
    const { delivered } = await retryOfKilledCommit(box, pg, "t", "--id-field", "id");
    assertEquals([delivered, await count(pg)], [1, 2]);
    assertEquals((await parked(box)).map(({ key, reason }) => [key, reason]), [["b", "unknown"]]);
  },
);

test("a trigger's error is the record's own, unless every record gets it", async (box, pg) => {
  await pg.sql(trigger(`IF NEW.body ? 'raise' THEN RAISE insufficient_privilege; END IF;
    IF NEW.body ? 'lost' THEN INSERT INTO nowhere VALUES (1); END IF; INSERT INTO audit VALUES (1)`));
  box.write("a.jsonl", `{"raise":1}\n${lines(0, 3)}{"lost":1}\n`);
  const broken = await pg.drain();
  assertEquals([reasons(broken), broken.parked], [["misconfigured"], 0]);
  assertMatch(broken.problems[0].message, /A trigger lets no record through/);
  await pg.sql("CREATE TABLE audit (n int)");
  assertEquals((await pg.drain()).delivered, 3);
  box.append("a.jsonl", '{"raise":2}\n');
  await pg.drain();
  assertEquals(
    (await parked(box)).map(({ reason, detail }) => `${reason} ${/42\w+/.exec(detail)}`),
    ["rejected 42501", "rejected 42P01", "rejected 42501"],
  );
});

test("--concurrency goes on with the connections that a limit allows", async (box, pg) => {
  await pg.sql("CREATE ROLE few LOGIN CONNECTION LIMIT 2; GRANT INSERT, SELECT ON t TO few");
  box.write("a.jsonl", lines(0, 3000));
  const to = pg.url.replace("me@", "few@");
  const { code, delivered } = await pg.drain("--concurrency", 3, "--batch", 50, { to });
  assertEquals([code, delivered, await count(pg)], [0, 3000, 3000]);
});
