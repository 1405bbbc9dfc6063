/** A slip in an option for records, or a call that is refused, loses and leaks nothing. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { claim, drain, inspect, inspectParked, recover, resolve } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { exists, reasons, scenario } from "../../support/sandbox.ts";

const PAID = '{"id":"a","level":50,"msg":"paid"}';
const DELETING = { deleteFinishedSeconds: 0 };
const NOW = { ignoreBackoff: true };
const old = (box, name, ...lines) => box.age(box.write(name, `${lines.join("\n")}\n`), 60);
const parkedOf = async (box) =>
  (await inspectParked(box.spool)).records.map(({ reason, body }) => [reason, body]);
const hold = (box, options) => drain(box.spool, { ...options, to: () => "unavailable" });
const restoring = async (box, meanwhile) => {
  await box.sh("cp -a .spoolbox ../backup");
  await meanwhile();
  await box.sh("rm -r .spoolbox; mv ../backup .spoolbox");
};

for (
  const slip of [
    { keepKeys: ["mgs"] },
    { keepKeys: ["req.ulr"] },
    { where: ["level=error"] },
    { where: ["level~^(warn|error)$"] },
    { where: ["priority=err"] },
    { where: ["msg=40"] },
  ]
) {
  scenario(
    `${JSON.stringify(slip)} sends and deletes nothing, and each pass says so`,
    async (box) => {
      old(box, "a.jsonl", '{"level":50,"priority":"3","msg":"paid","req":{"url":1}}');
      for (const _ of ["reads", "is idle"]) {
        const { problems } = await expectPass(box.spool, [], ["no_field"], {
          ...slip,
          ...DELETING,
        });
        assertStringIncludes(problems[0].message, "goes again");
      }
      assert(exists(box.at("a.jsonl")));
    },
  );
}

scenario("once a kept field was seen, a record without one is skipped", async (box) => {
  old(box, "a.jsonl", "a line of text", PAID);
  const options = { input: "text", keepKeys: ["msg"], ...DELETING };
  assertEquals((await expectPass(box.spool, ['{"msg":"paid"}'], [], options)).skipped, 1);
  assert(!exists(box.at("a.jsonl")));
});

scenario(
  "a waiting record that a slip would empty parks whole, and can be retried",
  async (box) => {
    old(box, "a.jsonl", PAID);
    await hold(box);
    assertEquals((await collect(box.spool, { ...NOW, keepKeys: ["mgs"] })).got, []);
    assertEquals(await parkedOf(box), [["no_field", PAID]]);
    await resolve(box.spool, { all: true, as: "retry" });
    const mended = await collect(box.spool, { ...NOW, keepKeys: ["msg"], retarget: true });
    assertEquals(mended.got, ['{"msg":"paid"}']);
  },
);

scenario("no_field names --add, and asks for no removal if nothing was skipped", async (box) => {
  old(box, "a.jsonl", '{"n":1}');
  const { problems } = await collect(box.spool, { where: ["host!=b"], add: ["host=a"] });
  assertEquals(["--add", "--remove"].map((word) => problems[0].message.includes(word)), [
    true,
    false,
  ]);
});

scenario("a refused call changes no waiting record", async (box) => {
  old(box, "a.jsonl", PAID);
  const first = { where: ["level>=40"], idField: "id", ...NOW };
  await hold(box, first);
  const keepKeys = ["id"];
  for (
    const call of [
      () => collect(box.spool, { ...first, where: ["level>=30"], keepKeys }),
      () => collect(box.spool, { ...first, where: ["level>=30"] }),
      () => collect(box.spool, { ...first, where: undefined, keepKeys }),
      () => claim(box.spool, { ownerPid: Deno.pid, idField: "id", where: ["n=1"], keepKeys }),
      () => recover(box.spool, { keepKeys: ["msg"] }),
      () => recover(box.spool, { dropKeys: ["id"] }),
    ]
  ) assertEquals((await assertRejects(call)).exitStatus, 2);
  await expectPass(box.spool, [PAID], [], first);
});

for (const mistake of [{ keepKeys: ["msg", "id"] }, { where: ["a==1"] }, { add: ["a"] }]) {
  scenario(`a pass refused for ${JSON.stringify(mistake)} stores its --include`, async (box) => {
    old(box, "a.jsonl", PAID);
    await hold(box, { keepKeys: ["msg"] });
    old(box, "x.log", PAID);
    const include = ["*.jsonl", "*.log"];
    await assertRejects(() => collect(box.spool, { include, ...mistake }));
    await collect(box.spool, { include, route: "b", from: "start", ...DELETING });
    assert(exists(box.at("x.log")));
  });
}

scenario("a restored state reads with the options that recover is given", async (box) => {
  await collect(box.spool, { from: "start" });
  await restoring(box, () => old(box, "a.jsonl", PAID, '{"level":1,"msg":"x"}', "text", " more"));
  await recover(box.spool, {
    stateWas: "restored",
    keepKeys: ["msg", "message"],
    add: ["h=x"],
    where: ["level!=1"],
    input: "text",
    multiline: "^ ",
  });
  assertEquals(await parkedOf(box), [
    ["ambiguous", '{"msg":"paid","h":"x"}'],
    ["ambiguous", '{"message":"text\\n more","h":"x"}'],
  ]);
});

scenario("after a restore, a bad line may have been replaced already", async (box) => {
  old(box, "a.jsonl", PAID, '{"n":2,}');
  await collect(box.spool);
  await restoring(box, () => old(box, "b.jsonl", '{"n":1}', '{"n":3,}'));
  await recover(box.spool, { stateWas: "restored" });
  const { records } = await inspectParked(box.spool, { reason: "invalid" });
  assertEquals(records.length, 2);
  for (const { key } of records) {
    await assertRejects(
      () => resolve(box.spool, { keys: [key], replace: "{}" }),
      Error,
      "--new-key",
    );
  }
});

for (const lostBy of ["repair", "bare repair", "restore"]) {
  scenario(`no_field still keeps a file after a ${lostBy}`, async (box) => {
    const slip = { where: ["levle>=40"] };
    await collect(box.spool, slip);
    const skip = () => (old(box, "a.jsonl", PAID), collect(box.spool, slip));
    if (lostBy === "restore") {
      await restoring(box, skip);
      await recover(box.spool, { stateWas: "restored" });
    } else {
      await skip();
      box.write(`${box.route}/route.json`, "");
      await recover(box.spool, { acceptDamage: true, ...lostBy === "repair" ? slip : {} });
    }
    await collect(box.spool, { route: "b", from: "start", ...DELETING });
    await expectPass(box.spool, [], ["no_field"], { ...slip, ...DELETING });
    assertEquals(reasons(await inspect(box.spool, { route: "default" })), ["no_field"]);
    assert(exists(box.at("a.jsonl")));
  });
}

scenario("waiting text that holds a key which is dropped later is not sent", async (box) => {
  old(box, "a.jsonl", 'INFO {"token":"SEC1"}', "harmless");
  await hold(box, { input: "text" });
  const options = { input: "text", dropKeys: ["token"], ...NOW };
  await expectPass(box.spool, ['{"message":"harmless"}'], ["invalid"], options);
});
