import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { basename } from "@std/path";
import { gzipSync } from "node:zlib";
import { drain, host, inspect, inspectParked, readSpool, send } from "../../../mod.ts";
import { pinnedBundles } from "../../../src/core/attach/pins.ts";
import { defineSpool, locateSpool } from "../../../src/core/files/spool.ts";
import { START } from "../../../src/core/identity/cursor.ts";
import { withMemory } from "../../../src/core/identity/lines/memory.ts";
import { cursorAtEnd } from "../../../src/core/identity/survey/end.ts";
import { surveySpool } from "../../../src/core/identity/survey/survey.ts";
import { StateDirectory } from "../../../src/core/store/route/directory.ts";
import { collect } from "../../support/collect.ts";
import { act, birthless, gzip, meddled, play, stepsOf } from "../../support/rotation.ts";
import {
  exists,
  lines,
  range,
  reasons,
  record,
  records,
  scenario,
  sleep,
} from "../../support/sandbox.ts";

for (
  const [name, script] of Object.entries({
    "renamed, and the writer still appends":
      "+ a.log 0 1; pass 0; mv a.log a.log.1; + a.log.1 1 2; + a.log 2 3; pass 1 2; + a.log.1 3 4; pass 3",
    "two rotations between passes":
      "+ a.log 0 1; pass 0; + a.log 1 2; mv a.log a.log.1; + a.log 2 3; mv a.log.1 a.log.2; mv a.log a.log.1; + a.log 3 4; pass 1 2 3",
    "copied and truncated, and regrown past the cursor":
      "+ a.log 0 1; pass 0; + a.log 1 2; cp a.log a.log.1; truncate a.log; + a.log 2 5; pass 1 2 3 4",
    "a pass between the copy and the truncation":
      "+ a.log 0 1; pass 0; + a.log 1 2; cp a.log a.log.1; pass 1; truncate a.log; + a.log 2 3; pass 2",
    "the same, with an append that the copy lacks":
      "+ a.log 0 1; pass 0; cp a.log a.log.1; + a.log 1 3; pass 1 2; truncate a.log; pass; + a.log 3 4; pass 3",
    "the same, as the very first pass, and then gzipped":
      "+ a.log 0 2; cp a.log a.log.1; + a.log 2 3; pass 0 1 2; truncate a.log; gzip a.log.1; pass",
    "a copy that is never followed by a truncation":
      "+ a.log 0 2; cp a.log a.log-20270101; pass 0 1; + a.log 2 3; cp a.log a.log-20270102; truncate a.log; pass 2",
    "gzipped before its tail was read":
      "+ a.log 0 1; pass 0; + a.log 1 3; mv a.log a.log.1; gzip a.log.1; + a.log 3 4; pass 1 2 3; mv a.log.1.gz a.log.2.gz; pass",
    "a number before the extension":
      "+ a.log 0 1; pass 0; + a.log 1 2; cp a.log a.1.log; pass 1; truncate a.log; + a.log 2 3; gzip a.1.log; pass 2",
    "two files with equal first lines":
      "+ a.log 0 2; + b.log 0 1; pass 0 1 0; + c.log 0 3; pass 0 1 2",
    "a new file on an old inode, with the same first line":
      "+ a.log 0 1; pass 0; rm a.log; + b.log 0 2; pass 0 1",
    "a day with only the start line, a busy one, and delayed compression":
      "+ a.log 0 1; pass 0; cp a.log a.log.1; truncate a.log; pass; + a.log 0 3; pass 0 1 2; mv a.log.1 a.log.2; gzip a.log.2; cp a.log a.log.1; truncate a.log; pass",
    "the same, when only one gzip is kept":
      "+ a.log 0 1; pass 0; mv a.log a.log.1; gzip a.log.1; + a.log 0 3; pass 0 1 2; rm a.log.1.gz; mv a.log a.log.1; gzip a.log.1; pass",
    "gzipped with its start line read, and the new log has the same one":
      "+ a.log 0 1; pass 0; + a.log 1 2; mv a.log a.log.1; gzip a.log.1; + a.log 0 1; + a.log 2 3; pass 1 0 2",
    "the same line every day, and the oldest gzip removed":
      "+ a.log 0 1; pass 0; mv a.log a.log.1; tick; + a.log 0 1; gzip a.log.1; pass 0; mv a.log.1.gz a.log.2.gz; mv a.log a.log.1; tick; + a.log 0 1; gzip a.log.1; pass 0; rm a.log.2.gz; mv a.log.1.gz a.log.2.gz; mv a.log a.log.1; tick; + a.log 0 1; gzip a.log.1; pass 0",
    "rotated by month":
      "+ a.log 0 1; pass 0; + a.log 1 2; mv a.log a.log-202701; + a.log 2 3; pass 1 2",
    "a numbered neighbour with the same lines": "+ w.log 0 3; + w-2.log 0 2; pass 0 1 0 1 2",
    "a numbered log, copied with a number before the extension":
      "+ n-1.log 0 1; pass 0; cp n-1.log n-1.1.log; pass; truncate n-1.log; + n-1.log 1 2; pass 1",
    "renamed out of the patterns, and the next one is the same":
      "+ a.log 0 2; pass 0 1; mv a.log a.done; pass; + a.log 0 2; pass 0 1",
    "saved anew by an editor, beside a copy that waits":
      "+ a.log 0 2; pass 0 1; cp a.log a.log.1; pass; tick; cp a.log t; + t 2 3; mv t a.log; pass 2",
    "a 9-byte file, replaced": "+ a.log 10 11; pass 10; rm a.log; + a.log 11 12; pass 11",
    "saved anew by an editor, with a line added":
      "+ a.log 0 1; pass 0; cp a.log t; + t 1 2; mv t a.log; pass 1",
    "moved by copy to another name":
      "+ a.log 0 2; pass 0 1; cp a.log b.log; rm a.log; + b.log 2 3; pass 2",
  })
) scenario(`${name}: every record once`, (box) => play(box, script));

