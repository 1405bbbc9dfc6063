/** What a receipt keeps of a delivery: its destination's label, and a small result. */
import { assert, assertEquals } from "@std/assert";
import { claim, complete, drain, host, inspectKey, resolve, send } from "../../../mod.ts";
import { MAX_RESULT_BYTES, MAX_RESULTS_BYTES } from "../../../src/core/base/limits.ts";
import { findRoute } from "../../../src/core/store/open.ts";
import { receiptNames } from "../../../src/core/store/receipts/receipt_lines.ts";
import { Receipts } from "../../../src/core/store/receipts/receipts.ts";
import { fitResult } from "../../../src/core/base/json/result_text.ts";
import { lines, range, scenario } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";

const shown = async (box, key, options) => {
  const { state, destination, result } = await inspectKey(box.spool, key, options);
  return [state, destination, result];
};
const holders = (box, text) => box.files().filter((path) => box.read(path).includes(text));
const withIds = (...ids) => ids.map((id) => `${JSON.stringify({ id })}\n`).join("");

scenario("a reply is shown while its batch is open, and after", async (box) => {
  const said = {
    json: '{"id": 12345678901234567890, "n": 1.5}',
    text: "queued as 7\n",
    long: "é".repeat(4000),
    none: "",
  };
  const server = serve(box, ({ key }) => key in said ? reply(200, said[key]) : 401);
  box.write("a.jsonl", withIds(...Object.keys(said), "last"));
  const origin = new URL(server.url).origin;
  for (const last of ["waiting", "delivered"]) {
    await drain(box.spool, { to: server.url, idField: "id", ignoreBackoff: true });
    assertEquals((await shown(box, "last"))[0], last);
    assertEquals(await Promise.all(Object.keys(said).map((key) => shown(box, key))), [
      ["delivered", origin, { id: "12345678901234567890", n: 1.5 }],
      ["delivered", origin, "queued as 7"],
      ["delivered", origin, "é".repeat(MAX_RESULT_BYTES / 2)],
      ["delivered", origin, undefined],
    ]);
    server.answer = () => 204;
  }
  assertEquals(
    (await box.run("inspect", "--key", "text")).stdout,
    `text  delivered\n  destination ${origin}\n  result "queued as 7"\n`,
  );
  const page = await inspectKey(box.spool, "long", { maxBytes: 300 });
  assert(page.result.length > 50 && new Blob([JSON.stringify(page)]).size < 300);
});

scenario("a record with no id keeps no reply, and no receipt of its own", async (box) => {
  const server = serve(box, () => reply(200, '{"id":"m-1"}'));
  box.write("a.jsonl", lines(0, 5));
  await drain(box.spool, { to: server.url });
  const origin = new URL(server.url).origin;
  assertEquals(await shown(box, server.requests[3].key), ["delivered", origin, undefined]);
  assertEquals(JSON.parse(box.read(`${box.route}/receipts/index.json`)).recent.length, 1);
});

scenario("a function and a command give results, with or without an id", async (box) => {
  const loop = {};
  loop.self = loop;
  const cases = [
    ["1712345678.000100", "1712345678.000100"],
    ['{"id":1}', { id: 1 }],
    [{ id: 2n ** 64n }, { id: "18446744073709551616" }],
    [0, 0],
    [undefined, undefined],
    [loop, "Its result cannot be written as JSON"],
  ];
  box.write("a.jsonl", lines(0, cases.length));
  let keys;
  const to = ({ records }) => {
    keys = records.map(({ key }) => key);
    return cases.map(([result]) => ({ kind: "delivered", result }));
  };
  await drain(box.spool, { to, batch: 10 });
  for (const [i, [, result]] of cases.entries()) {
    assertEquals(await shown(box, keys[i]), ["delivered", "a function", result]);
  }

  await send(box.spool, {}, { id: "c" });
  const line = '{"key":"c","kind":"delivered","result":{"id":9007199254740993}}';
  const command = ["sh", "-c", `echo '${line}' > "$SPOOLBOX_OUTCOMES"`];
  await drain(box.spool, { to: command, retarget: true });
  assertEquals(await shown(box, "c"), ["delivered", "command sh", { id: "9007199254740993" }]);
});

for (const idField of ["n", undefined]) {
  scenario(`each record names where it went, with ${idField ? "ids" : "no ids"}`, async (box) => {
    const [first, second] = [serve(box), serve(box)];
    box.write("a.jsonl", lines(0, 6));
    first.answer = ({ body }) => [204, 204, 400, 401][JSON.parse(body).n];
    await drain(box.spool, { to: first.url, idField });
    const lease = await claim(box.spool, { ownerPid: Deno.pid, idField });
    await complete(box.spool, lease.token, { as: "delivered" });
    await resolve(box.spool, { all: true, as: "retry" });
    await drain(box.spool, { to: second.url, idField, retarget: true });

    const keyOf = (n) =>
      [...first.requests, ...second.requests].find((r) => JSON.parse(r.body).n === n).key;
    const [a, b] = [first, second].map(({ url }) => new URL(url).origin);
    const byAgent = JSON.parse(lease.records[0].body).n;
    assertEquals(
      await Promise.all(range(0, 6).map((n) => shown(box, keyOf(n)))),
      [a, a, b, b, b, b].with(byAgent, undefined).map((label) => ["delivered", label, undefined]),
    );
  });
}

