/** `open`, and the loop that `run` and `drain --follow` share. */
import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import { host, inspect, open, scope, send } from "../../mod.ts";
import { bundleLibrary, linkKoffi } from "../../scripts/bundle_library.ts";
import { chosenDestination } from "../../src/destinations/endpoints.ts";
import { drainWith } from "../../src/library/drain.ts";
import { Follower } from "../../src/library/follow/follower.ts";
import { KeptDestination } from "../../src/library/follow/kept_destination.ts";
import { collect } from "../support/collect.ts";
import { follow, page } from "../support/docs.ts";
import { lines, record, records, ROOT, scenario, until } from "../support/sandbox.ts";
import { freePort, reply, serve } from "../support/server.ts";

/** A follower whose clock moves only when told to, so that nothing but a watch can wake it. */
function following(box, options = {}, { spool = box.spool, watch = host.files.watch } = {}) {
  const run = { got: [], reports: [], news: [], ms: 0 };
  const clock = { ...host.clock, monotonicMs: () => run.ms };
  const seams = { ...host, clock, files: { ...host.files, watch } };
  const all = { to: ({ body }) => void run.got.push(body), ...options };
  const stopping = new AbortController();
  const follower = new Follower(seams, spool, all, {
    signal: stopping.signal,
    pass: ({ files }, changes, keep) =>
      drainWith({ ...host, files }, spool, { ...all, ...changes }, keep),
    tell: (report, news) => void (run.reports.push(report), run.news.push(...news)),
  });
  const ended = follower.run();
  box.defer(() => (stopping.abort(), ended));
  run.passed = (count) => until(() => run.reports.length >= count);
  run.delivered = (count) =>
    until(() => run.reports.reduce((sum, { delivered }) => sum + delivered, 0) >= count);
  /** Waits for a pass that begins after now. */
  run.again = async () => {
    for (let i = 0; i < 2; i++) {
      follower.wake();
      await run.passed(run.reports.length + 1);
    }
  };
  return run;
}

scenario(
  "a handle delivers its sends and others' appends, and closes after its sends",
  async (box) => {
    const got = [];
    let running, last;
    {
      await using outbox = open(`${box.path}/new`, { to: ({ body }) => void got.push(body) });
      running = outbox.run();
      assertEquals(await outbox.send(record(0), { id: "a" }), "a");
      await until(() => got.length === 1);
      box.append("../new/app.jsonl", lines(1, 2));
      await until(() => got.length === 2);
      outbox.send(record(2)).then((key) => last = key);
      await outbox.close();
      assertEquals((await assertRejects(() => outbox.send("{}"))).code, "closed");
      assertEquals((await assertRejects(() => outbox.run())).code, "closed");
    }
    assertEquals([typeof last, (await running).delivered], ["string", got.length]);
    const rest = await collect(`${box.path}/new`, { retarget: true });
    assertEquals([...got, ...rest.got], records(0, 3));
  },
);

scenario("a run's own callback can close the spool, and a pass is waited for", async (box) => {
  box.write("a.jsonl", "{1}\n");
  for (const callback of ["onProblem", "onPass"]) {
    const outbox = open(box.spool, { to: () => {} });
    await outbox.run({ [callback]: () => outbox.close() });
  }

  // The control: a request in flight holds `close` up.
  const outbox = open(box.spool);
  await outbox.send(record(0));
  const called = Promise.withResolvers();
  const running = outbox.run({ to: () => (called.resolve(), host.clock.sleep(20)) });
  await called.promise;
  await outbox.close();
  assertEquals([(await inspect(box.spool)).delivered, (await running).delivered], [1, 1]);
});

scenario("open loads all that a send needs, so that none stalls for it", async (box) => {
  const script = box.write(
    "../loads.js",
    `import { open, send } from "${ROOT}/mod.ts";
    const [spool, how, file] = Deno.args;
    const outbox = how === "open" ? open(spool) : { send: (...args) => send(spool, ...args) };
    const { getBuiltinModule } = process;
    process.getBuiltinModule = (name) => (console.log(name), getBuiltinModule(name));
    await outbox.send("{}", { attach: [file] });`,
  );
  const argv = [Deno.execPath(), "run", "-A", "-c", `${ROOT}/deno.json`, script, box.spool];
  const loadedBy = (how) => box.must([...argv, how, script]);
  assertEquals(await loadedBy("open"), "");
  // The control.
  assert((await loadedBy("send")).includes("node:fs"));
});

Deno.test("passes share the endpoints that were chosen, even while one is down", async () => {
  const url = "http://127.0.0.1/";
  const endpointFor = () => ({ url });
  const ended = { closes: 0 };
  const own = { identity: "own", label: "own", prepare: () => null, close: () => ended.closes++ };
  const keeps = async (to, open) => {
    const seams = { ...host, clock: { ...host.clock, monotonicMs: () => 0 } };
    const kept = new KeptDestination(seams, { to });
    kept.take(open);
    await kept.afterPass({ delivered: 1, parked: 0, retryInSeconds: 5 });
    const isKept = kept.msLeft !== Infinity;
    await kept.close();
    return isKept;
  };
  const chosen = () => chosenDestination({ endpointFor }, {});
  assertEquals(await keeps({ endpointFor }, chosen), true);
  // The controls: one host that has failed, and a caller's own destination, which a pass closes.
  assertEquals(await keeps(url, () => ({ ...own })), false);
  assertEquals([await keeps(own, () => own), ended.closes], [false, 1]);
});