// Each is: what a first pass reads | what happens before the second | and in the middle of it.
for (
  const [name, script] of Object.entries({
    "the end of a gzip":
      "+ a.log 0 1 | + a.log 1 2; mv a.log a.log.1; + a.log 2 3; zip a.log.1 | rm a.log.1; + a.log 3 4",
    "the gzip of a file that no pass has seen":
      "+ b.log 9 9 | + a.log.1 0 2; + a.log 2 3; zip a.log.1 | rm a.log.1; + a.log 3 4",
    "the end of a truncated file's gzip":
      "+ a.log 0 1 | + a.log 1 2; cp a.log a.log.1; truncate a.log; + a.log 2 3; zip a.log.1 | rm a.log.1; + a.log 3 4",
    "a whole rotation":
      "+ a.log 0 1 | + a.log 1 2; mv a.log a.log.1; + a.log 2 3 | mv a.log.1 a.log.2; gzip a.log.2; mv a.log a.log.1; + a.log 3 4",
    "the end of a copy that has an older file's name":
      "+ a.log.1 0 1 | mv a.log.1 a.log.2; gzip a.log.2; + a.log 1 3; cp a.log a.log.1; cut a.log.1 | cp a.log a.log.1; truncate a.log; + a.log 3 4",
    "a truncation": "+ a.log 0 1 | + a.log 1 3; cp a.log a.log.1 | truncate a.log; + a.log 3 4",
  })
) {
  scenario(`${name}, at any point of a pass, keeps the family in order`, async (box) => {
    const [first, before, during] = script.split("|").map(stepsOf);
    for (let point = 0, wasReached = true; wasReached; point++) {
      box.spool = `${box.path}/${point}`;
      Deno.mkdirSync(box.spool, { mode: 0o700 });
      const got = [];
      let cursor = null;
      const pass = async (steps, seams = host) => {
        for (const step of steps) act(box, step);
        const read = await readSpool(seams, box.spool, cursor, { include: ["*.log"] });
        assertEquals([read.problems, read.badLines], [[], []]);
        got.push(...read.records.map(({ body }) => body));
        cursor = read.cursor;
      };
      let calls = 0;
      await pass(first);
      await pass(before, meddled(() => calls++ === point && during.map((step) => act(box, step))));
      wasReached = calls > point;
      await pass(wasReached ? [] : during);
      assertEquals(got, records(0, 4), `at call ${point}`);
    }
  });
}

