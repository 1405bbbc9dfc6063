import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { COMMANDS } from "../../src/cli/commands/mod.ts";
import {
  exists,
  lines,
  reasons,
  records,
  scenario,
  sleep,
  SPOOLBOX,
  withLongerTimes,
} from "../support/sandbox.ts";
import { freePort, never, serve } from "../support/server.ts";

const spoolbox = (box, ...args) => box.exec([...SPOOLBOX, ...args]).done;

scenario("every command has --help with examples, and --version answers", async (box) => {
  for (const { name } of COMMANDS) {
    const { code, stdout } = await spoolbox(box, name, "--help");
    assertEquals(code, 0);
    assertMatch(stdout, new RegExp(`--json[^]*Examples:[^]*spoolbox ${name} `));
  }
  assertMatch((await spoolbox(box, "--version")).stdout, /^spoolbox \d+\.\d+\.\d+\n$/);
});

scenario("drain --help groups its options, and a short list has one heading", async (box) => {
  const { stdout } = await spoolbox(box, "drain", "--help");
  assertMatch(stdout, /^HTTP:\n(?: {2}.*\n)* {2}--gzip /m);
  assertMatch(stdout, /^PostgreSQL:\n {2}--table NAME /m);
  const headings = (await spoolbox(box, "claim", "--help")).stdout.match(/^\w.*:$/gm);
  assertEquals(headings, ["Options:", "Examples:"]);
});

scenario("a mistyped command, option, value or path is an error with a suggestion", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await box.run("drain", "--to", "-");
  for (
    const [args, hint] of [
      [["drian"], "Did you mean drain?"],
      [["drain", "spool", "--too", "-"], "Did you mean --to?"],
      [["drain", "spool", "--to", "-", "--idempotant"], "Did you mean --idempotent?"],
      [["inspect", "spool", "--batch", "3"], "It belongs to drain."],
      [["drain", "spol", "--to", "-"], "Did you mean spool?"],
      [["inspect", "spol"], "Did you mean spool?"],
      [["inspect", "spool", "--route", "defualt"], "Did you mean default?"],
      [["inspect", "spool", "--state", "spool/.spoolbx"], "Did you mean"],
      [["drain", "spool", "--to", "-", "--state", "fresh"], "--from start"],
      [["resolve", "spool", "--all", "--as", "retyr"], "Did you mean retry?"],
      [["resolve", "spool", "--as", "retry"], "one of --key, --reason and --all"],
      [["drain", "spool", "--to", "-", "--timeout", "5 minutes"], "must be an age"],
      [["drain", "spool", "--to", "-", "--batch", "0"], "must be above 0"],
      [["drain", "spool", "--to", "-", "--to", "-"], "given twice"],
      [["drain", "spool", "--to", "--json"], "needs a value"],
      [["drain", "spool"], "needs --to"],
      [["resolve", "spool", "--all"], "resolve needs --as retry|delivered|discarded."],
      [["claim", "spool"], "claim needs --owner-pid PID."],
      [["drain", "spool", "--drop-key", "a,b"], "Write --drop-key a --drop-key b."],
      [["drain", "spool", "--header", "A: b", "--", "true"], "--header cannot work with a command"],
      [["drain", "spool", "http://127.0.0.1/"], "(--to URL"],
      [["send", "{}"], "send needs SPOOL"],
      [["drain", "nothing-like-it", "--to", "-"], "Check the path."],
      [["drain", "spool", "--to", "out.jsonl"], "file:"],
      [["drain", "spool", "--to", "-", "--gzip"], "--gzip cannot work with standard output"],
      [
        ["drain", "spool", "--to", "nats://127.0.0.1/a", "--batch", "9"],
        "--batch cannot work with NATS",
      ],
    ]
  ) {
    const { code, stdout, stderr } = await spoolbox(box, ...args);
    assertEquals(code, 2, args.join(" "));
    assertStringIncludes(stderr + stdout, hint);
  }
  const { error, code } = await box.json("drain", "--nope");
  assertEquals([code, error.code, typeof error.message], [2, "usage", "string"]);
});

