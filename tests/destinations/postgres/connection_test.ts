/** Reaching a real PostgreSQL: addresses, passwords, TLS, a pooler and a standby. */
import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { readTableName } from "../../../src/destinations/postgres/table.ts";
import { readTarget } from "../../../src/destinations/postgres/target.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { daemon } from "../../support/daemons.ts";
import { sharingOneServer, start, UNPRIVILEGED } from "../../support/postgres.ts";
import { lines, reasons, scenario, until } from "../../support/sandbox.ts";
import { freePort } from "../../support/server.ts";

const PASSWORD = "Zq7/x@:é #p%ss?w0rd";

const test = sharingOneServer(async (_, pg) => {
  await pg.put(
    "pg_hba.conf",
    `host all guarded 127.0.0.1/32 scram-sha-256
    hostssl all client 127.0.0.1/32 cert
    host all me,limited 127.0.0.1/32 trust
    local all me trust\n`,
  );
  await pg.sql(`CREATE ROLE guarded SUPERUSER LOGIN PASSWORD '${PASSWORD}';
    CREATE ROLE client SUPERUSER LOGIN; CREATE ROLE limited LOGIN CONNECTION LIMIT 0;
    SELECT pg_reload_conf()`);
});

/** Drains one more record, to wherever. */
function attempts(box, pg) {
  const drain = (args) => (box.append("a.jsonl", lines(0, 1)), pg.drain("--retarget", ...args));
  return {
    async works(...args) {
      const report = await drain(args);
      assert(report.code === 0 && report.delivered > 0, JSON.stringify([args, report]));
    },
    async fails(reason, words, ...args) {
      const report = await drain(args);
      assertMatch(report.problems[0]?.message ?? "", words);
      assertEquals([args, report.delivered, reasons(report)], [args, 0, [reason]]);
      return report;
    },
  };
}

Deno.test("a URL that is unclear or unsafe is refused, and never quoted", () => {
  for (
    const [url, words] of [
      ["postgres://me:12/secret@db/app", "Percent-encode"],
      ["postgres://me:12?secret@db/app", "Percent-encode"],
      ["postgres://me:secret@a,b/app", "one host"],
      ["postgres://me:secret@db:99999/app", "PORT"],
      ["postgres://me%00options%00secret@db/app", "USER"],
      ["postgres://me@db/app?secret=1", "only these parameters"],
      ["postgres://me:secret@db/app?sslmode=prefer", "fall back to plain text"],
      ["postgres://me:secret@db/app?sslmode=verify-ca", "--ca-file"],
    ]
  ) {
    assert(!assertThrows(() => readTarget(url, {}), Error, words).message.includes("secret"), url);
  }
  for (const name of ["", "a.b.c", "a.", '"a', "a\nb", "é".repeat(32)]) {
    assertThrows(() => readTableName(name), Error, "--table is");
  }
});

Deno.test("TLS is the default for every host but this one", () => {
  const hasTls = (host) => readTarget(`postgres://me@${host}/app`, {}).tls?.checksName ?? false;
  for (const host of ["db.example", "127.0.0.1.example", "[2001:db8::1]"]) assert(hasTls(host));
  for (const host of ["localhost", "127.0.0.1", "[::1]", "%2Frun%2Fpg"]) assert(!hasTls(host));
});

test(
  "the password comes from the URL, PGPASSWORD or a file, and is never shown or kept",
  async (box, pg) => {
    const { works, fails } = attempts(box, pg);
    const to = pg.url.replace("me@", "guarded@");
    const withPassword = (text) => to.replace("@", `:${encodeURIComponent(text)}@`);
    await fails("misconfigured", /wants a password/, { to });
    const wrong = await fails("misconfigured", /authentication failed.*the URL, PGPASSWORD/, {
      to: withPassword(`${PASSWORD}!`),
    });
    await works({ to: withPassword(PASSWORD) });
    await works({ to, env: { PGPASSWORD: PASSWORD } });
    // With no --retarget: a new way to log in is the same destination.
    const file = box.write("../password", `${PASSWORD}\r\n`);
    box.append("a.jsonl", lines(0, 1));
    assertEquals((await pg.drain("--creds-file", file, { to: withPassword("old") })).delivered, 1);

    await pg.sql(`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE 'I know %', '${PASSWORD}'; END $$;
    CREATE TRIGGER f BEFORE INSERT ON t EXECUTE FUNCTION f()`);
    box.append("a.jsonl", lines(0, 1));
    const echoed = await pg.drain({ to: withPassword(PASSWORD) });
    const kept = JSON.stringify([wrong, echoed, ...box.files().map((path) => box.read(path))]);
    assert(kept.includes("I know [hidden]") && !/Zq7|w0rd/.test(kept));
  },
);

