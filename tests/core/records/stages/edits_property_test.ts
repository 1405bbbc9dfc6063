/** The edits on bytes, against the same edits on parsed values. */
import { assertEquals } from "@std/assert";
import { ByteWriter } from "../../../../src/core/base/json/byte_writer.ts";
import { MemberKeeper } from "../../../../src/core/base/json/keeper.ts";
import { decode, encode } from "../../../../src/core/base/text.ts";
import { Splicer } from "../../../../src/core/records/stages/splicer.ts";
import { seeded } from "../../../support/random.ts";

const isObject = (value) => value?.constructor === Object;

function someJson(random, depth = 0) {
  const space = () => random.pick(["", "", " ", "\t "]);
  const join = (items) => items.map((item) => space() + item + space()).join(",") || space();
  const kind = depth === 0 ? 0 : random.int(depth > 3 ? 2 : 5) + (depth > 3 ? 3 : 0);
  if (kind > 2) return random.pick(["1e5", "null", '"}\\\\"', '"\\"],{"', '"é"', "-0.5"]);
  const inner = () => someJson(random, depth + 1);
  if (kind === 2) return `[${join(Array.from({ length: random.int(3) }, inner))}]`;
  const names = [random.pick(["a", "\\u0061"]), "b", "c"].filter(() => random.chance(0.6));
  return `{${join(names.map((name) => `"${name}"${space()}:${space()}${inner()}`))}}`;
}

function kept(value, paths) {
  if (paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((v) => kept(v, paths)).filter((v) => v !== undefined);
  if (!isObject(value) || paths.length === 0) return undefined;
  const below = (name) => paths.filter(([first]) => first === name).map((path) => path.slice(1));
  return Object.fromEntries(
    Object.keys(value).filter((name) => below(name).length > 0)
      .map((name) => [name, kept(value[name], below(name))]).filter(([, v]) => v !== undefined),
  );
}

function add(value, [name, ...rest], leaf) {
  if (!isObject(value)) return;
  if (!(name in value)) value[name] = rest.length > 0 ? {} : leaf;
  if (rest.length > 0) add(value[name], rest, leaf);
}

Deno.test("keeping and adding on bytes give what they give on values", () => {
  const random = seeded(1);
  const out = new ByteWriter();
  for (let run = 0; run < 3000; run++) {
    const text = someJson(random);
    const fields = ["a.a.b", "b", "a.b", "c.a", "a.a.c", "c.b.a", "a.c.a"]
      .filter(() => random.chance(0.5));
    const paths = fields.map((field) => field.split("."));
    const bytes = encode(text);
    const shorter = JSON.parse(decode(new MemberKeeper(fields).keep(bytes)));
    assertEquals(shorter, kept(JSON.parse(text), paths) ?? {}, `${fields} of ${text}`);

    out.length = 0;
    new Splicer(fields).splice(bytes, 0, bytes.length, out, (i) => out.putNumber(i));
    const expected = JSON.parse(text);
    paths.forEach((path, i) => add(expected, path, i));
    assertEquals(JSON.parse(decode(out.written())), expected, `${fields} to ${text}`);
  }
});