scenario(
  "an idle drain prints nothing and writes nothing, and neither does inspect write",
  async (box) => {
    const server = serve(box);
    const tick = () => box.run("drain", "--to", server.url);
    const silent = { code: 0, signal: null, stdout: "", stderr: "" };
    assertEquals(await tick(), silent);
    assert(!exists(box.state));

    box.write("a.jsonl", lines(0, 3) + '{"half');
    assertMatch((await tick()).stderr, /^spoolbox: created .*\n$/);
    const before = box.snapshot();
    await sleep(30);
    assertEquals(await tick(), silent);
    assertEquals(await box.run("recover"), silent);
    await box.run("inspect");
    assertEquals((await box.json("drain", "--to", server.url)).status, "idle");
    assertEquals(box.snapshot(), before);

    // The control: a pass with work is silent too, and the snapshot sees it.
    box.append("a.jsonl", '":1}\n');
    assertEquals(await tick(), silent);
    assert(
      String(box.snapshot(box.state)) !==
        String(before.filter((line) => line.startsWith(box.state))),
    );
  },
);

scenario("a spool with files and no match says so", async (box) => {
  box.write("events.json", lines(0, 1));
  const report = await box.json("drain", "--to", `file:${box.path}/out`);
  assertEquals([report.code, reasons(report)], [1, ["no_match"]]);
  assertStringIncludes(report.problems[0].message, "--include");
});

scenario("--dry-run counts, and neither sends nor writes", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 3) + "bad\n");
  const before = box.snapshot();
  const { wouldSend, wouldPark, delivered } = await box.json(
    "drain",
    "--to",
    server.url,
    "--dry-run",
  );
  assertEquals([wouldSend, wouldPark, delivered, server.connections], [3, 1, 0, 0]);
  assertEquals(box.snapshot(), before);
});

scenario("--dry-run counts what a killed drain had in flight", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const command = ["--", "sh", "-c", "cat >/dev/null; kill -9 $PPID"];
  await box.run("drain", ...command);
  const counts = async (...flags) => {
    const { wouldSend, wouldPark } = await box.json("drain", "--dry-run", ...flags, ...command);
    return [wouldSend, wouldPark];
  };
  assertEquals([await counts(), await counts("--idempotent")], [[2, 1], [3, 0]]);
});

scenario("with --to -, records go to stdout and the report to stderr", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  const { stdout, stderr } = await box.run("drain", "--to", "-", "--json");
  assertEquals([stdout, JSON.parse(stderr).delivered], [lines(0, 3), 3]);
});

scenario("a failed write to stdout is unknown", async (box) => {
  box.write("a.jsonl", lines(0, 50_000));
  await box.must([
    "sh",
    "-c",
    '"$@" | head -c 1',
    "sh",
    ...SPOOLBOX,
    "drain",
    "spool",
    "--to",
    "-",
  ]);
  assertEquals((await box.json("inspect")).parkedByReason, { unknown: 50_000 });
});

scenario("on a terminal, a long drain shows progress and rate", ["script"], async (box) => {
  box.write("a.jsonl", lines(0, 8));
  const command = [...SPOOLBOX, "drain", "spool", "--", "sleep", "0.15"].join(" ");
  const screen = await box.must(["script", "-qec", command, "/dev/null"]);
  assertMatch(screen, /\d delivered, [\d.]+\/s[^]*done: 8 records delivered/);
});

scenario("users' text stays text on a terminal, in JSON and in a metric's label", async (box) => {
  box.spool = `${box.path}/we"ird\\\n`;
  box.write("a\x1b[2J.jsonl", "\x1b]0;title\x07\u009b\u202e\n");
  const outputs = [
    await box.run("drain", "--to", "-"),
    await box.run("inspect", "--parked"),
    await box.run("inspect", "--parked", "--json"),
    await box.run("inspect", "--format", "prometheus"),
  ].map(({ stdout, stderr }) => stdout + stderr);
  for (const output of outputs) assert(!/[^\n\P{Cc}]|\u202e/u.test(output), output);
  assertStringIncludes(outputs[1], "\\u001b]0;title");
  assertStringIncludes(outputs[3], String.raw`we\"ird\\\\u000a",route="default"} 0`);
});

scenario("inspect is a table, and --check is for monitors", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  box.age("a.jsonl", 600);
  assertEquals((await box.run("inspect", "--check")).code, 0);
  assertEquals((await box.run("inspect", "--check", "--max-lag", "1h")).code, 0);
  const late = await box.run("inspect", "--check", "--max-lag", "5m");
  assertEquals(late.code, 1);
  assertMatch(late.stdout, /^WARNING: .*\n.*lag: /);

  // Taking records in does not make them any younger.
  await box.run("drain", "--to", `http://127.0.0.1:${freePort()}/`);
  assertEquals(reasons(await box.json("inspect", "--max-lag", "5m")), ["lag"]);

  box.append("a.jsonl", "bad\n");
  await box.run("drain", "--to", "-");
  assertMatch((await box.run("inspect")).stdout, /^parked +1 \(1 invalid\)\ndelivered +2$/m);
  const codes = [
    await box.run("drain", "--to", "-"),
    await box.run("inspect"),
    await box.run("inspect", "--check"),
  ];
  assertEquals(codes.map(({ code }) => code), [0, 0, 1]);
});

