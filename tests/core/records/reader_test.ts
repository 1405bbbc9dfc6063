/** Files as people really write and save them, and files that must not be read. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { concat } from "@std/bytes";
import { gzipSync } from "node:zlib";
import { drain, host, inspect, inspectParked, readSpool } from "../../../mod.ts";
import { collect } from "../../support/collect.ts";
import { lines, range, reasons, record, records, scenario } from "../../support/sandbox.ts";

const bytes = (...parts) =>
  concat(
    parts.map((p) => typeof p === "string" ? new TextEncoder().encode(p) : Uint8Array.from(p)),
  );
const utf16 = (text, order) =>
  Uint8Array.from([...text].flatMap((c) => order.map((i) => c.charCodeAt(0) >> 8 * i & 255)));
const parked = async (box) => (await inspectParked(box.spool, { maxBytes: 1e6 })).records;
const [A, B, C] = records(0, 3);

for (
  const [form, content] of Object.entries({
    "a byte order mark": `\ufeff${A}\n${B}\n${C}\n`,
    "files with byte order marks joined": `\ufeff${A}\n\ufeff${B}\n\ufeff${C}\n`,
    "CRLF": `${A}\r\n${B}\r\n${C}\r\n`,
    "blank lines and spaces": `\n  ${A}\t\n\r\n \n${B} \r\n\n${C}\n\n `,
    "a gzip under a plain name": gzipSync(`${A}\n${B}\n${C}\n`),
    "RFC 7464's separators": `\x1e${A}\n\x1e${B}\n\x1e${C}\n`,
    "no last newline": `${A}\n${B}\n${C}`,
    "runs of NULs": `\0\0${A}\n${"\0".repeat(9_000_000)}${B}\0\0\0${C}\n\0`,
  })
) {
  scenario(`${form}: the same records as a clean file`, async (box) => {
    box.write("a.jsonl", content);
    const { got, problems } = await collect(box.spool);
    assertEquals([got, problems, (await inspect(box.spool)).backlogBytes], [[A, B, C], [], 0]);
  });
}

const pretty = (value) => JSON.stringify(value, null, 2) + "\n";
for (
  const [form, content, words] of [
    ["UTF-16LE", utf16(`\ufeff${A}\r\n${B}\r\n`, [0, 1]), "UTF-16"],
    ["UTF-16BE", utf16(`\ufeff${A}\n`, [1, 0]), "UTF-16"],
    ["UTF-16 with no mark", utf16(`${A}\n`, [1, 0]), "UTF-16"],
    ["a pretty-printed array", pretty([{ n: 0 }, [], { n: 1 }]), "several lines"],
    ["an array with a record a line", `[\n${A},\n${B}\n]\n`, "several lines"],
    ["pretty-printed records", pretty({ a: [{}] }) + pretty({ n: 1 }), "several lines"],
    ["a document larger than a read", `[\n${`${A},\n`.repeat(3_000_000)}${B}\n]`, "several lines"],
    ["lines ended by CR alone", `${A}\r${B}\r`, "CR alone"],
    ["records with nothing between them", `${A}${B}${C}`, "no newline between"],
    ["such records, and one newline", `${A} ${B}\n`, "no newline between"],
    ["lz4 data", bytes([4, 0x22, 0x4d, 0x18], "...\n"), "lz4"],
  ]
) {
  scenario(`${form}: one message, no fragment, and it is read once mended`, async (box) => {
    box.write("a.jsonl", content);
    box.write("b.jsonl", `${C}\n`);
    const { got, problems, exitStatus, parked } = await collect(box.spool);
    assertEquals([got, problems.length, exitStatus, parked], [[C], 1, 1, 0]);
    assertStringIncludes(problems[0].message, words);
    assertEquals((await inspect(box.spool)).problems, problems);
    box.write("a.jsonl", lines(0, 2));
    const mended = await collect(box.spool);
    assertEquals([mended.got, mended.problems], [[A, B], []]);
  });
}

scenario("a record's bytes reach the destination unchanged", async (box) => {
  const odd = [
    '{"z":9007199254740993, "a":2.0,"e":1e-5}',
    '["\\u00e9\\/","é\u2028😀",-0]',
    "{}",
    "[]",
  ];
  box.write("a.jsonl", odd.join("\n") + "\n");
  assertEquals((await collect(box.spool)).got, odd);
});

scenario(
  "a last line with no newline is sent if whole, and not again; otherwise it waits",
  async (box) => {
    box.write("a.jsonl", A);
    assertEquals((await collect(box.spool)).got, [A]);
    box.append("a.jsonl", '\n{"n":');
    box.age("a.jsonl", 100);
    assertEquals((await collect(box.spool)).got, []);
    const [{ reason, bytes, ageSeconds }] = (await inspect(box.spool)).waiting;
    assertEquals([reason, bytes, ageSeconds >= 100], ["unended_line", 5, true]);
    box.append("a.jsonl", "1}\n");
    assertEquals((await collect(box.spool)).got, [B]);
  },
);

scenario(
  "a bad line parks with its bytes, file and offset, and the next is delivered",
  async (box) => {
    const deep = "[".repeat(1_000_000);
    const bad = [`{"n":${A}`, '{"n":', "7", `${A},`, "# note", deep];
    box.write(
      "a.jsonl",
      bytes(
        `${bad[0]}\n${A}\n`,
        '{"s":"',
        [0xe9],
        `"}\r\n${bad[1]}\n${B}\n`,
        `${bad.slice(2).join("\n")}\n${C}\n`,
      ),
    );
    const report = await collect(box.spool);
    assertEquals([report.got, report.parked, report.problems.length], [[A, B, C], 7, 5]);
    const found = (await inspectParked(box.spool, { maxBytes: 2e6 })).records;
    assertEquals(found.map(({ body }) => body), [bad[0], '{"s":"\ufffd"}', ...bad.slice(1)]);
    assertEquals([found[1].file, found[1].offset, atob(found[1].base64)], [
      "a.jsonl",
      21,
      '{"s":"\xe9"}',
    ]);
    assertEquals(found.at(-1).reason, "too_complex");
  },
);

scenario("the inner lines of a pretty-printed value among records are not records", async (box) => {
  box.write("a.jsonl", `${A}\n[\n${B}\n]\n${C}\n`);
  assertEquals((await collect(box.spool)).got, [A, C]);
  assertEquals((await parked(box)).map(({ body }) => body), [`[\n${B}\n]`]);
});

scenario("a line may be 16 MiB; a longer one parks, and its file flows on", async (box) => {
  const ofLength = (length) => `["${"x".repeat(length - 4)}"]`;
  box.write(
    "a.jsonl",
    [A, ofLength(2 ** 24), ofLength(2 ** 24 + 1), B, ofLength(40_000_000), C, ""].join("\n"),
  );
  const report = await collect(box.spool);
  assertEquals(report.got.map(({ length }) => length), [7, 2 ** 24, 7, 7]);
  assertEquals(reasons(report), ["line_too_large", "line_too_large"]);
});

scenario("--strict has its own limits", async (box) => {
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  const values = (count) => JSON.stringify(Array(count - 1).fill(0));
  const long = (length) => `["${"x".repeat(length - 4)}"]`;
  box.write(
    "a.jsonl",
    [nested(32), nested(33), values(4096), values(4097), long(65_536), long(65_537), ""].join("\n"),
  );
  const report = await collect(box.spool, { strict: true });
  assertEquals([report.delivered, reasons(report)], [3, [
    "too_complex",
    "too_complex",
    "line_too_large",
  ]]);

  Deno.truncateSync(box.write("b.jsonl", lines(0, 1)), 2 ** 26);
  box.append("b.jsonl", lines(1, 2));
  const capped = await collect(box.spool, { strict: true });
  assertEquals([capped.got, reasons(capped)], [[A], ["file_too_large"]]);
  assertEquals((await collect(box.spool)).got, [B]);

  Deno.chmodSync(box.spool, 0o750);
  await assertRejects(() => collect(box.spool, { strict: true }), Error, "chmod 700");
});

scenario("a read is pure and capped: cursor in; records, cursor and counts out", async (box) => {
  box.write("a.jsonl", `bad\n\0\0${lines(0, 6000)}`);
  const before = box.snapshot();
  const first = await readSpool(host, box.spool, null, { strict: true });
  assertEquals([first.records.length, first.more, first.counts], [4999, true, {
    invalid: 1,
    nul_bytes: 2,
  }]);
  const second = await readSpool(host, box.spool, JSON.parse(JSON.stringify(first.cursor)));
  assertEquals([second.records.map(({ body }) => body), second.more], [records(4999, 6000), false]);
  assertEquals((await readSpool(host, box.spool, first.cursor)).records, second.records);
  assertEquals(box.snapshot(), before);
  await assertRejects(
    () => readSpool(host, box.spool, { files: [{ offset: -1 }] }),
    Error,
    "not a cursor",
  );
});

scenario("a cursor's entry that is not one of the spool's files is never opened", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  box.write("../secret.jsonl", lines(0, 2));
  const { cursor } = await readSpool(host, box.spool, null);
  const opened = [];
  const open = (path, mode) => (opened.push(path), host.files.open(path, mode));
  const files = ["../secret.jsonl", `${box.path}/secret.jsonl`].map((name) => ({
    ...cursor.files[0],
    name,
    id: name,
  }));
  await readSpool({ ...host, files: { ...host.files, open } }, box.spool, { ...cursor, files });
  assertEquals([
    opened.some((path) => path.endsWith("a.jsonl")),
    opened.some((path) => path.includes("secret")),
  ], [true, false]);
});

scenario(
  "files go in natural order, oldest copy first, and other names are left alone",
  async (box) => {
    const names = [
      "2.NDJSON",
      "10.jsonl",
      "a.jsonl.10",
      "a.jsonl.2",
      "a.jsonl",
      "b.jsonl-20261231",
      "b.jsonl.2027-01-02",
      "b.jsonl",
    ];
    for (const n of range(0, names.length).reverse()) box.write(names[n], lines(n, n + 1));
    for (const junk of ["a.jsonl.tmp", ".a.jsonl", "._a.jsonl", "sub/a.jsonl", "notes.txt"]) {
      box
        .write(junk, lines(99, 100));
    }
    assertEquals((await collect(box.spool)).got, records(0, names.length));
    assert(!box.read(`${box.route}/cursor.json`).includes("notes"));
  },
);

scenario("--include reaches into subdirectories, and narrowing it forgets nothing", async (box) => {
  ["run1/events/a.jsonl", "run2/events/a.jsonl", "run2/other/a.jsonl", "x/y/z/a.log"].forEach((
    name,
    n,
  ) => box.write(name, lines(n, n + 1)));
  assertEquals((await collect(box.spool, { include: ["*/events/*.jsonl"] })).got, [A, B]);
  assertEquals((await collect(box.spool, { include: ["**/*.log"] })).got, [record(3)]);
  assertEquals((await collect(box.spool, { include: ["**"] })).got, [C]);
  await assertRejects(
    () => collect(box.spool, { include: ["../*.jsonl"] }),
    Error,
    "below the spool",
  );
});

