/** A document is read in chunks of 32 KiB, whose ends may fall anywhere. */
import { assertEquals } from "@std/assert";
import { readRows } from "../../mod.ts";
import { range, scenario } from "../support/sandbox.ts";

const rowsOf = (box, data) =>
  readRows(box.write("a.json", data)).then(({ rows }) => rows, ({ code }) => code);
const SKIPPED = [{ key: "a", value_type: "object" }, { key: "n", value: 1 }];

scenario("a token is whole wherever in it a chunk ends", async (box) => {
  const list = String.raw`-10.5e+3,true,"é😀\u00e9\"\\",null]`;
  for (const before of range(0, 45)) {
    const text = `[${" ".repeat(32_767 - before)}${list}`;
    assertEquals(await rowsOf(box, text), JSON.parse(text));
  }
});

scenario("a value that is left out may be long or Latin-1, but must be JSON", async (box) => {
  const around = (value) => `{"a":{"b":${value}},"n":1}`;
  assertEquals(await rowsOf(box, around(JSON.stringify('é"\n'.repeat(50_000)))), SKIPPED);
  assertEquals(await rowsOf(box, around("1".repeat(100_000))), SKIPPED);
  const latin1 = Uint8Array.from(around('"café au lait"'), (letter) => letter.charCodeAt(0));
  assertEquals(await rowsOf(box, latin1), SKIPPED);
  for (const bad of ["nope", "1.", '"\\x"', '"\t"', `"${"x".repeat(50_000)}\\u00"`]) {
    assertEquals(await rowsOf(box, around(bad)), "not_json");
  }
});

scenario("a document that is an empty array or object is one row", async (box) => {
  assertEquals(await rowsOf(box, "[]"), [{ value: [] }]);
  assertEquals(await rowsOf(box, " {\n}\n"), [{ value: {} }]);
  assertEquals(await rowsOf(box, "[[]]"), [[]]);
  assertEquals(await rowsOf(box, '{"a":[]}'), [{ key: "a", value: [] }]);
});