scenario("a file that slips out of two listings in a row is not forgotten", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const first = await readSpool(host, box.spool, null);
  box.append("a.jsonl", lines(2, 3));
  const slips = { "a.jsonl": "mv a.jsonl a.jsonl.1", "a.jsonl.1": "gzip a.jsonl.1" };
  const seams = meddled((path) => basename(path) in slips && act(box, slips[basename(path)]));
  const second = await readSpool(seams, box.spool, first.cursor);
  const third = await readSpool(host, box.spool, second.cursor);
  assertEquals([...second.records, ...third.records].map(({ body }) => body), records(2, 3));
});

for (
  const [name, churn] of Object.entries({
    "files that come and go": (box, n) => {
      box.write(`job${n}x.jsonl`, "[]\n");
      if (n > 0) act(box, `rm job${n - 1}x.jsonl`);
    },
    "gzips that keep arriving": (box, n) => box.write(`job${n}x.jsonl.gz`, gzipSync("[]\n")),
    "rotations that never stop": (box, n) => box.write(`z.jsonl-${20270101 + n}`, `[${n}]\n`),
  })
) {
  scenario(`${name} stop no other file`, async (box) => {
    box.write("a.jsonl", lines(0, 2));
    let n = 0;
    churn(box, n++);
    // Each listing has its names before the change, and looks at them after it.
    async function* list(path) {
      const entries = await Array.fromAsync(host.files.list(path));
      churn(box, n++);
      yield* entries;
    }
    const read = await readSpool({ ...host, files: { ...host.files, list } }, box.spool, null);
    assertEquals(read.records.slice(0, 2).map(({ body }) => body), records(0, 2));
  });
}

scenario("--from end does not start while a rotation hides a part of the history", async (box) => {
  const whole = gzipSync(lines(0, 2));
  box.write("a.jsonl.gz", whole.subarray(0, 15));
  await sleep(20);
  box.write("a.jsonl", lines(2, 3));
  const error = await assertRejects(() => collect(box.spool, { from: "end" }));
  assertEquals(error.code, "being_rotated");
  box.append("a.jsonl.gz", whole.subarray(15));
  await collect(box.spool, { from: "end" });
  box.append("a.jsonl", lines(3, 4));
  assertEquals((await collect(box.spool)).got, records(3, 4));
});

scenario("--from end does not start after a read error at any point, and names it", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const errors = new Set();
  for (let point = 0, calls = 1; calls > point; point++) {
    calls = 0;
    const seams = meddled((path) => {
      if (!path.endsWith("a.jsonl") || calls++ !== point) return;
      throw Object.assign(new Error(path), { code: "EIO" });
    });
    await cursorAtEnd(withMemory(defineSpool(seams, locateSpool(host.files, box.spool), {}))).then(
      ({ files }) => assertEquals(files.map(({ offset }) => offset), [16], `at call ${point}`),
      ({ code }) => errors.add(code),
    );
  }
  assertEquals([...errors], ["read_error"]);
});

scenario("what may be a copy of a refused file waits in sight, and stops no other", async (box) => {
  await play(box, "+ a.log 0 1; pass 0");
  for (const step of stepsOf("mv a.log a.log.2; + a.log.1 0 2; + a.log 2 3")) act(box, step);
  Deno.chmodSync(box.at("a.log.2"), 0o666);
  assertEquals((await collect(box.spool, { include: ["*.log"] })).got, records(2, 3));
  const { waiting } = await inspect(box.spool);
  assertEquals(waiting.map(({ path, reason }) => [basename(path), reason]), [["a.log.1", "copy"]]);
});

scenario("a read error at any point of a pass does not make a copy a new file", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await sleep(20);
  for (const step of stepsOf("cp a.jsonl a.jsonl.1; + a.jsonl 1 3")) act(box, step);
  for (let point = 0, calls = 1; calls > point; point++) {
    calls = 0;
    const seams = meddled((path, mode) => {
      if (mode && calls++ === point) throw Object.assign(new Error(path), { code: "EIO" });
    });
    const first = await readSpool(seams, box.spool, null);
    const second = await readSpool(host, box.spool, first.cursor);
    const got = [...first.records, ...second.records].map(({ body }) => body);
    assertEquals(got, records(0, 3), `at call ${point}`);
  }
});

