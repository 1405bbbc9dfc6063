/** What a route remembers of how it reads. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, recover, send } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { exists, lines, record, records, scenario } from "../../support/sandbox.ts";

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
  await expectPass(box.spool, [], ["not_deleted"], deleter);
  assertEquals(files.map(exists), [false, true, false]);
  await expectPass(box.spool, [], ["retargeted"], { ...logs, retarget: true });
  await expectPass(box.spool, [], [], deleter);
  assert(!files.some(exists));
});

for (const [slip, include] of [["no", undefined], ["a mistyped", ["*.logs"]]]) {
  scenario(`a pass with ${slip} --include lets no other route delete unread files`, async (box) => {
    const logs = { include: ["*.log"], from: "start" };
    const deleter = { ...logs, route: "other", deleteFinishedSeconds: 0 };
    await collect(box.spool, logs);
    box.write("a.log", lines(0, 1));
    box.age("a.log", 60);
    await send(box.spool, record(1));
    await expectPass(box.spool, records(1, 2), [], { include });
    const { problems } = await expectPass(box.spool, records(0, 2), ["not_deleted"], deleter);
    assertStringIncludes(problems[0].message, "Drain it with --include '*.log'");
    await expectPass(box.spool, records(0, 1), [], logs);
    await expectPass(box.spool, [], [], deleter);
    assert(!exists(box.at("a.log")));
  });
}

for (const why of ["refused as another destination", "busy"]) {
  scenario(`a pass that is ${why} lets no other route delete its files`, async (box) => {
    const logs = { include: ["*.log"], from: "start" };
    box.write("a.jsonl", lines(0, 1));
    box.write("b.log", lines(1, 2));
    box.age("b.log", 60);
    if (why === "busy") {
      const to = async () => assertEquals((await collect(box.spool, logs)).status, "busy");
      assertEquals((await drain(box.spool, { to })).delivered, 1);
    } else {
      await collect(box.spool);
      await assertRejects(() => drain(box.spool, { ...logs, to: ["true"] }), Error, "--retarget");
    }
    await collect(box.spool, { ...logs, route: "other", deleteFinishedSeconds: 0 });
    await expectPass(box.spool, records(1, 2), [], logs);
  });
}

scenario("a route whose settings were lost keeps every file that it has not read", async (box) => {
  const logs = { include: ["*.log"], from: "start" };
  await collect(box.spool, logs);
  box.write(".spoolbox/routes/default/route.json", "damage");
  await recover(box.spool, { acceptDamage: true });
  box.write("a.log", lines(0, 1));
  box.age("a.log", 60);
  await collect(box.spool, { ...logs, route: "other", deleteFinishedSeconds: 0 });
  await expectPass(box.spool, records(0, 1), [], logs);
});

scenario("an idle pass that forgets one dropped key stores what it adds", async (box) => {
  await collect(box.spool, { dropKeys: ["a"] });
  await collect(box.spool, { dropKeys: ["b"], idField: "n" });
  box.write("a.jsonl", '{"n":0,"a":1,"b":2}\n');
  await assertRejects(() => collect(box.spool, { dropKeys: ["a"] }), Error, "--drop-key b");
  await assertRejects(() => collect(box.spool, { dropKeys: ["b"] }), Error, "--drop-key a");
  await assertRejects(() => collect(box.spool, { dropKeys: ["a", "b"] }), Error, "--id-field n");
  await expectPass(box.spool, records(0, 1), [], { dropKeys: ["a", "b"], idField: "n" });
});
