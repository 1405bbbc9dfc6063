/** Every file that could hold records is read, or named. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { readSpool } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { withStats } from "../../support/rotation.ts";
import { lines, range, reasons, records, scenario } from "../../support/sandbox.ts";

scenario("files that are only in subdirectories are named, and then read", async (box) => {
  box.write("run1/a.jsonl", lines(0, 2));
  const { problems, exitStatus } = await expectPass(box.spool, [], ["no_match"]);
  assertStringIncludes(problems[0].message, "run1/a.jsonl");
  assertEquals(exitStatus, 1);
  await expectPass(box.spool, records(0, 2), [], { include: ["*/*.jsonl"] });
});

for (
  const [pattern, expected] of [
    ["**.jsonl", records(0, 4)],
    ["**/*.jsonl", records(0, 4)],
    ["{a/x.jsonl,b/y.jsonl}", records(0, 2)],
    ["{a,c/d}/*.jsonl", [...records(0, 1), ...records(2, 3)]],
  ]
) {
  scenario(`--include '${pattern}' reads what it names`, async (box) => {
    ["a/x.jsonl", "b/y.jsonl", "c/d/z.jsonl", "top.jsonl", "a/x.txt"]
      .forEach((name, n) => box.write(name, lines(n, n + 1)));
    const { got, problems } = await collect(box.spool, { include: [pattern] });
    assertEquals([got.sort(), problems], [expected, []]);
  });
}

scenario("a directory whose name is not UTF-8 is named, and stops no other", async (box) => {
  box.write("good/a.jsonl", lines(0, 1));
  box.write("bad/a.jsonl", lines(1, 2));
  const options = { include: ["*/*.jsonl"] };
  await box.sh(`mv bad "$(printf 'caf\\351')"`);
  const { problems } = await expectPass(box.spool, records(0, 1), ["unreadable"], options);
  assertStringIncludes(problems[0].path, "/caf");
  assertStringIncludes(problems[0].message, "not UTF-8");
  await box.sh("mv caf* café");
  await expectPass(box.spool, records(1, 2), [], options);
});

scenario("files whose inodes round to one id are each read once", async (box) => {
  const seams = withStats(box, (stat) => ({ ...stat, id: `${2 ** 60}:1`, birthMs: 1, links: 1 }));
  let cursor = null;
  for (const from of [0, 20]) {
    for (const n of range(0, 20)) box.append(`job-${n}.jsonl`, lines(from + n, from + n + 1));
    const read = await readSpool(seams, box.spool, cursor);
    assertEquals([read.records.map(({ body }) => body), read.problems], [
      records(from, from + 20),
      [],
    ]);
    cursor = read.cursor;
  }
  assertEquals((await readSpool(seams, box.spool, cursor)).records, []);
});

scenario("a current.log link to a file that is being read raises no alarm", async (box) => {
  const options = { include: ["*.log"] };
  for (const n of [1, 2]) {
    box.write(`app.${n}.log`, lines(n, n + 1));
    await box.sh(`ln -sf app.${n}.log current.log`);
    await expectPass(box.spool, records(n, n + 1), [], options);
  }
  await box.sh(`ln -sf ${box.write("../secret.log", lines(9, 10))} current.log`);
  await expectPass(box.spool, [], ["symlink"], options);
});

scenario("another user's log is refused, and read under --trust-user", ["root"], async (box) => {
  box.write("access.jsonl", lines(0, 2), { mode: 0o640 });
  await box.sh("chown nobody access.jsonl");
  const drain = (...flags) => box.json("drain", "--to", `file:${box.path}/out`, ...flags);
  for (const refused of [await drain(), await drain("--trust-user", "daemon")]) {
    assertEquals([refused.code, refused.delivered, reasons(refused)], [1, 0, ["foreign_owner"]]);
    assertStringIncludes(refused.problems[0].message, "--trust-user nobody");
  }
  assertEquals((await drain("--trust-user", "no-such-user")).code, 2);
  assertEquals([(await drain("--trust-user", "nobody")).code, box.read("../out")], [
    0,
    lines(0, 2),
  ]);
  assertEquals((await box.json("inspect")).problems, []);
});
