/** What `inspect` says of a key is true, and `resolve` acts on what it names. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import * as z from "zod";
import {
  claim,
  complete,
  drain,
  host,
  inspect,
  inspectKey,
  inspectParked,
  resolve,
  scope,
  send,
  sendAll,
} from "../../../mod.ts";
import { findRoute } from "../../../src/core/store/open.ts";
import { parkedFileNames, parkedRecords, writeParked } from "../../../src/core/store/parked.ts";
import { collect } from "../../support/collect.ts";
import { exists, lines, reasons, record, records, scenario } from "../../support/sandbox.ts";
import { serve } from "../../support/server.ts";

const stateOf = async (box, key, options) => (await inspectKey(box.spool, key, options)).state;
const parked = async (box) => (await inspectParked(box.spool)).records;
const answer = (box, outcome, options) =>
  drain(box.spool, { to: () => outcome, ignoreBackoff: true, ...options });
const got = async (box, options) =>
  (await collect(box.spool, { ignoreBackoff: true, ...options })).got;

scenario("the key that send has just printed is waiting", async (box) => {
  const first = (await box.run("send", record(0))).stdout.trim();
  assertEquals(await box.json("inspect", "--key", first), {
    key: first,
    state: "waiting",
    record: null,
    code: 0,
  });
  assert(!exists(box.state));
  await collect(box.spool);

  await scope(box.spool, "task");
  const keys = [
    await send(box.spool, record(1)),
    await send(box.spool, record(2), { id: "two" }),
    await send(box.spool, record(3), { id: "three", scope: "task" }),
  ];
  const states = () =>
    Promise.all([first, ...keys, "three", first.replace(/0$/, "1")].map((k) => stateOf(box, k)));
  const before = box.snapshot();
  const never = ["not_found", "not_found"];
  assertEquals(await states(), ["delivered", "waiting", "waiting", "waiting", ...never]);
  assertEquals(box.snapshot(), before);
  await collect(box.spool);
  assertEquals(await states(), ["delivered", "delivered", "delivered", "delivered", ...never]);
});

scenario("an id in a line that no pass has read is waiting too", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await collect(box.spool, { idField: "n" });
  box.append("a.jsonl", lines(1, 2));
  assertEquals([await stateOf(box, "1"), await stateOf(box, "2")], ["waiting", "not_found"]);
});

for (const [kind, idField] of [["a range", undefined], ["a hash of ids", "n"]]) {
  scenario(`a request's key, ${kind}, stands for its records`, async (box) => {
    box.write("a.jsonl", lines(0, 9));
    const server = serve(box, (_, nth) => nth <= 2 ? 400 : 204);
    const pass = () => drain(box.spool, { to: server.url, batch: 3, idField });
    await pass();
    const [retried, discarded, taken] = server.requests.map(({ key }) => key);
    const requests = (await parked(box)).map(({ request }) => request);
    assertEquals(requests, [retried, retried, retried, discarded, discarded, discarded]);
    assertStringIncludes((await box.run("inspect", "--parked")).stdout, `request ${retried}`);
    assertStringIncludes((await box.run("inspect", "--key", retried)).stdout, "(3 parked)");
    const states = () => Promise.all([retried, discarded, taken].map((key) => stateOf(box, key)));
    assertEquals(await states(), ["parked", "parked", "delivered"]);

    assertEquals((await box.json("resolve", "--key", retried, "--as", "retry")).resolved, 3);
    assertEquals((await resolve(box.spool, { keys: [discarded], as: "discarded" })).resolved, 3);
    assertEquals(await states(), ["waiting", "discarded", "delivered"]);
    await pass();
    assertEquals(server.requests.slice(3).map(({ key, body }) => [key, body]), [
      [retried, lines(0, 3)],
    ]);
    assertEquals(await states(), ["delivered", "discarded", "delivered"]);
  });
}

scenario(
  "a request whose records have gone different ways is not called delivered",
  async (box) => {
    box.write("a.jsonl", lines(0, 3));
    await answer(box, "rejected", { batch: 3 });
    const [a, b, c] = await parked(box);
    await resolve(box.spool, { keys: [a.key, b.key], as: "delivered" });
    await resolve(box.spool, { keys: [c.key], as: "discarded" });
    const { state, counts } = await inspectKey(box.spool, a.request);
    assertEquals([state, counts], ["discarded", { delivered: 2, discarded: 1 }]);
  },
);

scenario("a discarded id can be sent again, once", async (box) => {
  const attach = [box.write("../a.txt", "hello")];
  const queue = () => send(box.spool, record(0), { id: "x", attach });
  await queue();
  box.write(box.files(`${box.state}/bundles`).find((path) => box.read(path) === "hello"), "jello");
  assertEquals(reasons(await collect(box.spool)), ["corrupt"]);
  await resolve(box.spool, { keys: ["x"], as: "discarded" });
  assertEquals(await stateOf(box, "x"), "discarded");

  await queue();
  await queue();
  assertEquals(await stateOf(box, "x"), "waiting");
  assertEquals([await got(box), await stateOf(box, "x")], [[record(0)], "delivered"]);
  await queue();
  assertEquals((await collect(box.spool)).duplicates, 1);
});

scenario("a discarded id is free while the rest of its batch still waits", async (box) => {
  for (const n of [0, 1]) await send(box.spool, record(n), { id: `id${n}` });
  await drain(box.spool, { to: ({ key }) => key === "id0" ? "rejected" : "unavailable" });
  await resolve(box.spool, { keys: ["id0"], as: "discarded" });
  await send(box.spool, record(7), { id: "id0" });
  assertEquals(await got(box), [record(1), record(7)]);
  await send(box.spool, record(7), { id: "id0" });
  assertEquals([await got(box), await parked(box)], [[], []]);
});

scenario("an id that was discarded when it may have arrived parks when it returns", async (box) => {
  await send(box.spool, record(0), { id: "x" });
  await answer(box, "unknown");
  await resolve(box.spool, { all: true, as: "discarded" });
  await send(box.spool, record(0), { id: "x" });
  assertEquals([await got(box), (await parked(box)).map(({ reason }) => reason)], [[], [
    "unknown",
  ]]);
  await resolve(box.spool, { keys: ["x"], as: "retry" });
  assertEquals([await got(box), await stateOf(box, "x")], [[record(0)], "delivered"]);
});

scenario("that an attempt may have arrived survives resolve --as retry", async (box) => {
  for (const [as, attempt, mayHaveArrived] of [["unknown", 2, true], ["rejected", 1, undefined]]) {
    box.spool = `${box.path}/${as}`;
    await send(box.spool, record(0));
    const lease = () => claim(box.spool, { ownerPid: Deno.pid });
    await complete(box.spool, (await lease()).token, { as });
    await resolve(box.spool, { all: true, as: "retry" });
    const again = await lease();
    assertEquals(again.records[0].attempt, attempt);
    await complete(box.spool, again.token, { as: "rejected" });
    assertEquals((await parked(box))[0].mayHaveArrived, mayHaveArrived);
  }
});

const schema = z.object({ n: z.number() });

scenario("a record parked as schema can be retried", async (box) => {
  box.write("a.jsonl", '{"n":"one","secret":1}\nbad\n');
  const options = { schema, dropKeys: ["secret"] };
  assertEquals(await got(box, options), []);
  const [{ key }] = await parked(box);
  assertEquals(await resolve(box.spool, { all: true, as: "retry" }), { resolved: 1, skipped: 1 });
  assertEquals([await got(box, options), await stateOf(box, key)], [['{"n":"one"}'], "delivered"]);
});

scenario("a schema record that format 1 parked without its id and files stays", async (box) => {
  box.write("a.jsonl", '{"n":"plain"}\n');
  await send(box.spool, { n: "sent" });
  await collect(box.spool, { schema });
  const route = findRoute(host, box.spool, {});
  for (const name of parkedFileNames(route)) {
    writeParked(
      route,
      name,
      [...parkedRecords(route, name)].map((r) => ({ ...r, doubts: undefined })),
    );
  }
  assertEquals(await resolve(box.spool, { all: true, as: "retry" }), { resolved: 1, skipped: 1 });
  assertEquals(await got(box), ['{"n":"plain"}']);
});

scenario("settling a schema record leaves its id with the mended one", async (box) => {
  for (const [as, left] of [["retry", ["conflict"]], ["discarded", []]]) {
    box.spool = `${box.path}/${as}`;
    for (const n of ["one", 1]) await send(box.spool, { n }, { id: "x" });
    assertEquals(await got(box, { schema }), [record(1)]);
    await resolve(box.spool, { reason: "schema", as });
    await send(box.spool, record(1), { id: "x" });
    assertEquals([await got(box), (await parked(box)).map(({ reason }) => reason)], [[], left]);
  }
});

scenario("a record that always gets 403 is named, and can be discarded", async (box) => {
  const keys = await sendAll(box.spool, records(0, 3));
  const server = serve(box, ({ body }) => body.includes(record(1)) ? 403 : 204);
  const pass = () => drain(box.spool, { to: server.url, ignoreBackoff: true });
  assertEquals([(await pass()).delivered, (await pass()).delivered], [1, 0]);
  assertEquals((await inspect(box.spool)).firstPending, keys[1]);
  const check = await box.run("inspect", "--check");
  assertStringIncludes(check.stdout, `First in line is ${keys[1]}`);

  for (const as of ["retry", "delivered"]) {
    await assertRejects(() => resolve(box.spool, { keys: [keys[1]], as }), Error, "be discarded");
  }
  await assertRejects(() => resolve(box.spool, { keys: [keys[1], "typo"], as: "discarded" }));
  assertEquals(await stateOf(box, keys[1]), "waiting");
  assertEquals((await box.json("resolve", "--key", keys[1], "--as", "discarded")).resolved, 1);
  assertEquals((await pass()).delivered, 1);
  assertEquals(await Promise.all(keys.map((key) => stateOf(box, key))), [
    "delivered",
    "discarded",
    "delivered",
  ]);
  assertEquals([check.code, (await box.run("inspect", "--check")).code], [1, 0]);
});

scenario("neither a claimed record nor a part of a request in doubt is taken out", async (box) => {
  const keys = await sendAll(box.spool, records(0, 3));
  const discard = (key) => resolve(box.spool, { keys: [key], as: "discarded" });
  const { token } = await claim(box.spool, { ownerPid: Deno.pid, maxRecords: 3 });
  await assertRejects(() => discard(keys[0]), Error, "holds its batch");
  await complete(box.spool, token, { as: "retry" });

  box.spool = `${box.path}/doubted`;
  const [first] = await sendAll(box.spool, records(0, 3));
  await answer(box, "unknown", { batch: 3, idempotent: true });
  await assertRejects(() => discard(first), Error, `--key ${first}+3`);
  assertEquals([(await discard(`${first}+3`)).resolved, await got(box)], [3, []]);
});
