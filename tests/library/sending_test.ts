/** Group commit, and `sendAll` as a stream. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, host, inspectKey, scope, send, sendAll } from "../../mod.ts";
import { SendQueue } from "../../src/core/commands/send_queue.ts";
import { collect } from "../support/collect.ts";
import { range, reasons, record, records, scenario, until } from "../support/sandbox.ts";

const errno = (code) => Object.assign(new Error(code), { code });
const statuses = (results) => results.map(({ status }) => status);

/** A queue on the real disk, which counts, and whose send files `change` may wrap. */
function watched(change = () => ({})) {
  const seen = { syncs: 0, syncsOnLoop: 0, open: 0, mostOpen: 0 };
  const open = (path, mode) => {
    const file = host.files.open(path, mode);
    seen.mostOpen = Math.max(seen.mostOpen, ++seen.open);
    return {
      ...file,
      sync: () => (seen.syncsOnLoop++, file.sync()),
      syncAsync: () => (seen.syncs++, file.syncAsync()),
      close: () => (seen.open--, file.close()),
      ...mode === "append" ? change(file) : {},
    };
  };
  return { seen, queue: new SendQueue({ ...host, files: { ...host.files, open } }) };
}

scenario("2,000 sends at once share a sync and a few descriptors, in order", async (box) => {
  await send(box.spool, record(0));
  const { seen, queue } = watched();
  const idOf = (n) => n % 3 === 0 ? `id-${n}` : undefined;
  const keys = await Promise.all(
    range(1, 2001).map((n) => queue.send(box.spool, record(n), { id: idOf(n) })),
  );
  assertEquals(seen, { syncs: 1, syncsOnLoop: 0, open: 0, mostOpen: 2 });
  const got = [];
  await drain(box.spool, { to: ({ key, body }) => void got.push([key, body]) });
  assertEquals(got.slice(1), keys.map((key, i) => [idOf(i + 1) ?? key, record(i + 1)]));
  assertEquals(new Set(keys).size, 2000);

  // The control: calls that wait for each other share nothing.
  for (const line of records(0, 3)) await queue.send(box.spool, line, {});
  assertEquals(seen.syncs, 4);
});

scenario("sends to many spools at once hold few descriptors", async (box) => {
  const { seen, queue } = watched();
  await Promise.all(range(0, 60).map((n) => queue.send(`${box.path}/${n}`, record(n), {})));
  assert(seen.mostOpen <= 48 && seen.open === 0, JSON.stringify(seen));
});

scenario("no caller is answered before its sync, and the lock is free meanwhile", async (box) => {
  const held = Promise.withResolvers();
  let [isSyncing, isAnswered] = [false, false];
  const { queue } = watched(() => ({ syncAsync: () => (isSyncing = true, held.promise) }));
  const sent = queue.send(box.spool, record(0), {}).then(() => isAnswered = true);
  await until(() => isSyncing);
  await send(box.spool, record(1));
  assertEquals(isAnswered, false);
  held.resolve();
  await sent;
});

scenario("a bad record, id, file or scope fails only its own call", async (box) => {
  const results = await Promise.allSettled([
    send(box.spool, record(0)),
    send(box.spool, '{"n":['),
    send(box.spool, "1]}"),
    send(box.spool, "{}\0{}"),
    send(box.spool, new Map()),
    send(box.spool, "{}", { id: "x".repeat(513) }),
    send(box.spool, "{}", { attach: [`${box.path}/missing`] }),
    send(box.spool, "{}", { scope: "missing" }),
    send(box.spool, record(1)),
  ]);
  assertEquals(results.map(({ reason }) => reason?.code), [
    ...[undefined, "invalid", "invalid", "invalid", "usage", "usage", "unattachable", "no_scope"],
    undefined,
  ]);
  const { got, problems } = await collect(box.spool);
  assertEquals([got, problems], [records(0, 2), []]);
});

scenario("calls keep their order, with files, lists and scopes among them", async (box) => {
  await scope(box.spool, "task");
  const attach = [box.write("../a.txt", "x".repeat(600_000))];
  const changing = { n: 4 };
  const calls = [
    send(box.spool, record(0)),
    send(box.spool, record(1), { attach }),
    sendAll(box.spool, records(2, 4)),
    send(box.spool, "[]", { scope: "task", id: "a" }),
    send(box.spool, changing),
  ];
  changing.n = 5;
  assertEquals((await Promise.all(calls))[3], "task:a");
  assertEquals((await collect(box.spool)).got.filter((body) => body !== "[]"), records(0, 5));
});

