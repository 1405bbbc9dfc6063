/** Text repeats itself more than JSON does, so its lines prove less. */
import { assert, assertEquals } from "@std/assert";
import { collect } from "../../support/collect.ts";
import { seeded } from "../../support/random.ts";
import { act } from "../../support/rotation.ts";
import { range, scenario, sleep } from "../../support/sandbox.ts";
import { World } from "./world.ts";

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
        // The first time, a job that has printed the same lines again would look no different.
        assertEquals(await pass(box), [11, round === 0 && name === "no time" ? 10 : 0]);
      }
      await box.sh("sed -i '$s/$/ mended/' a.log");
      assertEquals(await pass(box), [1, 0]);
    },
  );
}

for (const mode of ["copy", "copytruncate"]) {
  scenario(`logrotate's ${mode} and a longer log with no times: none is lost or sent twice`, [
    "logrotate",
  ], async (box) => {
    const log = box.write("a.log", STEPS);
    const config = box.write("../logrotate.conf", `${log} {\nrotate 9\n${mode}\n}\n`);
    assertEquals(await pass(box), [10, 0]);
    await box.must(["logrotate", "-f", "-s", "logrotate.state", config]);
    box.append("a.log", `${mode === "copy" ? "" : STEPS}one more\n`);
    assertEquals([await pass(box), await pass(box)], [[1, 10], [0, 0]]);
  });
}

Deno.test("however a log with no times is copied, each line is sent once, and one copy at most parks", async () => {
  for (const seed of range(0, 40)) {
    const random = seeded(seed);
    const world = new World({ hasBirths: random.chance(0.7) });
    world.options.input = "text";
    const [sent, parked, copies] = [[], [], []];
    const [kept, budget] = random.pick([[1], [9], [9, 3]]);
    let count = 0;
    const write = (more) => world.append("a.log", text(more, () => `row ${count++}`));
    const read = async (maxRecords) => {
      const { records, badLines, problems } = await world.read({ maxRecords });
      assertEquals([seed, problems], [seed, []]);
      sent.push(...records.map(({ body }) => Number(/row (\d+)/.exec(body)[1])));
      parked.push(...badLines.map(({ body }) => body));
    };
    write(random.pick([1, 10, 200]));
    for (const day of range(10, 18)) {
      const name = `a.log-202701${day}`;
      const steps = [
        () => random.chance(0.5) && read(budget),
        () => (world.overwrite(name, world.bytes("a.log")), copies.push(name)),
        () => random.chance(0.2) && read(),
        () => {
          if (!random.chance(0.3)) return;
          world.overwrite(`${name}.gz`, world.zipped(name));
          world.copyMtime(name, `${name}.gz`);
          world.remove(copies.pop());
          copies.push(`${name}.gz`);
        },
        () => copies.length > kept && world.remove(copies.shift()),
        () => write(random.pick([1, 10])),
        () => random.chance(0.5) && read(),
      ];
      for (const step of steps) {
        world.nowMs += 1000;
        await step();
      }
    }
    await read();
    assertEquals([seed, sent], [seed, range(0, count)]);
    assert(new Set(parked).size === parked.length, `seed ${seed}`);
  }
});
