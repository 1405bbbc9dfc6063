/** An outcome for each record of a request. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, host, inspect, inspectKey, inspectParked, recover, resolve } from "../../../mod.ts";
import { drain as drainOn } from "../../../src/core/commands/drain/drain.ts";
import { lines, range, reasons, scenario } from "../../support/sandbox.ts";

const now = { ignoreBackoff: true };
const outcome = (kind) => typeof kind === "string" ? { kind, detail: kind } : kind;

/** `answer` gets a request's record numbers, and how many requests came before it. */
function store(answer, traits = {}) {
  const seen = [];
  const send = (request) => {
    const { key, count, attempt, body } = request;
    const numbers = range(0, count).map((i) => JSON.parse(request.textOf(i)).n);
    const text = new TextDecoder().decode(body);
    assertEquals(text.trimEnd().split("\n").map((line) => JSON.parse(line).n), numbers);
    const keys = numbers.map((_, i) => request.keyOf(i));
    seen.push({ key, keys, numbers, attempt, text, origin: request.origin() });
    const said = answer(numbers, seen.length - 1);
    return Array.isArray(said) ? said.map(outcome) : outcome(said);
  };
  return { identity: "store", label: "store", defaultBatch: 1000, seen, send, ...traits };
}
const inTurn = (answers, traits) => store((_, nth) => answers[nth] ?? "delivered", traits);
const attempts = ({ seen }) => seen.map(({ numbers, attempt }) => `${numbers.join("")}#${attempt}`);
const parkedOf = async (spool) => (await inspectParked(spool, { maxBytes: 1e7 })).records;
const BY_RECORD = { dropsRepeatsOf: "records" };
const BY_REQUEST = { dropsRepeatsOf: "requests" };

scenario("each record of a request goes its own way, and inspect says which", async (box) => {
  box.write("a.jsonl", lines(0, 5));
  const wait = { kind: "unavailable", detail: "429", retryAfterSeconds: 60 };
  const to = inTurn([[wait, "delivered", "rejected", "conflict", wait]]);
  const { delivered, parked } = await drain(box.spool, { to });
  assertEquals([delivered, parked], [1, 2]);
  const [{ key, keys }] = to.seen;
  const states = () => Promise.all(keys.map(async (k) => (await inspectKey(box.spool, k)).state));
  assertEquals(await states(), ["waiting", "delivered", "parked", "parked", "waiting"]);
  assertEquals((await inspectKey(box.spool, key)).counts, { waiting: 2, delivered: 1, parked: 2 });
  assertEquals(
    (await parkedOf(box.spool)).map((
      r,
    ) => [r.key, r.reason, r.detail, r.request, r.mayHaveArrived]),
    [
      [keys[2], "rejected", "rejected", undefined, undefined],
      [keys[3], "conflict", "conflict", undefined, undefined],
    ],
  );

  await drain(box.spool, { to, ...now });
  assertEquals(to.seen.slice(1).map(({ keys }) => keys), [[keys[0], keys[4]]]);
  assertEquals((await inspectKey(box.spool, to.seen[1].key)).state, "delivered");
  assertEquals((await resolve(box.spool, { keys: [key], as: "discarded" })).resolved, 2);
  assertEquals(await states(), ["delivered", "delivered", "discarded", "discarded", "delivered"]);
  assertEquals((await inspect(box.spool)).delivered, 3);
});

const withIds = (ids) => [...ids].map((id, n) => JSON.stringify({ n, id }) + "\n").join("");

