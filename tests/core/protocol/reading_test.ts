/** What a route remembers of how it reads. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { collect, expectPass } from "../../support/collect.ts";
import { exists, lines, records, scenario } from "../../support/sandbox.ts";

const OPTIONS = { "--drop-key token": { dropKeys: ["token"] }, "--id-field n": { idField: "n" } };

for (const [flag, option] of Object.entries(OPTIONS)) {
  for (const isFirst of [true, false]) {
    scenario(`${flag} is kept by an idle ${isFirst ? "first" : "later"} pass`, async (box) => {
      if (!isFirst) box.write("a.jsonl", lines(0, 1));
      await collect(box.spool);
      await expectPass(box.spool, [], [], option);
      const before = box.snapshot();
      await expectPass(box.spool, [], [], option);
      await expectPass(box.spool, []);
      assertEquals(box.snapshot(), before);
      box.append("a.jsonl", lines(1, 2));
      await assertRejects(() => collect(box.spool), Error, `Pass ${flag}`);
      await expectPass(box.spool, records(1, 2), [], option);
    });
  }

  scenario(`--retarget says once that it has stopped ${flag}`, async (box) => {
    await expectPass(box.spool, [], [], option);
    await expectPass(box.spool, [], [], { ...option, retarget: true });
    const { problems, exitStatus } = await expectPass(box.spool, [], ["retargeted"], {
      retarget: true,
    });
    assertStringIncludes(problems[0].message, flag);
    assertEquals(exitStatus, 0);
    box.append("a.jsonl", lines(0, 1));
    await expectPass(box.spool, records(0, 1), [], { retarget: true });
  });
}

scenario("another route's --delete-finished goes by the patterns of idle passes", async (box) => {
  const logs = { include: ["*.log"] };
  const deleter = { route: "other", from: "start", include: ["*"], deleteFinishedSeconds: 0 };
  await collect(box.spool, { from: "start" });
  await collect(box.spool, logs);
  // This one may have forgotten the option, or may mean the default.
  await collect(box.spool);
  const files = ["a.log", "b.jsonl", "c.txt"].map((name, n) => box.write(name, lines(n, n + 1)));
  for (const path of files) box.age(path, 60);
  await expectPass(box.spool, records(0, 3), ["not_deleted"], deleter);
  assertEquals(files.map(exists), [true, true, false]);
  await expectPass(box.spool, records(0, 1), [], logs);
  await collect(box.spool, deleter);
  assert(!files.some(exists));
});
