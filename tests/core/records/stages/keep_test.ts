import { assert, assertEquals, assertRejects } from "@std/assert";
import * as z from "zod";
import { drain, inspectParked } from "../../../../mod.ts";
import { MemberKeeper } from "../../../../src/core/base/json/keeper.ts";
import { decode, encode } from "../../../../src/core/base/text.ts";
import { collect, expectPass } from "../../../support/collect.ts";
import { scenario } from "../../../support/sandbox.ts";

const stateOf = (box) => box.files().map((path) => box.read(path)).join("");

Deno.test("an allow-list keeps what it names, byte for byte, and no more", () => {
  for (
    const [fields, json, expected = json] of [
      ["a c", '{ "a" : 1.0 ,"b":"\\"}", "c":{"x":[ ]} }', '{ "a" : 1.0 , "c":{"x":[ ]} }'],
      ["a", '{"A":1,"x":{"a":2},"a.b":3,"ab":4}', "{}"],
      ["a", '{"b":1,"\\u0061":2,"a":3}', '{"\\u0061":2,"a":3}'],
      ["a.b", '{"a":{"b":1,"c":2},"a.b":3,"a":"s"}', '{"a":{"b":1},"a.b":3}'],
      ["a.b", '{"a":["s",{"b":1,"c":2},[{"c":3},4],null]}', '{"a":[{"b":1},[{}]]}'],
      ["a.b a", '{"a":{"c":1}}'],
      ["a.b.c", '{"a.b":{"c":1,"d":2},"a":{"b.c":3}}', '{"a.b":{"c":1},"a":{"b.c":3}}'],
      ["a", '[{"a":1,"b":2},"s"]', '[{"a":1}]'],
      ["a.b", '{"a":{ } , "a":[ ]}'],
    ]
  ) {
    const keeper = new MemberKeeper(fields.split(" "));
    assertEquals(decode(keeper.keep(encode(json))), expected);
    assertEquals(decode(keeper.keep(encode(expected))), expected);
  }
});

scenario("--keep-key works with the other options, or is refused", async (box) => {
  box.write("a.jsonl", '{"m":{"id":1,"token":2},"host":3,"level":50}\n');
  const options = { keepKeys: ["m"], dropKeys: ["token"], where: ["level=50"], add: ["host=h"] };
  const refused = (more, words) =>
    assertRejects(() => collect(box.spool, { ...options, ...more }), Error, words);
  await refused({ idField: "level" }, "Pass --keep-key level too");
  await refused({ keepKeys: [] }, "is empty");
  await expectPass(box.spool, ['{"m":{"id":1},"host":"h"}'], [], { ...options, idField: "m.id" });
});

for (const keepKeys of [["n"], undefined]) {
  const name = keepKeys ? "reaches no state file" : "does reach it without the option";
  scenario(`what --keep-key removes ${name}`, async (box) => {
    box.write("a.jsonl", '{"n":1,"secret":{}}\n{"n":2,"a":"secret"\n{"n":3,"a":"secret"}\n');
    box.write("send-00000001.sbx", '{"secret":1}\n');
    const schema = z.object({ n: z.number(), a: z.string().optional() }).catchall(z.string());
    const report = await drain(box.spool, { to: () => "unavailable", schema, keepKeys });
    assertEquals(report.parked, 3);
    assertEquals((stateOf(box) + JSON.stringify(report)).includes("secret"), !keepKeys);
  });
}

scenario(
  "a later --keep-key reaches waiting records, and spares what --add gave them",
  async (box) => {
    box.write("a.jsonl", '{"n":0,"a":"secret"}\n{"n":1,"host":"secret"}\n{"n":2,"a":"secret"}\n');
    const options = { add: ["host=h"], ignoreBackoff: true };
    await drain(box.spool, { ...options, to: () => "unknown", idempotent: true, maxRecords: 3 });
    assert(stateOf(box).includes("secret"));
    const keeping = { ...options, keepKeys: ["n"] };
    await drain(box.spool, { ...keeping, to: () => "unavailable" });
    assert(!stateOf(box).includes("secret"));
    const [{ reason, body }] = (await inspectParked(box.spool)).records;
    assertEquals([reason, body], ["unknown", '{"n":0,"host":"h"}']);
    await assertRejects(
      () => collect(box.spool, { ...options, keepKeys: ["m"] }),
      Error,
      "--retarget",
    );
    await expectPass(box.spool, ['{"n":1}', '{"n":2,"host":"h"}'], [], keeping);
  },
);