scenario(
  "a file that changed with its size and mtime as they were is not held for ever",
  async (box) => {
    const write = (text) => Deno.utimeSync(box.write("a.jsonl", text), 1e9, 1e9);
    write(lines(0, 1));
    await collect(box.spool);
    write(lines(2, 3));
    await sleep(20);
    box.write("a.jsonl.1", lines(1, 2));
    const passes = [await collect(box.spool), await collect(box.spool)];
    assertEquals(passes.flatMap(({ got }) => got), records(1, 3));
  },
);

/** Each call is a read of the spool as `birthless` shows it, going on from the last. */
function birthlessReader(box) {
  const seams = birthless(box);
  let cursor = null;
  return async () => {
    const read = await readSpool(seams, box.spool, cursor);
    cursor = read.cursor;
    return read.records.map(({ body }) => body);
  };
}

scenario("another log's half-written gzip on a freed inode takes no entry", async (box) => {
  const read = birthlessReader(box);
  box.write("a.jsonl.1", lines(0, 2));
  box.write("a.jsonl.1.gz", "");
  assertEquals(await read(), records(0, 2));
  gzip(box, "a.jsonl.1");
  box.write("b.jsonl.1.gz", gzipSync(lines(2, 3)).subarray(0, 15));
  assertEquals(await read(), []);
});

scenario("a file that gets another's inode during a listing is not its hard link", async (box) => {
  for (const step of stepsOf("+ a.jsonl 7 9; + b.jsonl.1 0 2; + b.jsonl 2 3")) act(box, step);
  const { files } = meddled(
    (path) => path.endsWith("b.jsonl.1") && exists(box.at("a.jsonl")) && act(box, "rm a.jsonl"),
    birthless(box),
  );
  const list = () => ["a.jsonl", "b.jsonl.1", "b.jsonl"].map((name) => ({ name, kind: "file" }));
  const seams = { ...host, files: { ...files, list } };
  const first = await readSpool(seams, box.spool, null);
  const second = await readSpool(seams, box.spool, first.cursor);
  assertEquals([...first.records, ...second.records].map(({ body }) => body), records(0, 3));
});

scenario("a refused file keeps its entry under any new name", async (box) => {
  await play(box, "+ a.log 0 1; pass 0");
  act(box, "mv a.log b.log");
  Deno.chmodSync(box.append("b.log", lines(1, 2)), 0o666);
  assertEquals(reasons(await collect(box.spool, { include: ["*.log"] })), ["writable_by_others"]);
  Deno.chmodSync(box.at("b.log"), 0o600);
  await play(box, "pass 1");
});

for (const removed of ["a.jsonl", "send-00000001.sbx"]) {
  scenario(`a file of send's on the inode of a removed ${removed} is read whole`, async (box) => {
    const read = birthlessReader(box);
    if (removed === "a.jsonl") box.write(removed, lines(0, 1));
    else await send(box.spool, record(0));
    assertEquals(await read(), records(0, 1));
    Deno.removeSync(box.at(removed));
    for (const body of records(1, 4)) await send(box.spool, body);
    assertEquals(await read(), records(1, 4));
  });
}

scenario(
  "a file of send's in which a read line has become a hole is not read again",
  async (box) => {
    for (const body of records(0, 2)) await send(box.spool, body);
    await collect(box.spool);
    const name = "send-00000001.sbx";
    box.write(name, box.read(name).replace(/.+/, (line) => "\0".repeat(line.length)));
    await send(box.spool, record(2));
    assertEquals((await collect(box.spool)).got, records(2, 3));
  },
);

scenario("a removed file's entry does not unpin the bundles of a file with its id", async (box) => {
  await send(box.spool, record(0), { attach: [box.write("../paper.txt", "text")] });
  await collect(box.spool);
  const state = new StateDirectory(host, box.spool);
  assertEquals(pinnedBundles(state).size, 0);
  box.rename("send-00000001.sbx", "send-00000002.sbx");
  assertEquals(pinnedBundles(state).size, 1);
});

scenario("an unread file is synced before the cursor says that it has a copy", async (box) => {
  const toBeSynced = async () =>
    (await surveySpool(
      withMemory(defineSpool(host, locateSpool(host.files, box.spool), {})),
      START,
    )).rotated;
  box.write("a.jsonl", lines(0, 2));
  assert(!(await toBeSynced()).includes("a.jsonl"));
  box.write("a.jsonl.1", lines(0, 1));
  assert((await toBeSynced()).includes("a.jsonl"));
});