test("a Unix socket's directory, and the PG variables, name a server", async (box, pg) => {
  const { works } = attempts(box, pg);
  await works({ to: `postgres://me@${encodeURIComponent(pg.directory)}:${pg.port}/postgres` });
  await works({ to: `postgresql:///postgres?host=${pg.directory}&port=${pg.port}&user=me` });
  await works({ to: "postgres://", env: pg.variables });
  box.append("a.jsonl", lines(0, 1));
  const moved = await box.run("drain", "--to", "postgres://", "--table", "t", {
    env: { ...pg.variables, PGDATABASE: "template1" },
  });
  assertMatch(moved.stderr, /--retarget/);
});

test("no server, a silent one or too many connections is unavailable", async (box, pg) => {
  const { fails } = attempts(box, pg);
  const at = (port) => ({ to: `postgres://me@127.0.0.1:${port}/postgres` });
  await fails("unavailable", /ECONNREFUSED/, at(freePort()));
  using silent = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  await fails("unavailable", /No connection within/, "--timeout", "0.2", at(silent.addr.port));
  await fails("unavailable", /too many connections/, { to: pg.url.replace("me@", "limited@") });
});

test(
  "TLS is never dropped, and the certificate is always checked",
  ["openssl"],
  async (box, pg) => {
    const { works, fails } = attempts(box, pg);
    const mode = (name) => ({ to: `${pg.url}?sslmode=${name}` });
    await fails("misconfigured", /does not support SSL/, mode("require"));
    await fails("misconfigured", /does not support SSL/, { env: { PGSSLMODE: "require" } });

    const { ca, server, selfSigned: [forLocalhost], clientFlags } = await makeCertificates(box);
    let serial = 0;
    const serve = async ({ cert, key }) => {
      const path = await pg.put(`server${++serial}.pem`, cert + key);
      await pg.sql(`ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_cert_file = '${path}';
      ALTER SYSTEM SET ssl_key_file = '${path}';
      ALTER SYSTEM SET ssl_ca_file = '${await pg.put("ca.pem", box.read(ca))}';
      SELECT pg_reload_conf()`);
      await until(async () => await pg.sql("SHOW ssl_cert_file") === path);
    };
    await serve(server);
    await pg.sql(`CREATE FUNCTION is_tls() RETURNS bool LANGUAGE sql AS
    'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'; ALTER TABLE t ADD CHECK (is_tls())`);
    const careless = { NODE_TLS_REJECT_UNAUTHORIZED: "0" };
    await fails("misconfigured", /--ca-file/, { ...mode("require"), env: careless });
    await works("--ca-file", ca);
    const asClient = { to: pg.url.replace("me@", "client@") };
    await fails("misconfigured", /client certificate/, "--ca-file", ca, asClient);
    await works("--ca-file", ca, ...clientFlags, asClient);

    await serve(forLocalhost);
    const itself = box.write("../itself.pem", forLocalhost.cert);
    await fails("misconfigured", /certificate/, "--ca-file", itself, mode("verify-full"));
    await fails("misconfigured", /certificate/, "--ca-file", ca, mode("verify-ca"));
    await works("--ca-file", itself, mode("verify-ca"));
    await works({ to: `${pg.url.replace("127.0.0.1", "localhost")}?sslrootcert=${itself}` });
  },
);

test(
  "PgBouncer's transaction mode works, and its sessions are left as they were",
  ["pgbouncer"],
  async (box, pg) => {
    const port = freePort();
    const users = await pg.put("users.txt", '"me" ""\n');
    const config = await pg.put(
      "pgbouncer.ini",
      `[databases]\npostgres = host=127.0.0.1 port=${pg.port} user=me\n[pgbouncer]
listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = trust\nauth_file = ${users}
pool_mode = transaction\ndefault_pool_size = 2\n`,
    );
    await daemon(box, [...UNPRIVILEGED, "/usr/sbin/pgbouncer", config], port, { cwd: "/" });
    const to = `postgres://me@127.0.0.1:${port}/postgres`;
    await attempts(box, pg).fails("misconfigured", /no such database/, { to: `${to}x` });
    box.append("a.jsonl", lines(1, 2000).replace(/.*00\}/g, pg.badRecord));
    const report = await pg.drain("--concurrency", 4, "--batch", 50, { to });
    assertEquals([report.delivered, report.parked], [1981, 19]);
    assertEquals(await pg.sql("SELECT count(DISTINCT body) FROM t"), "1981");
    assertEquals(await box.must(["psql", "-XAtc", "SHOW statement_timeout", to]), "0\n");
  },
);

scenario("a standby is misconfigured, and takes the records once it is promoted", [
  "postgres",
  "psql",
], async (box) => {
  const pg = await start(box);
  await pg.sql("CHECKPOINT");
  await pg.put("standby.signal", "");
  await pg.restart();
  box.write("a.jsonl", lines(0, 3));
  const drain = () => box.json("drain", ...pg.args, "--ignore-backoff", { env: pg.env });
  const refused = await drain();
  assertEquals(reasons(refused), ["misconfigured"]);
  assertMatch(refused.problems[0].message, /25006.*primary/);
  await pg.sql("SELECT pg_promote()");
  assertEquals((await drain()).delivered, 3);
});
