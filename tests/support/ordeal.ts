/**
 * Kill the drain anywhere, and restart the server: a store holds every record once. With
 * SPOOLBOX_FULL=1 it runs at full size, and restarts the servers that are slow to start too.
 */
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { inspect, inspectParked } from "../../mod.ts";
import { writeAll } from "../../src/host/streams.ts";
import { IS_FULL, range } from "./sandbox.ts";

const SIZE = IS_FULL
  ? { count: 100_000, kills: 20, batch: 1000 }
  : { count: 2000, kills: 3, batch: 100 };

/**
 * Stands between a drain and its store. `onRecord` is told the number of each record that has gone
 * through, and `onReply` is awaited before a reply does.
 */
function relay(box, store) {
  const [address, port] = /127\.0\.0\.1:(\d+)/.exec(JSON.stringify([store.args, store.env]));
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const redirect = (all) =>
    JSON.parse(JSON.stringify(all).replaceAll(address, `127.0.0.1:${listener.addr.port}`));
  const self = {
    args: redirect(store.args),
    env: redirect(store.env),
    onRecord() {},
    onReply() {},
  };
  const carry = async (near) => {
    using _ = near;
    using far = await Deno.connect({ hostname: "127.0.0.1", port: Number(port) });
    for (const socket of [near, far]) socket.setNoDelay(true);
    const pump = async (from, pass) => {
      const buffer = new Uint8Array(16_384);
      for (let n; (n = await from.read(buffer)) !== null;) await pass(buffer.subarray(0, n));
    };
    await Promise.race([
      pump(near, async (bytes) => {
        await writeAll(far, bytes);
        for (const [, n] of new TextDecoder().decode(bytes).matchAll(/"id":"\w+ (\d+)"/g)) {
          self.onRecord(Number(n));
        }
      }),
      pump(far, async (bytes) => {
        await self.onReply();
        await writeAll(near, bytes);
      }),
    ]);
  };
  const work = [];
  work.push((async () => {
    for await (const near of listener) work.push(carry(near).catch(() => {}));
  })());
  box.defer(() => (listener.close(), Promise.all(work)));
  return self;
}

/**
 * Drains a new spool to its end, with each kill, and the restart, set off by a record on its way.
 * A kill falls in the middle of a request, or before its reply, or just after. Gives how many records
 * went out more than once.
 */
async function ordeal(box, store, { name, count, kills, batch, isBad, restarts, afterKill }) {
  box.spool = `${box.path}/${name}`;
  const line = (n) =>
    JSON.stringify({ id: `${name} ${n}`, n: isBad?.(n) ? "\0" : n, pad: "x".repeat(150) });
  box.write("a.jsonl", range(0, count).map((n) => `${line(n)}\n`).join(""));
  Deno.chmodSync(box.spool, 0o700);

  const wire = relay(box, store);
  const sightings = new Uint32Array(count);
  let [killed, restart] = [0, null];
  for (let passes = 0;; passes++) {
    const drain = box.start("drain", ...wire.args, "--batch", batch, "--ignore-backoff", {
      env: wire.env,
    });
    const fatal = killed < kills ? (killed + 1) * count / (kills + 1) + batch / 2 : Infinity;
    let ended;
    const kill = () => ended ??= drain.kill();
    wire.onReply = () => {};
    wire.onRecord = (n) => {
      sightings[n]++;
      if (restarts && n >= count * 0.62) restart ??= store.restart();
      if (n < fatal) return;
      if (killed % 3 === 0) wire.onReply = kill;
      else if (killed % 3 === 1) kill();
      else wire.onReply = () => void setTimeout(kill);
    };
    const { code, signal, stdout, stderr } = await drain.done;
    await restart;
    if (signal === "SIGKILL") {
      killed++;
      afterKill?.();
      continue;
    }
    const { pending, inFlight, backlogBytes } = await inspect(box.spool);
    if (pending + inFlight + backlogBytes === 0) break;
    // Only the restart may stop a pass, and the server may need a moment more.
    assert(restart && passes < kills + 50, `It exited ${code}: ${stdout}${stderr}`);
  }
  assertEquals([killed, restart !== null], [kills, Boolean(restarts)]);
  return sightings.filter((times) => times > 1).length;
}

export const HOLDS_EACH_ONCE =
  "holds each record once after kills and a restart, and only the bad ones park";

/** `ids` gives the `id` of each stored record. `refusal` is what the store says of a bad one. */
export async function holdsEachOnce(box, store, { ids, refusal, startsQuickly }) {
  const check = async ({ name, count, isBad = () => false }) => {
    const times = Map.groupBy(await ids(), (id) => id);
    const wrong = range(0, count).filter((n) =>
      (times.get(`${name} ${n}`)?.length ?? 0) !== (isBad(n) ? 0 : 1)
    );
    assertEquals(wrong.slice(0, 5), [], `${wrong.length} records are not stored exactly once`);
    const records = [];
    for (let page = {}; page.next !== null; records.push(...page.records)) {
      page = await inspectParked(box.spool, { next: page.next });
    }
    assertEquals(
      records.map(({ body, reason }) => [JSON.parse(body).id, reason]).sort(),
      range(0, count).filter(isBad).map((n) => [`${name} ${n}`, "rejected"]).sort(),
    );
    for (const { detail } of records) assertMatch(detail, refusal);
  };

  const good = { ...SIZE, name: "good", restarts: IS_FULL || startsQuickly };
  assert(await ordeal(box, store, good) > 0, "No kill left a request in doubt");
  await check(good);

  if (refusal) {
    const mixed = { ...SIZE, name: "mixed", restarts: IS_FULL, isBad: (n) => n % 1000 === 540 };
    await ordeal(box, store, mixed);
    await check(mixed);
  }

  // The control: with its state lost in a kill, a drain has new keys for what it had sent.
  const afterKill = () => Deno.removeSync(box.at(".spoolbox"), { recursive: true });
  const control = { name: "control", count: 400, kills: 1, batch: 50, afterKill };
  await ordeal(box, store, control);
  await assertRejects(() => check(control), Error, "not stored exactly once");
}