scenario("a signal lets the request in flight finish, and wrong calls are refused", async (box) => {
  await using outbox = open(box.spool);
  await Promise.all(records(0, 2).map((line) => outbox.send(line)));
  const stopping = new AbortController();
  const run = await outbox.run({ signal: stopping.signal, to: () => stopping.abort() });
  assertEquals(run, { delivered: 1, parked: 0, duplicates: 0, skipped: 0 });

  assertThrows(() => open(box.spool, { too: "x" }), Error, "Did you mean to?");
  await assertRejects(() => outbox.run(), Error, "needs the option to");
  await assertRejects(() => outbox.run({ to: () => {}, dryRun: true }), Error, "cannot follow");
  await assertRejects(() => outbox.run({ to: "ftp://x" }), Error, "--to must be");
  await assertRejects(() => outbox.send("{}", { state: box.path }), Error, "Give it to open");
});

scenario(
  "watches alone find later directories, scopes, and one that is made again",
  async (box) => {
    const run = following(box, { include: ["**/*.log"] });
    await run.passed(1);
    const steps = [
      () => box.append("a/b/app.log", lines(0, 1)),
      () => box.append("a/b/app.log", lines(1, 2)),
      () => scope(box.spool, "task").then(() => send(box.spool, record(2), { scope: "task" })),
      () => box.append(".scopes/task/records/more.jsonl", lines(3, 4)),
      () => (Deno.removeSync(box.at("a"), { recursive: true }),
        box.append("a/b/c.log", lines(4, 5))),
    ];
    for (const [i, step] of steps.entries()) {
      await step();
      await run.delivered(i + 1);
    }
    assertEquals(run.got, records(0, 5));
  },
);

scenario("a one-file spool is followed through a rotation", async (box) => {
  const run = following(box, {}, { spool: box.write("app.log", lines(0, 1)) });
  await run.delivered(1);
  box.append("app.log", lines(1, 2));
  box.rename("app.log", "app.log.1");
  box.append("app.log", lines(2, 3));
  await run.delivered(3);
  assertEquals(run.got, records(0, 3));
});

scenario("neither the state nor a file that matches nothing wakes it", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const [watched, names] = [[], []];
  const watch = (path, changed) => {
    watched.push(path);
    return host.files.watch(path, (name) => (changed(name), names.push(name)));
  };
  const run = following(box, { include: ["**/*.jsonl"] }, { watch });
  await run.delivered(1);
  box.write("notes.txt", "");
  await until(() => names.includes("notes.txt"));
  // The control. Had anything woken it before, there would be an idle pass before this one.
  box.append("a.jsonl", lines(1, 2));
  await run.delivered(2);
  assertEquals([watched, run.reports[1].delivered], [[box.spool], 1]);
});

scenario("the timer finds what a dead watch missed, and the watch is made afresh", async (box) => {
  let [made, closed] = [0, 0];
  const run = following(box, {}, { watch: () => (made++, { close: () => closed++ }) });
  await run.passed(1);
  assertEquals(made, 1);
  box.write("a.jsonl", lines(0, 1));
  await until(() => (run.ms += 1000, made > 1));
  assertEquals([run.got, closed], [records(0, 1), 1]);
});

scenario("a back-off holds however much is written, and its problem is told once", async (box) => {
  const server = serve(box, () => reply(503, "", "Retry-After: 600\r\n"));
  box.write("a.jsonl", lines(0, 1));
  await collect(box.spool, { to: server.url });
  const before = server.requests.length;
  const run = following(box, { to: server.url, ignoreBackoff: true });
  await run.passed(1);
  const afterFirst = server.requests.length;
  box.append("a.jsonl", lines(1, 2));
  await run.again();
  assertEquals([afterFirst > before, server.requests.length], [true, afterFirst]);
  assertEquals(run.news.map(({ reason }) => reason), ["unavailable"]);
});

scenario(
  "a lasting problem is told again only once it has ended, a parked record always",
  async (box) => {
    box.write("a.jsonl", lines(0, 1));
    const link = () => Deno.symlinkSync("/nowhere", box.at("b.jsonl"));
    link();
    const run = following(box);
    await run.again();
    Deno.removeSync(box.at("b.jsonl"));
    await run.again();
    link();
    await run.again();
    for (const line of ["{1}\n", "{2}\n"]) {
      box.append("a.jsonl", line);
      await run.again();
    }
    assertEquals(run.news.map(({ reason }) => reason), [
      "symlink",
      "symlink",
      "invalid",
      "invalid",
    ]);
  },
);

