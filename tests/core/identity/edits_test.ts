/** Real editors on real files, and the memory of lines that tells what was read. */
import { assert, assertEquals } from "@std/assert";
import { drain, host, inspectParked, readSpool } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { lines, reasons, record, records, scenario } from "../../support/sandbox.ts";

/** A pass of the program, as cron sees it. */
async function tick(box, ...flags) {
  const { code, stdout, stderr } = await box.run("drain", "--to", "-", ...flags);
  return { code, stdout, saysRewritten: stderr.includes("--on-rewrite new") };
}

const QUIET = { code: 0, stdout: "", saysRewritten: false };

for (const count of [3, 100]) {
  scenario(
    `sed -i on a parked line among ${count} sends it alone, and says so once`,
    async (box) => {
      box.write("a.jsonl", `${lines(0, 1)}{"n":1\n${lines(2, count)}`);
      assertEquals(await tick(box), { ...QUIET, code: 1, stdout: lines(0, 1) + lines(2, count) });
      await box.sh("sed -i 's/:1$/:1}/' a.jsonl");
      assertEquals(await tick(box), { code: 0, stdout: lines(1, 2), saysRewritten: true });
      assertEquals(await tick(box), QUIET);
      box.append("a.jsonl", lines(count, count + 1));
      assertEquals(await tick(box), { ...QUIET, stdout: lines(count, count + 1) });
    },
  );
}

scenario("sed -i on a rejected record in a short file sends it alone", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await drain(box.spool, { to: ({ body }) => body === record(1) ? "rejected" : "delivered" });
  await box.sh("sed -i 's/:1}/:11}/' a.jsonl");
  assertEquals((await expectPass(box.spool, [record(11)], ["rewritten"])).exitStatus, 0);
  await expectPass(box.spool, []);
});

scenario(
  "the control: on a delivered record in a short file, the shared lines park",
  async (box) => {
    box.write("a.jsonl", lines(0, 3));
    await expectPass(box.spool, records(0, 3));
    await box.sh("sed -i 's/:1}/:11}/' a.jsonl");
    await expectPass(box.spool, [record(11)], ["ambiguous", "ambiguous"]);
  },
);

scenario("--on-rewrite new is remembered, until a pass says compare", async (box) => {
  const exportAgain = (to) => {
    box.write("next", lines(0, to));
    box.rename("next", "a.jsonl");
  };
  exportAgain(20);
  assertEquals(await tick(box, "--on-rewrite", "new"), { ...QUIET, stdout: lines(0, 20) });
  exportAgain(21);
  assertEquals(await tick(box), { ...QUIET, stdout: lines(0, 21) });
  exportAgain(22);
  assertEquals(await tick(box, "--on-rewrite", "compare"), { ...QUIET, stdout: lines(21, 22) });
});

scenario("an edit among lines past the memory's bound parks the lines round it", async (box) => {
  box.write("a.jsonl", lines(0, 10_000));
  const first = await readSpool(host, box.spool, null);
  assertEquals(first.records.length, 10_000);
  assert(JSON.stringify(first.cursor).length < 64 * 1024);

  // Record 9,900 is among the newest, which are remembered one by one.
  await box.sh("sed -i 's/:1000}/:-1000}/; s/:9900}/:-9900}/' a.jsonl");
  box.append("a.jsonl", lines(10_000, 10_001));
  const second = await readSpool(host, box.spool, first.cursor);
  assertEquals(second.records.map(({ body }) => body), [record(-9900), record(10_000)]);
  const { ambiguous, ...others } = second.counts;
  assert(ambiguous > 1 && ambiguous < 2000, `${ambiguous} lines are parked`);
  assertEquals([others, reasons(second)], [{}, ["rewritten"]]);
  assert(second.badLines.some(({ body }) => body === record(-1000)));
  const third = await readSpool(host, box.spool, second.cursor);
  assertEquals([third.records, third.badLines, third.problems], [[], [], []]);
});

const DAMAGE = {
  "missing": (path) => Deno.removeSync(path),
  "cut short": (path) => Deno.truncateSync(path, 100),
  "changed": (path) => Deno.writeFileSync(path, Deno.readFileSync(path).reverse()),
};

for (const [how, damage] of Object.entries(DAMAGE)) {
  const start = async (box) => {
    box.write("a.jsonl", lines(0, 200));
    await expectPass(box.spool, records(0, 200));
    const [path, ...others] = box.files(`${box.route}/lines`);
    assertEquals(others, []);
    damage(path);
  };

  scenario(`a log that only grows goes on, with its file in lines/ ${how}`, async (box) => {
    await start(box);
    box.append("a.jsonl", lines(200, 300));
    await expectPass(box.spool, records(200, 300));
    await expectPass(box.spool, []);
  });

  for (const [total, edit] of [[200, "$d"], [300, "$d"], [300, "1d"]]) {
    scenario(
      `sed ${edit} sends none of ${total} lines again, with their file in lines/ ${how}`,
      async (box) => {
        await start(box);
        box.append("a.jsonl", lines(200, total));
        await expectPass(box.spool, records(200, total));
        await box.sh(`sed -i '${edit}' a.jsonl`);
        box.append("a.jsonl", lines(300, 301));
        const { got } = await collect(box.spool);
        const parked = (await inspectParked(box.spool, { maxBytes: 1e6 })).records;
        assertEquals(got.filter((body) => body !== record(300)), []);
        assert([...got, ...parked.map(({ body }) => body)].includes(record(300)));
      },
    );
  }
}
