import { assertEquals, assertRejects } from "@std/assert";
import { collect } from "../../support/collect.ts";
import { lines, reasons, scenario } from "../../support/sandbox.ts";

/** The options of a first pass, those of a second, and what its refusal asks for, if it is refused. */
const CHANGES = [
  [{ where: ["n>=0"] }, {}, "--where 'n>=0'"],
  [{ where: ["n>=0"] }, { where: ["n>=1"] }, "--where 'n>=0'"],
  [{ where: ["n>=0", "n<9"] }, { where: ["n < 9", "n >= 0"] }],
  [{}, { where: ["n>=0"] }, "no --where"],
  [{ keepKeys: ["n"] }, {}, "--keep-key 'n'"],
  [{ keepKeys: ["n"] }, { keepKeys: ["n", "m"] }, "--keep-key 'n'"],
  [{ keepKeys: ["n", "m"] }, { keepKeys: ["n", "m.a"] }],
  [{ add: ["a=1"] }, { add: ["b=1"] }, "--add 'a=1'"],
  [{ add: ["a=1"] }, { add: ["b=1", "a=2"] }],
  [{ input: "text" }, {}, "--input text"],
  [{}, { input: "cri" }, "--input jsonl"],
  [{}, { input: "text" }],
  [{ input: "jsonl" }, {}],
  [{ input: "text", multiline: "^ " }, { input: "text" }, "--multiline '^ '"],
];

for (const [first, second, flag] of CHANGES) {
  const name = `${JSON.stringify(second)} after ${JSON.stringify(first)}`;
  scenario(`${name} ${flag ? "needs --retarget" : "is harmless"}`, async (box) => {
    // A record at the end of a file that was just written may wait for more lines.
    box.age(box.write("a.jsonl", lines(0, 1)), 3600);
    await collect(box.spool, first);
    box.age(box.write("b.jsonl", lines(1, 2)), 3600);
    for (const dryRun of flag ? [true, false] : []) {
      await assertRejects(() => collect(box.spool, { ...second, dryRun }), Error, `Pass ${flag},`);
    }
    const report = await collect(box.spool, { ...second, retarget: flag !== undefined });
    assertEquals(reasons(report).includes("retargeted"), flag !== undefined);
    await collect(box.spool, second);
  });
}

scenario("a route that has read nothing may change its --where, but not forget it", async (box) => {
  await collect(box.spool, { where: ["m=1"] });
  await collect(box.spool, { where: ["n=1"] });
  await collect(box.spool);
  box.write("a.jsonl", lines(0, 2));
  await assertRejects(() => collect(box.spool), Error, "Pass --where 'n=1'");
  assertEquals((await collect(box.spool, { where: ["n=1"] })).got, ['{"n":1}']);
});
