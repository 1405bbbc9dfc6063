/** What `--delete-finished` must keep, and what it must free. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { host, scope, send } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { replace } from "../../support/host.ts";
import {
  exists,
  lines,
  range,
  reasons,
  record,
  records,
  scenario,
  SPOOLBOX,
  until,
} from "../../support/sandbox.ts";
import { serve } from "../../support/server.ts";

const DELETING = { deleteFinishedSeconds: 0 };

const WRITE_THROUGH_MMAP = `
import mmap, sys
with open("a.jsonl", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
    memory.seek(memory.find(b"\\0"))
    memory.write(sys.argv[1].encode())`;

scenario(
  "a log written through mmap is read once, and kept until it is cut",
  ["python3"],
  async (box) => {
    const log = box.write("a.jsonl", new Uint8Array(65_536));
    const then = new Date(Date.now() - 3_600_000);
    const whole = lines(0, 40);
    // The second write ends in mid-line.
    for (
      const [from, to, expected] of [[0, 80, [0, 10]], [80, 174, [10, 20]], [174, 999, [20, 40]]]
    ) {
      await box.must(["python3", "-c", WRITE_THROUGH_MMAP, whole.slice(from, to)], {
        cwd: box.spool,
      });
      // A write to a page that is already dirty does not move the mtime.
      Deno.utimeSync(log, then, then);
      await expectPass(box.spool, records(...expected), [], DELETING);
      await expectPass(box.spool, [], [], DELETING);
      assert(exists(log));
    }
    Deno.truncateSync(log, whole.length);
    box.age("a.jsonl", 60);
    await expectPass(box.spool, [], [], DELETING);
    assert(!exists(log));
  },
);

scenario("nothing is deleted while a config's route has not started", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 3));
  box.age("a.jsonl", 3600);
  const config = box.write(
    "../spoolbox.json",
    JSON.stringify({
      "spool": "spool",
      "delete-finished": "1s",
      "routes": {
        good: { to: "file:good" },
        late: { "to": server.url, "header-file": "headers", "from": "start" },
      },
    }),
  );
  const drain = (...flags) => box.exec([...SPOOLBOX, "drain", "--config", config, ...flags]).done;
  await drain("--route", "good");
  assertEquals([(await drain()).code, box.read("../good")], [2, lines(0, 3)]);
  assert(exists(box.at("a.jsonl")));

  box.write("../headers", "X-Token: a\n", { mode: 0o600 });
  assertEquals([(await drain()).code, server.records], [0, records(0, 3)]);
  await drain();
  assertEquals([exists(box.at("a.jsonl")), box.read("../good")], [false, lines(0, 3)]);
});

scenario(
  "a quiet log that another user's process holds open is kept",
  ["root", "setpriv"],
  async (box) => {
    const log = box.write("a.jsonl", lines(0, 2));
    box.age("a.jsonl", 3600);
    await box.sh("chown nobody a.jsonl");
    const asNobody = "setpriv --reuid nobody --regid 65534 --clear-groups";
    const writer = box.exec(["sh", "-c", `exec ${asNobody} sleep 600 3>> ${log}`]);
    await until(() => box.read(`/proc/${writer.pid}/comm`) === "sleep\n");
    const flags = [
      "--to",
      `file:${box.path}/out`,
      "--trust-user",
      "nobody",
      "--delete-finished",
      "1s",
    ];

    // Without this capability root cannot look into the writer, as in a container.
    const under = ["setpriv", "--bounding-set", "-sys_ptrace"];
    const blind = await box.json("drain", ...flags, { under });
    assertEquals([blind.code, blind.delivered, reasons(blind)], [0, 2, ["not_deleted"]]);
    assertEquals([(await box.json("drain", ...flags)).code, exists(log)], [0, true]);

    await writer.kill();
    box.rename("a.jsonl", "a.jsonl.1");
    await box.run("drain", ...flags, { under });
    assertEquals([exists(`${log}.1`), box.read("../out")], [false, lines(0, 2)]);
  },
);

scenario("a full disk is freed of a finished file, and of no other", async (box) => {
  const finished = box.write("a.jsonl", lines(0, 20));
  box.age("a.jsonl", 3600);
  await expectPass(box.spool, records(0, 20));
  box.write("b.jsonl", lines(20, 40));
  box.age("b.jsonl", 3600);

  const { open } = host.files;
  const noSpace = () => {
    throw Object.assign(new Error("No space left on device"), { code: "ENOSPC" });
  };
  replace(box, host.files, "open", (...args) => {
    const file = open(...args);
    return { ...file, write: (...what) => exists(finished) ? noSpace() : file.write(...what) };
  });
  await expectPass(box.spool, [], ["disk_full"]);
  assert(exists(finished));

  const { got } = await collect(box.spool, DELETING);
  assert(!exists(finished));
  await expectPass(box.spool, records(20 + got.length, 40));
});

scenario("a route that was left blocks deletion aloud, until it is removed", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  await expectPass(box.spool, records(0, 2));
  await expectPass(box.spool, [], [], { route: "trial", from: "end" });
  box.append("a.jsonl", lines(2, 3));
  box.age("a.jsonl", 3600);
  const blocked = await expectPass(box.spool, records(2, 3), ["not_deleted"], DELETING);
  assertStringIncludes(blocked.problems[0].message, "Route trial has not finished 1 file");
  assertEquals([blocked.exitStatus, exists(box.at("a.jsonl"))], [0, true]);

  assertEquals((await box.run("route", "trial", "--remove")).code, 0);
  await expectPass(box.spool, [], [], DELETING);
  assert(!exists(box.at("a.jsonl")));
});

scenario("claim and scope --remove keep files for a config's route that is late", async (box) => {
  for (const n of range(0, 12)) {
    await scope(box.spool, `task-${n}`);
    await send(box.spool, record(n), { scope: `task-${n}` });
  }
  const routes = { a: { to: "file:a" }, b: { to: "file:b" } };
  const config = ["--config", box.write("../spoolbox.json", JSON.stringify({ routes }))];
  const files = () => box.files(box.at(".scopes")).length;
  assertEquals(reasons(await box.json("drain", ...config, "--route", "a")), ["not_deleted"]);
  const claim = (...flags) => box.json("claim", ...flags, "--route", "a", "--owner-pid", Deno.pid);
  assertEquals(reasons(await claim(...config)), ["not_deleted"]);
  const { error } = await box.json("scope", "task-0", "--remove", ...config);
  assertStringIncludes(error.message, "route b has not started");
  for (const command of ["drain", "inspect"]) {
    const { error } = await box.json(command, ...config, "--route", "b");
    assertStringIncludes(error.message, "b has not started. Drain it once with --from start");
  }
  assertEquals(files(), 12);
  await claim();
  assert(files() < 12);
});

scenario("attached files are not evicted before a config's route has started", async (box) => {
  const put = (name, options) =>
    send(box.spool, record(0), {
      attach: [box.write(`../${name}`, name.repeat(10_000))],
      maxStoreBytes: 15_000,
      ...options,
    });
  await put("a");
  await collect(box.spool);
  await assertRejects(() => put("b", { otherRoutes: ["late"] }), Error, "leave no room");
  await put("b");
});

for (
  const [name, move] of [["a.done", "mv a.jsonl a.done"], [
    "a.done.gz",
    "gzip < a.jsonl > a.done.gz; rm a.jsonl",
  ]]
) {
  scenario(`a log that became ${name} stays until each route has followed it`, async (box) => {
    const wide = { include: ["*.jsonl", "*.done", "*.done.gz"] };
    const other = { route: "b", from: "start" };
    box.write("a.jsonl", lines(0, 20));
    await expectPass(box.spool, records(0, 20), [], wide);
    await expectPass(box.spool, records(0, 20), [], other);
    box.append("a.jsonl", lines(20, 22));
    await box.sh(move);
    await expectPass(box.spool, records(20, 22), ["not_deleted"], { ...wide, ...DELETING });
    assertEquals((await collect(box.spool, other)).got, records(20, 22));
    await expectPass(box.spool, [], [], { ...wide, ...DELETING });
    assert(!exists(box.at(name)));
  });
}

/** The flags for a config with routes a and b, which write to files of those names. */
function twoRoutes(box, shared, a = {}, b = {}) {
  const routes = { a: { to: "file:a", ...a }, b: { to: "file:b", ...b } };
  return ["--config", box.write("../spoolbox.json", JSON.stringify({ ...shared, routes }))];
}

