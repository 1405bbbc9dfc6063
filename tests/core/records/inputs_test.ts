/** Text, Docker and CRI logs, through a real drain. */
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { concat } from "@std/bytes";
import { drain, inspect, inspectParked, recover, send, SpoolboxError } from "../../../mod.ts";
import { encode } from "../../../src/core/base/text.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { follow, page } from "../../support/docs.ts";
import { exists, range, reasons, scenario } from "../../support/sandbox.ts";

const include = ["*.log"];
const TEXT = { include, input: "text" };
const TRACES = { ...TEXT, multiline: "^\\s" };
const DOCKER = { include, input: "docker" };
const CRI = { include, input: "cri" };
const PRIVATE = { mode: 0o600, append: true };

const at = (second) => new Date(Date.UTC(2027, 0, 4, 10, 30, second)).toISOString();
const time = at(0);
const message = (text, more) => JSON.stringify({ message: text, ...more });
const out = (text, more) => message(text, { time, stream: "stdout", ...more });
const err = (text, more) => out(text, { stream: "stderr", ...more });
const cri = (tag, text, stream = "stdout", when = time) => `${when} ${stream} ${tag} ${text}\n`;
const docker = (log, more) => `${JSON.stringify({ log, stream: "stdout", time, ...more })}\n`;
const parked = async (box) => (await inspectParked(box.spool)).records;

scenario("text: an object goes as it is, and any other line as a message", async (box) => {
  const others = [
    "[1,2]",
    '{"a":1} and',
    '{"a":',
    '  "q" \\ \t\x1b[0m\x7f é 😀\ufffd',
    "a\rb",
    "7",
  ];
  box.write(
    "a.log",
    `\ufefffirst\r\n\r\n \t\n { "a" : 1e3 }\r\n${others.join("\n")}\n\0\0\0cut\0\0next\n`,
  );
  const bodies = [
    message("first"),
    '{ "a" : 1e3 }',
    ...[...others, "cut", "next"].map((m) => message(m)),
  ];
  await expectPass(box.spool, bodies, [], TEXT);
});

scenario("text: every byte is escaped, at every place in a word", async (box) => {
  const lines = range(1, 128).filter((code) => code !== 10).flatMap((code) =>
    range(1, 6).map((before) => `${"x".repeat(before)}${String.fromCharCode(code)}é.`)
  );
  box.write("a.log", `${lines.join("\n")}\n`);
  await expectPass(box.spool, lines.map((line) => message(line)), [], TEXT);
});

scenario("text: bytes that are not UTF-8 are kept, and UTF-16 is named", async (box) => {
  box.write("a.log", new Uint8Array([0xff, 0xfe, 0x63, 0xe9, 0x0a]));
  box.write("b.log", new Uint8Array([0xff, 0xfe, 0x68, 0, 0x0a, 0]));
  box.write("c.log", new Uint8Array([0, 0x68, 0, 0x69, 0, 0x21, 0, 0x0a]));
  const body = message("\ufffd\ufffdc\ufffd", { message_base64: btoa("\xff\xfec\xe9") });
  await expectPass(box.spool, [body], ["not_utf8", "not_utf8"], TEXT);
});

scenario("text: a last line with no newline is sent once its file is quiet", async (box) => {
  const lines = range(0, 9).map((n) => `line ${n}`);
  box.write("a.log", `${lines.join("\n")}\nlast`);
  await expectPass(box.spool, lines.map((line) => message(line)), [], TEXT);
  box.age("a.log", 301);
  await expectPass(box.spool, [message("last")], [], TEXT);
  await box.sh("sed -i 's/line 4/LINE 4/' a.log");
  box.age("a.log", 302);
  await expectPass(box.spool, [message("LINE 4")], ["rewritten"], TEXT);
});

