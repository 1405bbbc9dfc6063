/** What a config's routes check, and do together, before any of them sends. */
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { exists, scenario } from "../support/sandbox.ts";

const RECORD = '{"msg":"a","req":{"url":1,"card":2}}\n';

function drain(box, top, b, ...flags) {
  const routes = { a: { to: "file:a.out" }, b: { to: "file:b.out", ...b } };
  const path = box.write("../c.json", JSON.stringify({ ...top, routes }));
  return box.run("drain", "--config", path, ...flags);
}

scenario("a route's keep-key may narrow the top's, and never widen it", async (box) => {
  box.write("a.jsonl", RECORD);
  const top = { "keep-key": ["msg", "req.url"] };
  const { code, stderr } = await drain(box, top, { "keep-key": "req" });
  assertEquals(code, 2);
  assertStringIncludes(stderr, "holds back");
  await drain(box, top, { "keep-key": "msg" });
  assertEquals(box.read("../b.out"), '{"msg":"a"}\n');
});

scenario("a bad option in one route stops all, so the mended one starts with them", async (box) => {
  box.write("a.jsonl", RECORD);
  for (const bad of [{ where: "level=info|debug" }, { multiline: "(" }]) {
    assertEquals((await drain(box, {}, bad)).code, 2);
    assert(!exists(box.at("../a.out")));
  }
  assertEquals((await drain(box, {}, {})).code, 0);
  assertEquals([box.read("../a.out"), box.read("../b.out")], [RECORD, RECORD]);
});

scenario("a first run that was killed after it made one route strands no other", async (box) => {
  await drain(box, {}, {}, "--route", "a", "--from", "start");
  box.write("a.jsonl", RECORD);
  assertEquals((await drain(box, {}, {})).code, 0);
  assertEquals(box.read("../b.out"), RECORD);
});

scenario(
  "a destination that cannot be opened stops its own route alone, which starts later",
  async (box) => {
    box.write("a.jsonl", RECORD);
    assertEquals((await drain(box, {}, { to: "file:unmounted/b.out" })).code, 2);
    assertEquals(box.read("../a.out"), RECORD);
    assertEquals((await drain(box, {}, {})).code, 0);
    assertEquals(box.read("../b.out"), RECORD);
  },
);
