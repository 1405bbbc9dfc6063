/** Ids, schemas, dropped keys and housekeeping. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import * as z from "zod";
import { drain, host, inspectKey, inspectParked, resolve, send } from "../../../mod.ts";
import { loadSchema } from "../../../src/cli/input/json_schema.ts";
import { drain as drainOn } from "../../../src/core/commands/drain/drain.ts";
import { seriesKey } from "../../../src/core/records/record.ts";
import { splitKey } from "../../../src/core/store/batches/batch.ts";
import { nameRoute } from "../../../src/core/store/open.ts";
import { receiptNames } from "../../../src/core/store/receipts/receipt_lines.ts";
import { Receipts } from "../../../src/core/store/receipts/receipts.ts";
import { collect } from "../../support/collect.ts";
import { exists, lines, range, reasons, records, scenario } from "../../support/sandbox.ts";

const idField = "id";

scenario(
  "--id-field drops repeats, parks conflicts, and keeps 2^53 and 2^53+1 apart",
  async (box) => {
    const [a, b, none] = ['{"id":9007199254740992}', '{"id":9007199254740993}', '{"x":{"id":1}}'];
    box.write("a.jsonl", [a, b, a, none, none, ""].join("\n"));
    const keys = [];
    const first = await drain(box.spool, { idField, to: ({ key }) => void keys.push(key) });
    assertEquals([first.delivered, first.duplicates, keys.slice(0, 2)], [4, 1, [
      "9007199254740992",
      "9007199254740993",
    ]]);

    box.append("a.jsonl", `${b}\n${a.replace("}", ',"more":1}')}\n`);
    const second = await collect(box.spool, { idField });
    assertEquals([second.got, second.duplicates, reasons(second)], [[], 1, ["conflict"]]);
    await resolve(box.spool, { reason: "conflict", as: "discarded" });
    assertEquals((await inspectKey(box.spool, keys[0])).state, "delivered");
  },
);

scenario("a field that happens to be called id never deduplicates", async (box) => {
  box.write("a.jsonl", '{"id":1}\n'.repeat(2));
  assertEquals((await collect(box.spool)).delivered, 2);
});

scenario("a repeat of a record that may have arrived is not sent in its place", async (box) => {
  box.write("a.jsonl", '{"id":"a"}\n');
  await drain(box.spool, { idField, to: () => "unknown" });
  box.append("a.jsonl", '{"id":"a"}\n');
  assertEquals((await collect(box.spool, { idField, ignoreBackoff: true })).got, []);
});

scenario("receipts are found across many runs, and expire after 7 days", async (box) => {
  let total = 0;
  for (const count of [5000, 300, 1, 200, 129, 3000, 7]) {
    box.append("a.jsonl", lines(total, total += count));
    assertEquals((await collect(box.spool, { idField: "n" })).delivered, count);
  }
  const again = async (days) => {
    box.append("a.jsonl", lines(0, total + 1));
    const clock = { ...host.clock, nowMs: () => Date.now() + days * 86_400_000 };
    const to = {
      identity: "function",
      label: "",
      defaultBatch: 1e4,
      send: () => ({ kind: "delivered" }),
    };
    return (await drainOn({ ...host, clock }, box.spool, to, { idField: "n" })).delivered;
  };
  assertEquals([await again(6.9), await again(7.1)], [1, total]);
  assertEquals(box.files(`${box.route}/receipts`).length, 2);
});

scenario("a record that fails the schema parks with the path of its mistake", async (box) => {
  box.write("a.jsonl", '{"n":1,"extra":2.0}\n{"n":"one"}\n');
  const report = await collect(box.spool, { schema: z.object({ n: z.number() }) });
  assertEquals([report.got, reasons(report)], [['{"n":1,"extra":2.0}'], ["schema"]]);
  assertStringIncludes(report.problems[0].message, "n: ");
});

scenario("--drop-key drops any letter case, and a path", async (box) => {
  const line = '{"req":{"headers":{"Authorization":"s3cret","Cookie":"s3cret"}},"cookie":"oat"}\n';
  box.write("a.jsonl", line);
  const drop = ["--drop-key", "authorization", "--drop-key", "req.headers.cookie"];
  const { stdout } = await box.run("drain", "--to", "-", ...drop);
  assertEquals(stdout, '{"req":{"headers":{}},"cookie":"oat"}\n');
  const control = await box.run("drain", "--to", "-", "--route", "all", "--from", "start");
  assertEquals(control.stdout, line);
});

scenario("a FIELD in another syntax is refused with the right spelling", async (box) => {
  box.write("a.jsonl", '{"a":"s3cret"}\n');
  for (
    const [option, field, hint] of [
      ["--drop-key", "a, b", "Write --drop-key a --drop-key b."],
      ["--drop-key", ".a", "Did you mean a?"],
      ["--drop-key", "$.users[*].a", "Did you mean users.a?"],
      ["--drop-key", "*.a", "Did you mean a?"],
      ["--drop-key", "x-*", "takes no pattern"],
      ["--id-field", "a,b", "names one field"],
      ["--attach-field", "files[0]", "Did you mean files?"],
    ]
  ) {
    const { code, stdout, stderr } = await box.run("drain", "--to", "-", option, field);
    assertEquals([code, stdout], [2, ""]);
    assertStringIncludes(stderr, hint);
  }
  assertEquals((await collect(box.spool, { dropKeys: ["user[password]", "ids[]"] })).delivered, 1);
});

scenario("--id-field takes a path, which may not lie in a dropped key", async (box) => {
  box.write("a.jsonl", '{"meta":{"id":"a"}}\n'.repeat(2) + '{"meta.id":"b"}\n');
  const options = { idField: "meta.id" };
  await assertRejects(
    () => collect(box.spool, { ...options, dropKeys: ["META"] }),
    Error,
    "--id-field",
  );
  const keys = [];
  const { duplicates } = await drain(box.spool, {
    ...options,
    to: ({ key }) => void keys.push(key),
  });
  assertEquals([keys, duplicates], [["a", "b"], 1]);
});

scenario("a schema's error shows nothing from inside a dropped value", async (box) => {
  const strict = { properties: { auth: { additionalProperties: false } } };
  const schemas = [
    loadSchema(box.write("../schema.json", JSON.stringify(strict))),
    z.object({ auth: z.strictObject({}) }),
    z.object({ auth: z.record(z.string(), z.number()) }),
    z.any().refine(() => false, { error: ({ input }) => `bad ${JSON.stringify(input)}` }),
  ];
  for (const [i, schema] of schemas.entries()) {
    for (const dropKeys of [["auth"], []]) {
      box.spool = `${box.path}/${i}-${dropKeys}`;
      box.write("a.jsonl", '{"auth":{"s3cret":"s3cret"}}\n');
      const report = await collect(box.spool, { schema, dropKeys });
      const [{ detail }] = (await inspectParked(box.spool)).records;
      const state = box.files(`${box.spool}/.spoolbox`).map((path) => box.read(path));
      assertEquals(reasons(report), ["schema"]);
      const isControl = dropKeys.length === 0;
      assertEquals(detail.includes("s3cret"), isControl, detail);
      assertEquals(JSON.stringify([report, state]).includes("s3cret"), isControl);
    }
  }
});

scenario("a record parked as schema is retried under its key, with its files", async (box) => {
  const attach = [box.write("../report.txt", "all well")];
  await send(box.spool, { n: "one" }, { id: "order-1", attach });
  const schema = z.object({ n: z.number() });
  assertEquals(reasons(await collect(box.spool, { schema })), ["schema"]);
  await resolve(box.spool, { reason: "schema", as: "retry" });
  const got = [];
  await drain(box.spool, {
    schema,
    to: ({ key, body, files }) => void got.push(key, body, files.length),
  });
  assertEquals(got, ["order-1", '{"n":"one"}', 1]);
});

scenario("a dropped key's value reaches no destination and no state file", async (box) => {
  const text = [
    '{"id":1,"n":9007199254740993,"token":"s3cret","in":[{"tok\\u0065n":{"a":"s3cret"}}]}',
    '{"id":1,"token":"s3cret"}',
    '{"token":"s3cret","bad":true}',
    '{"token":"s3cret',
    "",
  ].join("\n");
  const options = {
    idField,
    schema: z.object({ bad: z.undefined().optional() }),
    to: () => "unavailable",
  };
  const stateOf = async (spool, dropKeys) => {
    box.write(`${spool}/a.jsonl`, text);
    const report = await drain(spool, { ...options, dropKeys });
    return JSON.stringify(report) +
      box.files(`${spool}/.spoolbox`).map((path) => box.read(path)).join("");
  };
  assert(!(await stateOf(box.spool, ["token"])).includes("s3cret"));
  assert((await stateOf(`${box.path}/control`, [])).includes("s3cret"));
  const { body, file, offset } = (await inspectParked(box.spool)).records.find(({ reason }) =>
    reason === "invalid"
  );
  assertEquals([body, file, offset], [null, "a.jsonl", text.lastIndexOf("{")]);
  assertEquals((await collect(box.spool, { ignoreBackoff: true })).got, [
    '{"id":1,"n":9007199254740993,"in":[{}]}',
  ]);
  await assertRejects(
    () => collect(box.spool, { idField, dropKeys: [idField] }),
    Error,
    "--id-field",
  );
});

scenario(
  "--delete-finished takes only files that are old, closed, and settled by every route",
  async (box) => {
    const names = ["done.jsonl", "young.jsonl", "open.jsonl", "unended.jsonl", "only-copy.jsonl"];
    names.forEach((name, n) => box.write(name, lines(n, n + 1)));
    box.append("unended.jsonl", '{"n":');
    box.append("only-copy.jsonl", "parked by reference\n");
    for (const name of names) if (name !== "young.jsonl") box.age(name, 7200);
    const reader = Deno.openSync(box.at("open.jsonl"));
    const left = async () => {
      await collect(box.spool, { deleteFinishedSeconds: 3600, dropKeys: ["x"] });
      return names.filter((name) => exists(box.at(name)));
    };

    await drain(box.spool, { route: "slow", to: () => "unavailable", dropKeys: ["x"] });
    await collect(box.spool, { from: "start", dropKeys: ["x"] });
    assertEquals(await left(), names);
    await collect(box.spool, { route: "slow", ignoreBackoff: true, dropKeys: ["x"] });
    assertEquals(await left(), names.slice(1));
    reader.close();
    for (const route of ["default", "slow"]) {
      await resolve(box.spool, {
        route,
        all: true,
        as: "discarded",
      });
    }
    assertEquals(await left(), ["young.jsonl", "unended.jsonl"]);

    // A new file with the same name and bytes is new to every route.
    box.write("done.jsonl", lines(0, 1));
    for (const route of ["default", "slow"]) {
      assertEquals((await collect(box.spool, { route, dropKeys: ["x"] })).got, records(0, 1));
    }
  },
);

scenario("the cursor and the receipts do not grow with the records delivered", async (box) => {
  const sizes = [];
  for (const round of range(0, 2)) {
    box.append("a.jsonl", lines(0, round === 0 ? 10 : 300_000));
    await drain(box.spool, { to: () => {}, batch: 1e5 });
    const files = box.files().filter((path) => !path.includes("/lines/"));
    sizes.push(files.reduce((sum, path) => sum + Deno.statSync(path).size, 0));
  }
  assert(sizes[1] < sizes[0] + 500, String(sizes));
});

scenario("receipts last for a million ids, and the oldest then go", async (box) => {
  await collect(box.spool, { from: "start" });
  const route = nameRoute(host, box.spool, {});
  const oldestIsKnown = [];
  for (const batch of range(1, 12)) {
    const names = receiptNames(host.hash, "id", range(0, 100_000).map((n) => `${batch}-${n}`));
    new Receipts(route).add(batch, 0, [{ names, valueAt: () => "x" }]);
    oldestIsKnown.push(new Receipts(route).lookUp("id", ["1-0"])[0] !== null);
  }
  assertEquals(oldestIsKnown, [...Array(10).fill(true), false]);
  assertEquals(new Receipts(route).lookUp("id", ["2-0", "11-99999", "12-0"]), ["x", "x", null]);
});

scenario("a pass that forgets --drop-key is refused, and leaks nothing", async (box) => {
  const line = '{"token":"s3cret"}';
  box.write("a.jsonl", `${line}\n`);
  await collect(box.spool, { dropKeys: ["token"] });
  box.append("a.jsonl", `${line}\n`);
  await assertRejects(() => collect(box.spool), Error, "Pass --drop-key token");
  assert(!box.files().some((path) => box.read(path).includes("s3cret")));
  assertEquals((await collect(box.spool, { retarget: true })).got, [line]);
});

Deno.test("a key that we make ends in its place, and splits into its parts again", () => {
  const series = "task:0123456789abcdef01234567";
  for (const place of [...range(0, 1100), 10_000, 65_535, 2 ** 31 + 5]) {
    const key = seriesKey(series, place);
    assertEquals([key, splitKey(key)], [`${series}-${place}`, { series, place }]);
  }
});