scenario(
  "text: an edit sends only its own record, among repeated and indented lines",
  async (box) => {
    const trace = (n) => `error ${n}\n\tat a\n\n\tat b`;
    const log = range(0, 10).map((n) => `${trace(n)}\n[\n  ${n}\n]\n`).join("");
    box.write("a.log", log);
    box.age("a.log", 60);
    assertEquals((await collect(box.spool, TRACES)).got.length, 30);
    await box.sh("sed -i 's/error 4/error 44/' a.log");
    box.append("a.log", `${trace(10)}\n`);
    box.age("a.log", 30);
    await expectPass(box.spool, [message(trace(44)), message(trace(10))], ["rewritten"], TRACES);
    await expectPass(box.spool, [], [], TRACES);
  },
);

scenario(
  "text: yesterday's stack trace is no proof that today's log is an old one",
  async (box) => {
    for (
      const [name, head, frame] of [["a", "Error ", "\tat f"], ["b", "panic at 10:30:0", "main.f"]]
    ) {
      const frames = range(0, 12).map((n) => frame + n);
      for (const day of [1, 2].map((n) => [head + n, ...frames])) {
        if (exists(box.at(`${name}/a.log`))) box.rename(`${name}/a.log`, `${name}/a.log.1`);
        box.write(`${name}/a.log`, `${day.join("\n")}\n`);
        await expectPass(box.at(name), day.map((line) => message(line)), [], TEXT);
      }
    }
  },
);

scenario("what send writes is JSON, whatever --input says", async (box) => {
  await send(box.spool, "[1]");
  box.write("0.log", cri("F", "a"));
  await expectPass(box.spool, [out("a"), "[1]"], [], CRI);
});

scenario(
  "a record at the end waits, keeps its file, and a late line still arrives",
  async (box) => {
    const options = { ...TRACES, deleteFinishedSeconds: 0 };
    box.write("a.log", "one\ntwo\n at a\n");
    await expectPass(box.spool, [message("one")], [], options);
    assert(exists(box.at("a.log")));
    box.age("a.log", 6);
    await expectPass(box.spool, [message("two\n at a")], [], TRACES);
    box.append("a.log", " at b\n at c\nthree\n");
    await expectPass(box.spool, [message(" at b\n at c")], [], options);
    Deno.removeSync(box.at("a.log"));
    await expectPass(box.spool, [], ["gap"], options);
  },
);

scenario("an idle tick does not hide a record whose wait has ended", async (box) => {
  const args = ["--include", "*.log", "--input", "text", "--multiline", "^\\s", "--to", "-"];
  box.write("a.log", "one\n");
  await box.run("drain", ...args);
  const { stdout } = await box.run("drain", ...args);
  // A machine that is slow enough has ended the wait already.
  assert(stdout !== "" || !exists(`${box.route}/quiet.json`));
});

scenario("docker: parts are joined, and an inner object keeps its own members", async (box) => {
  const attrs = { tag: "web" };
  box.write(
    "a-json.log.1",
    docker('{"time":1, "token"') + docker("<é>\r\n", { stream: "stderr", attrs }),
  );
  box.write("a-json.log", `${docker(':"s"}\n')}${docker("\n")}{"log":"x"}\n${docker("{ }\n")}`);
  const bodies = [
    '{"time":1,"stream":"stdout"}',
    err("<é>", { attrs }),
    `{ "time":"${time}","stream":"stdout"}`,
  ];
  await expectPass(box.spool, bodies, ["invalid"], { ...DOCKER, dropKeys: ["token"] });
  assertEquals((await parked(box))[0].detail, "It is not a line of Docker's json-file log");
});

scenario("cri: more tags, offsets, empty lines and a character cut in two", async (box) => {
  const local = "2027-01-04T11:30:00.123456789+01:00";
  const [first, second] = [[0xc3, 0x0a], [0xa9, 0x0a]].map((bytes) => new Uint8Array(bytes));
  box.write(
    "0.log",
    concat([encode(`${time} stdout P a `), first, encode(`${time} stdout F:x `), second]),
  );
  box.append("0.log", `${time} stdout F\n${cri("F", "b", "stderr", local)}${time} stdout c\n`);
  await expectPass(box.spool, [out("a é"), err("b", { time: local })], ["invalid"], CRI);
  assertEquals((await parked(box))[0].body, `${time} stdout c`);
});

