import { assertEquals } from "@std/assert";
import { basename } from "@std/path";
import { gzipSync } from "node:zlib";
import { readSpool } from "../mod.ts";
import { seeded } from "./support/random.ts";
import { act, birthless, meddled, withStats } from "./support/rotation.ts";
import { exists, range, reasons, scenario } from "./support/sandbox.ts";

const INJECTED = "an injected failure";
const [from, to] = (Deno.env.get("ROTATION_SEEDS") ?? "0-120").split("-").map(Number);

/** A writer and logrotate for one family. Each call of `step` is one system call of theirs. */
function family(box, random, name) {
  const written = [];
  let half = "";
  let todo = [];
  let rotations = 0;
  const isDated = random.chance(0.4);
  const present = (file) => exists(box.at(file));

  const rotate = () => {
    const rotated = isDated ? `${name}-${20270101 + rotations++}` : `${name}.1`;
    const older = isDated
      ? []
      : range(1, ++rotations).reverse().flatMap((n) =>
        ["", ".gz"].filter((gz) => present(`${name}.${n}${gz}`)).map((gz) => () =>
          box.rename(`${name}.${n}${gz}`, `${name}.${n + 1}${gz}`)
        )
      );
    const content = () => Deno.readFileSync(box.at(rotated));
    const move = random.chance(0.5) ? [() => box.rename(name, rotated)] : [
      () => box.write(rotated, box.read(name).slice(0, random.int(60))),
      () => box.append(rotated, box.read(name).slice(content().length)),
      () => Deno.truncateSync(box.at(name)),
    ];
    const compress = random.chance(0.6) ? [] : [
      () => box.write(`${rotated}.gz`, gzipSync(content()).subarray(0, 15)),
      () => box.append(`${rotated}.gz`, gzipSync(content()).subarray(15)),
      () => Deno.removeSync(box.at(rotated)),
    ];
    return [...older, ...move, ...compress];
  };

  const write = () => {
    if (!half) {
      written.push(
        `{"from":"${name}","n":${written.length},"pad":"${"x".repeat(random.pick([0, 9, 700]))}"}`,
      );
    }
    const text = half || `${written.at(-1)}\n`;
    const cut = half || random.chance(0.7) ? text.length : random.int(text.length);
    box.append(name, text.slice(0, cut));
    half = text.slice(cut);
  };

  return {
    written,
    step() {
      if (todo.length === 0 && !half && present(name) && random.chance(0.2)) todo = rotate();
      if (todo.length > 0) todo.shift()();
      else write();
    },
    finish() {
      for (const action of todo.splice(0)) action();
      if (half) write();
    },
  };
}

scenario(
  "under any mix of appends, half lines, rotations and passes, each record comes once, in order",
  async (box) => {
    for (const seed of range(from, to)) {
      const random = seeded(seed);
      box.spool = `${box.path}/${seed}`;
      Deno.mkdirSync(box.spool, { mode: 0o700 });
      const families = ["a.jsonl", "b.jsonl"].map((name) => family(box, random, name));
      // In half of the runs, the files change in the middle of a read too, or a call fails.
      let interferes = random.pick([0, 0, 0.02, 0.1]);
      let stepsLeft = 150;
      const fails = random.pick([0, 0, 0.3]);
      const seams = meddled((path) => {
        if (!random.chance(interferes) || stepsLeft-- <= 0) return;
        if (!path.includes(".jsonl") || !random.chance(fails)) return random.pick(families).step();
        throw Object.assign(new Error(INJECTED), { code: "EIO" });
      }, seed % 2 ? birthless(box) : withStats(box));
      const got = [];
      let cursor = null;
      let history = `seed ${seed}`;
      const pass = async (maxRecords) => {
        const read = await readSpool(seams, box.spool, cursor, { maxRecords });
        const unexpected = read.problems.filter(({ message }) => !message.includes(INJECTED));
        assertEquals([unexpected, read.badLines], [[], []], history);
        got.push(...read.records.map(({ body }) => body));
        cursor = read.cursor;
        const sizes = box.files(box.spool).map((path) =>
          `${basename(path)}=${Deno.statSync(path).size}`
        );
        const offsets = cursor.files.map(({ name, offset, size }) => `${name}@${offset}/${size}`);
        history += `\n${sizes.join(" ")} | ${offsets.join(" ")} | ${read.records.length} read`;
      };
      for (const _ of range(0, 70)) {
        random.pick(families).step();
        if (random.chance(0.25)) await pass(random.pick([1, 3, undefined]));
      }
      interferes = 0;
      families.forEach(({ finish }) => finish());
      await pass();
      Deno.removeSync(box.spool, { recursive: true });
      for (const [i, { written }] of families.entries()) {
        const own = got.filter((body) => body.includes(`"${"ab"[i]}.jsonl"`));
        const numbers = (bodies) => bodies.map((body) => JSON.parse(body).n).join();
        assertEquals(numbers(own), numbers(written), history);
      }
    }
  },
);

scenario(
  "when every log starts with the same line and the oldest are removed, the other lines come once",
  async (box) => {
    for (const seed of range(from, to)) {
      const random = seeded(seed);
      box.spool = `${box.path}/${seed}`;
      Deno.mkdirSync(box.spool, { mode: 0o700 });
      const seams = seed % 2 ? birthless(box) : withStats(box);
      const kept = 1 + random.int(3);
      const move = random.pick(["mv a.jsonl a.jsonl.1", "cp a.jsonl a.jsonl.1; truncate a.jsonl"]);
      const compress = random.pick(["", "gzip a.jsonl.1", "gzip a.jsonl.2"]);
      const shifts = ["", ".gz"].flatMap((gz) => [
        `rm a.jsonl.${kept}${gz}`,
        ...range(1, kept).reverse().map((n) => `mv a.jsonl.${n}${gz} a.jsonl.${n + 1}${gz}`),
      ]);
      const rotation = [...shifts, ...move.split("; "), compress];
      const got = [];
      let [next, cursor, history] = [1, null, `seed ${seed}`];
      const run = (step) => {
        if (step[0] !== "+" && !exists(box.at(step.split(" ")[1] ?? "none"))) return;
        act(box, step);
        history += `; ${step}`;
      };
      const pass = async (maxRecords) => {
        const read = await readSpool(seams, box.spool, cursor, { maxRecords });
        got.push(...read.records.map(({ body }) => JSON.parse(body).n));
        cursor = read.cursor;
        history += `; pass ${maxRecords ?? ""}`;
        assertEquals(reasons(read), [], history);
      };
      for (const _day of range(0, 6)) {
        run("+ a.jsonl 0 1");
        if (random.chance(0.6)) await pass(random.pick([1, undefined]));
        if (random.chance(0.5)) run(`+ a.jsonl ${next} ${next += 2}`);
        if (random.chance(0.6)) await pass(random.pick([1, undefined]));
        rotation.forEach(run);
        await pass();
      }
      assertEquals(got.filter((n) => n > 0), range(1, next), history);
      Deno.removeSync(box.spool, { recursive: true });
    }
  },
);
