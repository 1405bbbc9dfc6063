/** `--schema`. */
import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { SpoolboxError } from "../../mod.ts";
import { compileSchema } from "../../src/cli/input/json_schema.ts";
import { exists, scenario } from "../support/sandbox.ts";

const DRAFT_7 = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema";
const has = (name, schema = {}) => ({ properties: { [name]: schema }, required: [name] });
const closed = { unevaluatedProperties: false };

scenario("--schema parks what does not fit, and says where", async (box) => {
  box.write("a.jsonl", '{"name":"Zoë"}\n{"name":"p{L}"}\n');
  const schema = box.write("../schema.json", JSON.stringify(has("name", { pattern: "^\\p{L}+$" })));
  const { code, stdout, stderr } = await box.run("drain", "--to", "-", "--schema", schema);
  assertEquals([code, stdout], [1, '{"name":"Zoë"}\n']);
  assertStringIncludes(stderr, "name: must match pattern");
});

scenario("a schema that is refused takes nothing in", async (box) => {
  box.write("a.jsonl", "{}\n");
  const schema = box.write("../schema.json", '{"required":"id"}');
  const { code, error } = await box.json("drain", "--to", "-", "--schema", schema);
  assertEquals([code, error.code, exists(box.state)], [2, "config", false]);
});

Deno.test("a schema takes what fits it, and nothing else", () => {
  const $defs = { user: has("id", { type: "string" }) };
  // deno-fmt-ignore
  const cases = [
    [{ $defs, items: { $ref: "#/$defs/user/properties/id" } }, ["a"], [1]],
    [{ $defs, $ref: "#/$defs/user", required: ["n"] }, { id: "a", n: 1 }, { id: "a" }],
    [{ $schema: DRAFT_7, definitions: { any: {} }, ...has("a", { $ref: "#/definitions/any", type: "string" }) }, { a: 1 }, {}],
    [{ $schema: DRAFT_7, items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", 1]],
    [{ $defs: { a: { $id: "urn:test:a", $ref: "#/$defs/b", $defs: { b: has("b") } } }, $ref: "urn:test:a" }, { b: 1 }, {}],
    [{ $dynamicAnchor: "tree", type: "array", items: { $dynamicRef: "#tree" } }, [[]], [[1]]],
    [{ $id: "https://example.com/t", $anchor: "tree", type: "array", items: { $ref: "#tree" } }, [[]], [[1]]],
    [has("a", { format: "uri-reference" }), { a: "../b" }, { a: "\\b c" }],
    [has("a", { pattern: "^[\\w-.]+$" }), { a: "a-b.c" }, { a: "a b" }],
    [has("a", { multipleOf: 0.01 }), { a: 19.99 }, { a: 19.995 }],
    [has("a", { type: "integer" }), { a: 2 ** 60 }, { a: 1.5 }],
    [has("a", { default: "x" }), { a: "" }, {}],
    [has("constructor"), { constructor: 1 }, {}],
    [has("__proto__", { type: "string" }), { ["__proto__"]: "" }, { ["__proto__"]: 1 }],
    [{ properties: { a: { enum: [] } } }, {}, { a: 1 }],
    [{ $async: true, ...has("a") }, { a: 1 }, {}],
    [{ "x-owner": "me", if: has("a"), then: has("b"), else: has("c") }, { c: 1 }, { a: 1, c: 1 }],
    [{ $defs, $ref: "#/$defs/user", anyOf: [has("a"), has("b")], ...closed }, { id: "", b: 1 }, { id: "", b: 1, c: 1 }],
    [{ ...has("a"), dependentSchemas: { b: has("b") }, ...closed }, { a: 1 }, { a: 1, c: 1 }],
    [{ if: has("a", { const: 1 }), ...closed }, { a: 1 }, { a: 2 }],
    [{ anyOf: [{ items: { type: "string" } }, true], unevaluatedItems: false }, ["a", "b"], ["a", 1]],
  ];
  for (const [json, good, bad] of cases) {
    const schema = compileSchema("schema.json", json);
    assertEquals([json, schema.safeParse(good).success, schema.safeParse(bad).success], [
      json,
      true,
      false,
    ]);
  }
});

Deno.test("format is a comment in a schema that names a draft in which it is one", () => {
  const fits = ($schema) => compileSchema("", { $schema, format: "email" }).safeParse("no").success;
  assertEquals([undefined, DRAFT_7, DRAFT_2019, DRAFT_2020].map(fits), [false, false, true, true]);
});

Deno.test("a schema that is ill-formed, or that Ajv would misjudge, is refused", () => {
  const anchored = ($id) => ({ $id, $dynamicAnchor: "x" });
  for (
    const [json, cause] of [
      [{ required: "id" }, "#/required must be array"],
      [has("a", { maximum: "1000" }), "#/properties/a/maximum must be number"],
      [{ type: "text" }, "#/type"],
      [{ pattern: "a\\Z" }, "regular expression"],
      [[], "not a schema"],
      [{ $ref: "other.json" }, "nothing is fetched"],
      [{ $ref: "#" }, "leads back to itself"],
      [{ $schema: "http://json-schema.org/draft-04/schema#" }, "Its $schema"],
      [{ contains: {}, unevaluatedItems: false }, "together with contains"],
      [
        {
          $defs: { a: anchored("urn:test:a"), b: anchored("urn:test:b") },
          $dynamicRef: "urn:test:a#x",
        },
        "several anchors",
      ],
      [
        { $schema: DRAFT_2019, items: { $id: "urn:test:a", items: { $recursiveRef: "#" } } },
        "$recursiveRef",
      ],
    ]
  ) {
    assertThrows(() => compileSchema("schema.json", json), SpoolboxError, cause);
  }
});

Deno.test("a record on which the validator throws does not fit, and stops nothing", () => {
  const schema = compileSchema("", { uniqueItems: true });
  assert(!schema.safeParse([{ valueOf: 1 }, { valueOf: 1 }]).success);
});
