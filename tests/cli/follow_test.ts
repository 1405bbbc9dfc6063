/** `drain --follow`, as a real process. */
import { assert, assertEquals, assertMatch } from "@std/assert";
import { drain, inspect, removeRoute, resolve } from "../../mod.ts";
import { untilAsleep } from "../support/processes.ts";
import { lines, record, records, scenario, SPOOLBOX, until } from "../support/sandbox.ts";
import { never, serve } from "../support/server.ts";

scenario(
  "it follows beside resolve, inspect and a tick, and SIGTERM parks nothing",
  async (box) => {
    const held = Promise.withResolvers();
    const server = serve(box, (_, nth) => nth === 1 ? 400 : nth === 4 ? held.promise : 204);
    box.write("a.jsonl", lines(0, 1));
    const follower = box.start("drain", "--follow", "--to", server.url);
    await until(() => server.requests.length === 1);
    await until(async () => {
      const { parked, claims } = await inspect(box.spool);
      return parked === 1 && claims.length === 0;
    });
    await resolve(box.spool, { all: true, as: "retry" });
    box.append("a.jsonl", lines(1, 2));
    assertEquals((await drain(box.spool, { to: server.url })).exitStatus, 0);
    await until(async () => (await inspect(box.spool)).delivered === 2);

    box.append("a.jsonl", lines(2, 4));
    await until(() => server.requests.length === 4);
    follower.kill("SIGTERM");
    await untilAsleep(follower.pid);
    held.resolve(204);
    const { code, stderr } = await follower.done;
    assertMatch(stderr, /^spoolbox: created .*\n.*: rejected: Parked .*\n$/);
    assertEquals([code, server.records], [0, [0, 0, 1, 2].map(record)]);
    const { delivered, parked } = await inspect(box.spool);
    assertEquals([delivered, parked], [3, 0]);
  },
);

scenario(
  "a kill parks the request in flight, and the next follower repeats nothing",
  async (box) => {
    const server = serve(box, (_, nth) => nth === 2 ? never() : 204);
    box.write("a.jsonl", lines(0, 2));
    const killed = box.start("drain", "--follow", "--to", server.url);
    await until(() => server.requests.length === 2);
    await killed.kill();
    box.append("a.jsonl", lines(2, 3));
    const next = box.start("drain", "--follow", "--json", "--to", server.url);
    await until(() => server.requests.length === 3);
    await next.kill("SIGTERM");
    const said = (await next.done).stdout.trim().split("\n").map((line) => JSON.parse(line));
    assertEquals([server.records, said[0].problems[0].reason], [records(0, 3), "unknown"]);
    assertEquals(said.at(-1), { delivered: 1, parked: 1, duplicates: 0, skipped: 0 });
  },
);

scenario(
  "a config's routes follow side by side, and one that is refused ends no other",
  async (box) => {
    const server = serve(box);
    const routes = {
      api: { to: server.url },
      late: { to: `file:${box.path}/mount/out.jsonl` },
    };
    const config = box.write("../config.json", JSON.stringify({ follow: true, routes }));
    box.write("a.jsonl", lines(0, 1));
    const follower = box.start("drain", "--config", config);
    await until(() => server.records.length === 1);
    Deno.mkdirSync(`${box.path}/mount`);
    box.append("a.jsonl", lines(1, 2));
    await until(() =>
      server.records.length === 2 && box.read("../mount/out.jsonl") === lines(0, 2)
    );
    await follower.kill("SIGINT");
    assertEquals([(await follower.done).code, server.records], [0, records(0, 2)]);
  },
);

scenario("a follower whose route is removed exits 1, and a config's others go on", async (box) => {
  const server = serve(box);
  const config = (routes) => box.write("../config.json", JSON.stringify({ follow: true, routes }));
  // It is refused while a pass has the route.
  const remove = (name) => until(() => removeRoute(box.spool, name).then(() => true, isNotBusy));
  const isNotBusy = (error) => assertEquals(error.code, "busy");
  box.write("a.jsonl", lines(0, 1));
  const alone = box.start("drain", "--follow", "--from", "start", "--to", server.url);
  await until(() => server.records.length === 1);
  await remove("default");
  const { code, stderr } = await alone.done;
  assertMatch(stderr, /removed: Route default was removed, so its follower has stopped/);
  assertEquals([code, server.records], [1, records(0, 1)]);

  const other = serve(box);
  const both = box.start(
    "drain",
    "--config",
    config({ a: { to: server.url }, b: { to: other.url } }),
  );
  await until(() => server.records.length === 2 && other.records.length === 1);
  await remove("a");
  // One write wakes both, and the second record shows that the pass for the first is over.
  for (const n of [1, 2]) {
    box.append("a.jsonl", lines(n, n + 1));
    await until(() => other.records.length === n + 1);
  }
  await both.kill("SIGTERM");
  assertEquals([server.records.length, other.records], [2, records(0, 3)]);
});

scenario("a wrong call ends it at once, and so does a pipe with no reader", async (box) => {
  const { code, stderr } = await box.run("drain", "--follow", "--dry-run", "--to", "-");
  assertEquals([code, stderr.includes("cannot follow")], [2, true]);

  box.write("a.jsonl", lines(0, 1));
  const child = new Deno.Command(SPOOLBOX[0], {
    args: [...SPOOLBOX.slice(1), "drain", box.spool, "--follow", "--to", "-"],
    stdout: "piped",
    stderr: "null",
  }).spawn();
  let status;
  const exited = child.status.then((ended) => status = ended);
  box.defer(() => (status || child.kill("SIGKILL"), exited));
  const reader = child.stdout.getReader();
  assert((await reader.read()).value.length > 0);
  await reader.cancel();
  box.append("a.jsonl", lines(1, 2));
  await until(() => status);
  assertEquals(status.code, 1);
});