scenario("promtool accepts the metrics", ["promtool"], async (box) => {
  box.write("a.jsonl", lines(0, 2) + "bad\n");
  await box.run("drain", "--to", `http://127.0.0.1:${freePort()}/`);
  const { stdout } = await box.run("inspect", "--format", "prometheus");
  await box.must(["promtool", "check", "metrics"], { stdin: stdout });
  assertMatch(stdout, /^spoolbox_parked_records\{.*reason="invalid"\} 1$/m);
  assertMatch(stdout, /^spoolbox_pending_records\{.*\} 2$/m);
  assertMatch(stdout, /^spoolbox_backoff_failures\{.*\} 1$/m);
});

scenario(
  "a config's routes run side by side, and a stuck one holds up no other",
  () =>
    withLongerTimes(1, async (box, seconds) => {
      const isFastDone = Promise.withResolvers();
      const fast = serve(box, (_, nth) => (nth === 3 && isFastDone.resolve(), 204));
      let stuckWasWaiting = false;
      const stuck = serve(box, async () => {
        await isFastDone.promise;
        stuckWasWaiting = true;
        return never();
      });
      box.write("a.jsonl", lines(0, 3));
      const config = box.write(
        `${box.path}/etc/spoolbox.json`,
        "\ufeff" + JSON.stringify({
          spool: "../spool",
          timeout: `${seconds}s`,
          routes: {
            stuck: { to: stuck.url, idempotent: true },
            fast: { to: fast.url, header: "X-A: 1" },
            copy: { to: "file:copy.jsonl" },
            tool: { command: ["true"], batch: 2 },
          },
        }),
      );
      const { code, stdout } = await spoolbox(box, "drain", "--config", config, "--json");
      const { delivered, status, routes } = JSON.parse(stdout);
      assertEquals([code, delivered, status, routes.fast.status], [75, 9, "waiting", "done"]);
      assertEquals([stuckWasWaiting, fast.records], [true, records(0, 3)]);
      assertEquals(box.read(`${box.path}/etc/copy.jsonl`), lines(0, 3));
      assertEquals((await box.json("inspect", "--config", config)).pending, 3);
      assertEquals((await box.json("inspect", "--config", config, "--route", "fast")).pending, 0);
    }),
);

scenario(
  "a config's mistake is named by its path, and a spool's own is never read",
  async (box) => {
    for (
      const [config, message] of [
        ['{"routes":{"a":{"batch":0}}}', "routes.a.batch must be above 0"],
        [
          '{"routes":{"a":{"concurency":2}}}',
          "routes.a.concurency is not an option here. Did you mean concurrency?",
        ],
        ['{"header":["a: b",{}]}', "header[1] must be text"],
        ['{"gzip":"yes"}', "gzip must be true or false"],
        ['{"to": "s3cret",}', "is not JSON"],
        ['{"drop-key":"a,b"}', 'drop-key names one field. Write ["a","b"].'],
        ['{"state":""}', "state must not be empty"],
        ['{"state":"~me/state"}', "not ~NAME"],
        ['{"header":"A: s3cret ${A:-b}"}', "header has a ${ that is not ${NAME}"],
      ]
    ) {
      const { code, error } = await box.json(
        "drain",
        "--config",
        box.write(`${box.path}/c.json`, config),
      );
      assertEquals(code, 2);
      assertStringIncludes(error.message, message);
      assert(!error.message.includes("s3cret"));
    }
    for (const name of ["spoolbox.json", "config.json"]) box.write(name, '{"to":"-"}');
    assertStringIncludes((await box.json("drain")).error.message, "needs --to");
  },
);