scenario("a part that is never finished holds up its log for a minute", async (box) => {
  box.write("0.log", cri("P", "half", "stderr") + cri("F", "a"));
  box.age("0.log", 50);
  await expectPass(box.spool, [], [], CRI);
  box.append("0.log", cri("F", "b", "stdout", at(61)) + cri("P", "end", "stdout", at(62)));
  const bodies = [err("half", { partial: true }), out("a"), out("b", { time: at(61) })];
  await expectPass(box.spool, bodies, [], CRI);
  box.age("0.log", 61);
  await expectPass(box.spool, [out("end", { time: at(62), partial: true })], [], CRI);
});

scenario("a dropped key's value goes nowhere, even in half a line", async (box) => {
  const leaks = async (name, dropKeys) => {
    const spool = box.at(name);
    const log = `${name}/0.log`;
    const got = [];
    const pieces = [
      cri("F", 'INFO {"Token": "s3cret"}') + cri("P", '{"tok'),
      cri("F", 'en":"s3cret"}'),
    ];
    for (
      const piece of [...pieces, cri("P", '{"token":"s3cret'), cri("F", '"}') + cri("F", "ok")]
    ) {
      box.append(log, piece);
      if (pieces.includes(piece)) box.age(log, 100);
      got.push(...(await collect(spool, { ...CRI, dropKeys })).got);
      got.push(...box.files(`${spool}/.spoolbox`).map((path) => box.read(path)));
    }
    assert(got.includes(out("ok")));
    return got.filter((text) => text.includes("s3cret")).length;
  };
  assertEquals(await leaks("dropped", ["token"]), 0);
  assert(await leaks("control", []) > 0);
});

scenario(
  "a line or a joined record past the limit parks once, and the next is sent",
  async (box) => {
    const strict = { ...TRACES, strict: true };
    const frames = `\tat ${"x".repeat(1000)}\n`.repeat(70);
    const large = `${"y".repeat(3 << 20)}\n${"\x01".repeat(20_000)}\nb\ntrace\n${frames}`;
    box.write("a.log", `a\n${large}`, PRIVATE);
    assertEquals((await collect(box.spool, strict)).got, [message("a"), message("b")]);
    box.rename("a.log", "a.log.1");
    box.write("a.log", `${frames}c\n at c\nd\n`, PRIVATE);
    assertEquals((await collect(box.spool, strict)).got, [message("c\n at c")]);
    assertEquals((await inspect(box.spool)).parkedByReason, { line_too_large: 3 });
  },
);

scenario("so does a line of many parts, while the other stream goes on", async (box) => {
  const parts = range(0, 9).map((n) => cri("P", "x".repeat(16_384)) + cri("F", n, "stderr"));
  box.write("0.log", parts.join("") + cri("F", "x") + cri("F", "next"), PRIVATE);
  const { got } = await collect(box.spool, { ...CRI, strict: true });
  assertEquals(got, [...range(0, 9).map((n) => err(`${n}`)), out("next")]);
  assertEquals((await parked(box)).map(({ reason }) => reason), ["line_too_large"]);
});

scenario("records are whole across the chunks and reads of a large file", async (box) => {
  const traces = range(0, 3000).map((n) =>
    `error ${n}${`\n\tat ${"f".repeat(200)}`.repeat(n % 9)}`
  );
  box.write("a.log", `${traces.join("\n")}\n`, PRIVATE);
  await box.sh("gzip a.log; mv a.log.gz a.log.1.gz; touch -d '-1 min' a.log.1.gz");
  await expectPass(box.spool, traces.map((text) => message(text)), [], { ...TRACES, strict: true });
});

