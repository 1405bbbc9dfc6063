/** Joined records arrive whole and once, wherever the ticks and the rotations fall. */
import { assert, assertEquals } from "@std/assert";
import { decode, encode } from "../../../src/core/base/text.ts";
import { seeded } from "../../support/random.ts";
import { range } from "../../support/sandbox.ts";
import { World } from "../identity/world.ts";

const SEEDS = Deno.env.has("SPOOLBOX_FULL") ? 60 : 1;
const STREAMS = ["stdout", "stderr"];

/** A record's lines. Those after the first repeat, as a stack trace's do. */
function linesOf(random, name, isMultiline) {
  if (random.chance(0.2)) return [JSON.stringify({ name })];
  const more = range(0, isMultiline ? random.int(3) : 0)
    .flatMap(() => [...random.chance(0.3) ? [""] : [], random.pick(["\tat é", "  at b"])]);
  return [`${name} "é"`, ...more];
}

function wrap(input, { bytes, isPartial }, stream, time) {
  if (input === "text") return [...bytes, 0x0a];
  if (input === "cri") {
    return [...encode(`${time} ${stream} ${isPartial ? "P" : "F"} `), ...bytes, 0x0a];
  }
  const log = decode(bytes) + (isPartial ? "" : "\n");
  return [...encode(`${JSON.stringify({ log, stream, time })}\n`)];
}

/** The lines of a file, and the records that they hold. Only CRI keeps half a character. */
function history(random, input, isMultiline, count) {
  const queues = (input === "text" ? [0] : [0, 1]).map((stream) =>
    range(0, count).flatMap((n) => {
      const lines = linesOf(random, `r${stream}.${n}`, isMultiline);
      const parts = lines.flatMap((line) => {
        const bytes = encode(line);
        let cut = input === "text" || random.chance(0.5) ? 0 : random.int(bytes.length);
        if (input === "docker" && (bytes[cut] & 0xc0) === 0x80) cut--;
        const rest = { bytes: bytes.subarray(cut), isPartial: false };
        return cut === 0 ? [rest] : [{ bytes: bytes.subarray(0, cut), isPartial: true }, rest];
      });
      parts[0].record = lines[0][0] === "{" ? JSON.parse(lines[0]) : { message: lines.join("\n") };
      return parts;
    })
  );
  const [lines, records, started] = [[], [], []];
  while (queues.some(({ length }) => length > 0)) {
    const place = random.int(queues.length);
    const part = queues[place].shift();
    if (!part) continue;
    // Docker gives a line's parts the time of the first.
    const time = started[place] ?? `2027-01-04T10:30:00.${1000 + lines.length}Z`;
    started[place] = input === "docker" && part.isPartial ? time : undefined;
    const stream = STREAMS[place];
    if (part.record) records.push({ ...part.record, ...input !== "text" && { time, stream } });
    lines.push(new Uint8Array(wrap(input, part, stream, time)));
  }
  return { lines, records };
}

const ROTATIONS = [
  (world, name) => world.rename("0.log", name),
  (world, name) => {
    world.append(name, world.bytes("0.log"));
    world.truncate("0.log");
  },
  (world, name) => {
    // As kubelet does: the file that was rotated last time is compressed first.
    for (const old of world.names().filter((name) => /\d$/.test(name))) {
      world.append(`${old}.gz`, world.zipped(old));
      world.remove(old);
    }
    world.rename("0.log", name);
  },
];

/** Writes a history, with a tick after each `step()` bytes. */
async function play(seed, input, isMultiline, { count, step, tickMs = 1 }) {
  const random = seeded(seed);
  const { lines, records } = history(random, input, isMultiline, count);
  const world = new World();
  world.options = { include: ["*.log"], input, multiline: isMultiline ? "^\\s" : undefined };
  const rotate = ROTATIONS[seed % ROTATIONS.length];
  const got = [];
  const tick = async () => {
    world.nowMs += tickMs;
    const budget = random.pick([{}, { maxRecords: 1 }, { maxBytes: 1 + random.int(200) }]);
    const read = await world.read(budget);
    assertEquals([read.badLines, read.problems], [[], []], `seed ${seed}`);
    assert(read.records.length <= (budget.maxRecords ?? Infinity));
    got.push(...read.records.map(({ body }) => JSON.parse(body)));
    return read;
  };

  let untilTick = step(random);
  for (const [number, line] of lines.entries()) {
    for (let at = 0; at < line.length;) {
      const length = Math.min(untilTick, line.length - at);
      world.append("0.log", line.subarray(at, at += length));
      if ((untilTick -= length) > 0) continue;
      await tick();
      untilTick = step(random);
    }
    // A file of nothing but repeated lines could be a copy of another, which is identity's matter.
    if (random.chance(0.3) && /r\d|Z/.test(world.text("0.log"))) {
      world.nowMs += 30;
      rotate(world, `0.log.20270104-${103_000 + number}`);
      world.nowMs += 30;
      if (random.chance(0.5)) await tick();
    }
  }
  world.nowMs += 3600_000;
  while ((await tick()).more);
  assertEquals((await tick()).waiting, [], `seed ${seed}`);
  return { got, records };
}

for (const input of ["text", "docker", "cri"]) {
  for (const isMultiline of input === "text" ? [true] : [true, false]) {
    const kind = `--input ${input}${isMultiline ? " --multiline" : ""}`;
    Deno.test(`${kind}: records that are cut at every byte arrive whole, once and in order`, async () => {
      for (const seed of range(0, SEEDS)) {
        const count = input === "text" ? 12 : 2;
        const { got, records } = await play(seed, input, isMultiline, { count, step: () => 1 });
        assertEquals(got, records, `seed ${seed}`);
      }
    });

    Deno.test(`${kind}: so do those of a backlog that spans rotated files`, async () => {
      for (const seed of range(0, 6 * SEEDS)) {
        const step = (random) => 1 + random.int(input === "text" ? 80 : 600);
        const { got, records } = await play(seed, input, isMultiline, { count: 6, step });
        assertEquals(got, records, `seed ${seed}`);
      }
    });
  }
}

Deno.test("a compressed log is unpacked no more often for being longer", async () => {
  const unpackings = async (count) => {
    const world = new World();
    world.options = { include: ["*.log"], input: "cri", multiline: "^\\s" };
    // Each record on stderr looks far ahead, for a line that continues it.
    const line = (n) =>
      `2027-01-04T10:30:00Z ${STREAMS[+(n % 40 === 0)]} F ${n}${"x".repeat(8000)}\n`;
    world.append("0.log", range(0, count).map(line).join(""));
    world.append("0.log.1.gz", world.zipped("0.log"));
    world.remove("0.log");
    world.nowMs += 3600_000;
    const { files } = world.seams;
    const { gunzip } = files;
    let times = 0;
    files.gunzip = async function* (chunks) {
      times++;
      for await (const all of gunzip(chunks)) {
        for (let at = 0; at < all.length; at += 16_384) yield all.subarray(at, at + 16_384);
      }
    };
    assertEquals((await world.read({ maxRecords: count })).records.length, count);
    return times;
  };
  assertEquals(await unpackings(900), await unpackings(300));
});

Deno.test("the control: with ticks slower than the wait, a record is split, and no line is lost", async () => {
  const { got, records } = await play(1, "text", true, { count: 8, step: () => 1, tickMs: 6000 });
  const linesIn = (all) => all.flatMap((r) => r.message?.split("\n").filter(Boolean) ?? r);
  assert(got.length > records.length);
  assertEquals(linesIn(got), linesIn(records));
});