scenario("a config expands ~/ and ${VAR}, except in a command", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 1));
  const config = box.write(
    "../etc/c.json",
    JSON.stringify({
      spool: "~/spool",
      routes: {
        api: { to: "${URL}", header: ["Authorization: Bearer ${TOKEN}", "X-A: $${TOKEN} $A"] },
        copy: { to: "file:~/copy", batch: "${N}" },
        tool: { command: ["sh", "-c", 'printf %s "$0" > words', "~/${TOKEN}"] },
      },
    }),
  );
  const run = (env, ...args) =>
    box.exec([...SPOOLBOX, ...args, "--config", config], {
      env: { HOME: box.path, DENO_DIR: `${box.path}/cache`, URL: server.url, N: "2", ...env },
    }).done;
  for (const [env, cause] of [[{}, "not set"], [{ TOKEN: "" }, "empty"]]) {
    const { code, stderr } = await run(env, "drain");
    assertEquals([code, server.connections], [2, 0]);
    assertStringIncludes(stderr, "routes.api.header[0] uses ${TOKEN}, which is " + cause);
  }
  assertEquals((await run({ TOKEN: "a${N}$&" }, "drain")).code, 0);
  const { headers } = server.requests[0];
  assertEquals([headers.authorization, headers["x-a"]], [
    "Bearer a${N}$&",
    "${TOKEN} $A",
  ]);
  assertEquals([box.read("../copy"), box.read("../words")], [lines(0, 1), "~/${TOKEN}"]);
  assert(!exists(box.at("../etc/~")));

  // Neither of these uses the token.
  assertEquals((await run({}, "inspect", "--check")).code, 0);
  assertEquals((await run({}, "drain", "--route", "copy")).code, 0);
});

scenario("a route's drop-key, and the command line's, add to the config's own", async (box) => {
  box.write("a.jsonl", '{"a":1,"b":2,"c":3,"d":4}\n');
  const config = { "drop-key": "a", routes: { out: { to: "-", "drop-key": "b" } } };
  const path = box.write("../c.json", JSON.stringify(config));
  assertEquals((await box.run("drain", "--config", path, "--drop-key", "c")).stdout, '{"d":4}\n');
});

scenario("an empty or UTF-16 config, schema or header file is named as that", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 1));
  for (const option of ["--config", "--schema", "--header-file"]) {
    for (
      const [content, cause] of [
        ["", "is empty"],
        ["\ufeff \r\n", "is empty"],
        [Uint8Array.of(0xff, 0xfe, 0x7b, 0, 0x7d, 0), "is UTF-16"],
        [Uint8Array.of(0, 0x7b, 0, 0x7d), "is UTF-16"],
        [Uint8Array.of(0x22, 0xe9, 0x22), "is not UTF-8"],
      ]
    ) {
      const path = box.write("../given", content);
      const { code, error } = await box.json("drain", "--to", server.url, option, path);
      assertEquals([code, server.connections], [2, 0]);
      assertStringIncludes(error.message, `${option}: ${path} ${cause}.`);
    }
  }
});

scenario("bash completes commands, options and choices from the table", ["bash"], async (box) => {
  const script = (await spoolbox(box, "completions", "bash")).stdout;
  const complete = (...words) =>
    box.must([
      "bash",
      "-c",
      `${script}\nCOMP_WORDS=("$@"); COMP_CWORD=$(($#-1)); _spoolbox; echo "\${COMPREPLY[*]}"`,
      "-",
      "spoolbox",
      ...words,
    ]);
  assertEquals(await complete("dr"), "drain\n");
  assertEquals(await complete("drain", "x", "--ide"), "--idempotent\n");
  assertEquals(await complete("resolve", "--as", "d"), "delivered discarded\n");
});

scenario("the shortcut for an idle tick is taken, and misses no change", async (box) => {
  const note = `${box.route}/quiet.json`;
  const tick = (...args) =>
    box.json("drain", "--to", `file:${box.path}/out`, "--include", "**/*.jsonl", ...args);
  box.write("sub/a.jsonl", lines(0, 1));
  for (
    const [change, expected] of [
      [() => box.append("sub/a.jsonl", lines(1, 2)), "done"],
      [() => box.write("sub/a.jsonl", lines(5, 7)), "attention"],
      [() => box.write("sub/b.jsonl", lines(2, 3)), "done"],
      [() => box.write("new/a.jsonl", lines(3, 4)), "done"],
      [() => box.write(note, box.read(note).slice(0, 99)), "idle"],
      [() => box.write(".spoolbox/bundles/staging/left", ""), "idle"],
      [() => Deno.chmodSync(box.at("sub/a.jsonl"), 0o666), "attention"],
    ]
  ) {
    box.append("sub/a.jsonl", lines(0, 1));
    await sleep(30);
    const mark = async () => {
      await tick();
      // Only the shortcut can print this.
      box.write(note, box.read(note).replace("idle", "noted"));
      assertEquals((await tick()).status, "noted");
    };
    await mark();
    assertEquals((await tick("--batch", 2)).status, "idle");
    await mark();
    change();
    assertEquals((await tick()).status, expected);
  }
});