scenario(
  "a record past the limit ends after the usual wait, and its lines are counted",
  async (box) => {
    const strict = { ...TRACES, strict: true };
    const frames = `\tat ${"x".repeat(996)}\n`.repeat(70);
    box.write("a.log", `trace\n${frames}`, PRIVATE);
    box.age("a.log", 100);
    await expectPass(box.spool, [], ["line_too_large"], strict);
    assertMatch((await parked(box))[0].detail, /71 lines of 70075 bytes/);
    box.append("a.log", " later\n");
    box.age("a.log", 50);
    assertEquals((await collect(box.spool, strict)).got, [message(" later")]);
    // One that may have no end is not waited for.
    box.append("a.log", `trace\n${frames.repeat(4)}`);
    await collect(box.spool, strict);
    assertEquals((await parked(box)).length, 2);
  },
);

scenario("removing a last line that was too large parks no new line", async (box) => {
  const strict = { ...TRACES, strict: true };
  const lines = range(0, 9).map((n) => `line ${n}\n`).join("");
  box.write("a.log", `${lines}${"x".repeat(70_000)}\n`, PRIVATE);
  await collect(box.spool, strict);
  await box.sh("sed -i '$d' a.log; echo new >> a.log");
  box.age("a.log", 10);
  assertEquals((await collect(box.spool, strict)).got, [message("new")]);
});

scenario("NULs in a line stop nothing, and the line is known again after an edit", async (box) => {
  const texts = ["a\0d\0m\0i\0n\0 logs in", "user=a\0d\0m\0i\0n\0 from x", "next"];
  const more = range(0, 9).map((n) => `line ${n}`);
  for (
    const [options, wrap, record, lines] of [
      [TEXT, (text) => `${text}\n`, message, [...texts, ...more]],
      [CRI, (text) => cri("F", text), out, [...texts, "sh\0-c\0run\0\0\0\0\0!\0", ...more]],
    ]
  ) {
    const [spool, log] = [box.at(options.input), `${options.input}/a.log`];
    box.write(log, `${lines.map(wrap).join("")}${wrap("cut").trim()}\0\0\0\0${wrap("end")}`);
    await expectPass(spool, [...lines, "cut", "end"].map((text) => record(text)), [], options);
    await box.sh(`sed -i 's/line 4/LINE 4/' ${log}`);
    await expectPass(spool, [record("LINE 4")], ["rewritten"], options);
  }
});

scenario("a stream that never ends its record holds up the other for a minute", async (box) => {
  for (const [tag, text] of [["P", "\r 12%"], ["F", " at a\r"]]) {
    const lines = range(0, 17).map((n) =>
      cri(tag, text, "stderr", at(4 * n)) + cri("F", `{"n":${n}}`, "stdout", at(4 * n))
    );
    box.write(`${tag}/0.log`, lines.join(""));
    const { got } = await collect(box.at(tag), { ...CRI, multiline: "^\\s" });
    assertEquals(got.filter((body) => body.includes("stdout")).length, 16);
  }
});

scenario("a held record is as old as its first part", async (box) => {
  box.write("0.log", cri("P", "a", "stderr") + cri("F", "b", "stdout", at(30)));
  await collect(box.spool, CRI);
  const [{ reason, ageSeconds }] = (await inspect(box.spool)).waiting;
  assertEquals([reason, ageSeconds >= 30], ["unended_record", true]);
});

scenario("what a container wrote as it exited is not joined to its next run", async (box) => {
  const full = "x".repeat(16_384);
  box.write(
    "a.log",
    docker("fatal") + docker("up\n", { time: at(1) }) +
      docker(full) + docker("y\n", { time: at(1) }) +
      docker(full) + docker("late\n", { time: at(7200) }),
  );
  const bodies = [
    out("fatal", { partial: true }),
    out("up", { time: at(1) }),
    out(`${full}y`),
    out(full, { partial: true }),
    out("late", { time: at(7200) }),
  ];
  await expectPass(box.spool, bodies, [], DOCKER);
});

