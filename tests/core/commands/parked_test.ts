import { assert, assertEquals, assertNotEquals, assertStringIncludes } from "@std/assert";
import { decodeBase64 } from "@std/encoding/base64";
import {
  drain,
  inspect,
  inspectKey,
  inspectParked,
  resolve,
  scope,
  send,
  sendAll,
  streamParked,
} from "../../../mod.ts";
import { patternOf } from "../../../src/core/store/causes.ts";
import { collect } from "../../support/collect.ts";
import { lines, records, scenario, SPOOLBOX } from "../../support/sandbox.ts";

const all = (box, options) => Array.fromAsync(streamParked(box.spool, options));
const reject = (box, detailOf) =>
  drain(box.spool, {
    batch: 2000,
    to: ({ records }) =>
      records.map(({ body }) => {
        const detail = detailOf(JSON.parse(body).n);
        return detail ? { kind: "rejected", detail } : "delivered";
      }),
  });

Deno.test("causes that differ only in numbers, ids or quoted values are one", () => {
  const groups = [
    ["It is not JSON, 12 bytes in", "It is not JSON, 7 bytes in"],
    ["It is not UTF-8, 12 bytes in"],
    [
      "failed to parse field [age] in document with id 'a-1'. Preview of field's value: 'it's'",
      "failed to parse field [size] in document with id 'xyz'. Preview of field's value: 'cut sh",
    ],
    ['invalid input for type integer: "abc"', 'invalid input for type integer: "a \\" b"'],
    ['invalid input for type boolean: "abc"'],
    ["Key (id)=(ann) already exists", "Key (id)=(bob) already exists"],
    ["no order deadbeef-cafe-4abc for ann@example.org", "no order 17 for bob@example.org"],
    [
      'HTTP 400: {"error":"no user \\"ann\\"","value":"left","at":1}',
      'HTTP 400: {"error": "no user \\"bob\\"", "value": "right", "at": 22}',
    ],
    ['HTTP 400: {"error":"bad timestamp","value":"left","at":1}'],
  ];
  for (const group of groups) assertEquals(new Set(group.map(patternOf)).size, 1, group[0]);
  assertEquals(new Set(groups.map(([cause]) => patternOf(cause))).size, groups.length);
});

scenario("inspect groups parked records, worst first, in a bounded list", async (box) => {
  box.write("a.jsonl", lines(0, 600) + '{"a":x}\n{"abc":x}\n');
  const rare = (n) => `bad ${String.fromCharCode(97 + n - 580)}\x1b`;
  await reject(box, (n) => n < 400 ? `no user "u${n}"` : n < 580 ? `over by ${n}` : rare(n));
  const report = await inspect(box.spool);
  assertEquals(report.parkedByReason, { invalid: 2, rejected: 600 });
  assertEquals(report.parkedByCause.length, 10);
  assertEquals(report.parkedByCause.slice(0, 3).map((g) => [g.count, g.reason, g.cause]), [
    [400, "rejected", 'no user "u0"'],
    [180, "rejected", "over by 400"],
    [2, "invalid", "It is not JSON, 5 bytes in"],
  ]);
  const { stdout } = await box.run("inspect");
  assertStringIncludes(stdout, "13 with other causes");
  assert(!stdout.includes("\x1b"));
  const small = await inspect(box.spool, { maxBytes: 800 });
  assert(JSON.stringify(small).length < 800 && small.next === null);

  // Past the answers that a header lists, each line holds its own.
  assertEquals((await all(box, { reason: "rejected" }))[579].detail, "over by 579");
  await resolve(box.spool, { keys: [report.parkedByCause[0].key], as: "discarded" });
  assertEquals((await inspect(box.spool)).parkedByCause[0].count, 399);
});

scenario("--parked takes --reason, and jsonl gives every record whole", async (box) => {
  const odd = Uint8Array.of(0x7b, 0xff, 0xfe, 0x7d);
  const long = `{"n":1,"text":"${"x".repeat(40_000)}"}`;
  box.write("a.jsonl", `${long}\n`);
  box.append("a.jsonl", Uint8Array.of(...odd, 10));
  await scope(box.spool, "task");
  await send(box.spool, { n: 2 }, { scope: "task" });
  await reject(box, () => "no");
  const jsonl = async (...args) =>
    (await box.run("inspect", "--parked", "--format", "jsonl", ...args)).stdout.split("\n")
      .slice(0, -1).map((line) => JSON.parse(line));
  const [bad, ...rest] = await jsonl();
  assertEquals(decodeBase64(bad.base64), odd);
  assertEquals(rest.map(({ body }) => body).sort(), [long, '{"n":2}']);
  assertEquals(await jsonl("--reason", "invalid"), [bad]);
  assertEquals((await all(box, { scope: "task" })).map(({ body }) => body), ['{"n":2}']);
  assertEquals((await inspect(box.spool, { scope: "task" })).parkedByCause[0].count, 1);
  assertEquals((await inspectParked(box.spool, { reason: "invalid" })).records.length, 1);
  assertEquals((await box.run("inspect", "--format", "jsonl")).code, 2);
});

scenario("a stream holds no lock, and ends quietly when its reader does", async (box) => {
  box.write("a.jsonl", lines(0, 17_000));
  await drain(box.spool, { batch: 2000, to: () => "rejected" });
  const script = '{ "$@" inspect spool --parked --format jsonl; echo "exit $?" >&2; } | head -n 1';
  const head = await box.exec(["sh", "-c", script, "sh", ...SPOOLBOX]).done;
  assertEquals([JSON.parse(head.stdout).body, head.stderr], ['{"n":0}', "exit 0\n"]);

  const stream = streamParked(box.spool);
  await stream.next();
  // That takes the lock, and more than one batch.
  assertEquals((await resolve(box.spool, { all: true, as: "retry" })).resolved, 17_000);
  assertNotEquals((await stream.next()).value, undefined);
  await stream.return();
  assertEquals((await collect(box.spool)).got, records(0, 17_000));
});

scenario("inspect counts skipped records, and never calls one delivered", async (box) => {
  const options = { where: ["n>0"] };
  const states = (keys) =>
    Promise.all(keys.map(async (key) => (await inspectKey(box.spool, key)).state));
  const keys = [
    ...await sendAll(box.spool, [{ n: 0 }, { n: 1 }]),
    await send(box.spool, { n: 0 }, { id: "a" }),
  ];
  await drain(box.spool, { ...options, to: () => "unavailable" });
  assertEquals(await states(keys), ["skipped", "waiting", "skipped"]);
  await collect(box.spool, { ...options, ignoreBackoff: true });
  keys.push(await send(box.spool, { n: 0 }));
  assertEquals(await states(keys), ["skipped", "delivered", "skipped", "waiting"]);
  await send(box.spool, { n: 2 }, { id: "a" });
  assertEquals(await states(["a"]), ["waiting"]);
  await collect(box.spool, options);
  assertEquals(await states(keys), ["skipped", "delivered", "delivered", "skipped"]);
  const { stdout } = await box.run("inspect", "--format", "prometheus");
  assert(/^spoolbox_skipped_records_total\{.*\} 3$/m.test(stdout));
});