scenario("a half-written gzip with no original holds back its own family alone", async (box) => {
  const whole = gzipSync(lines(0, 2));
  box.write("a.jsonl.1.gz", whole.subarray(0, 15));
  box.write("a.jsonl", lines(2, 3));
  box.write("b.jsonl.1", lines(3, 4));
  box.write("b.jsonl.1.gz", whole.subarray(0, 15));
  box.write("b.jsonl", lines(4, 5));
  assertEquals((await collect(box.spool)).got, records(3, 5));
  box.append("a.jsonl.1.gz", whole.subarray(15));
  assertEquals((await collect(box.spool)).got, records(0, 3));
});

scenario("a short file that differs only just before the offset is in doubt", async (box) => {
  const banner = `["${"x".repeat(5000)}"]\n`;
  box.write("a.jsonl", banner + lines(0, 1));
  await collect(box.spool);
  box.write("a.jsonl", banner + lines(1, 3));
  const { got, parked } = await collect(box.spool);
  assertEquals([got, parked], [records(1, 3), 1]);
});

scenario("a half-written gzip waits, with its original beside it or not", async (box) => {
  box.write("a.jsonl", lines(0, 100));
  await collect(box.spool);
  const whole = gzipSync(lines(0, 5000));
  box.write("a.jsonl.gz", whole.subarray(0, 4000));
  assertEquals((await collect(box.spool)).got, []);
  Deno.removeSync(box.at("a.jsonl"));
  const { got, problems } = await collect(box.spool);
  assertEquals([got, problems, (await inspect(box.spool)).waiting[0].reason], [
    [],
    [],
    "unfinished_gzip",
  ]);
  box.age("a.jsonl.gz", 3600);
  assertEquals(reasons(await collect(box.spool)), ["unreadable"]);
  box.append("a.jsonl.gz", whole.subarray(4000));
  assertEquals((await collect(box.spool)).got, records(100, 5000));
});

scenario("a large gzip is streamed, and a budget can stop inside it", async (box) => {
  const text = range(0, 60_000).map((n) => `{"n":${n},"pad":"${"x".repeat(200)}"}\n`).join("");
  box.write("a.jsonl.1.gz", gzipSync(text));
  const first = await collect(box.spool, { maxRecords: 25_000 });
  assert([...first.got, ...(await collect(box.spool)).got].join("\n") + "\n" === text);
});

scenario(
  "half a line parks once its file is rotated away, and not while its writer has it",
  async (box) => {
    const writer = Deno.openSync(box.write("a.jsonl", '{"n":'), { append: true });
    box.rename("a.jsonl", "a.jsonl.1");
    assertEquals((await collect(box.spool)).parked, 0);
    writer.writeSync(new TextEncoder().encode('0}\n{"half'));
    writer.close();
    assertEquals((await collect(box.spool)).got, records(0, 1));
    assertEquals((await inspectParked(box.spool)).records.map(({ body }) => body), ['{"half']);
  },
);

scenario(
  "a tie is reported as ambiguous, and nothing of it is sent until it is broken",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    await collect(box.spool);
    for (const name of ["b.jsonl", "c.jsonl"]) box.write(name, lines(0, 3));
    Deno.removeSync(box.at("a.jsonl"));
    const tied = await collect(box.spool);
    assertEquals([tied.got, reasons(tied)], [[], ["ambiguous", "ambiguous"]]);
    Deno.removeSync(box.at("c.jsonl"));
    assertEquals((await collect(box.spool)).got, records(2, 3));
  },
);

scenario(
  "bytes that vanish unread are a gap, told once and counted",
  async (box) => {
    box.write("a.jsonl", lines(0, 1));
    await drain(box.spool, {
      to: () => ({ kind: "unavailable", detail: "", retryAfterSeconds: 60 }),
    });
    box.append("a.jsonl", lines(1, 4));
    await collect(box.spool);
    Deno.removeSync(box.at("a.jsonl"));
    const report = await collect(box.spool, { ignoreBackoff: true });
    assertEquals([report.got, reasons(report), report.exitStatus], [records(0, 1), ["gap"], 1]);
    assertStringIncludes(report.problems[0].message, "24 bytes");
    assertEquals([(await collect(box.spool)).problems, (await inspect(box.spool)).gaps], [[], {
      count: 1,
      bytes: 24,
    }]);
  },
);

