import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { claim, inspect, send } from "../../../../mod.ts";
import { JsonScanner } from "../../../../src/core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../../../../src/core/base/limits.ts";
import { encode } from "../../../../src/core/base/text.ts";
import { whereStage } from "../../../../src/core/records/stages/where.ts";
import { collect, expectPass } from "../../../support/collect.ts";
import { exists, lines, reasons, records, scenario } from "../../../support/sandbox.ts";

const stageOf = (text) => whereStage(new JsonScanner(DEFAULT_READ_LIMITS), [text], new Map());
const holds = (text, json) => stageOf(text)({ written: encode(json) }) === "keep";

/** A condition on `a`, the values that it keeps, and those that it skips. "" is a missing field. */
const VALUES = [
  ["a=40", ["40", "40.0", "4e1", '"40"', "[1,40]"], [
    "41",
    '"040"',
    '"40 "',
    "null",
    "",
    "[]",
    "{}",
  ]],
  ["a != 40", ["41", '"x"', "null", "", "[1]"], ["40", '"40"', "[ 1 , 40 ]"]],
  ["a>=40", ["40", "100", '"100"', "1e400"], [
    "39.999999999999999999",
    '"warn"',
    "true",
    "-50",
    "",
  ]],
  ["a>40", ["41", "40.000000000000000001"], ["40", "5"]],
  ["a<-1.5", ["-2", "-1.50000000000000000001"], ["-1.5", "0", "null", ""]],
  ["a<=0", ["0", "-0", "-1e-999"], ["1e-999", "1"]],
  ["a=9007199254740993", ["9007199254740993", '"9007199254740993"'], ["9007199254740992"]],
  ["a>9007199254740992", ["9007199254740993"], ["9007199254740992", "9.007199254740992e15"]],
  ["a= disk full ", ['"disk full"', '"disk\\u0020full"'], ['"Disk full"', '"disk full "']],
  ['a="1.10"', ['"1.10"', "1.10"], ['"1.1"', "1.1"]],
  ['a="x\\"é && y"', ['"x\\"é && y"', '"x\\"\\u00e9 && y"'], ['"x"']],
  ["a='c:\\d'", ['"c:\\\\d"'], ['"c:d"']],
  ['a=""', ['""'], ["null", ""]],
  ["a=true", ["true", '"true"'], ["false", "1", ""]],
  ["a=null", ["null", ""], ['"null"', "0", "[null]", "{}"]],
  ["a!=null", ["false", "{}", "[]"], ["null", ""]],
  ['a="null"', ['"null"'], ["null", ""]],
  ["a<=2027-01-31", ['"2027-01-31T23:59:59Z"', '"2026-12-01"'], ['"2027-02-01"', "1", '"0"', ""]],
  ["a>2027-01-31T08:00", ['"2027-01-31 08:01:00"'], ['"2027-01-31T07:59:00Z"']],
  ["a~^(warn|5\\d\\d)$", ['"warn"', "503", '["x","w\\u0061rn"]'], ['"warned"', '{"warn":1}', ""]],
  ['a~"/api/"', ['"\\/api\\/x"'], ['"api"']],
  ["a~null", ['"null"'], ["null", ""]],
];

Deno.test("each operator keeps and skips the right values", () => {
  for (const [text, kept, skipped] of VALUES) {
    for (const value of [...kept, ...skipped]) {
      const json = value === "" ? '{"b":{"a":40}}' : `{"b":"}\\\\", "a" : ${value} ,"c":[{}]}`;
      assertEquals(holds(text, json), kept.includes(value), `${text} on ${json}`);
    }
  }
});

Deno.test("a condition finds its field as other options do", () => {
  for (const json of ['{"a":{"b":1}}', '{"a.b":1,"a":{"b":2}}', '{"\\u0061":{"b":2,"b":1}}']) {
    assert(holds("a.b=1", json), json);
  }
  for (const json of ['{"a":[{"b":1}]}', '[{"a":{"b":1}}]', '{"A":{"b":1}}', '{"a.b":1,"a.b":2}']) {
    assert(!holds("a.b=1", json), json);
  }
});