scenario("a one-file spool follows its rotation, even while the file is missing", async (box) => {
  const log = box.write("app.log", lines(0, 1));
  box.write("other.jsonl", lines(9, 10));
  await collect(log);
  box.append(log, lines(1, 2));
  box.rename(log, "app.log.1");
  assertEquals((await collect(log)).got, [B]);
  box.write(log, lines(2, 3));
  assertEquals([(await collect(log)).got, (await inspect(log)).delivered], [[C], 3]);
});

scenario("a refused file is reported, stops no other, and is read once mended", async (box) => {
  Deno.symlinkSync(box.write("../outside", lines(9, 10)), box.at("link.jsonl"));
  Deno.symlinkSync(box.path, box.at("up"));
  await box.must(["mkfifo", box.at("pipe.jsonl")]);
  Deno.chmodSync(box.write("open.jsonl", lines(1, 2)), 0o666);
  box.write("z.jsonl", lines(0, 1));
  const include = ["*.jsonl", "*/outside"];
  const report = await collect(box.spool, { include });
  assertEquals([report.got, reasons(report).sort()], [[A], [
    "not_regular",
    "symlink",
    "symlink",
    "writable_by_others",
  ]]);
  Deno.chmodSync(box.at("open.jsonl"), 0o644);
  assertEquals((await collect(box.spool, { include })).got, [B]);
});