scenario(
  "seen bytes that are cut off are a gap, even if the file starts as it did",
  async (box) => {
    box.write("a.jsonl", lines(0, 3));
    await collect(box.spool, { maxRecords: 1 });
    box.write("a.jsonl", lines(0, 1));
    const report = await collect(box.spool);
    assertEquals([report.got, reasons(report)], [[], ["gap"]]);
  },
);

scenario(
  "a one-file spool takes in copies dated before the extension, and no neighbour",
  async (box) => {
    const own = ["a-20270101.log", "a-2027-01-02T03-04-05.000.log", "a.log"];
    const neighbours = ["a.2.log", "a-2.log", "a2.log", "a.48213.log", "a-10000001.log"];
    [...own, ...neighbours].forEach((name, n) => box.write(name, lines(n, n + 1)));
    gzip(box, own[0]);
    assertEquals((await collect(box.at("a.log"))).got, records(0, 3));
  },
);

scenario("a copy in the directory below its log is not sent", async (box) => {
  Deno.mkdirSync(box.at("old"), { mode: 0o700 });
  for (const step of stepsOf("+ a.log 0 2; cp a.log old/a.log.1")) act(box, step);
  const pass = async () => (await collect(box.spool, { include: ["**/*.log"] })).got;
  assertEquals(await pass(), records(0, 2));
  act(box, "+ old/a.log 2 3");
  assertEquals(await pass(), records(0, 3), "unless that directory has a log of its own");
});

// Each is: the files, of which a pass reads a.jsonl | what happens after the move | the rest.
for (
  const [name, script] of Object.entries({
    "a removed file was the same as an unread one":
      "+ a.jsonl 0 2; + b.jsonl 0 2; + c.jsonl 0 2 | rm a.jsonl | 0 1 0 1",
    "an unread file is the start of the live one":
      "+ a.jsonl 0 1; + b.jsonl.1 1 2; tick; + b.jsonl 1 3 | cp b.jsonl.1 t; mv t b.jsonl.1 | 1 1 2",
  })
) {
  scenario(`a move loses nothing when ${name}`, async (box) => {
    const [before, after, [rest]] = script.split("|").map(stepsOf);
    for (const step of before) step === "tick" ? await sleep(20) : act(box, step);
    const maxRecords = box.read("a.jsonl").split("\n").length - 1;
    const { cursor } = await readSpool(host, box.spool, null, { maxRecords });
    await box.must(["cp", "-r", box.spool, box.spool += "-moved"]);
    await sleep(20);
    for (const step of after) act(box, step);
    const read = await readSpool(host, box.spool, cursor);
    assertEquals([read.records.map(({ body }) => body), read.problems], [
      rest.split(" ").map(record),
      [],
    ]);
  });
}

scenario("spool and state moved to another disk send nothing again", async (box) => {
  for (const name of ["a.jsonl", "b.jsonl", "a.jsonl.1"]) {
    box.write(name, lines(name.length, name.length + 2));
  }
  gzip(box, "a.jsonl.1");
  await play(box, "+ c.log.2 0 2; + c.log.1 0 2; tick; + c.log 0 2; pass 0 1 0 1 0 1");
  const include = ["*.jsonl", "*.log"];
  await collect(box.spool, { include });
  await box.must(["cp", "-r", box.spool, `${box.path}/moved`]);
  box.append(`${box.path}/moved/b.jsonl`, lines(0, 1));
  assertEquals((await collect(`${box.path}/moved`, { include })).got, records(0, 1));
});

scenario(
  "an empty directory in the spool's place, as of an unmounted disk, forgets nothing",
  async (box) => {
    const state = `${box.path}/state`;
    box.write("a.jsonl", lines(0, 2));
    await collect(box.spool, { state });
    box.rename(box.spool, "../away");
    Deno.mkdirSync(box.spool, { mode: 0o700 });
    await collect(box.spool, { state });
    Deno.renameSync(`${box.path}/away`, box.spool);
    assertEquals((await collect(box.spool, { state })).got, []);
  },
);
