/**
 * Plays a scenario: steps with `;` between them, a second apart unless one starts with `&`.
 *
 * | Step                          | Does                                                       |
 * | ----------------------------- | ---------------------------------------------------------- |
 * | `+ FILE LINES`                | Appends                                                    |
 * | `> FILE LINES`                | Writes the file afresh, in place                           |
 * | `save FILE LINES`             | The same under a new inode, as an editor or `sed -i` does  |
 * | `mv`, `cp`, `rm`, `touch`     | As in a shell. `/away/` is outside the spool               |
 * | `gzip FILE [TO]`, `gunzip`    | The same. With `-k` they keep their source                 |
 * | `cut FILE [BYTES]`            | Leaves a file half written                                 |
 * | `crlf FILE`                   | Saves it with CRLF                                         |
 * | `pad FILE`, `fill FILE LINES` | Adds NULs; writes over them, with no new mtime, as mmap can |
 * | `open`, `close FILE`          | A writer has it open                                       |
 * | `refuse`, `fail`, `mend FILE` | Others may write to it; reading it gives EIO; neither      |
 * | `chown FILE`                  | It is another user's, who is trusted                       |
 * | `move`                        | Copies the spool to another disk                           |
 * | `wait SECONDS`                |                                                            |
 * | `with JSON`                   | Sets options                                               |
 * | `tick [N] …`                  | A pass, of N records at most                               |
 *
 * A tick does just what follows it: `sends LINES`, `parks LINES`, `says REASONS`, `holds FILES`.
 * Among LINES, `1..20` are numbered, `hb*3` repeats, `!x` is a bad line and `~x` half a line.
 */
import { assertEquals } from "@std/assert";
import { World } from "./world.ts";

function expand(words) {
  return words.flatMap((word) => {
    const [, from, to] = /^(\d+)\.\.(\d+)$/.exec(word) ?? [];
    if (from) return Array.from({ length: to - from + 1 }, (_, i) => String(Number(from) + i));
    const [line, times = 1] = word.split("*");
    return Array(Number(times)).fill(line);
  });
}

/** Long enough that a fingerprint does not cover the middle of 30 lines. */
const PAD = "x".repeat(100);

function textOf({ options }, words) {
  if (options.input === "text") return expand(words).map((word) => `${word} ${PAD}\n`).join("");
  return expand(words).map((word) =>
    word[0] === "!"
      ? `${word}\n`
      : word[0] === "~"
      ? `["${word.slice(1)}`
      : `["${word}","${PAD.slice(word.length)}"]\n`
  ).join("");
}

const wordOf = (body) =>
  /^\["([^"]*)",/.exec(body)?.[1] ?? /([\w:]+) x{100}/.exec(body)?.[1] ?? body.replace('["', "~");

const STEPS = {
  "+": (world, name, ...lines) => world.append(name, textOf(world, lines)),
  ">": (world, name, ...lines) => world.overwrite(name, textOf(world, lines)),
  save: (world, name, ...lines) => world.save(name, textOf(world, lines)),
  mv: (world, from, to) => world.rename(from, to),
  cp: (world, from, to) => world.overwrite(to, world.bytes(from)),
  "cp-p"(world, from, to) {
    world.overwrite(to, world.bytes(from));
    world.copyMtime(from, to);
  },
  rm: (world, name) => world.remove(name),
  touch: (world, name) => world.append(name, ""),
  "gzip-k"(world, name, to = `${name}.gz`) {
    world.overwrite(to, world.zipped(name));
    world.copyMtime(name, to);
  },
  gzip: (world, name, to) => (STEPS["gzip-k"](world, name, to), world.remove(name)),
  "gunzip-k"(world, name) {
    world.overwrite(name.slice(0, -3), world.text(name));
    world.copyMtime(name, name.slice(0, -3));
  },
  gunzip: (world, name) => (STEPS["gunzip-k"](world, name), world.remove(name)),
  cut: (world, name, bytes) => world.truncate(name, Number(bytes ?? world.bytes(name).length >> 1)),
  crlf: (world, name) => world.save(name, world.text(name).replaceAll("\n", "\r\n")),
  pad: (world, name) => world.append(name, new Uint8Array(4096)),
  fill(world, name, ...lines) {
    const { mtimeMs } = world.node(name);
    world.writeAt(name, textOf(world, lines), world.bytes(name).indexOf(0));
    world.node(name).mtimeMs = mtimeMs;
  },
  unpad: (world, name) => world.truncate(name, world.bytes(name).indexOf(0)),
  open: (world, name) => world.writing.add(world.node(name)),
  close: (world, name) => world.writing.delete(world.node(name)),
  refuse: (world, name) => world.node(name).mode = 0o666,
  fail: (world, name) => world.node(name).isFailing = true,
  mend: (world, name) => Object.assign(world.node(name), { mode: 0o600, isFailing: false }),
  chown(world, name) {
    world.node(name).uid = 33;
    world.options.trustUsers = ["33"];
  },
  move: (world) => world.moveSpool(),
  wait: (world, seconds) => world.nowMs += seconds * 1000,
  with: (world, json) => Object.assign(world.options, JSON.parse(json)),
  /** Leaves the cursor as format 1 would have. */
  forget(world) {
    for (const entry of world.cursor.files) delete entry.lines;
  },
};

async function tick(world, step, words) {
  const wanted = { sends: [], parks: [], says: [], holds: null };
  let [list, maxRecords] = [null, undefined];
  for (const word of words) {
    if (word in wanted) list = wanted[word] = [];
    else if (list) list.push(...expand([word]));
    else maxRecords = Number(word);
  }
  const read = await world.read({ maxRecords });
  assertEquals({
    step,
    sends: read.records.map(({ body }) => wordOf(body)),
    parks: read.badLines.map(({ body }) => wordOf(body)),
    says: read.problems.map(({ reason }) => reason),
    holds: wanted.holds && read.waiting.map(({ path }) => path.replace("/spool/", "")),
  }, { step, ...wanted });
}

/** One that starts with `birthless` has a file system with no birth times. */
export async function play(script) {
  const steps = script.split(";").map((step) => step.trim());
  const world = new World({ hasBirths: steps[0] !== "birthless" });
  for (const [place, step] of steps.entries()) {
    if (step[0] !== "&") world.nowMs += 1000;
    const [verb, ...words] = step.replace(/^& /, "").replace(/ (-[kp]) /, "$1 ").split(" ");
    if (verb === "tick") await tick(world, `${place}: ${step}`, words);
    else if (verb !== "birthless") STEPS[verb](world, ...words);
  }
  const { records, badLines } = await world.read();
  assertEquals([records, badLines], [[], []], "One more tick should find nothing");
}
