import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { drain, host, inspect, inspectParked } from "../../mod.ts";
import { exists, lines, reasons, scenario, until, withLongerTimes } from "../support/sandbox.ts";

const sh = (script) => ["sh", "-c", script];
const isAlive = (pid) => host.processes.probe(Number(pid)).state === "alive";

for (
  const [outcome, commands, expected] of [
    ["delivered", [sh("exit 0")], [0, 2, 0]],
    ["unavailable", [sh("exit 75")], [75, 0, 0]],
    ["misconfigured", [
      ["/no/such/program"],
      ["/etc/passwd"],
      ...[77, 78, 126, 127].map((n) => sh(`exit ${n}`)),
    ], [1, 0, 0]],
    ["rejected", [sh("exit 65")], [1, 0, 2]],
    ["unknown", [sh("exit 1"), sh("exit 70"), sh("kill -9 $$")], [1, 0, 1]],
  ]
) {
  scenario(`a command's exit can mean ${outcome}`, async (box) => {
    for (const [i, to] of commands.entries()) {
      box.write(`${box.path}/${i}/a.jsonl`, lines(0, 2));
      const report = await drain(`${box.path}/${i}`, { to });
      assertEquals([to, report.exitStatus, report.delivered, report.parked], [to, ...expected]);
      assertEquals(reasons(report)[0] ?? "delivered", outcome);
    }
  });
}

scenario("a command gets records on stdin, its key and attempt, and no shell", async (box) => {
  box.write("a.jsonl", '{"id":"$(touch pwned)"}\n');
  const script =
    'cat >> in; echo "$SPOOLBOX_KEY $SPOOLBOX_ATTEMPT $1" >> env; [ $SPOOLBOX_ATTEMPT = 2 ]';
  for (const code of [75, 0]) {
    const flags = ["--id-field", "id", "--idempotent", "--ignore-backoff"];
    assertEquals(
      (await box.run("drain", ...flags, "--", ...sh(script), "-", "; --json *")).code,
      code,
    );
  }
  assertEquals(box.read("../in"), box.read("a.jsonl").repeat(2));
  assertEquals(box.read("../env"), "$(touch pwned) 1 ; --json *\n$(touch pwned) 2 ; --json *\n");
  assert(!exists(`${box.path}/pwned`));
});

scenario("a command's output never spoils --json, and its stderr is kept", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const script =
    "echo noise; head -c 100000 /dev/zero | tr '\\0' x >&2; echo the cause >&2; exit 65";
  assertEquals((await box.json("drain", "--", ...sh(script))).parked, 1);
  const [{ detail }] = (await inspectParked(box.spool)).records;
  assert(detail.endsWith("xthe cause") && detail.length <= 2048);
});

scenario("--retry-on, --stop-on and --reject-on say what an exit code means", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const fates = [];
  for (const list of ["retryOn", "stopOn", "rejectOn"]) {
    fates.push(
      ...reasons(await drain(box.spool, { to: sh("exit 2"), [list]: [2], ignoreBackoff: true })),
    );
  }
  assertEquals(fates, ["unavailable", "misconfigured", "rejected"]);
});

scenario(
  "a time-out ends the whole process group, even one that ignores SIGTERM",
  () =>
    withLongerTimes(0.5, async (box, seconds) => {
      box.write("a.jsonl", lines(0, 1));
      const to = sh(`trap '' TERM; sleep 60 & echo $! > ${box.path}/pid; wait`);
      assertEquals(reasons(await drain(box.spool, { to, timeoutSeconds: seconds })), ["unknown"]);
      assert(box.read("../pid") !== "", "The command had not started");
      await until(() => !isAlive(box.read("../pid")));
    }),
);

scenario("a command may ignore a large input, or leave a daemon on its pipes", async (box) => {
  box.write("a.jsonl", lines(0, 50_000));
  const to = sh(`sleep 60 >/dev/null & echo $! > ${box.path}/pid`);
  assertEquals((await drain(box.spool, { to, batch: 50_000 })).delivered, 50_000);
  const pid = Number(box.read("../pid"));
  assert(isAlive(pid));
  Deno.kill(pid, "SIGKILL");
});

scenario("a command that outlives its killed drain holds the batch until it ends", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const command = [
    "--idempotent",
    "--",
    ...sh("exec >/dev/null; cat >> in; until [ -e go ]; do sleep 0.02; done"),
  ];
  const first = box.start("drain", ...command);
  await until(() => box.read("../in") !== "");
  await first.kill();

  await box.run("drain", "--ttl", 0, ...command);
  const { claims: [claim] } = await inspect(box.spool);
  assertStringIncludes(claim.reason, "command");
  assertEquals((await box.json("release", "--claim", claim.instance)).error.code, "owner_alive");
  assertEquals(box.read("../in"), lines(0, 1));

  box.write("../go", "");
  await until(async () => (await inspect(box.spool)).claims[0].reclaimable);
  await box.run("drain", ...command);
  assertEquals(box.read("../in"), lines(0, 1) + lines(0, 2));
});

scenario("a script saved with CRLF is named as such", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const script = box.write("../load.sh", "#!/bin/sh\r\ncat\r\n", { mode: 0o755 });
  assertStringIncludes((await drain(box.spool, { to: [script] })).problems[0].message, "CRLF");
});