scenario("a result holds no token, URL secret or dropped key, and stays JSON", async (box) => {
  const server = serve(box, ({ line, headers }) =>
    reply(
      200,
      JSON.stringify({
        id: 7,
        bot: 123456789,
        asked: line,
        as: headers.authorization,
        access_token: "made-by-the-server",
        user: { Email: "ann@example.com" },
      }),
    ));
  await send(box.spool, {}, { id: "a" });
  await drain(box.spool, {
    to: `${server.url}/bot123456789:AAHurlsecret/send`,
    headers: ["Authorization: Bearer header-secret"],
    dropKeys: ["email"],
  });
  const { result } = await inspectKey(box.spool, "a");
  assertEquals(result, {
    id: 7,
    bot: "[hidden]",
    asked: "POST [hidden] HTTP/1.1",
    as: "[hidden]",
    access_token: "[hidden]",
    user: {},
  });
  assertEquals(
    ["urlsecret", "header-secret", "made-by", "ann@"].flatMap((s) => holders(box, s)),
    [],
  );
});

scenario("a key that is dropped later goes from results that may quote it", async (box) => {
  const record = (id) => `${JSON.stringify({ id, pin: `pin-of-${id}` })}\n`;
  const server = serve(
    box,
    ({ key, body }) => key === "c" ? 401 : reply(200, `Got ${JSON.parse(body).pin}`),
  );
  const options = { to: server.url, idField: "id", ignoreBackoff: true };
  for (const ids of [["a"], ["b", "c"]]) {
    box.append("a.jsonl", ids.map(record).join(""));
    await drain(box.spool, options);
  }
  const results = () => Promise.all(["a", "b"].map(async (key) => (await shown(box, key))[2]));
  assertEquals(await results(), ["Got pin-of-a", "Got pin-of-b"]);

  await drain(box.spool, { ...options, dropKeys: ["pin"] });
  assertEquals([await results(), holders(box, "pin-of")], [[undefined, undefined], []]);
  server.answer = () => reply(200, "Thanks");
  box.append("a.jsonl", record("d"));
  await drain(box.spool, { ...options, dropKeys: ["pin"] });
  assertEquals([await results(), holders(box, "pin-of")], [[undefined, undefined], []]);
  assertEquals([(await shown(box, "c"))[2], (await shown(box, "d"))[2]], ["Thanks", "Thanks"]);

  await drain(box.spool, { ...options, dropKeys: ["pin", "another"] });
  assertEquals(holders(box, "Thanks"), []);
});

scenario("an agent's long result stays JSON", async (box) => {
  await send(box.spool, {}, { id: "a" });
  const { token } = await claim(box.spool, { ownerPid: Deno.pid });
  await complete(box.spool, token, { as: "delivered", result: { text: "x".repeat(5000), id: 7 } });
  assertEquals(await shown(box, "a"), ["delivered", undefined, { id: 7 }]);
});

scenario("results outlive the index, in few files, and the oldest go first", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await drain(box.spool, { to: () => {} });
  const count = Deno.env.has("SPOOLBOX_FULL") ? 7000 : 30;
  const batches = 12;
  const resultOf = (batch, i) => `${batch}-${i} `.padEnd(1000, "x");
  await findRoute(host, box.spool, {}).open((route) => {
    for (const batch of range(0, batches)) {
      const names = receiptNames(host.hash, "key", range(0, count).map((i) => `${batch}-${i}`));
      new Receipts(route).add(100 + batch, 0, [{ names, resultAt: (i) => resultOf(batch, i) }]);
    }
    const found = (batch) => new Receipts(route).resultOf("key", `${batch}-3`);
    const fits = batches * count * 1000 < MAX_RESULTS_BYTES;
    assertEquals([0, 5, 11].map(found), [
      fits ? resultOf(0, 3) : undefined,
      resultOf(5, 3),
      resultOf(11, 3),
    ]);
    const files = box.files().filter((path) => path.endsWith(".results"));
    assert(
      files.reduce((sum, path) => sum + Deno.statSync(path).size, 0) < 1.001 * MAX_RESULTS_BYTES,
    );
    assert(files.length > 0 && files.length < (fits ? 5 : 80));
    for (const path of files) Deno.truncateSync(path, 500);
    assertEquals(found(5), undefined);
  });
});

Deno.test("JSON that is too long loses its longest members, and stays JSON", () => {
  const text = "ü".repeat(2000);
  const fitted = (value, bytes) => JSON.parse(fitResult(JSON.stringify(value, null, 1), bytes));
  assertEquals(fitted({ text, message: { text, id: 7 }, ok: true }), {
    message: { id: 7 },
    ok: true,
  });
  assertEquals(fitted([1, text, 3]), [1]);
  const value = { a: [[], {}, "é\n", 1e21], b: { c: { d: text.slice(0, 9) }, e: null }, "": true };
  for (const bytes of range(2, 200)) {
    assert(new Blob([JSON.stringify(fitted(value, bytes))]).size <= bytes);
  }
});