scenario(
  "a file swapped for a symlink or a FIFO after the listing is not followed",
  async (box) => {
    const secret = box.write("../secret", lines(9, 10));
    for (const swap of [["ln", "-sf", secret], ["mkfifo"]]) {
      const path = box.write("a.jsonl", lines(0, 1));
      const open = (name, mode) => {
        if (name.endsWith("a.jsonl")) {
          Deno.removeSync(path);
          new Deno.Command(swap[0], { args: [...swap.slice(1), path] }).outputSync();
        }
        return host.files.open(name, mode);
      };
      assertEquals(
        (await readSpool({ ...host, files: { ...host.files, open } }, box.spool, null)).records,
        [],
      );
      Deno.removeSync(path);
    }
  },
);

scenario("a file's owner and group must be trusted", ["root"], async (box) => {
  const own = (name, n, uid, gid, mode) => {
    Deno.chownSync(box.write(name, lines(n, n + 1)), uid, gid);
    Deno.chmodSync(box.at(name), mode);
  };
  own("a.jsonl", 0, 0, 0, 0o664);
  own("b.jsonl", 1, 0, 4242, 0o664);
  own("c.jsonl", 2, 4242, 4242, 0o644);
  const state = `${box.path}/state`;
  const report = await collect(box.spool, { state });
  assertEquals([report.got, reasons(report)], [[A], ["writable_by_others", "foreign_owner"]]);
  assertEquals((await collect(box.spool, { state, trustGroups: ["4242"] })).got, [B]);
  Deno.chownSync(box.spool, 4242, 4242);
  assertEquals((await collect(box.spool, { state })).got, [C]);
  await assertRejects(
    () => collect(box.spool),
    Error,
    "could be swapped by another user. Pass --state",
  );
});

