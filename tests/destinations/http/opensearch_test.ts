/** `--protocol elasticsearch` against a real OpenSearch. */
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { drain, inspect, inspectParked, send } from "../../../mod.ts";
import { follow, page } from "../../support/docs.ts";
import { isInstalled, start } from "../../support/opensearch.ts";
import { HOLDS_EACH_ONCE, holdsEachOnce } from "../../support/ordeal.ts";
import { inSandbox, lines, range, reasons } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";

const cases = [];
const step = (name, run) => cases.push([name, run]);
const drainTo = (box, to, options) =>
  drain(box.spool, { to, protocol: "elasticsearch", ignoreBackoff: true, ...options });
const parkedIn = async (box) => (await inspectParked(box.spool)).records;
const counts = ({ delivered, parked }) => [delivered, parked];

/** Passes a request on. The reply to the first is replaced by a gateway's 502, after `between`. */
function losingFirstReply(box, origin, between = () => {}) {
  const gateway = serve(box, async ({ line, bytes }, nth) => {
    const [method, path] = line.split(" ");
    if (method === "HEAD") return reply(405);
    const headers = { "content-type": "application/x-ndjson", connection: "close" };
    const text = await (await fetch(origin + path, { method, headers, body: bytes })).text();
    if (nth > 1) return reply(200, text);
    await between();
    return reply(502, "<html>Bad Gateway</html>");
  });
  return new URL(gateway.url).origin;
}

// This is first, since a server with the red index of a later step would not be ready after a restart.
step(`it ${HOLDS_EACH_ONCE}`, async (box, store) => {
  await store.api("PUT", "/ordeal", { mappings: { properties: { n: { type: "long" } } } });
  const index = store.index("ordeal");
  await holdsEachOnce(box, { ...store, ...index }, {
    ids: async () => (await index.hits({ _source: ["id"] })).map(({ _source }) => _source.id),
    refusal: /failed to parse field \[n\] of type \[long\]/,
  });
});

step("opensearch.md works", async (box, store) => {
  const { output } = await follow(box, page("docs/opensearch.md"), { URL: store.origin });
  assertMatch(output, /rejected[^]*mapper_parsing_exception/);
  assertEquals((await store.index("orders").hits()).map((hit) => hit._source.order), [1]);
});

step("each bad record parks alone, with the store's words", async (box, store) => {
  const quoting = '{"n":"pipeline with id [p] does not exist"}';
  const bad = [store.badRecord, "[1]", "[]", '{"_id":"mine"}', '{"a":1,"a":2}', quoting];
  box.write("a.jsonl", bad.map((line, i) => `${lines(i * 50, i * 50 + 50)}${line}\n`).join(""));
  assertEquals(counts(await drainTo(box, `${store.url}/_bulk/?pretty`, { gzip: true })), [300, 6]);
  const parked = await parkedIn(box);
  assertEquals(parked.map((p) => [p.reason, p.body]), bad.map((body) => ["rejected", body]));
  assertStringIncludes(parked[0].detail, "failed to parse field [n] of type [long]");
  assertStringIncludes(parked[3].detail, "[_id] is a metadata field");
  assertEquals((await store.hits()).map((hit) => hit._source.n), range(0, 300));
});

step("any key is an _id, and a first attempt's 409 is a conflict", async (box, store) => {
  const { url, storedKeys } = store.index("keys");
  const ids = ['a"b\\c', "é😀", "x".repeat(510), "x".repeat(511), `${"x".repeat(510)}y`];
  await box.run("scope", "s");
  for (const id of ids) await send(box.spool, { n: 1 }, { id, scope: "s" });
  assertEquals(counts(await drainTo(box, url)), [5, 0]);
  const keys = await storedKeys();
  assertEquals(keys.slice(0, 3), ids.slice(0, 3).map((id) => `s:${id}`));
  for (const key of keys.slice(3)) assertMatch(key, /^sha256:[\da-f]{64}$/);

  assertEquals(reasons(await drainTo(box, url, { route: "b", from: "start" }))[0], "conflict");
  const shared = { route: "c", from: "start", acceptDuplicateIds: true };
  assertEquals(counts(await drainTo(box, url, shared)), [5, 0]);
  assertEquals(await storedKeys(), keys);
});