scenario("an unindented object is a record of its own, whatever the pattern", async (box) => {
  box.write("a.log", '2027-01 a\n {"n":1}\n{not json}\n{"level":50}\n2027-01 b\n');
  const bodies = [message('2027-01 a\n {"n":1}\n{not json}'), '{"level":50}'];
  await expectPass(box.spool, bodies, [], { ...TEXT, multiline: "^(?!\\d{4}-)" });
});

const TOKEN = { dropKeys: ["token"] };

scenario("--from end between the parts of a line lets no dropped value out", async (box) => {
  for (
    const [name, options, bodies] of [
      ["dropped", { ...CRI, ...TOKEN }, []],
      ["control", CRI, [out('s3cret"}', { partial: true })]],
    ]
  ) {
    box.write(`${name}/0.log`, cri("P", '{"token":"') + cri("F", "old", "stderr"));
    await collect(box.at(name), { ...options, from: "end" });
    box.append(`${name}/0.log`, cri("F", "new", "stderr") + cri("F", 's3cret"}'));
    assertEquals((await collect(box.at(name), options)).got, [err("new"), ...bodies]);
  }
});

scenario("nor does a half line whose rest is in a later file", async (box) => {
  const options = { ...TEXT, ...TOKEN };
  box.write("a/a.log.2", '{"token":"');
  box.write("a/a.log.1", "");
  box.write("a/a.log", 's3cret"}\nok\n');
  box.age("a/a.log.2", 400);
  assertEquals((await collect(box.at("a"), options)).got, [message("ok")]);

  box.write("b/a-20270104.log", '{"token":"');
  box.write("b/a.log", 's3cret"}\nok\n');
  assertEquals((await collect(box.at("b"), options)).got, []);
  box.age("b/a-20270104.log", 400);
  assertEquals((await collect(box.at("b"), options)).got, [message("ok")]);
});

scenario("a dropped value over several lines is withheld until it closes", async (box) => {
  const options = { ...TEXT, ...TOKEN };
  const passes = [
    ['config: {\n  "token": [\n    "]s3cret\\"]",\n', ["config: {"]],
    ['{"v": "s3cret"}\n  ], "token":\n"s3cret",\n  "a": 1\n', ['  "a": 1']],
    ['cut: {"token": {"v": "s3\nok\nINFO {"token": {}, "a": {\nok\n', ["ok", "ok"]],
    [`"token": {\n${"s3cret\n".repeat(1000)}past the bound\n`, ["past the bound"]],
  ];
  for (const [text, sent] of passes) {
    box.append("a.log", text);
    assertEquals((await collect(box.spool, options)).got, sent.map((line) => message(line)));
  }
});

scenario("both halves of a line that a rotation cuts are marked", async (box) => {
  for (const [name, options] of [["a", TEXT], ["b", TRACES]]) {
    box.write(`${name}/a.log.2`, "one\npaid 10");
    box.write(`${name}/a.log.1`, "00 EUR\r\ntwo");
    box.write(`${name}/a.log`, "\nthree\n{}\n");
    const half = (text) => message(text, { partial: true });
    const bodies = [message("one"), half("paid 10"), half("00 EUR"), half("two"), message("three")];
    await expectPass(box.at(name), [...bodies, "{}"], [], options);
  }
});

scenario("a line that was sent in two halves is not sent again after an edit", async (box) => {
  box.write("a.log", `${range(0, 9).map((n) => `line ${n}\n`).join("")} working...`);
  box.age("a.log", 400);
  await collect(box.spool, TEXT);
  box.append("a.log", "done\nnext\n");
  await expectPass(box.spool, [message("done"), message("next")], [], TEXT);
  await box.sh("sed -i 2d a.log");
  await expectPass(box.spool, [], ["rewritten"], TEXT);
});

scenario("a trace is joined across a date inside its file's name", async (box) => {
  box.write("a-20270104.log", "one\n at a\n");
  box.write("a.log", " at b\ntwo\n");
  await expectPass(box.spool, [message("one\n at a\n at b")], [], TRACES);
});