scenario("an unreadable file is named; a read error is retried", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  for (const [code, reason] of [["EACCES", "unreadable"], ["EIO", "read_error"]]) {
    const open = (name, mode) => {
      if (name.endsWith("a.jsonl")) throw Object.assign(new Error(code), { code });
      return host.files.open(name, mode);
    };
    const failed = await readSpool({ ...host, files: { ...host.files, open } }, box.spool, null);
    assertEquals(reasons(failed), [reason]);
    assertEquals((await readSpool(host, box.spool, failed.cursor)).records.length, 1);
  }
});

scenario("a spool or a state that others could tamper with is refused", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  Deno.symlinkSync(box.path, box.state);
  await assertRejects(() => collect(box.spool), Error, "symbolic link");
  Deno.removeSync(box.state);
  await assertRejects(() => collect(box.spool, { state: box.path }), Error, "holds other files");
  const state = `${box.path}/state`;
  await collect(box.spool, { state });
  assertEquals(Deno.statSync(state).mode & 0o777, 0o700);
  box.write("../other/a.jsonl", lines(1, 2));
  await assertRejects(
    () => collect(`${box.path}/other`, { state }),
    Error,
    "Give each spool its own",
  );
  Deno.chmodSync(box.spool, 0o777);
  await assertRejects(() => collect(box.spool, { state }), Error, "writable by everyone");
});

scenario("past the caps on files and entries, known files are still read", async (box) => {
  box.write("z.jsonl", lines(0, 1));
  const options = { strict: true, batch: 10_000, to: () => {} };
  await drain(box.spool, options);
  for (const n of range(0, 1030)) box.write(`${n}.jsonl`, lines(n, n + 1));
  box.append("z.jsonl", lines(1, 2));
  const many = await drain(box.spool, options);
  assertEquals([many.delivered, reasons(many)], [1024, ["too_many_files"]]);
  for (const n of range(0, 20_000)) Deno.writeFileSync(box.at(`junk-${n}`), new Uint8Array());
  for (const n of range(0, 100)) box.append(`${n}.jsonl`, lines(0, 1));
  const cut = await drain(box.spool, options);
  assertEquals([cut.delivered, reasons(cut)[0]], [100, "too_many_files"]);
});

scenario("a common slip in a line is named", async (box) => {
  box.write("a.jsonl", `{"a":NaN}\n{"a":-Infinity}\n{'a':1}\n{"a":1,}\n`);
  const messages = (await collect(box.spool)).problems.map(({ message }) =>
    /NaN|Python|comma/.exec(message)?.[0]
  );
  assertEquals(messages, ["NaN", "NaN", "Python", "comma"]);
});
