/** When a request goes again: in the same pass, in a later one, or never. */
import { assert, assertEquals } from "@std/assert";
import { drain, inspect, inspectParked } from "../../../mod.ts";
import { lines, range, record, records, scenario, until } from "../../support/sandbox.ts";
import { never, serve } from "../../support/server.ts";
import { timeline } from "../../support/timeline.ts";

const pause = (retryAfterSeconds) => ({ kind: "unavailable", detail: "busy", retryAfterSeconds });

scenario("a pass that is making progress waits up to 5 s, within its budget", async (box) => {
  for (
    const [i, [nth, seconds, options, expected]] of [
      [2, 5, {}, [3, 5000]],
      [2, 6, {}, [1, 0]],
      [2, 5, { maxSeconds: 4 }, [1, 0]],
      [1, 1, {}, [0, 0]],
    ].entries()
  ) {
    const time = timeline(`${box.path}/${i}`);
    box.write(`${box.path}/${i}/a.jsonl`, lines(0, 3));
    let calls = 0;
    const report = await time.tick(() => ++calls === nth ? pause(seconds) : undefined, options);
    assertEquals([report.delivered, time.ms], expected);
  }
});

scenario("a pass stops waiting once the progress stops", async (box) => {
  const time = timeline(box.spool);
  box.write("a.jsonl", lines(0, 3));
  let calls = 0;
  const report = await time.tick(() => calls++ === 0 ? undefined : pause(0));
  assertEquals([report.exitStatus, report.delivered, calls], [75, 1, 8]);
});

scenario("a pass repeats an unknown request only where repeats are safe", async (box) => {
  for (const [name, expected] of [["none", [0, 1]], ["idempotent", [0, 1, 1, 2]]]) {
    box.write(`${box.path}/${name}/a.jsonl`, lines(0, 3));
    const got = [];
    await timeline(`${box.path}/${name}`).tick(
      ({ body }) => got.push(body) === 2 ? "unknown" : undefined,
      { idempotent: name === "idempotent" },
    );
    assertEquals(got, expected.map(record));
  }
});

scenario("a retryAfterSeconds that is no number gets the usual back-off", async (box) => {
  for (const [i, seconds] of [NaN, -1, "soon", null].entries()) {
    const spool = `${box.path}/${i}`;
    box.write(`${spool}/a.jsonl`, lines(0, 2));
    const to = ({ body }) => body === record(0) ? undefined : pause(seconds);
    const { retryInSeconds } = await timeline(spool).tick(to);
    assert(retryInSeconds >= 2 && retryInSeconds <= 3, `${seconds}: ${retryInSeconds}`);
    assertEquals((await drain(spool, { to })).status, "waiting");
  }
});

scenario("six failures and then a half-healthy pool exhaust nothing", async (box) => {
  const time = timeline(box.spool);
  const options = { idempotent: true };
  box.write("a.jsonl", lines(0, 1000));
  for (const _ of range(0, 6)) await time.tick(() => "unknown", options);
  let calls = 0;
  for (const _ of range(0, 2)) await time.tick(() => calls++ % 2 ? undefined : "unknown", options);
  const { delivered, parked } = await inspect(box.spool);
  assertEquals([delivered, parked], [1000, 0]);
});

scenario("only the request that fails while its neighbours succeed is exhausted", async (box) => {
  const time = timeline(box.spool);
  box.write("a.jsonl", lines(0, 20));
  const tick = (to) => time.tick(to, { idempotent: true });
  for (const _ of range(0, 9)) await tick(() => "unknown");
  for (const _ of range(0, 2)) await tick(({ body }) => body === record(1) ? "unknown" : undefined);
  const parked = (await inspectParked(box.spool)).records.map(({ body, reason }) => [body, reason]);
  assertEquals([(await inspect(box.spool)).delivered, parked], [19, [[record(1), "exhausted"]]]);
});

scenario("one success between two outages exhausts nothing", async (box) => {
  const time = timeline(box.spool);
  box.write("a.jsonl", lines(0, 20));
  let calls = 0;
  for (const _ of range(0, 12)) {
    await time.tick(() => ++calls === 14 ? undefined : "unknown", { idempotent: true });
  }
  const { delivered, parked } = await inspect(box.spool);
  assertEquals([delivered, parked], [1, 0]);
});

scenario("--at-least-once retries for ever, and lets the rest go by", async (box) => {
  const time = timeline(box.spool);
  const to = ({ body }) => body === record(0) ? "unknown" : undefined;
  for (const n of range(0, 20)) {
    box.append("a.jsonl", lines(n, n + 1));
    const { exitStatus, parked } = await time.tick(to, { atLeastOnce: true });
    assertEquals([exitStatus, parked], [75, 0]);
  }
  assertEquals((await inspect(box.spool)).delivered, 19);
  assertEquals((await time.tick(() => {}, { atLeastOnce: true })).delivered, 1);
});

scenario("--at-least-once sends again what a crash left in doubt", async (box) => {
  for (const [atLeastOnce, expected] of [[true, [0, 0, 1]], [false, [0, 1]]]) {
    const server = serve(box, (_, nth) => nth === 1 ? never() : 204);
    const route = `to${server.port}`;
    box.write("a.jsonl", lines(0, 2));
    const first = box.start("drain", "--to", server.url, "--route", route, "--from", "start");
    await until(() => server.requests.length === 1);
    await first.kill();
    const { parked } = await drain(box.spool, { to: server.url, route, atLeastOnce });
    assertEquals([server.records, parked], [expected.map(record), atLeastOnce ? 0 : 1]);
  }
});

scenario("after `rejecting`, a pass tries one request until one is taken", async (box) => {
  const time = timeline(box.spool);
  box.write("a.jsonl", lines(0, 40));
  const parked = [(await time.tick(() => "rejected")).parked];
  for (const _ of range(0, 3)) {
    parked.push((await time.tick(() => Promise.resolve("rejected"), { concurrency: 8 })).parked);
  }
  assertEquals(parked, [10, 1, 1, 1]);
  const got = [];
  await time.tick(({ body }) => got.push(body) === 2 ? "rejected" : undefined);
  assertEquals(got, records(13, 40));
});
