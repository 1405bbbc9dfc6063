/** Files that the real compressors have written. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { inspect } from "../../../mod.ts";
import { expectPass } from "../../support/collect.ts";
import { lines, reasons, records, scenario } from "../../support/sandbox.ts";

/** Leaves records 20 to 3,000 unread, in a.jsonl.1. */
async function rotateUnread(box, pass = () => expectPass(box.spool, records(0, 20))) {
  box.write("a.jsonl", lines(0, 20));
  await pass();
  box.append("a.jsonl", lines(20, 3000));
  box.rename("a.jsonl", "a.jsonl.1");
}

for (const [program, suffix] of [["zstd", "zst"], ["xz", "xz"], ["bzip2", "bz2"]]) {
  const packed = `a.jsonl.1.${suffix}`;

  scenario(
    `the unread tail is read from ${program}'s file, to its last frame`,
    [program],
    async (box) => {
      await rotateUnread(box);
      // The frames end in mid-line.
      await box.sh(`split -b 10000 --filter=${program} a.jsonl.1 > ${packed}; rm a.jsonl.1`);
      box.write("a.jsonl", lines(3000, 3001));
      await expectPass(box.spool, records(20, 3001));
      await box.sh(`${program} -dk ${packed}`);
      await expectPass(box.spool, []);
    },
  );

  for (const hasOriginal of [true, false]) {
    const how = hasOriginal ? "beside its original" : "alone";
    scenario(`a half-written file of ${program}'s waits, ${how}`, [program], async (box) => {
      await rotateUnread(box);
      await box.sh(`split -b 10000 --filter=${program} a.jsonl.1 > ../whole`);
      const whole = Deno.readFileSync(box.at("../whole"));
      box.write(packed, whole.subarray(0, -20));
      if (!hasOriginal) Deno.removeSync(box.at("a.jsonl.1"));
      await expectPass(box.spool, hasOriginal ? records(20, 3000) : []);
      box.append(packed, whole.subarray(-20));
      if (hasOriginal) Deno.removeSync(box.at("a.jsonl.1"));
      await expectPass(box.spool, hasOriginal ? [] : records(20, 3000));
      assertEquals((await inspect(box.spool)).parked, 0);
    });
  }

  if (program === "zstd") continue;
  scenario(
    `without ${program} its file is named, and is read once it is there`,
    [program],
    async (box) => {
      const flags = ["--to", `file:${box.path}/out`];
      await rotateUnread(box, () => box.run("drain", ...flags));
      await box.sh(`${program} a.jsonl.1`);
      const without = await box.json("drain", ...flags, { env: { PATH: box.path } });
      assertEquals([without.code, without.parked, reasons(without)], [1, 0, ["compressed"]]);
      assertEquals(without.problems[0].path, box.at(packed));
      assertStringIncludes(without.problems[0].message, program);
      const report = await box.json("drain", ...flags);
      assertEquals([report.code, report.problems, box.read("../out")], [0, [], lines(0, 3000)]);
    },
  );
}
