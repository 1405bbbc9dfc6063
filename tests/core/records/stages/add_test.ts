import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { claim, drain, inspectParked, resolve, send } from "../../../../mod.ts";
import { ByteWriter } from "../../../../src/core/base/json/byte_writer.ts";
import { decode, encode } from "../../../../src/core/base/text.ts";
import { readSpool } from "../../../../src/core/mod.ts";
import { Splicer } from "../../../../src/core/records/stages/splicer.ts";
import { host } from "../../../../src/host/mod.ts";
import { collect, expectPass } from "../../../support/collect.ts";
import { lines, scenario } from "../../../support/sandbox.ts";

function spliced(fields, json) {
  const [out, bytes] = [new ByteWriter(), encode(json)];
  new Splicer(fields.split(" ")).splice(bytes, 0, bytes.length, out, (i) => out.putNumber(i));
  return decode(out.written());
}

Deno.test("a field is spliced in, and nothing is overwritten", () => {
  for (
    const [fields, json, expected = json] of [
      ["h", "{}", '{"h":0}'],
      ["h k", "{ }", '{"h":0,"k":1 }'],
      ["h", '{ "a" : 1.0 , "b":{"h":"}"}\t}', '{ "a" : 1.0 , "b":{"h":"}"},"h":0\t}'],
      ["h k", '{"h":null}', '{"h":null,"k":1}'],
      ["h", '{"\\u0068":1}'],
      ["h", '[{"a":1}]'],
      ["m.h", '{"m.h":1}'],
      ["m.h", '{"m":{"h":1}}'],
      ["m.h", '{"m":{"h":1},"m":{}}'],
      ["m.h", '{"m":null}'],
      ["m.h", '{"m":[{}]}'],
      ["m.h", '{"m":{"a":1},"m":{}}', '{"m":{"a":1},"m":{"h":0}}'],
      ["a.b.c", '{"a.b":{}}', '{"a.b":{"c":0}}'],
      ["a.b.c k a.d a.b.e", "{}", '{"a":{"b":{"c":0,"e":3},"d":2},"k":1}'],
      ["a.b.c k a.d a.b.e", '{"a":{"b":{}}}', '{"a":{"b":{"c":0,"e":3},"d":2},"k":1}'],
      ["a.b.c k a.d a.b.e", '{"a":{},"a.d":1}', '{"a":{"b":{"c":0,"e":3}},"a.d":1,"k":1}'],
    ]
  ) assertEquals(spliced(fields, json), expected);
});

scenario("each placeholder has its value, and text stays text", async (box) => {
  const name = 'a"{key}\\.jsonl';
  box.write(name, lines(0, 1));
  const add = ["h={hostname}", "f={file}", "t={time}", 'x={{key}} "\n=', "y=40"];
  const { t, ...rest } = JSON.parse((await collect(box.spool, { add })).got[0]);
  assertEquals(rest, { n: 0, h: Deno.hostname(), f: name, x: '{key} "\n=', y: "40" });
  assertEquals(new Date(t).toISOString(), t);
  const read = await readSpool(host, box.spool, null, { add: ["f={file}"], where: ["n=0"] });
  assertEquals(JSON.parse(read.records[0].body), { n: 0, f: name });
  await assertRejects(
    () => readSpool(host, box.spool, null, { add: ["k={key}"] }),
    Error,
    "no keys",
  );
});

scenario("a bad --add is refused", async (box) => {
  for (
    const [add, words] of [
      [["h={host}"], "at character 3: {host} is not one of"],
      [['h={"a":1}'], "For a brace, write two"],
      [["h=a}"], "at character 4"],
      [["h"], "FIELD=VALUE"],
      [["h =1"], "Did you mean h?"],
      [["h=1", "h=2"], "Keep one"],
      [["h.a=1", "h=2"], "Keep one"],
      [["m.Token=1"], "--drop-key token would remove"],
    ]
  ) await assertRejects(() => collect(box.spool, { add, dropKeys: ["token"] }), Error, words);
});

scenario("{key} is the key that is sent, around all that leaves a read", async (box) => {
  const large = `{"a":"${"x".repeat(65_520)}"}`;
  const same = '{"id":"a"}\n';
  box.write("a.jsonl", `${same}${same}{"no":1}\nbad\n${large}\n{}\n{"id":"a","b":1}\n`, {
    mode: 0o600,
  });
  box.write("b.jsonl", "{}\n", { mode: 0o600 });
  await send(box.spool, "{}");
  const sent = [];
  const options = {
    to: ({ records }) => void sent.push(...records),
    add: ["k={key}", "f={file}"],
    idField: "id",
    strict: true,
    schema: { safeParse: (record) => ({ success: !record.no }) },
  };
  await drain(box.spool, options);
  const parked = (await inspectParked(box.spool, { maxBytes: 1e6 })).records;
  assertEquals(parked.map(({ reason }) => reason), [
    "schema",
    "invalid",
    "conflict",
    "line_too_large",
  ]);
  assertEquals(JSON.parse(parked[2].body), { id: "a", b: 1, k: "a", f: "a.jsonl" });
  assertEquals(parked[3].body, large);
  await resolve(box.spool, { keys: [parked[0].key], as: "retry" });
  await drain(box.spool, options);
  assertEquals(sent.map(({ body }) => JSON.parse(body).k), sent.map(({ key }) => key));
  assertMatch(sent.map(({ body }) => JSON.parse(body).f[0]).join(""), /^aabsa$/);
  box.append("b.jsonl", "{}\n");
  const { add, idField } = options;
  const { records } = await claim(box.spool, { add, idField, ownerPid: Deno.pid });
  assertEquals(JSON.parse(records[0].body).k, records[0].key);
});

for (const idempotent of [true, false]) {
  const how = idempotent ? "by itself" : "after resolve";
  scenario(`a retry ${how} has the same bytes and key under other options`, async (box) => {
    box.write("a.jsonl", lines(0, 1));
    const sent = [];
    const to = ({ key, records }) => (
      sent.push([key, records[0].body]), answer
    );
    let answer = "unknown";
    await drain(box.spool, { to, idempotent, add: ["t={time}", "v=1"], where: ["n=0"] });
    if (!idempotent) await resolve(box.spool, { reason: "unknown", as: "retry" });
    answer = "delivered";
    const other = { add: ["v=2", "w=3"], where: ["n=1"], retarget: true, ignoreBackoff: true };
    assertEquals((await drain(box.spool, { to, idempotent, ...other })).delivered, 1);
    assert(sent.length > 1);
    assertEquals(new Set(sent.map(String)).size, 1);
    // The control: the new options are in force.
    box.append("a.jsonl", lines(0, 2));
    await expectPass(box.spool, ['{"n":1,"v":"2","w":"3"}'], [], other);
  });
}
