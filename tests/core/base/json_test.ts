import { assert, assertEquals } from "@std/assert";
import { MemberDropper } from "../../../src/core/base/json/dropper.ts";
import { Field } from "../../../src/core/base/json/field.ts";
import { findMember, MemberName } from "../../../src/core/base/json/members.ts";
import { JsonScanner } from "../../../src/core/base/json/scanner.ts";
import { decode, encode } from "../../../src/core/base/text.ts";
import { seeded } from "../../support/random.ts";

const scanner = new JsonScanner({ maxDepth: 512, maxValues: Infinity }, true);

function randomJson(random, depth = 0) {
  const space = () => random.pick(["", "", "", " ", "\t ", "\r"]);
  const some = (make) => Array.from({ length: random.int(4) }, make).join(",") || space();
  const name = () => random.pick(['"a"', '"x"', '"\\u0078"', '"xx"', '"é"', '""', '"x\\""']);
  const inner = () => randomJson(random, depth + 1);
  const value = [
    () => `{${some(() => `${space()}${name()}${space()}:${inner()}`)}}`,
    () => `[${some(inner)}]`,
    () => random.pick(["0", "-1", "2.50", "1e-5", "-0.1E+9", "9007199254740993"]),
    () => random.pick(["true", "false", "null"]),
    () => random.pick(['"x"', '"{,\\"x\\":"', '"\\n\\u00e9\\\\"', '"é€😀\ud7ff and a longer one"']),
  ][depth === 0 ? random.int(2) : depth > 3 ? 2 + random.int(3) : random.int(5)]();
  return space() + value + space();
}

Deno.test("the scanner accepts exactly what a strict decoder and JSON.parse accept", () => {
  const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  const likely = [...encode('{}[]",:\\u0019.eE+- \n'), 0, 0x7f, 0x80, 0xc0, 0xe0, 0xed, 0xf4, 0xa0];
  const random = seeded(1);
  const seen = { true: 0, false: 0 };
  for (let round = 0; round < 100_000; round++) {
    const mutant = [...encode(randomJson(random))];
    for (let edits = random.int(3); edits > 0; edits--) {
      const bytes = random.chance(0.3)
        ? []
        : [random.chance(0.8) ? random.pick(likely) : random.int(256)];
      mutant.splice(random.int(mutant.length), random.int(2), ...bytes);
    }
    const bytes = Uint8Array.from(mutant);
    let expected = true;
    try {
      JSON.parse(strict.decode(bytes));
    } catch {
      expected = false;
    }
    const end = scanner.scan(bytes, 0);
    const accepted = end >= 0 && scanner.skipSpace(bytes, end) === bytes.length;
    if (accepted !== expected) assertEquals(accepted, expected, `${decode(bytes)} (${mutant})`);
    seen[expected]++;
  }
  assert(seen.true > 20_000 && seen.false > 20_000);
});

Deno.test("the scanner stops at its limits of depth and values, and not before", () => {
  const small = new JsonScanner({ maxDepth: 3, maxValues: 5 });
  const fault = (text) => small.scan(encode(text), 0) < 0 ? small.fault : null;
  assertEquals(["[[[]]]", "[1,2,3,4]"].map(fault), [null, null]);
  assertEquals(["[[[[]]]]", "[1,2,3,4,5]"].map(fault), ["too_complex", "too_complex"]);
  assertEquals(fault("[1,\n2]"), "syntax");
});

const dropper = new MemberDropper(scanner, ["x"]);

Deno.test("members are found and dropped as JSON.parse sees them", () => {
  const random = seeded(2);
  const x = new MemberName("x");
  for (let round = 0; round < 20_000; round++) {
    const text = randomJson(random);
    const found = findMember(scanner, encode(text), x);
    assertEquals(found ? JSON.parse(decode(found)) : undefined, JSON.parse(text).x, text);
    assertEquals(
      JSON.parse(decode(dropper.drop(encode(text)))),
      JSON.parse(text, (key, value) => key === "x" ? undefined : value),
      text,
    );
  }
});

Deno.test("dropping a member leaves every other byte", () => {
  const line = '{"n": 9007199254740993,"x":{"x":1}, "f":2.0,"in":[{"x":"s","e":"\\u00e9"}]}';
  assertEquals(
    decode(dropper.drop(encode(line))),
    '{"n": 9007199254740993, "f":2.0,"in":[{"e":"\\u00e9"}]}',
  );
});

Deno.test("a path is dropped in any letter case, from any depth, and through arrays", () => {
  const random = seeded(3);
  const without = (value, path) =>
    Array.isArray(value)
      ? value.map((item) => without(item, path))
      : typeof value !== "object" || value === null
      ? value
      : Object.fromEntries(
        Object.entries(value).map(([name, inner]) => [name, inner, `${path}.${name}`])
          .filter(([, , at]) => !/\.(a\.x|é)$/.test(at))
          .map(([name, inner, at]) => [name, without(inner, at)]),
      );
  const paths = new MemberDropper(scanner, ["A.X", "É"]);
  for (let round = 0; round < 20_000; round++) {
    const text = randomJson(random);
    assertEquals(JSON.parse(decode(paths.drop(encode(text)))), without(JSON.parse(text), ""), text);
  }
  assertEquals(decode(paths.drop(encode('{"a.x":1,"ba":{"x":2},"x":3}'))), '{"ba":{"x":2},"x":3}');
});

Deno.test("a field is a path, and a member whose own name has the dots comes first", () => {
  for (
    const [json, expected] of [
      ['{"a":{"b":{"c":1}}}', "1"],
      ['{"a":{"b":{"c":1}},"a.b.c":2}', "2"],
      ['{"a.b":{"d":1},"a":{"b.c":3}}', "3"],
      ['{"a":[{"b":{"c":1}}]}', null],
      ['{"A":{"b":{"c":1}},"a":"b"}', null],
    ]
  ) {
    const found = new Field("a.b.c").find(scanner, encode(json));
    assertEquals(found && decode(found), expected, json);
  }
});