for (const idField of ["id", undefined]) {
  for (const as of ["retry", "delivered", "discarded"]) {
    const name = `the key of a mixed request ${idField ? "with ids" : "that is scattered"}`;
    scenario(
      `${name} finds its records until they are resolved as ${as}, and after`,
      async (box) => {
        box.write("a.jsonl", withIds("abcd"));
        const wait = { kind: "unavailable", detail: "429", retryAfterSeconds: 60 };
        const to = inTurn([[wait, "delivered", wait, wait], ["delivered", "rejected", wait]]);
        const pass = () => drain(box.spool, { to, idField, ...now });
        await pass();
        await pass();
        const keys = to.seen.map(({ key }) => key);
        const look = () => Promise.all(keys.map((key) => inspectKey(box.spool, key)));
        const states = async () => (await look()).map(({ state }) => state).join(" ");
        assertEquals((await look()).map(({ counts }) => counts), [
          { delivered: 2, parked: 1, waiting: 1 },
          { delivered: 1, parked: 1, waiting: 1 },
        ]);
        await pass();
        assertEquals(await states(), "parked parked");
        assertEquals((await resolve(box.spool, { keys: [keys[1]], as })).resolved, 1);
        if (as === "retry") assertEquals(await states(), "waiting waiting");
        await pass();
        assertEquals(await states(), as === "retry" ? "delivered delivered" : `${as} ${as}`);
      },
    );
  }
}

scenario("a mixed request's key discards what waits, and outlasts its batch", async (box) => {
  box.write("a.jsonl", withIds("abcd"));
  const to = inTurn([["delivered", "rejected", "misconfigured"]]);
  await drain(box.spool, { to, idField: "id", batch: 3 });
  const { key } = to.seen[0];
  assertEquals((await resolve(box.spool, { keys: [key], as: "discarded" })).resolved, 2);
  await drain(box.spool, { to, idField: "id", ...now });
  assertEquals(attempts(to), ["012#1", "3#1"]);
  assertEquals((await inspectKey(box.spool, key)).state, "discarded");
});

scenario("a list of the wrong length, or with something else in it, is unknown", async (box) => {
  const ok = { kind: "delivered" };
  const lists = [
    [],
    [ok],
    [ok, ok, ok],
    [ok, null],
    [ok, { kind: "ok" }],
    Object.assign([ok], {
      length: 2,
    }),
  ];
  for (const [i, list] of [...lists, undefined].entries()) {
    const spool = `${box.path}/${i}`;
    box.write(`${spool}/a.jsonl`, lines(0, 2));
    const report = await drain(spool, { to: store(null, { send: () => list }) });
    assertEquals([i, report.delivered, report.parked, reasons(report)], [i, 0, 2, ["unknown"]]);
  }
});

scenario("what is left keeps the doubt that it had, and gains none", async (box) => {
  box.write("a.jsonl", lines(0, 5));
  const to = inTurn([
    ["delivered", "unknown", "unknown", "unavailable", "rejected"],
    ["rejected", "misconfigured"],
  ], BY_RECORD);
  await drain(box.spool, { to });
  await recover(box.spool);
  await drain(box.spool, { to, ...now });
  await resolve(box.spool, { all: true, as: "retry" });
  await drain(box.spool, { to });
  assertEquals(attempts(to), ["01234#1", "12#2", "2#2", "3#1", "4#1", "1#2"]);
});

scenario("marks that are torn in a list leave its whole request in doubt", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = inTurn([["delivered", "misconfigured", "delivered"]]);
  const path = `${box.route}/batches/1.marks`;
  let before;
  const send = (request) => (before ??= box.read(path), to.send(request));
  await drain(box.spool, { to: { ...to, send }, idempotent: true });
  const line = /^mixed .*\n/m.exec(box.read(path))[0];
  box.write(path, before.replace(/end\n$/, line.slice(0, -12)));
  await drain(box.spool, { to, ...now });
  assertEquals(attempts(to), ["012#1", "012#2"]);
  assertEquals(to.seen[1].key, to.seen[0].key);
});

scenario("a 429 for every third record costs a few requests, and keeps the order", async (box) => {
  box.write("a.jsonl", lines(0, 1001));
  const to = store((numbers) => numbers.map((_, i) => i % 3 === 2 ? "unavailable" : "delivered"));
  const { delivered, exitStatus } = await drain(box.spool, { to });
  assertEquals([delivered, exitStatus], [1001, 0]);
  assertEquals(to.seen.map(({ numbers }) => numbers.length), [1000, 333, 111, 37, 12, 4, 1, 1]);
});