for (const widened of ["every route", "one route"]) {
  scenario(`a config's include counts as soon as it is widened for ${widened}`, async (box) => {
    const wide = { include: ["*.jsonl", "*.log"] };
    const deleting = { "delete-finished": "1m" };
    box.write("a.jsonl", lines(0, 1));
    box.write("b.log", lines(1, 2));
    box.age("b.log", 3600);
    await box.json("drain", ...twoRoutes(box, {}, widened === "one route" ? wide : {}));
    const config = widened === "one route"
      ? twoRoutes(box, deleting, wide, wide)
      : twoRoutes(box, { ...deleting, ...wide });
    assertEquals(reasons(await box.json("drain", ...config, "--route", "a")), ["not_deleted"]);
    await box.json("drain", ...config, "--route", "b");
    assertEquals([box.read("../b"), exists(box.at("b.log"))], [lines(0, 2), false]);
  });
}

scenario("a config's route with an unknown include holds up deleting, not sending", async (box) => {
  await box.json("drain", ...twoRoutes(box, { from: "start" }));
  box.write("a.log", lines(0, 1));
  box.age("a.log", 3600);
  const shared = { "delete-finished": "1m", "include": "*.log" };
  const config = twoRoutes(box, shared, {}, { include: "${SPOOLBOX_TEST_UNSET}" });
  const report = await box.json("drain", ...config, "--route", "a");
  assertEquals([report.delivered, reasons(report)], [1, ["not_deleted"]]);
  assert(exists(box.at("a.log")));
});

scenario("nothing is deleted under a config's route that has its own state", async (box) => {
  for (const n of range(0, 12)) {
    await scope(box.spool, `task-${n}`);
    await send(box.spool, record(n), { scope: `task-${n}` });
  }
  const drainA = (shared) =>
    box.json("drain", ...twoRoutes(box, shared, {}, { state: "own" }), "--route", "a");
  const { error } = await drainA({ "delete-finished": "1m" });
  assertStringIncludes(error.message, "Route b reads this spool with another state");
  assertEquals(reasons(await drainA({})), ["not_deleted"]);
  assertEquals(box.files(box.at(".scopes")).length, 12);
});
