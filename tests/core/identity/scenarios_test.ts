import { assert, assertEquals } from "@std/assert";
import { SCENARIOS } from "./scenarios.ts";
import { play } from "./script.ts";
import { World } from "./world.ts";

for (const [name, script] of Object.entries(SCENARIOS)) Deno.test(name, () => play(script));

Deno.test("among lines that are remembered only in blocks, an edit parks and repeats nothing", async () => {
  const old = Array.from({ length: 7000 }, (_, n) => n % 10 === 9 ? '["beat"]' : `[${n}]`);
  const edits = {
    trimmed: old.slice(3000),
    "changed at the same length": old.with(3001, "[9999]"),
    "turned round": [...old.slice(3500), ...old.slice(0, 3500)],
  };
  for (const [name, lines] of Object.entries(edits)) {
    const world = new World();
    world.append("a.log", old.join("\n") + "\n");
    await world.read();
    world.nowMs += 1000;
    world.save("a.log", lines.join("\n") + "\n");
    const { records, badLines } = await world.read();
    assertEquals([name, records.length, badLines.length > 0], [name, 0, true]);
    if (lines.includes("[9999]")) assert(badLines.some(({ body }) => body === "[9999]"));
  }
});

Deno.test("a parked value of several lines is one line to the memory", async () => {
  const world = new World();
  world.append("a.log", '[1]\n[\n{"a":1}\n]\n[2]\n');
  assertEquals((await world.read()).badLines.length, 1);
  world.nowMs += 1000;
  world.append("a.log", "");
  const touched = await world.read();
  assertEquals([touched.badLines, touched.problems], [[], []]);
  world.save("a.log", '[1]\n{"a":1}\n[2]\n');
  assertEquals((await world.read()).records.map(({ body }) => body), ['{"a":1}']);
});

Deno.test("many logs that open alike each keep their own entry", async () => {
  const world = new World();
  const names = Array.from({ length: 30 }, (_, n) => `job${n}x.log`);
  const opening = Array.from({ length: 200 }, (_, n) => `["step",${n}]\n`).join("");
  for (const name of names) world.append(name, `${opening}["${name}"]\n`);
  await world.read();
  world.nowMs += 1000;
  for (const name of names) {
    world.append(name, `["${name}","end"]\n`);
    world.append(`old/${name}.1.gz`, world.zipped(name));
    world.remove(name);
  }
  const { records } = await world.read();
  assertEquals(records.map(({ body }) => body).sort(), names.map((n) => `["${n}","end"]`).sort());
});
