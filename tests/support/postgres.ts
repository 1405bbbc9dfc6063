/** A real PostgreSQL of the test's own. */
import { dirname } from "@std/path";
import { daemon } from "./daemons.ts";
import { IS_ROOT, Sandbox, scenario, which } from "./sandbox.ts";
import { freePort } from "./server.ts";

export const isInstalled = Boolean(which("postgres") && which("psql"));

/** PostgreSQL and PgBouncer will not run as root. */
export const UNPRIVILEGED = IS_ROOT
  ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
  : [];

/** So that nothing of the tester's own database reaches a drain. */
const NO_VARIABLES = Object.fromEntries(
  Object.keys(Deno.env.toObject()).filter((name) => name.startsWith("PG")).map((
    name,
  ) => [name, ""]),
);

/** Gives a `scenario` whose tests share one server, and each have an empty table, `t`. */
export function sharingOneServer(setUp = () => {}) {
  let shared, server;
  if (isInstalled) {
    Deno.test.beforeAll(async () => {
      server = await start(shared = new Sandbox());
      await setUp(shared, server);
    });
    Deno.test.afterAll(() => shared.close());
  }
  return (name, ...rest) => {
    const [run, needs = []] = rest.reverse();
    scenario(name, ["postgres", "psql", ...needs], async (box) => {
      await server.sql(`SET client_min_messages = error;
        DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO public;
        CREATE TABLE t (key text PRIMARY KEY, body jsonb)`);
      const drain = (...args) => {
        const { to = server.url, table = "t", env } = typeof args.at(-1) === "object"
          ? args.pop()
          : {};
        const flags = ["--to", to, "--table", table, "--ignore-backoff", ...args];
        return box.json("drain", ...flags, { env: { ...server.env, ...env } });
      };
      await run(box, { ...server, drain });
    });
  };
}

/**
 * A server on which the user `me` needs no password, with an empty table `records`.
 *
 * @param isTimed For a benchmark: it syncs, which a kill does not call for.
 */
export async function start(box, { isTimed = false } = {}) {
  const bin = dirname(Deno.realPathSync(which("postgres")));
  const directory = Deno.makeTempDirSync({ prefix: "spoolbox-pg-" });
  box.defer(() => Deno.removeSync(directory, { recursive: true }));
  const own = (path) => IS_ROOT && box.must(["chown", "nobody", path]);
  await own(directory);
  const initdb = [`${bin}/initdb`, "-N", "-U", "me", "-A", "trust", "-E", "UTF8", "--no-locale"];
  await box.must([...UNPRIVILEGED, ...initdb, directory], { cwd: "/" });

  const port = freePort();
  const variables = {
    PGHOST: "127.0.0.1",
    PGPORT: `${port}`,
    PGUSER: "me",
    PGDATABASE: "postgres",
  };
  const sql = async (text, database = "postgres") =>
    (await box.must([`${bin}/psql`, "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", database], {
      env: { ...variables, PGCLIENTENCODING: "UTF8" },
      stdin: text,
    })).trimEnd();

  let server;
  const launch = async () => {
    const listen = ["-p", `${port}`, "-h", "127.0.0.1", "-k", directory, `--fsync=${isTimed}`];
    const isReady = async () =>
      (await box.exec([`${bin}/pg_isready`], { env: variables }).done).code === 0;
    const argv = [...UNPRIVILEGED, `${bin}/postgres`, "-D", directory, ...listen];
    server = await daemon(box, argv, port, { cwd: "/", isReady, seconds: 30, signal: "SIGQUIT" });
    // Its workers write to the directory until they have gone too.
    const { stop, done } = server;
    box.defer(() => stop().then(() => done));
  };
  /** Its workers too, or they would finish what they were doing. */
  const kill = async () => {
    const { pid, done } = server;
    // Once stopped, it starts no worker and reaps none, so the ids stay theirs.
    Deno.kill(pid, "SIGSTOP");
    const { stdout } = await box.exec(["pgrep", "-P", `${pid}`]).done;
    for (const worker of stdout.match(/\d+/g) ?? []) Deno.kill(Number(worker), "SIGKILL");
    await server.kill();
    await done;
  };
  await launch();

  const url = `postgres://me@127.0.0.1:${port}/postgres`;
  await sql("CREATE TABLE records (key text PRIMARY KEY, body jsonb)");
  return {
    args: ["--to", url, "--table", "records"],
    env: NO_VARIABLES,
    storedKeys: async () => JSON.parse(await sql("SELECT json_agg(key) FROM records") || "[]"),
    /** Valid JSON that `jsonb` cannot hold. */
    badRecord: '{"n":"\\u0000"}',
    async restart() {
      await kill();
      await launch();
    },
    url,
    port,
    /** Its data, and its Unix socket. */
    directory,
    /** For `psql`. */
    variables,
    sql,
    /** Writes a file that only the server may read. */
    async put(name, text) {
      Deno.writeTextFileSync(`${directory}/${name}`, text, { mode: 0o600 });
      await own(`${directory}/${name}`);
      return `${directory}/${name}`;
    },
  };
}