scenario("a --multiline in slashes, or that matches every line, is refused", async (box) => {
  const everything = ["^\\s*", "^\\s|", "."].map((source) => [source, "write '^\\s'"]);
  for (const [multiline, advice] of [["/^\\s/", "slashes: '^\\s'"], ...everything]) {
    await assertRejects(() => collect(box.spool, { ...TEXT, multiline }), SpoolboxError, advice);
  }
  box.write("a.log", "{}\n");
  for (const multiline of ["^(?!ERROR)", "^$|^\\s", "^[^[]"]) {
    await collect(box.spool, { ...TEXT, multiline, retarget: true });
  }
});

scenario("a bad --multiline is refused, with the place", async (box) => {
  for (const [multiline, place] of [["^(a)(b", 5], ["^(a**)", 5], ["^[[:space:]]", 12]]) {
    const error = await assertRejects(
      () => collect(box.spool, { ...TEXT, multiline }),
      SpoolboxError,
    );
    assertMatch(error.message, new RegExp(`at character ${place},`));
  }
  const { code, stderr } = await box.run("drain", "--multiline", "a", "--to", "-");
  assertEquals([code, /Add --input text/.test(stderr)], [2, true]);
});

scenario(
  "a file of text gets one message, and is read from its start with --input",
  async (box) => {
    const lines = range(0, 300).map((n) => n === 5 ? "{}" : `[2027-01-04 10:30] line ${n}`);
    box.write("a.log", `${lines.join("\n")}\n`);
    box.write("b.log", "one line\n");
    const report = await expectPass(box.spool, [], ["not_json_lines", "not_json_lines"], {
      include,
    });
    assertMatch(report.problems[0].message, /plain text.*--input text/);
    assertEquals(await parked(box), []);
    const bodies = [...lines, "one line"].map((line) => line === "{}" ? line : message(line));
    await expectPass(box.spool, bodies, [], TEXT);
  },
);

scenario("the message names the format that is evident", async (box) => {
  for (
    const [name, log, input, evident] of [
      ["a", cri("F", "{}"), "jsonl", "cri"],
      ["b", cri("F", "a"), "docker", "cri"],
      ["c", docker("a\n"), "cri", "docker"],
    ]
  ) {
    box.write(`${name}/0.log`, log);
    const { problems } = await expectPass(box.at(name), [], ["not_json_lines"], { include, input });
    assertMatch(problems[0].message, new RegExp(`--input ${evident}`));
  }
});

scenario(
  "a JSON log is read in spite of a banner, or a stray pretty-printed object",
  async (box) => {
    box.write("a.log", "Starting\n========\n");
    assertEquals((await collect(box.spool, { include })).got, []);
    box.append("a.log", '{"n":1}\n{\n  "a": 1\n}\n{"n":2}\n');
    box.write("b.log", `${"x".repeat(300_000)}\n{"n":3}\n`);
    const report = await collect(box.spool, { include });
    assertEquals(report.got, ['{"n":1}', '{"n":2}', '{"n":3}']);
    assertEquals(new Set(reasons(report)), new Set(["invalid"]));
  },
);

scenario(
  "an edit behind a joined record's later lines loses none, and repeats none",
  async (box) => {
    const before = range(0, 9).map((n) => cri("F", `line ${n}`)).join("");
    box.write("0.log", before + cri("P", "a") + cri("P", "b", "stderr") + cri("F", "a"));
    assertEquals((await collect(box.spool, CRI)).got.at(-1), out("aa"));
    await box.sh("sed -i 's/line 4/LINE 4/' 0.log");
    box.append("0.log", cri("F", "b", "stderr"));
    assertEquals((await collect(box.spool, CRI)).got, []);
    assertEquals(
      (await parked(box)).map(({ reason, body }) => [reason, body]),
      [out("LINE 4"), err("bb"), out("a")].map((body) => ["ambiguous", body]),
    );
  },
);