Deno.test("a slip is refused with its place", () => {
  for (
    const [text, place, words] of [
      ["level", 6, "no operator"],
      ["=1", 1, "no field"],
      ["a=", 3, "no value"],
      ["a==1", 2, "Did you mean =?"],
      ["a => 1", 3, "Did you mean >=?"],
      ["a=~x", 2, "Did you mean ~?"],
      ["a!~x", 2, "without"],
      [".a=1", 1, "Did you mean a?"],
      ["a=1 && b=2", 5, "repeat --where"],
      ["a>1 and b<2", 4, "repeat --where"],
      ['a="x" || a="y"', 6, "repeat --where"],
      ["a~x && b=2", 5, "repeat --where"],
      ["a=warn|error", 7, "one condition"],
      ["a=/api/*", 8, "wildcard"],
      ['a="x', 3, "never closed"],
      ['a="c:\\d"', 3, "backslash"],
      ["level>=warn", 8, "has an order"],
      ['level>="warn"', 8, "has an order"],
      ["a~(x", 3, "Unterminated group"],
      ["a~[[:digit:]]", 3, "not a regular expression"],
      ["a~(?i)x", 3, "(?i:WORD)"],
      ["a~/x/i", 3, "no slashes"],
    ]
  ) {
    const error = assertThrows(() => stageOf(text), Error, `at character ${place}:`);
    assertStringIncludes(error.message, words);
    assertEquals(error.exitStatus, 2);
  }
});

scenario("a skipped record is counted once, and uses up no id and no budget", async (box) => {
  box.write("a.jsonl", '{"id":1,"n":0}\n' + lines(0, 3) + '{"id":1,"n":5}\n' + lines(6, 8));
  const options = { where: ["n>=5"], idField: "id", maxRecords: 2 };
  const dry = await collect(box.spool, { ...options, dryRun: true });
  assertEquals([dry.wouldSend, dry.skipped], [2, 4]);
  const first = await expectPass(box.spool, ['{"id":1,"n":5}', '{"n":6}'], [], options);
  assertEquals(first.skipped, 4);
  assertEquals((await expectPass(box.spool, records(7, 8), [], options)).skipped, undefined);
  box.append("a.jsonl", lines(0, 2) + lines(8, 9));
  const lease = await claim(box.spool, { ...options, ownerPid: Deno.pid });
  assertEquals([lease.skipped, lease.records.map(({ body }) => body)], [2, records(8, 9)]);
});

for (const [where, mend] of [["levl>=40", '{"levl":1}'], ["level>=40", '{"level":1}']]) {
  scenario(`no route deletes a file until ${where} has had something to judge`, async (box) => {
    const options = { where: [where], deleteFinishedSeconds: 0, from: "start" };
    const other = { route: "other", deleteFinishedSeconds: 0, from: "start" };
    const path = box.write("a.jsonl", '{"level":"error"}\n');
    box.age(path, 60);
    await send(box.spool, "{}");
    await box.sh("cp send-00000001.sbx send-00000002.sbx");
    const files = box.files(box.spool).filter((name) => /(jsonl|sbx)$/.test(name));
    assertEquals((await expectPass(box.spool, [], ["no_field"], options)).exitStatus, 1);
    assertEquals(reasons(await inspect(box.spool)), ["no_field"]);
    assertEquals(reasons(await collect(box.spool, other)), ["not_deleted"]);
    assertEquals(files.map(exists), [true, true, true]);
    const mended = { ...options, where: ["level=error"] };
    await assertRejects(() => collect(box.spool, mended), Error, "remove the route");

    box.write("b.jsonl", `${mend}\n`);
    await expectPass(box.spool, [], ["not_deleted"], options);
    assertEquals(files.map(exists), [false, false, true]);
  });
}

scenario("a field counts as had even in a record that an earlier condition skips", async (box) => {
  box.write("a.jsonl", '{"a":1,"b":1}\n{"a":2}\n');
  await expectPass(box.spool, [], [], { where: ["a=2", "b=1"] });
});

scenario(
  "the idle cache does not hide another --where, and a bad one makes no route",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    assertEquals((await box.run("drain", "--to", "-", "--where", "n==1")).code, 2);
    assert(!exists(box.route));
    assertEquals((await box.run("drain", "--to", "-", "--where", "n=1")).stdout, lines(1, 2));
    assertStringIncludes(box.read(`${box.route}/quiet.json`), "route.json");
    assertEquals((await box.run("drain", "--to", "-", "--where", "n=0")).code, 2);
  },
);
