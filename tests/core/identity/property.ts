/**
 * One seeded history of two logs: a writer, a rotator and a person at work on each, with passes in
 * between and in the middle. Each step is one system call of theirs.
 */
import { assertEquals } from "@std/assert";
import { errno } from "../../simulator/disk.ts";
import { seeded } from "../../support/random.ts";
import { Log } from "./property_log.ts";
import { World } from "./world.ts";

export async function runHistory(seed, trace = () => {}) {
  const random = seeded(seed);
  const world = new World({ hasBirths: random.chance(0.7) });
  const habits = {
    isTouchedByHand: random.chance(0.6),
    losesHistory: random.chance(0.2),
    repeats: random.chance(0.5),
    isRaced: false,
  };
  const logs = ["a.log", "b.log"].map((name) => new Log(world, random, name, habits, trace));
  let meddles = random.pick([0, 0, 0.02, 0.1]);
  let stepsLeft = 100;
  const fails = random.pick([0, 0, 0.3]);
  habits.isRaced = meddles > 0;
  world.meddle = (path) => {
    if (!random.chance(meddles) || stepsLeft-- <= 0) return;
    if (!path.includes(".log") || !random.chance(fails)) return random.pick(logs).step();
    trace(`EIO ${path}`);
    throw errno("EIO", path);
  };

  const seen = { sent: [], parked: [], gaps: new Set() };
  const pass = async (maxRecords) => {
    trace("pass starts");
    const read = await world.read({ maxRecords });
    seen.sent.push(...read.records.map(({ body }) => body));
    seen.parked.push(...read.badLines.map(({ body }) => body));
    for (const { path, reason } of read.problems) {
      if (reason === "gap") seen.gaps.add(`${/([ab])\.(log|bak)/.exec(path)?.[1]}.log`);
      else assertEquals(["rewritten", "read_error"].includes(reason) || reason, true);
    }
    for (const log of logs) log.afterPass(seen);
    trace(describe(world, read));
    return read;
  };

  for (let step = 0; step < 50; step++) {
    random.pick(logs).step();
    if (random.chance(0.35)) {
      await pass(random.pick([1, 3, undefined, undefined]));
    }
  }
  meddles = 0;
  for (const log of logs) log.finish();
  for (const waitMs of [0, 0, 400_000, 0]) {
    world.nowMs += waitMs;
    await pass();
  }
  for (const log of logs) log.check(seen);
}

function describe(world, { records, badLines, problems, cursor }) {
  const short = ({ body }) => body.replace(/,"x*"/, "");
  const files = [...world.names(), ...world.names("old")].map((name) =>
    `${name}#${world.node(name).inode}=${world.bytes(name).length}`
  );
  const entries = cursor.files.map(({ name, id, offset, size, compare, copyOf }) =>
    `${name}#${parseInt(id)}@${offset}/${size}${compare ? ` ${compare}` : ""}${
      copyOf ? " copy" : ""
    }`
  );
  return [
    `  files   ${files.join(" ")}`,
    `  entries ${entries.join(", ")}`,
    `  sent ${records.map(short)}; parked ${badLines.map(short)}; ${problems.map((p) => p.reason)}`,
  ].join("\n");
}

/** `deno task histories [COUNT] [SEED]`. A count of 1 replays a seed step by step. */
if (import.meta.main) {
  const [count = 1000, first = 0] = Deno.args.map(Number);
  let failures = 0;
  for (let seed = first; seed < first + count; seed++) {
    // zlib frees its streams only when the event loop turns.
    if (seed % 50 === 0) await new Promise((resolve) => setTimeout(resolve));
    await runHistory(seed, count === 1 ? console.log : undefined).catch((error) => {
      failures++;
      console.log(`seed ${seed}: ${count === 1 ? error.stack : error.message.slice(0, 150)}`);
    });
  }
  console.log(`${count - failures} of ${count} histories held`);
  Deno.exit(failures > 0 ? 1 : 0);
}