scenario(
  "a connection is kept for a moment, and a token is read as soon as it changes",
  async (box) => {
    const server = serve(box);
    const headerFile = box.write("../token", "Authorization: one\n");
    const run = following(box, { to: server.url, headerFile });
    const deliver = async (n) => {
      // A pass that began before the change would rightly use what it had opened.
      await run.again();
      box.append("a.jsonl", lines(n, n + 1));
      await run.delivered(n + 1);
    };
    await deliver(0);
    box.write(headerFile, "Authorization: two\n");
    await deliver(1);
    // The HTTP client has a real clock of its own, so only a new connection can be relied on.
    run.ms += 51;
    await deliver(2);
    assertEquals(
      server.requests.map(({ headers, nth }) => [headers.authorization, nth]),
      [["one", 1], ["two", 1], ["two", 1]],
    );

    box.write(headerFile, "");
    await run.again();
    box.write(headerFile, "Authorization: three\n");
    await deliver(3);
    assertEquals(server.requests[3].headers.authorization, "three");
    assertEquals(run.news.map(({ reason }) => reason), ["refused"]);
  },
);

scenario("passes share a destination only briefly, unless repeats are safe", async (box) => {
  const opensAfter = async (idleMs, options = {}) => {
    let [ms, opens, closes] = [0, 0, 0];
    const seams = { ...host, clock: { ...host.clock, monotonicMs: () => ms } };
    const kept = new KeptDestination(seams, { to: "http://127.0.0.1/", ...options });
    for (let pass = 0; pass < 2; pass++, ms += idleMs) {
      await kept.closeIfStale();
      kept.take(() => (opens++, { prepare: () => null, close: () => closes++ })).close();
      await kept.afterPass({ delivered: 1, parked: 0 });
    }
    await kept.close();
    assertEquals(closes, opens);
    return opens;
  };
  const safe = { idempotent: true, headerFile: box.write("../token", "A: b\n") };
  assertEquals([await opensAfter(49), await opensAfter(51)], [1, 2]);
  assertEquals([await opensAfter(4999, safe), await opensAfter(5001, safe)], [1, 2]);
});

scenario("every send that was answered survives a kill, once and in order", async (box) => {
  const script = box.write(
    "../sender.js",
    `import { open } from "${ROOT}/mod.ts";
    const [spool, log, life] = Deno.args;
    const outbox = open(spool);
    let n = 0;
    for (let caller = 0; caller < 20; caller++) (async () => {
      for (;;) {
        const body = JSON.stringify([life, n++]);
        await outbox.send(body);
        Deno.writeTextFileSync(log, body + "\\n", { append: true });
      }
    })();`,
  );
  const argv = [Deno.execPath(), "run", "-A", "-c", `${ROOT}/deno.json`, script, box.spool];
  const lives = ["a", "b"].map((life) => box.exec([...argv, `${box.path}/${life}`, life]));
  await Promise.all(["a", "b"].map(async (life, i) => {
    await until(() => box.read(`../${life}`).length > 3000);
    await lives[i].kill();
  }));
  const { got } = await collect(box.spool);
  for (const life of ["a", "b"]) {
    const own = got.filter((body) => body.includes(life));
    const answered = box.read(`../${life}`).split("\n").slice(0, -1);
    assertEquals(own, own.map((_, n) => JSON.stringify([life, n])));
    assert(answered.length > 100 && answered.every((body) => own.includes(body)));
  }
});

scenario("the shell of services.md works", ["systemd-analyze"], async (box) => {
  const { server } = await follow(box, page("docs/services.md"));
  assertEquals(server.records.sort(), ['{"order": 1}', '{"order": 2}']);
});

scenario("the web service of services.md works on Node", ["node"], async (box) => {
  await bundleLibrary("node", `${box.path}/node_modules/spoolbox`, ["mod.ts"]);
  linkKoffi(box.path);
  box.write("../node_modules/spoolbox/package.json", '{"type":"module","exports":"./mod.js"}');
  const script = box.write(
    "../server.mjs",
    /^```js\n([^]*?)^```/m.exec(page("docs/services.md"))[1],
  );
  const [receiver, port] = [serve(box), freePort()];
  const service = box.exec(["node", script], {
    env: { EVENTS_URL: receiver.url, PORT: `${port}` },
  });
  const post = (body, id) =>
    fetch(`http://127.0.0.1:${port}/`, {
      method: "POST",
      body,
      headers: { "idempotency-key": id, connection: "close" },
    }).then(async (answer) => [answer.status, await answer.text()], () => null);
  await until(() => post(record(0), "a"));
  assertEquals([await post(record(0), "a"), await post("{", "b")], [[202, "a"], [400, ""]]);
  await post(record(1), "c");
  await until(() => receiver.records.length === 2);
  await service.kill("SIGTERM");
  assertEquals([(await service.done).code, receiver.records], [0, records(0, 2)]);
});
