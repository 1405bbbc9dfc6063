/** The documentation is run as printed, and cannot drift from the program. */
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { dirname, resolve } from "@std/path";
import { reference } from "../scripts/reference.ts";
import { REMEDIES } from "../src/core/base/problems.ts";
import { daemon } from "./support/daemons.ts";
import { exists, IS_ROOT, ROOT, scenario, SPOOLBOX, until, which } from "./support/sandbox.ts";
import { freePort, serve } from "./support/server.ts";

const page = (name) => Deno.readTextFileSync(`${ROOT}/${name}`);
const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...[...Deno.readDirSync(`${ROOT}/docs`)].map(({ name }) => `docs/${name}`).filter((name) =>
    name.endsWith(".md")
  ),
];

/** Runs the `sh` blocks of some text in an empty directory, with `spoolbox` and `$URL` at hand. */
async function follow(box, text, env = {}) {
  const server = serve(box);
  const launcher = box.write("../bin/spoolbox", `#!/bin/sh\nexec ${SPOOLBOX.join(" ")} "$@"\n`, {
    mode: 0o755,
  });
  const script = [...text.matchAll(/^```(?:ba)?sh\n([^]*?)^```/gm)].map(([, block]) => block).join(
    "\n",
  );
  const PATH = `${dirname(launcher)}:${Deno.env.get("PATH")}:/usr/sbin`;
  const output = await box.must(["bash", "-ec", `umask 022\n${script}`], {
    cwd: box.spool,
    env: { PATH, URL: server.url, ...env },
  });
  return { output, server };
}

const section = (name, heading) =>
  page(name).split(/^## /m).find((text) => text.startsWith(heading));

scenario("the README's quick start works", async (box) => {
  assertMatch((await follow(box, page("README.md"))).output, /^delivered +1$/m);
  assertEquals(box.read("delivered.jsonl"), '{"order": 1}\n');
});

scenario("the units of install.md are sound", ["systemd-analyze"], async (box) => {
  await follow(box, page("docs/install.md"));
  assertStringIncludes(box.read("spoolbox.bash"), "complete -o default");
});

scenario("spool.md works", async (box) => {
  const { output } = await follow(box, page("docs/spool.md"));
  const printed = ['{"step": 1}', '{"msg": "started"}', ...[1, 3, 2].map((n) => `{"n":${n}}`)];
  assertEquals(output.split("\n").slice(0, 5), printed);
});

scenario("destinations.md works", async (box) => {
  const { server } = await follow(box, page("docs/destinations.md"));
  assertEquals([server.records[0], box.read("archive.jsonl")], ['{"order": 1}', '{"order": 1}\n']);
});

scenario("records.md works", async (box) => {
  const { output } = await follow(box, page("docs/records.md"));
  assertMatch(
    output,
    /^\{"meta":\{"id":"a"\},"req":\{\}\}\n[^]*total: must be number[^]*^\{"total":"12"\}\n$/m,
  );
});

scenario("config.md works", async (box) => {
  const { server } = await follow(box, page("docs/config.md"));
  assertEquals([server.records, box.read("events-archive.jsonl")], [
    ['{"order": 2}'],
    '{"order": 2}\n',
  ]);
  assertEquals(server.requests[0].headers.authorization, "Bearer my-token");
});

scenario("operations.md works", async (box) => {
  const { output } = await follow(box, page("docs/operations.md"));
  assertMatch(
    output,
    /parked as rejected[^]*order-17 +delivered[^]*"action":"resolve"[^]*OK: [^]*damaged[^]*is skipped/,
  );
});

scenario("agents.md works", ["jq", "curl"], async (box) => {
  const { output, server } = await follow(box, page("docs/agents.md"));
  assertEquals([server.requests.length, server.requests[0].key], [3, "reply-17"]);
  assertStringIncludes(server.requests[0].body, "All 12 checks passed.");
  assertMatch(output, /OK: [^]*more: --next [^]*"section":"results"[^]*In short: it works/);
});

scenario("the logrotate recipe works", ["logrotate"], async (box) => {
  const { server } = await follow(box, section("docs/recipes.md", "A log that logrotate"));
  assertEquals(server.records, ['{"msg": "before"}', '{"msg": "after"}']);
});

scenario("the pino recipe works", async (box) => {
  const { server } = await follow(box, section("docs/recipes.md", "A pino log"));
  assertEquals(JSON.parse(server.records[0]).req, { headers: {} });
});

scenario("the PostgreSQL recipe loads events once, and parks only those at fault", [
  "postgres",
  "psql",
], async (box) => {
  const bin = dirname(which("postgres"));
  const data = Deno.makeTempDirSync();
  box.defer(() => Deno.removeSync(data, { recursive: true }));
  // PostgreSQL will not run as root.
  const as = IS_ROOT ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];
  if (IS_ROOT) await box.must(["chown", "nobody", data]);
  await box.must([...as, `${bin}/initdb`, "-N", "-U", "me", "-A", "trust", "-E", "UTF8", data], {
    cwd: "/",
  });
  const port = freePort();
  await daemon(
    box,
    [...as, `${bin}/postgres`, "-D", data, "-p", String(port), "-h", "127.0.0.1", "-k", data],
    port,
    { cwd: "/" },
  );
  const env = { PGHOST: "127.0.0.1", PGPORT: String(port), PGUSER: "me", PGDATABASE: "postgres" };
  await until(async () => (await box.exec(["pg_isready"], { env }).done).code === 0);

  const recipe = section("docs/recipes.md", "A workflow's events");
  const { output } = await follow(box, recipe, env);
  assertEquals(JSON.parse(output), {
    id: "e1",
    run: "run-42",
    launch: "launch-3",
    text: 'a "quoted" \\ value',
  });

  const event = (id, more) =>
    JSON.stringify({ run: "run-42", launch: "launch-3", id, ...more }) + "\n";
  box.append(
    "events/launch-3-step1.jsonl",
    event("e1") + event("e2", { text: "\0" }) + event("e3", { run: "other" }) + event("e4"),
  );
  const again = "```sh\nlaunch=launch-3\n" + /^spoolbox drain[^]*?load\.sh/m.exec(recipe)[0] +
    " || true\npsql -At -c 'SELECT id FROM events ORDER BY id'\n```";
  assertEquals((await follow(box, again, env)).output, "e1\ne4\n");
  box.spool = box.at("events");
  assertEquals((await box.json("inspect")).parkedByReason, { schema: 1, rejected: 1 });
});

Deno.test("the reference is what --help prints", () => {
  assertEquals(page("docs/reference.md"), reference(), "Run `deno task docs`");
});

Deno.test("every problem has its remedy in operations.md, and every link leads somewhere", () => {
  for (const reason of Object.keys(REMEDIES)) {
    assertStringIncludes(page("docs/operations.md"), `\`${reason}\``);
  }
  for (const name of PAGES) {
    for (const [, target] of page(name).matchAll(/\]\(([^)#]+)/g)) {
      assert(exists(resolve(ROOT, dirname(name), target)), `${name}: ${target}`);
    }
  }
});

Deno.test("no doc and no remedy says to delete a state file", () => {
  const advice =
    /\brm\b[^`\n]*(\.spoolbox|\.claim|cursor)|(delete|remove) (the |its |that )?(state|claim file|cursor|lock)/i;
  for (const text of [...PAGES.map(page), ...Object.values(REMEDIES)]) {
    assertEquals(advice.exec(text), null);
  }
  assertMatch("To go on, delete the cursor.", advice);
});
