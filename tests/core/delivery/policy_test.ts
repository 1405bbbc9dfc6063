/** What a pass does between requests, with a function as the destination. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, host, inspect, inspectKey, inspectParked, resolve } from "../../../mod.ts";
import { drain as drainOn } from "../../../src/core/commands/drain/drain.ts";
import { collect } from "../../support/collect.ts";
import { lines, range, reasons, record, records, scenario, sleep } from "../../support/sandbox.ts";
import { freePort, never, serve } from "../../support/server.ts";
import { timeline } from "../../support/timeline.ts";

const now = { ignoreBackoff: true };

scenario("a function gets each record's own text, whatever its neighbours hold", async (box) => {
  const bodies = Array.from(
    { length: 300 },
    (_, n) => `[${n},"${["x", "é\u2028", "👩", "\ufeff"][n % 4].repeat(n % 50 ? n : 3000)}"]`,
  );
  box.write("a.jsonl", bodies.join("\n"));
  const got = [];
  await drain(box.spool, {
    to: ({ body }) => Promise.resolve(void got.push(body)),
    concurrency: 4,
  });
  assertEquals(got, bodies);
});

scenario("a function may return, answer, throw or hang", async (box) => {
  box.write("a.jsonl", lines(0, 6));
  const answers = [
    () => {},
    () => Promise.resolve(),
    () => "rejected",
    () => Promise.reject(new Error("boom")),
    never,
    () => "unavailable",
  ];
  const to = ({ body }) => answers[JSON.parse(body).n]();
  for (const _ of range(0, 3)) await drain(box.spool, { to, timeoutSeconds: 0.1, ...now });
  const { delivered, pending } = await inspect(box.spool);
  const parked = (await inspectParked(box.spool)).records.map(({ reason, detail }) =>
    `${reason}: ${detail}`
  );
  assertEquals([delivered, pending], [2, 1]);
  assertEquals(parked, [
    "rejected: The function said rejected",
    "unknown: boom",
    "unknown: No answer within 0.1 s",
  ]);
});

scenario("only a receipt from reconcile turns unknown into delivered", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const to = {
    identity: "mine",
    label: "mine",
    send: () => ({ kind: "unknown", detail: "lost" }),
    reconcile: (key) => Promise.resolve(key.endsWith("-0")),
  };
  const { delivered, parked } = await drain(box.spool, { to });
  assertEquals([delivered, parked], [1, 1]);
});

scenario("a pass in back-off is waiting, and repeats the last exit status", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await drain(box.spool, {
    to: () => ({ kind: "misconfigured", detail: "x", retryAfterSeconds: 60 }),
  });
  const { status, exitStatus, problems, got } = await collect(box.spool);
  assertEquals([status, exitStatus, problems, got], ["waiting", 1, [], []]);
  assertEquals(reasons(await inspect(box.spool)), ["misconfigured"]);
});

scenario("parking in a pass is exit 1, over 75", async (box) => {
  box.write("a.jsonl", "bad\n" + lines(0, 1));
  const { status, exitStatus } = await drain(box.spool, { to: () => "unavailable" });
  assertEquals([status, exitStatus], ["attention", 1]);
});

scenario("ten rejected requests in a row end the pass", async (box) => {
  box.write("a.jsonl", lines(0, 30));
  const report = await timeline(box.spool).tick(({ body }) =>
    body === record(9) ? "delivered" : "rejected"
  );
  assertEquals([report.delivered, report.parked, reasons(report).at(-1)], [1, 19, "rejecting"]);
  assert(report.retryInSeconds > 0);
});

scenario(
  "--idempotent retries the same records under the same key, whatever --batch says",
  async (box) => {
    box.write("a.jsonl", lines(0, 5));
    const seen = [];
    const to = (
      { key, body, attempt },
    ) => (seen.push({ key, body, attempt }), seen.length < 3 ? "unknown" : "delivered");
    for (const batch of [3, 1, 100]) {
      await drain(box.spool, {
        to,
        batch,
        idempotent: true,
        ...now,
      });
    }
    assertEquals(seen.slice(0, 3), [1, 2, 3].map((attempt) => ({ ...seen[0], attempt })));
    assertEquals([seen[0].body, seen[3].body], [
      records(0, 3).join("\n"),
      records(3, 5).join("\n"),
    ]);
  },
);

scenario("a request that may have arrived is never halved", async (box) => {
  box.write("a.jsonl", lines(0, 4));
  const sizes = [];
  const to = ({ records }) =>
    sizes.push(records.length) === 1 ? "unknown" : { kind: "rejected", detail: "", tooLarge: true };
  for (const _ of range(0, 2)) await drain(box.spool, { to, batch: 4, idempotent: true, ...now });
  assertEquals(sizes, [4, 4]);
});

scenario("after 5 unknowns, later requests are tried; an outage parks nothing", async (box) => {
  box.write("a.jsonl", lines(0, 10));
  const tried = [];
  for (const _ of range(0, 8)) {
    let requests = 0;
    const report = await drain(box.spool, {
      to: () => (requests++, "unknown"),
      idempotent: true,
      ...now,
    });
    assertEquals([report.exitStatus, report.parked], [75, 0]);
    tried.push(requests);
  }
  assertEquals(tried, [1, 1, 1, 1, 1, 2, 3, 4]);
  assertEquals((await collect(box.spool, { idempotent: true, ...now })).got, records(0, 10));
});

scenario(
  "successes, from the next batch if need be, park those passed over as exhausted",
  async (box) => {
    box.write("a.jsonl", lines(0, 1));
    const tick = () =>
      drain(box.spool, {
        to: ({ body }) => body === record(0) ? "unknown" : "delivered",
        idempotent: true,
        ...now,
      });
    for (const _ of range(0, 6)) assertEquals((await tick()).parked, 0);
    box.append("a.jsonl", lines(1, 3));
    const report = await tick();
    assertEquals([report.delivered, reasons(report), (await inspect(box.spool)).pending], [2, [
      "exhausted",
    ], 0]);
  },
);

scenario("budgets stop a pass, and with none it ends at what was there", async (box) => {
  box.write("a.jsonl", lines(0, 100));
  const few = await collect(box.spool, { maxRecords: 3 });
  assertEquals([few.status, few.exitStatus, few.got], ["more", 0, records(0, 3)]);
  const slow = await drain(box.spool, { to: () => sleep(50), maxSeconds: 0.3 });
  assert(slow.status === "more" && slow.delivered <= 7);
  const chased = await drain(box.spool, { to: () => void box.append("a.jsonl", lines(0, 1)) });
  assertEquals([chased.status, chased.delivered], ["done", 97 - slow.delivered]);
});

scenario("a pass that stops at a budget starts next with the following family", async (box) => {
  box.write("a.jsonl.1", lines(0, 2));
  box.write("a.jsonl", lines(2, 9));
  box.write("b.jsonl.1", lines(10, 11));
  box.write("b.jsonl", lines(11, 19));
  const got = [];
  for (const _ of range(0, 4)) got.push(...(await collect(box.spool, { maxRecords: 2 })).got);
  assertEquals(got, [0, 1, 10, 11, 2, 3, 12, 13].map(record));
});

scenario("--rate delays, never drops, and is kept across passes", async (box) => {
  box.write("a.jsonl", lines(0, 8));
  const times = [performance.now()];
  const to = () => void times.push(performance.now());
  await drain(box.spool, { to, rate: 20, maxRecords: 5 });
  await drain(box.spool, { to, rate: 0.01, maxRecords: 1 });
  assert(times[5] - times[0] >= 140, "it can only be late");
  const held = await drain(box.spool, { to, rate: 0.01, maxSeconds: 5 });
  assertEquals([held.status, held.delivered], ["more", 0]);
  assertEquals((await collect(box.spool)).got, records(6, 8));
});

scenario("--max-age parks old records as expired, and a retry sends them", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  box.age("a.jsonl", 7200);
  box.write("b.jsonl", lines(2, 3));
  const report = await collect(box.spool, { maxAgeSeconds: 3600 });
  assertEquals([report.got, reasons(report)], [records(2, 3), ["expired", "expired"]]);
  await resolve(box.spool, { reason: "expired", as: "retry" });
  assertEquals((await collect(box.spool, { maxAgeSeconds: 3600 })).got, records(0, 2));
});

scenario(
  "a route is bound once something may have arrived, and moves only by --retarget",
  async (box) => {
    const [typo, first, second] = [serve(box, () => 404), serve(box), serve(box)];
    box.write("a.jsonl", lines(0, 2));
    await drain(box.spool, { to: `http://127.0.0.1:${freePort()}/` });
    await drain(box.spool, { to: typo.url });
    await drain(box.spool, { to: first.url });
    box.append("a.jsonl", lines(2, 3));
    for (const to of [second.url, `${first.url}/elsewhere`]) {
      assertEquals((await assertRejects(() => drain(box.spool, { to }))).code, "other_destination");
    }
    await drain(box.spool, { to: second.url, retarget: true });
    assertEquals([first.records, second.records], [records(0, 2), records(2, 3)]);
    assertEquals((await drain(box.spool, { to: second.url })).status, "idle");
  },
);

scenario("a second route needs --from once, and has its own cursor", async (box) => {
  box.write("a.jsonl", lines(0, 2) + '{"n":');
  await collect(box.spool);
  assertStringIncludes(
    (await assertRejects(() => collect(box.spool, { route: "defualt" }))).message,
    "--from",
  );
  assertEquals((await collect(box.spool, { route: "all", from: "start" })).got, records(0, 2));
  assertEquals((await collect(box.spool, { route: "new", from: "end" })).got, []);
  box.append("a.jsonl", "2}\n");
  for (const route of ["default", "all", "new"]) {
    assertEquals((await collect(box.spool, { route, from: "end" })).got, records(2, 3));
  }
});

scenario(
  "resolve retries under the same keys, or new ones, and settles without a send",
  async (box) => {
    box.write("a.jsonl", lines(0, 4) + "bad\n");
    await drain(box.spool, { to: () => "rejected" });
    const [bad, ...keys] = (await inspectParked(box.spool)).records.map(({ key }) => key);
    const states = () =>
      Promise.all(keys.map(async (key) => (await inspectKey(box.spool, key)).state));
    assertEquals(await states(), ["parked", "parked", "parked", "parked"]);

    await assertRejects(
      () => resolve(box.spool, { keys: [keys[0], "typo"], as: "retry" }),
      Error,
      "typo",
    );
    await assertRejects(
      () => resolve(box.spool, { keys: [bad], as: "retry" }),
      Error,
      "only be --as discarded",
    );
    await resolve(box.spool, { keys: [keys[0]], as: "retry" });
    await resolve(box.spool, { keys: [keys[1]], as: "delivered" });
    await resolve(box.spool, { keys: [keys[2]], as: "discarded" });
    assertEquals(await resolve(box.spool, { all: true, as: "retry", newKey: true }), {
      resolved: 1,
      skipped: 1,
    });
    assertEquals(await states(), ["waiting", "delivered", "discarded", "discarded"]);

    const sent = [];
    await drain(box.spool, { to: ({ key, body }) => void sent.push([keys.indexOf(key), body]) });
    assertEquals(sent, [[0, record(0)], [-1, record(3)]]);
    assertEquals([(await states())[0], (await inspectKey(box.spool, "other")).state], [
      "delivered",
      "not_found",
    ]);
    const { delivered, parked } = await inspect(box.spool);
    assertEquals([delivered, parked], [3, 1]);

    const log = box.read(`${box.route}/audit/000001.log`).trim().split("\n").slice(1).map((line) =>
      JSON.parse(line)
    );
    assertEquals(
      log.map(({ as, keys: [key] }) => [as, key]),
      ["retry", "delivered", "discarded", "retry"].map((as, i) => [as, keys[i]]),
    );
    assert(log.every(({ user, at, pid }) => user && Date.parse(at) > 0 && pid === Deno.pid));
  },
);

scenario("a retried request of several records has the key that it had", async (box) => {
  box.write("a.jsonl", lines(0, 5));
  const keys = [];
  const to = ({ key }) => keys.push(key) <= 2 ? "unknown" : "delivered";
  for (const _ of range(0, 2)) await drain(box.spool, { to, batch: 3, ...now });
  await resolve(box.spool, { all: true, as: "retry" });
  await drain(box.spool, { to, batch: 100, ...now });
  assertEquals(keys.slice(2), keys.slice(0, 2));
});

scenario("above 1 GiB of parked records, nothing more is taken in", async (box) => {
  box.write("a.jsonl", "bad\n");
  await collect(box.spool);
  box.append("a.jsonl", lines(0, 1));
  const path = `${box.route}/parked/1.0.parked`;
  const { size } = Deno.statSync(path);
  Deno.truncateSync(path, 2 ** 30 + 1);
  const report = await collect(box.spool);
  assertEquals([reasons(report), report.got], [["parked_full"], []]);
  Deno.truncateSync(path, size);
  assertEquals((await collect(box.spool)).got, records(0, 1));
});

scenario("--max-age never parks a part of a request that may have arrived", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  box.age(box.write("b.jsonl", lines(2, 5)), 7200);
  await drain(box.spool, { to: () => "unknown", idempotent: true, batch: 4 });
  const { got, parked } = await collect(box.spool, { maxAgeSeconds: 3600, ...now });
  assertEquals([got, parked], [records(0, 4), 1]);
});

scenario("a request that always fails does not use up a budget for ever", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = ({ body }) => body === record(0) ? "unknown" : "delivered";
  for (const _ of range(0, 7)) {
    await drain(box.spool, { to, idempotent: true, maxRecords: 1, ...now });
  }
  const { delivered, parkedByReason } = await inspect(box.spool);
  assertEquals([delivered, parkedByReason], [2, { exhausted: 1 }]);
});

scenario(
  "a window is one request on a slow destination, and about 20 syncs' time on a fast one",
  async (box) => {
    for (const [requestMs, expected] of [[300, 1], [0.5, 40]]) {
      const spool = `${box.path}/${requestMs}`;
      box.write(`${spool}/a.jsonl`, lines(0, 200));
      // On this clock, a sync takes 1 ms.
      let ms = 0;
      const open = (...args) => {
        const file = host.files.open(...args);
        return { ...file, sync: () => (ms++, file.sync()) };
      };
      const seams = {
        ...host,
        files: { ...host.files, open },
        clock: { ...host.clock, monotonicMs: () => ms },
      };
      const send = (
        { key },
      ) => (ms += requestMs,
        { kind: key.endsWith("-199") ? "misconfigured" : "delivered", detail: "" });
      await drainOn(seams, spool, { identity: "", label: "", send }, {});
      const marks = box.read(`${spool}/.spoolbox/routes/default/batches/1.marks`);
      const windows = [...marks.matchAll(/^reserve (\d+) (\d+)/gm)].map(([, from, to]) =>
        to - from
      );
      assertEquals([windows[0], Math.max(...windows)], [1, expected]);
    }
  },
);

scenario("the route's lock is waited for 10 s at most", async (box) => {
  await collect(box.spool, { from: "start" });
  const lock = host.files.tryLock(`${box.route}/lock`);
  let ms = 0;
  const clock = {
    ...host.clock,
    monotonicMs: () => ms,
    sleep: (more) => Promise.resolve(void (ms += more)),
  };
  const report = await drainOn({ ...host, clock }, box.spool, { identity: "", label: "" }, {});
  lock.release();
  assertEquals([reasons(report), Math.round(ms / 1000)], [["lock_timeout"], 10]);
});