scenario("one bad record in each request stops nothing, and all bad ones do", async (box) => {
  box.write("a.jsonl", lines(0, 30_000));
  const some = store((numbers) => numbers.map((n) => n % 1000 ? "delivered" : "rejected"));
  const report = await drain(box.spool, { to: some });
  assertEquals([report.delivered, report.parked, some.seen.length], [29_970, 30, 30]);
  assert(!reasons(report).includes("rejecting"));

  box.append("a.jsonl", lines(0, 30_000));
  const all = await drain(box.spool, { to: store((numbers) => numbers.map(() => "rejected")) });
  assertEquals([all.parked, reasons(all).at(-1)], [2000, "rejecting"]);
});

scenario("a store with one broken part exhausts nothing", async (box) => {
  box.write("a.jsonl", lines(0, 40));
  const answer = (numbers) => numbers.map((n) => n % 2 ? "unknown" : "delivered");
  const to = store(answer, BY_RECORD);
  let sleptMs = 0;
  const monotonicMs = () => performance.now() + sleptMs;
  const clock = {
    nowMs: Date.now,
    monotonicMs,
    sleep: (ms) => Promise.resolve(void (sleptMs += ms)),
  };
  for (const _ of range(0, 14)) {
    await drainOn({ ...host, clock }, box.spool, to, { batch: 4, ...now });
  }
  const { delivered } = await inspect(box.spool);
  assert(delivered > 4, "it went past the first request");
  assertEquals(await parkedOf(box.spool), []);
  const healed = await drain(box.spool, { to: inTurn([], BY_RECORD), ...now });
  assertEquals(delivered + healed.delivered, 40);
});

scenario("20 crashes and an outage park nothing where repeats are dropped", async (box) => {
  for (const [i, traits] of [BY_RECORD, BY_REQUEST, {}].entries()) {
    const spool = `${box.path}/${i}`;
    box.write(`${spool}/a.jsonl`, lines(0, 100));
    const pass = (answer) => drain(spool, { to: store(answer, traits), batch: 2, ...now });
    for (const _ of range(0, 20)) await assertRejects(() => pass(() => assert(false, "A crash")));
    for (const _ of range(0, 10)) await pass(() => "unknown");
    await pass(() => "delivered");
    await pass(() => "delivered");
    // The control declares nothing, and loses a request to each.
    assertEquals((await inspect(spool)).delivered, traits.dropsRepeatsOf ? 100 : 40);
  }
});

scenario("repairing damaged marks keeps a request's origin", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const to = inTurn(["unknown"], BY_REQUEST);
  await drain(box.spool, { to });
  const path = `${box.route}/batches/1.marks`;
  box.write(path, box.read(path).replace("unknown", "unkn0wn"));
  await recover(box.spool, { acceptDamage: true });
  await resolve(box.spool, { all: true, as: "retry" });
  await drain(box.spool, { to, ...now });
  assertEquals(to.seen[1], { ...to.seen[0], attempt: 2 });
});

scenario("a batch that is read anew keeps its origins", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const to = inTurn(["unknown"], BY_REQUEST);
  await drain(box.spool, { to });
  box.write(`${box.route}/batches/1.batch`, "damaged");
  await recover(box.spool, { acceptDamage: true });
  await drain(box.spool, { to, ...now });
  assertEquals(to.seen[1], { ...to.seen[0], attempt: 2 });
});

scenario("a request in doubt is halved only if repeats are known by record", async (box) => {
  const answers = ["unknown", { kind: "rejected", detail: "413", tooLarge: true }];
  const cases = [[BY_RECORD, ["01#2", "23#2"], 0], [BY_REQUEST, [], 4]];
  for (const [i, [traits, halves, parked]] of cases.entries()) {
    const spool = `${box.path}/${i}`;
    box.write(`${spool}/a.jsonl`, lines(0, 4));
    const to = inTurn(answers, traits);
    await drain(spool, { to });
    assertEquals((await drain(spool, { to, ...now })).parked, parked);
    assertEquals(attempts(to), ["0123#1", "0123#2", ...halves]);
  }
});

