/** `--id-field` does not fail in silence. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { inspect } from "../../../mod.ts";
import { expectPass } from "../../support/collect.ts";
import { lines, reasons, record, scenario } from "../../support/sandbox.ts";

scenario("a pass that forgets --id-field, or names another, is refused", async (box) => {
  const drain = (...flags) => box.run("drain", "--to", "-", ...flags);
  box.write("a.jsonl", lines(0, 1));
  await drain("--id-field", "n");
  box.append("a.jsonl", lines(0, 1));
  for (const refused of [await drain(), await drain("--id-field", "m")]) {
    assertEquals([refused.code, refused.stdout], [2, ""]);
    assertStringIncludes(refused.stderr, "--retarget");
  }
  const { code, stdout } = await drain("--id-field", "n");
  assertEquals([code, stdout], [0, ""]);

  box.append("a.jsonl", lines(0, 1));
  assertEquals((await drain("--retarget")).stdout, lines(0, 1));
  assertEquals((await drain()).code, 0);
});

scenario("a route says no_field until some record has had the field", async (box) => {
  const pass = (body, problems) => {
    box.append("a.jsonl", `${body}\n`);
    return expectPass(box.spool, [body], problems, { idField: "meta.id" });
  };
  assertStringIncludes((await pass(record(0), ["no_field"])).problems[0].message, "meta.id");
  assertEquals(reasons(await inspect(box.spool)), ["no_field"]);
  await pass('{"meta":{"id":1}}', []);
  await pass(record(1), []);
  assertEquals(reasons(await inspect(box.spool)), []);
});