step("a retry is stored once in a data stream, but twice across a rollover", async (box, store) => {
  await store.api("PUT", "/_index_template/logs", { index_patterns: ["logs-*"], data_stream: {} });
  box.write("a.jsonl", '{"@timestamp":1}\n{"@timestamp":2}\n');
  for (const [route, stored] of [["logs-same", 2], ["logs-rolled", 4]]) {
    const between = () => stored === 4 && store.api("POST", `/${route}/_rollover`);
    const to = `${losingFirstReply(box, store.origin, between)}/${route}`;
    assertEquals(counts(await drainTo(box, to, { route, from: "start" })), [0, 0]);
    assertEquals(counts(await drainTo(box, to, { route })), [2, 0]);
    const keys = await store.index(route).storedKeys();
    assertEquals([keys.length, new Set(keys).size], [stored, 2]);
  }
});

step(
  "a retry's 409 under the user's id is delivered only if that is the record",
  async (box, store) => {
    const { api } = store;
    await api("PUT", "/_ingest/pipeline/stamp", {
      processors: [{ set: { field: "o.at", value: 1 } }],
    });
    await api("PUT", "/_index_template/ids", { index_patterns: ["ids-stream"], data_stream: {} });
    await api("PUT", "/ids-blind", { mappings: { _source: { enabled: false } } });
    const record = (id, n) => `{"id":"${id}","@timestamp":1,"n":${n},"o":{"s":["é\\\\\\"}]"]}}`;
    const sent = [
      record("a", "9007199254740993"),
      record("b", "9007199254740993"),
      record("c", 1.5),
    ];
    box.write("a.jsonl", `${sent.join("\n")}\n`);
    for (
      const [route, expected, more] of [
        ["ids-plain", [2, 1]],
        ["ids-stream", [2, 1]],
        ["ids-blind", [3, 0]],
        ["ids-shared", [3, 0], { acceptDuplicateIds: true }],
      ]
    ) {
      await api("PUT", `/${route}/_create/b`, JSON.parse(record("b", "9007199254740992")));
      const to = `${losingFirstReply(box, store.origin)}/${route}?pipeline=stamp`;
      const options = { route, idField: "id", ...more };
      assertEquals(counts(await drainTo(box, to, { ...options, from: "start" })), [0, 0]);
      assertEquals(counts(await drainTo(box, to, options)), expected, route);
    }
    const [{ key, reason, detail }] =
      (await inspectParked(box.spool, { route: "ids-plain" })).records;
    assertEquals([key, reason], ["b", "unknown"]);
    assertStringIncludes(detail, "does not contain the record");
  },
);

step(
  "a missing inner pipeline is one record's fault, or else misconfigured",
  async (box, store) => {
    const call = (condition) =>
      store.api("PUT", "/_ingest/pipeline/outer", {
        processors: [{ pipeline: { if: condition, name: "inner-{{n}}" } }],
      });
    const to = `${store.origin}/nested?pipeline=outer`;
    box.write("a.jsonl", lines(0, 3));
    await call("true");
    const report = await drainTo(box, to);
    assertEquals([reasons(report), ...counts(report)], [["misconfigured"], 0, 0]);
    assertEquals(report.problems[0].path, `${store.origin}/nested`);
    await call("ctx.n == 1");
    assertEquals(counts(await drainTo(box, to)), [2, 1]);
    const [{ reason, detail }] = await parkedIn(box);
    assertMatch(`${reason} ${detail}`, /^rejected .*non-existent pipeline \[inner-1\]/);
  },
);

step("a pipeline's drop, failure or parse error is that record's alone", async (box, store) => {
  const processors = [
    { drop: { if: "ctx.n == 1" } },
    { fail: { if: "ctx.n == 2", message: "no twos" } },
    { set: { if: "ctx.n == 3", field: "_id", value: "other" } },
    { set: { if: "ctx.n == 4", field: "_index", value: "UPPER" } },
  ];
  await store.api("PUT", "/_ingest/pipeline/tidy", { processors });
  const { url, hits } = store.index("piped");
  box.write("a.jsonl", `${lines(0, 7)}{"a":1,"a":2}\n[2]\n${lines(7, 12)}`);
  assertEquals(counts(await drainTo(box, `${url}?pipeline=tidy`)), [9, 5]);
  const parked = await parkedIn(box);
  assertEquals(parked.map(({ reason, body }) => `${reason} ${body}`), [
    'rejected {"n":2}',
    'unknown {"n":3}',
    'rejected {"n":4}',
    'rejected {"a":1,"a":2}',
    "rejected [2]",
  ]);
  assertMatch(parked.map(({ detail }) => detail).join("\n"), /no twos\n.*another _id/);
  assertEquals((await hits()).map((hit) => hit._source.n), [0, 3, ...range(5, 12)]);
});

