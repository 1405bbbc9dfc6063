/** The documentation is run as printed, and cannot drift from the program. */
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { dirname, resolve } from "@std/path";
import { reference } from "../scripts/reference.ts";
import { REMEDIES } from "../src/core/base/problems.ts";
import { section } from "./recipes/recipe.ts";
import { daemon } from "./support/daemons.ts";
import { follow, page } from "./support/docs.ts";
import { start as startPostgres } from "./support/postgres.ts";
import { exists, ROOT, scenario, until } from "./support/sandbox.ts";
import { freePort } from "./support/server.ts";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...[...Deno.readDirSync(`${ROOT}/docs`)].map(({ name }) => `docs/${name}`).filter((name) =>
    name.endsWith(".md")
  ),
];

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

scenario("partitions.md works", async (box) => {
  const { output, server } = await follow(box, page("docs/partitions.md"));
  const paths = server.requests.map(({ line }) => line.split(" ")[1]).sort();
  assertEquals(paths, ["/in/ann", "/in/ann", "/in/bob"]);
  assertMatch(output, /(\{"chat": "bob"\}\n){2}[^]*^partition +ann: 2 pending/m);
  assertMatch(output, /"part": 1\}[^{]*\{[^}]*"part": 2\}[^{]*\{[^}]*"part": 3\}\n$/);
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
  const { server } = await follow(box, section("A log that logrotate"));
  assertEquals(server.records, ['{"msg": "before"}', '{"msg": "after"}']);
});

scenario("the pino recipe works", async (box) => {
  const { server } = await follow(box, section("A pino log"));
  assertEquals(JSON.parse(server.records[0]).req, { headers: {} });
});

scenario("postgres.md and the workflow recipe work", ["postgres", "psql"], async (box) => {
  const pg = await startPostgres(box);
  const env = { ...pg.env, DATABASE_URL: pg.url };
  assertMatch(
    (await follow(box, page("docs/postgres.md"), env)).output,
    /rejected[^]*unsupported Unicode escape[^]*^\{"order": 12345678901234567890\}\n$/m,
  );

  const recipe = section("A workflow's events");
  const { output } = await follow(box, recipe, env);
  assertEquals(JSON.parse(output), {
    id: "launch-3/e1",
    run: "run-42",
    text: 'a "quoted" \\ value',
  });

  const event = (id, more) =>
    JSON.stringify({ run: "run-42", id: `launch-3/${id}`, ...more }) + "\n";
  box.append(
    "events/launch-3-step1.jsonl",
    box.read("events/launch-3-step1.jsonl") + event("e2", { text: "\0" }) +
      event("e3", { run: "other" }) + event("e4"),
  );
  const drain = /^spoolbox drain[^]*?--table steps/m.exec(recipe)[0];
  await follow(box, "```sh\nlaunch=launch-3\n" + drain + " || true\n```", env);
  assertEquals(await pg.sql("SELECT key FROM steps ORDER BY key"), "launch-3/e1\nlaunch-3/e4");
  box.spool = box.at("events");
  assertEquals((await box.json("inspect")).parkedByReason, { schema: 1, rejected: 1 });
});

scenario("the ClickHouse recipe works, less its token, and a bad record parks alone", [
  "clickhouse-server",
  "curl",
], async (box) => {
  const port = freePort();
  const config = box.write(
    "../clickhouse/config.xml",
    `<yandex>
      <logger><console>1</console><level>error</level></logger>
      <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port>
      <path>${box.path}/clickhouse/</path><mark_cache_size>5368709120</mark_cache_size>
      <profiles><default/></profiles><quotas><default/></quotas>
      <users><default>
        <password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
      </default></users>
    </yandex>`,
  );
  await daemon(box, ["clickhouse-server", `--config-file=${config}`], port, { signal: "SIGKILL" });
  const env = { CLICKHOUSE: `http://127.0.0.1:${port}` };
  const recipe = section("ClickHouse")
    .replace(/SETTINGS non_replicated\w+ = \d+|&async_insert=0&\w+=\{key\}/g, "");
  assertMatch((await follow(box, recipe, env)).output, /-1\n1\tstarted\n2\tdone\n$/);

  box.write("spool/more.jsonl", '{"n": 3}\n{"n": "three"}\n{"n": 4}\n');
  // ClickHouse 18 answers 500 to a record that it cannot parse.
  const again = "```sh\nset +e\n" +
    recipe.slice(recipe.indexOf("insert='")).replace("--split-rejected", "$& --reject-on 500");
  assertEquals((await follow(box, again, env)).output, "1\tstarted\n2\tdone\n3\t\n4\t\n");
  box.spool = box.at("spool");
  assertEquals((await box.json("inspect")).parkedByReason, { rejected: 1 });
});

scenario("the Kafka recipe works on librdkafka's mock cluster, and produces no half record", [
  "kcat",
], async (box) => {
  // The cluster lives in a client, which ignores -b, listens on loopback and says where.
  const log = box.at("../mock.log");
  const host = `kcat -C -t events -b 127.0.0.1:${freePort()} -X test.mock.num.brokers=1`;
  const mock = box.exec(["sh", "-c", `exec ${host} 2> ${log}`]);
  let BROKERS;
  await until(() => BROKERS = /replaced with (127\.0\.0\.1:\d+)\n/.exec(box.read(log))?.[1]);
  const { output } = await follow(box, section("Kafka"), { BROKERS });
  assertMatch(
    output.match(/.* \{.*/g).sort().join(),
    /^\w+-0 \{"order": 1\},\w+-1 \{"order": 2\}$/,
  );

  const env = { BROKERS, SPOOLBOX_KEYS: box.write("keys", "a\n") };
  const produce = async (stdin) =>
    (await box.exec([box.at("produce.sh")], { env, stdin }).done).code;
  assertEquals([await produce('{"order"'), await produce("{}\n")], [75, 0]);
  await mock.kill();
  assertEquals(await produce("{}\n"), 75);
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