scenario("defaultBatchBytes gives way to batchBytes", async (box) => {
  const to = inTurn([], { defaultBatchBytes: 16 });
  for (const batchBytes of [undefined, 24]) {
    box.append("a.jsonl", lines(0, 4));
    await drain(box.spool, { to, batchBytes });
  }
  assertEquals(attempts(to), ["01#1", "23#1", "012#1", "3#1"]);
});

scenario("a request in doubt keeps its origin through parking and retries", async (box) => {
  box.write("a.jsonl", range(0, 5).map((n) => `{"n":${n},"secret":1}\n`).join(""));
  const lost = { kind: "unknown", detail: "lost", isFinal: true };
  const to = inTurn(["delivered", lost, lost, lost, lost], BY_REQUEST);
  const retry = (more) => resolve(box.spool, { all: true, as: "retry", ...more });
  await drain(box.spool, { to, batch: 2 });
  const [, pair, single] = to.seen;
  const part = { all: undefined, keys: [pair.keys[1]] };
  assertStringIncludes((await assertRejects(() => retry(part))).message, `--key ${pair.key}`);
  await retry();
  await drain(box.spool, { to, batch: 5 });
  assertEquals(to.seen.slice(3), [pair, single].map((sent) => ({ ...sent, attempt: 2 })));

  // The first pass parks them again, since their bytes change.
  for (const _ of range(0, 2)) {
    await retry();
    await drain(box.spool, { to, dropKeys: ["secret"] });
  }
  assertEquals(to.seen.slice(5).map(({ origin, text }) => [origin, text]), [
    [pair.origin, lines(2, 4)],
    [single.origin, lines(4, 5)],
  ]);
});

scenario("--new-key gives a request a new origin", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const to = inTurn([{ kind: "unknown", detail: "lost", isFinal: true }], BY_REQUEST);
  await drain(box.spool, { to });
  await resolve(box.spool, { all: true, as: "retry", newKey: true });
  await drain(box.spool, { to });
  assert(to.seen[0].origin.batch !== to.seen[1].origin.batch);
});

scenario("a part that may have arrived parks if repeats are known by request", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = inTurn([["delivered", "unknown", "unavailable"]], BY_REQUEST);
  for (const _ of range(0, 2)) await drain(box.spool, { to, ...now });
  assertEquals(attempts(to), ["012#1", "2#1"]);
  assertEquals((await inspect(box.spool)).parkedByReason, { unknown: 1 });
});

scenario("a function may give a list", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = () => Promise.resolve(["delivered", { kind: "rejected", detail: "no" }, "conflict"]);
  assertEquals((await drain(box.spool, { to, batch: 3 })).delivered, 1);
  assertEquals((await parkedOf(box.spool)).map(({ reason, detail }) => `${reason}: ${detail}`), [
    "rejected: no",
    "conflict: The function said conflict",
  ]);
});

const LOST = { kind: "unknown", detail: "lost", isFinal: true };
const retryAll = (box) => resolve(box.spool, { all: true, as: "retry" });

async function restore(box) {
  await box.sh("cp -a .spoolbox ../copy; rm -r .spoolbox; mv ../copy .spoolbox");
  await recover(box.spool, { stateWas: "restored" });
}

scenario("what a list parked as unknown is retried in one request", async (box) => {
  box.write("a.jsonl", lines(0, 4));
  const to = inTurn([["delivered", "unknown", "unknown", "unknown"]]);
  await drain(box.spool, { to });
  await retryAll(box);
  await drain(box.spool, { to, ...now });
  assertEquals(attempts(to), ["0123#1", "123#2"]);
});

for (const [traits, retries] of [[BY_RECORD, ["012#2"]], [{}, ["0#2", "1#2", "2#2"]]]) {
  scenario(`lone requests in doubt are retried as ${retries}`, async (box) => {
    box.write("a.jsonl", lines(0, 3));
    const to = inTurn([LOST, LOST, LOST], traits);
    await drain(box.spool, { to, batch: 1 });
    await retryAll(box);
    await drain(box.spool, { to });
    assertEquals(attempts(to).slice(3), retries);
  });
}

