/** Text repeats itself more than JSON does, so its lines prove less. */
import { assertEquals } from "@std/assert";
import { collect } from "../../support/collect.ts";
import { act } from "../../support/rotation.ts";
import { range, scenario, sleep } from "../../support/sandbox.ts";

const text = (count, line) => range(0, count).map((n) => `${line(n)}\n`).join("");
const STEPS = text(10, (n) => `step ${n} ok`);

async function pass(box) {
  const { got, parked } = await collect(box.spool, { include: ["*.log"], input: "text" });
  return [got.length, parked];
}

for (const rotation of ["mv a.log a.log.N", "cp a.log a.log.N; truncate a.log"]) {
  scenario(`a job's ten lines arrive each day, with ${rotation}`, async (box) => {
    for (const day of [3, 2, 1]) {
      await sleep(25);
      box.write("a.log", STEPS, { append: true, mode: 0o600 });
      assertEquals(await pass(box), [10, 0]);
      for (const step of rotation.split("; ")) act(box, step.replace("N", day));
      assertEquals(await pass(box), [0, 0]);
    }
  });
}

const timed = (day) => text(40, (n) => `2027-01-0${day} 10:00:${10 + n} GET /`);
for (
  const [name, run, lines] of [
    ["a banner and a trace", (day) => `Listening\n${timed(day)}Traceback\n  at a\nKeyError\n`, 44],
    ["an opening, with no times", (day) => STEPS + text(100, (n) => `job ${day}.${n}`), 110],
  ]
) {
  scenario(`a restart with > that repeats ${name} is a new log`, async (box) => {
    for (const day of [1, 2]) {
      box.write("a.log", run(day));
      assertEquals(await pass(box), [lines, 0]);
    }
  });
}

scenario("an edit of text is not sent again, with times or without", async (box) => {
  box.write("a.log", timed(1));
  box.write("b.log", STEPS + STEPS.replaceAll("ok", "done"));
  box.write("c.log", `${STEPS}done at 10:00:00\n`);
  assertEquals(await pass(box), [71, 0]);
  await box.sh("sed -i 3d a.log b.log; sed -i s/10:00/11:00/ c.log");
  // The one line of c.log that could prove anything has changed, so the others are in doubt.
  assertEquals(await pass(box), [1, 10]);
});

for (
  const [name, line] of [["no time", (n) => `row ${n}`], [
    "an epoch",
    (n) => `${1799058600 + n}.1 GET`,
  ]]
) {
  scenario(
    `text with ${name} goes once when it is copied as it grows, and its last line is edited`,
    async (box) => {
      for (const round of [0, 1, 2]) {
        box.write("a.log", text(10, (n) => line(10 * round + n)), { append: true, mode: 0o600 });
        if (round < 2) await box.sh(`cp a.log a.log-2027010${round + 1}`);
        await sleep(25);
        box.write("a.log", `${line(100 + round)}\n`, { append: true });
        assertEquals(await pass(box), [11, 0]);
      }
      await box.sh("sed -i '$s/$/ mended/' a.log");
      assertEquals(await pass(box), [1, 0]);
    },
  );
}