step("what would meet any record is misconfigured, and parks nothing", async (box, store) => {
  const { api, origin } = store;
  const cluster = (transient) => api("PUT", "/_cluster/settings", { transient });
  const block = (name, isOn) => api("PUT", "/shut/_settings", { [`index.blocks.${name}`]: isOn });
  const waits = async (path, words) => {
    const report = await drainTo(box, origin + path);
    assertEquals([reasons(report), ...counts(report)], [["misconfigured"], 0, 0], path);
    assertStringIncludes(report.problems[0].message, words);
    assert(!/[;.]\. /.test(report.problems[0].message), report.problems[0].message);
  };
  box.write("a.jsonl", lines(0, 3));
  await api("PUT", "/shut", { aliases: { readers: { is_write_index: false } } });
  await waits("/Shut", "must be lowercase");
  await waits("/readers", "no write index");
  await waits("/shut?pipeline=missing-one", "pipeline with id [missing-one] does not exist");
  await waits("/shut?typo=1", "unrecognized parameter");
  await waits("/no/such/path", "no handler found");
  await cluster({ "action.auto_create_index": false });
  await waits("/not-created", "no such index [not-created]");
  await cluster({ "action.auto_create_index": null, "cluster.max_shards_per_node": 1 });
  await waits("/not-created", "validation_exception");
  await cluster({ "cluster.max_shards_per_node": null });
  for (const [name, words] of [["write", "FORBIDDEN"], ["read_only_allow_delete", "flood-stage"]]) {
    await block(name, true);
    await waits("/shut", words);
    await block(name, null);
  }
  await api("POST", "/shut/_close");
  await waits("/shut", "index_closed_exception");
  await api("POST", "/shut/_open");
  assertEquals(counts(await drainTo(box, `${origin}/shut`)), [3, 0]);
});

step("records wait for a shard that has no primary", async (box, store) => {
  const place = (node) => ({ "index.routing.allocation.require._name": node });
  await store.api("PUT", "/red?wait_for_active_shards=0", { settings: place("nowhere") });
  box.write("a.jsonl", lines(0, 3));
  const report = await drainTo(box, `${store.origin}/red?timeout=10ms`);
  assertEquals([report.exitStatus, ...counts(report)], [75, 0, 0]);
  assertStringIncludes(report.problems[0].message, "unavailable_shards_exception");
  await store.api("PUT", "/red/_settings", place(null));
  await store.api("GET", "/_cluster/health/red?wait_for_status=yellow");
  assertEquals(counts(await drainTo(box, `${store.origin}/red?timeout=10ms`)), [3, 0]);
});

step("a request that is too large is halved", async (box, store) => {
  const { url, storedKeys } = store.index("large");
  const line = (bytes) => `{"text":"${"x ".repeat(bytes / 2)}"}\n`;
  box.write("a.jsonl", line(90_000).repeat(6) + line(360_000) + line(2));
  assertEquals(counts(await drainTo(box, url)), [7, 1]);
  assert((await parkedIn(box))[0].detail.includes("HTTP 413"));
  assertEquals([(await storedKeys()).length, (await inspect(box.spool)).pending], [7, 0]);
});

Deno.test({
  name: `OpenSearch${isInstalled ? "" : " (skipped: needs opensearch)"}`,
  ignore: !isInstalled,
  async fn(test) {
    await inSandbox(async (home) => {
      const store = await start(home, { settings: { "http.max_content_length": "300kb" } });
      for (const [name, run] of cases) {
        await test.step(name, () => inSandbox((box) => run(box, store)));
      }
    });
  },
});