scenario("a store gets what a restore parked in batches, with its doubt", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = inTurn(["unavailable"], BY_RECORD);
  await drain(box.spool, { to });
  box.append("a.jsonl", lines(3, 6));
  await restore(box);
  await retryAll(box);
  await drain(box.spool, { to, ...now });
  assertEquals(attempts(to), ["012#1", "012345#2"]);
});

scenario("ambiguous records keep their doubt through a retry, and share a request", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const to = inTurn(["delivered", "rejected"]);
  await drain(box.spool, { to });
  box.append("a.jsonl", lines(1, 3));
  await restore(box);
  await retryAll(box);
  await drain(box.spool, { to });
  assertEquals(attempts(to), ["0#1", "12#2"]);
  assertEquals((await parkedOf(box.spool)).map((r) => r.mayHaveArrived), [true, true]);
});

/** Every key is taken there, which it puts down to an earlier attempt if there was one. */
const FULL = store(null, {
  ...BY_RECORD,
  send: ({ attempt }) => outcome(attempt > 1 ? "delivered" : "conflict"),
});
const says = (answer, identity = "store") => ({
  to: store(() => answer, { ...BY_RECORD, identity }),
  idField: "id",
  ...now,
});
const PASTS = {
  "a lost answer from the same store": [0, (box) => drain(box.spool, says("unknown"))],
  "a parked attempt at the same store": [0, (box) => drain(box.spool, says(LOST))],
  "a lost answer from another store": [1, (box) => drain(box.spool, says("unknown", "old"))],
  "a parked attempt at another store": [1, (box) => drain(box.spool, says(LOST, "old"))],
  "a restore at another store": [1, async (box) => {
    await drain(box.spool, says("rejected", "old"));
    await restore(box);
  }],
  "a conflict and a restore": [1, async (box) => {
    await drain(box.spool, says("conflict"));
    await restore(box);
  }],
  "a conflict on reading and a lost answer": [1, async (box) => {
    await drain(box.spool, says("delivered"));
    box.append("a.jsonl", '{"n":1,"id":"a"}\n');
    await drain(box.spool, says("delivered"));
    await retryAll(box);
    await drain(box.spool, says("unknown"));
  }],
};
for (const [past, [conflict, live]] of Object.entries(PASTS)) {
  scenario(
    `after ${past}, a taken key is ${conflict ? "a conflict" : "delivered"}`,
    async (box) => {
      box.write("a.jsonl", withIds("a"));
      await live(box);
      await retryAll(box);
      const { delivered } = await drain(box.spool, { ...says(), to: FULL, retarget: true });
      assertEquals(delivered, 1 - conflict);
      assertEquals(
        (await parkedOf(box.spool)).map((r) => [r.reason, r.mayHaveArrived]),
        conflict ? [["conflict", true]] : [],
      );
    },
  );
}

scenario("a known conflict shares no request with a record that may arrive", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const to = inTurn([["conflict", "rejected"]], BY_RECORD);
  await drain(box.spool, { to });
  await restore(box);
  await retryAll(box);
  await drain(box.spool, { to });
  assertEquals(attempts(to), ["01#1", "0#1", "1#2"]);
});

scenario("no part of a request that keeps its origin is resolved alone", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = inTurn([LOST], BY_REQUEST);
  await drain(box.spool, { to });
  const [{ key, keys }] = to.seen;
  for (const how of [{ as: "discarded" }, { as: "delivered" }, { as: "retry", newKey: true }]) {
    await assertRejects(() => resolve(box.spool, { keys: [keys[0]], ...how }), Error, key);
  }
  assertEquals((await resolve(box.spool, { keys: [key], as: "discarded" })).resolved, 3);
});

scenario("a retry that waits through a restore keeps its bounds and origin", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const to = inTurn([LOST], BY_REQUEST);
  await drain(box.spool, { to });
  await retryAll(box);
  await restore(box);
  await retryAll(box);
  await drain(box.spool, { to });
  assertEquals(to.seen.slice(1), [{ ...to.seen[0], attempt: 3 }]);
});