scenario("inspect looks at the backlog as the route reads it", async (box) => {
  box.write("a.log", "one\n");
  await collect(box.spool, TEXT);
  box.write("b.log", "two\n");
  const { backlogBytes, problems } = await inspect(box.spool);
  assertEquals([backlogBytes, problems], [4, []]);
});

scenario("a damaged batch of joined records is read again, unchanged", async (box) => {
  const options = { ...CRI, multiline: "^\\s" };
  const part = (tag, text) => cri(tag, text, "stderr");
  box.write(
    "0.log.20270104-103000",
    cri("P", "a") + part("P", "b") + cri("F", "a") + cri("F", "c"),
  );
  box.write("0.log", part("F", "b") + cri("F", " at c") + cri("F", "d"));
  box.age("0.log.20270104-103000", 20);
  box.age("0.log", 10);
  assertEquals((await collect(box.spool, { ...options, maxRecords: 1 })).got, [out("aa")]);
  await drain(box.spool, { ...options, to: () => "unavailable", maxRecords: 2 });
  box.append("0.log", part("F", " late"));
  box.age("0.log", 10);
  const path = `${box.route}/batches/2.batch`;
  box.write(path, box.read(path).replace('"bb"', '"b?"'));
  const { repairs: [{ result }] } = await recover(box.spool, { acceptDamage: true });
  assertMatch(result, /read from the spool again, unchanged/);
  const bodies = [err("bb"), out("c\n at c"), out("d"), err(" late")];
  await expectPass(box.spool, bodies, [], { ...options, ignoreBackoff: true });
});

scenario("the examples of docs/logs.md give what it says", async (box) => {
  const { output } = await follow(box, page("docs/logs.md"));
  const shown = [...page("docs/logs.md").matchAll(/^```text\n([^]*?)^```/gm)];
  assertEquals(output, shown.map(([, lines]) => lines).join(""));
});

scenario("--keep-key parks text that holds JSON, which could have any field", async (box) => {
  box.write(
    "a.log",
    'plain "words"\n{"status":200,"auth":"SECRET"} and\nINFO {"auth": "SECRET"}\n',
  );
  const { got, parked } = await collect(box.spool, { ...TEXT, keepKeys: ["status", "message"] });
  assertEquals([got, parked], [[message('plain "words"')], 2]);
  assert(!JSON.stringify(await inspectParked(box.spool)).includes("SECRET"));
});

scenario("a container's log is left unread where a dropped key could hide in it", async (box) => {
  const line = docker('{"token":"SECRET"}\n');
  box.write("a.log", line);
  for (const input of [undefined, "text"]) {
    const { got, problems } = await collect(box.spool, { include, input, dropKeys: ["token"] });
    assertEquals(got, []);
    assertMatch(problems[0].message, /Pass --input docker/);
  }
  const asItIs = { include, input: "jsonl", dropKeys: ["token"], retarget: true };
  assertEquals((await collect(box.spool, asItIs)).got, [line.trim()]);
});

scenario("text is known for text after --from end too, and a rotated banner parks", async (box) => {
  const gets = (count) => range(0, count).map((n) => `GET /${n}\n`).join("");
  box.write("a.log", gets(30));
  await collect(box.spool, { include, from: "end" });
  box.write("a.log", gets(3), PRIVATE);
  box.write("b.log.1", "> app start\n");
  const report = await collect(box.spool, { include });
  assertEquals([report.parked, reasons(report).sort()], [1, ["invalid", "not_json_lines"]]);
  assertEquals((await collect(box.spool, TEXT)).got.length, 3);
});

scenario("a dropped key in escaped JSON parks its own line, and no other", async (box) => {
  box.write("a.log", 'body="{\\"login\\":{\\"password\\":\\"x\\"}}"\nnext\n');
  const { got, parked } = await collect(box.spool, { ...TEXT, dropKeys: ["login"] });
  assertEquals([got, parked], [[message("next")], 1]);
});