scenario("files are copied, checked and synced off the event loop", async (box) => {
  await send(box.spool, record(0));
  await collect(box.spool);
  const { seen, queue } = watched();
  const attach = [box.write("../a.txt", "x".repeat(600_000))];
  for (const n of [1, 2]) await queue.send(box.spool, record(n), { attach });
  assertEquals([seen.syncsOnLoop, seen.open, (await collect(box.spool)).got], [
    0,
    0,
    records(1, 3),
  ]);
});

scenario("a write that fails part of the way fails exactly the calls that it cut", async (box) => {
  let room = Infinity;
  const { queue } = watched((file) => ({
    write(bytes, start, end, position) {
      if (room === 0) throw errno("ENOSPC");
      const count = file.write(bytes, start, Math.min(end, start + room), position);
      room -= count;
      return count;
    },
  }));
  await queue.send(box.spool, record(0), {});
  room = Math.floor(2.5 * box.read("send-00000001.sbx").length);
  const cut = await Promise.allSettled(records(1, 5).map((r) => queue.send(box.spool, r, {})));
  assertEquals(statuses(cut), ["fulfilled", "fulfilled", "rejected", "rejected"]);
  assertEquals(cut[2].reason.code, "disk_full");
  room = Infinity;
  await queue.send(box.spool, record(5), {});
  const report = await collect(box.spool);
  assertEquals([report.got, reasons(report)], [[0, 1, 2, 5].map(record), ["invalid"]]);
});

scenario("a failed sync fails its whole group, says so, and spares the next", async (box) => {
  let fails = true;
  const { seen, queue } = watched((file) => ({
    syncAsync: () => fails ? Promise.reject(errno("EIO")) : file.syncAsync(),
  }));
  const failed = await Promise.allSettled(records(0, 2).map((r) => queue.send(box.spool, r, {})));
  assertEquals([statuses(failed), seen.open], [["rejected", "rejected"], 0]);
  assertStringIncludes(failed[1].reason.message, "may be delivered");
  fails = false;
  await queue.send(box.spool, record(2), {});
  assertEquals((await collect(box.spool)).got.at(-1), record(2));
});

scenario("sendAll gives each record its id, so a second call repeats none", async (box) => {
  const list = range(0, 3).map((n) => ({ n }));
  const id = ({ n }, index) => `order-${n}-${index}`;
  assertEquals(await sendAll(box.spool, list, { id }), ["order-0-0", "order-1-1", "order-2-2"]);
  assertEquals(await sendAll(box.spool, list, { id, keys: false }), 3);
  const { got, duplicates } = await collect(box.spool);
  assertEquals([got, duplicates], [records(0, 3), 3]);
  assertEquals((await inspectKey(box.spool, "order-1-1")).state, "delivered");

  const misspelt = await assertRejects(() => sendAll(box.spool, list, { id: (r) => r.m }));
  assertStringIncludes(misspelt.message, "The id of record 1 must be text");
  assertEquals(await sendAll(box.spool, ["{}"], { id: "one" }), ["one"]);
});

scenario(
  "sendAll queues a slow source's records as they come, and stops at its error",
  async (box) => {
    async function* source() {
      for (const line of records(0, 3)) {
        yield line;
        await until(() => box.read("send-00000001.sbx").includes(line));
      }
      yield record(3);
      throw new Error("The source broke");
    }
    await assertRejects(() => sendAll(box.spool, source()), Error, "The source broke");
    assertEquals((await collect(box.spool)).got, records(0, 4));
  },
);

scenario("sendAll reads only a little ahead of the disk, and stops at a bad line", async (box) => {
  const pad = "x".repeat(100_000);
  let mostAhead = 0;
  function* source() {
    for (const n of range(0, 50)) {
      const size = host.files.stat(box.at("send-00000001.sbx"))?.size ?? 0;
      mostAhead = Math.max(mostAhead, n - size / pad.length);
      yield { n, pad };
    }
    yield* ["{", "{}"];
  }
  const { message } = await assertRejects(() => sendAll(box.spool, source()));
  assert(/^Record 51: .* The first 50 records will/.test(message) && mostAhead < 25, message);
  assertEquals((await collect(box.spool)).delivered, 50);
});
