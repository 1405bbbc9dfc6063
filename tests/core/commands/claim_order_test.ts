/** Several agents on one route. */
import { assert, assertEquals, assertRejects } from "@std/assert";
import {
  claim,
  complete,
  drain,
  inspect,
  inspectKey,
  inspectParked,
  resolve,
  scope,
  send,
} from "../../../mod.ts";
import { range, scenario } from "../../support/sandbox.ts";

const BY_CHAT = { partitionField: "chat" };
const linesOf = (chats) => [...chats].map((chat, n) => `${JSON.stringify({ chat, n })}\n`).join("");

async function take(box, options = {}) {
  const lease = await claim(box.spool, { ownerPid: Deno.pid, ...options });
  const end = (as, more) => complete(box.spool, lease.token, { as, ...more });
  return { ...lease, end, numbers: lease.records.map(({ body }) => JSON.parse(body).n) };
}

scenario("agents share the partitions, and each partition keeps its order", async (box) => {
  box.write("a.jsonl", linesOf("aaabbc"));
  const leases = [];
  for (const _ of range(0, 4)) leases.push(await take(box, BY_CHAT));
  assertEquals(leases.map(({ numbers }) => numbers), [[0], [3], [5], []]);
  assertEquals(leases[1].records[0].partition, "b");
  await leases[0].end("retry");
  await leases[1].end("delivered");
  const next = [await take(box, BY_CHAT), await take(box, BY_CHAT), await take(box, BY_CHAT)];
  assertEquals(next.map(({ numbers }) => numbers), [[0], [4], []]);
  assertEquals(next[0].records[0].key, leases[0].records[0].key);

  const sent = [];
  await next[1].end("delivered");
  await drain(box.spool, { ...BY_CHAT, to: ({ body }) => void sent.push(body) });
  assertEquals(sent, []);
  await next[0].end("delivered");
  assertEquals((await take(box, { ...BY_CHAT, maxRecords: 9 })).numbers, [1, 2]);
});

scenario("with no field, record 4 is not handed out while 2 waits", async (box) => {
  box.write("a.jsonl", linesOf("aaaaa"));
  await (await take(box, { maxRecords: 3 })).end("retry");
  const numbers = [];
  for (const _ of range(0, 5)) numbers.push(...(await take(box)).numbers);
  assertEquals(numbers, range(0, 5));
});

scenario("--scope hands out and completes only that scope's records", async (box) => {
  await send(box.spool, { n: 0 });
  for (const [n, name] of ["a", "b"].entries()) {
    await scope(box.spool, name);
    await send(box.spool, { n: n + 1 }, { scope: name });
  }
  const lease = await take(box, { scope: "b", maxRecords: 9 });
  assertEquals([lease.numbers, (await take(box, { scope: "b" })).token], [[2], null]);
  await assertRejects(() => lease.end("delivered", { scope: "a" }), Error, "not one that");
  assertEquals((await lease.end("delivered", { scope: "b" })).completed, 1);
  assertEquals((await take(box, { maxRecords: 9 })).numbers.sort(), [0, 1]);
  await assertRejects(() => take(box, { scope: "c" }), Error, "scope");
});

scenario("--max-bytes bounds the lease, and a record that is too large waits", async (box) => {
  const large = JSON.stringify({ chat: "z", n: -1, text: "x".repeat(2000) });
  box.write("a.jsonl", `${large}\n${linesOf("abcdefghijklmnop")}`);
  const options = { ...BY_CHAT, maxRecords: 99, maxBytes: 1000 };
  const { end, numbers, ...lease } = await take(box, options);
  assert(JSON.stringify(lease).length < 1000 && numbers.length > 3 && numbers[0] === 0);
  await end("delivered");
  await assertRejects(
    async () => {
      for (const _ of range(0, 9)) await take(box, options);
    },
    Error,
    "does not fit in --max-bytes",
  );
  assertEquals((await take(box, BY_CHAT)).records[0].body, large);
});

scenario(
  "complete keeps a result or a detail, and --retry-after rests the partition",
  async (box) => {
    box.write("a.jsonl", linesOf("abcc"));
    const options = { ...BY_CHAT, holdOnPark: true };
    const [a, b, c] = [
      await take(box, options),
      await take(box, options),
      await take(box, options),
    ];
    await assertRejects(() => a.end("retry", { result: "1" }), Error, "--as delivered");
    await a.end("delivered", { result: '{"id": 17}' });
    await b.end("retry", { retryAfterSeconds: 600 });
    await c.end("rejected", { detail: "No such chat" });
    assertEquals((await inspectKey(box.spool, a.records[0].key)).result, { id: 17 });
    assertEquals((await inspectParked(box.spool)).records[0].detail, "No such chat");
    const { numbers, problems } = await take(box, options);
    assertEquals([numbers, problems.map(({ reason }) => reason)], [[], ["held"]]);
    const { partitions } = await inspect(box.spool);
    assertEquals(partitions.map(({ name, heldBy }) => [name, heldBy]), [["c", c.records[0].key], [
      "b",
      null,
    ]]);
    await resolve(box.spool, { all: true, as: "retry" });
    assertEquals((await take(box, options)).numbers, [2]);
  },
);
