/** When a real stream's memory of ids may be relied on. */
import { jetstream } from "@nats-io/jetstream";
import { assert, assertEquals } from "@std/assert";
import { holdRetry } from "../../../src/destinations/nats/repeats.ts";
import { natsServers } from "../../support/daemons.ts";
import { openStream } from "../../support/nats.ts";
import { reasons, scenario, until } from "../../support/sandbox.ts";
import { relay } from "./relay.ts";

/** `writer` may not use JetStream's API. */
const USERS = `authorization { users: [
  { user: admin, password: p }
  { user: writer, password: p, permissions: { publish: "events", subscribe: "_INBOX.>" } }
] }`;

/** A stream, and drains that reach it through a relay. */
async function setUp(box, config) {
  const { hosts, nodes: [{ port }] } = await natsServers(box, 1, USERS);
  const stream = await openStream(box, hosts, config, { user: "admin", pass: "p" });
  let losesAck = false;
  const { host } = relay(box, port, () => losesAck);
  const tick = (user, ...flags) =>
    box.json("drain", "--to", `nats://${user}:p@${host}/events`, "--ignore-backoff", ...flags);
  /** Leaves the record published, and in doubt. */
  const loseAck = async (record, ...flags) => {
    box.append("a.jsonl", `${record}\n`);
    losesAck = true;
    const { code, delivered, parked } = await tick("admin", "--idempotent", ...flags);
    losesAck = false;
    assertEquals([code, delivered, parked], [75, 0, 0]);
  };
  /** Publishes as another host would. */
  const publish = (body, msgID, subject = "events") =>
    jetstream(stream.connection).publish(subject, body, { msgID });
  return { stream, tick, loseAck, publish };
}

function assertParked(report, reason, words) {
  assertEquals([report.delivered, report.parked, reasons(report)], [0, 1, [reason]]);
  assert(report.problems[0].message.includes(words), report.problems[0].message);
}

scenario("a duplicate of another's message is a conflict, unless the bytes are the same", [
  "nats-server",
], async (box) => {
  const { stream, tick, publish } = await setUp(box, { subjects: ["events", "other"] });
  const send = async (id, theirs, user, ...flags) => {
    await publish(theirs, id, "other");
    box.append("a.jsonl", `{"id":"${id}"}\n`);
    return await tick(user, "--id-field", "id", ...flags);
  };
  for (
    const { code, delivered } of [
      await send("a", '{"id":"a"}', "admin"),
      await send("b", "theirs", "writer", "--accept-duplicate-ids"),
    ]
  ) assertEquals([code, delivered], [0, 1]);
  assertParked(await send("c", '{"id":"c"}', "writer"), "conflict", "cannot be compared");
  await box.run("resolve", "--key", "c", "--as", "discarded");
  assertParked(await send("d", "theirs", "admin", "--idempotent"), "conflict", "other bytes");
  assertEquals(await stream.count(), 4);

  // The remedy that is printed.
  await box.run("resolve", "--key", "d", "--as", "retry", "--new-key");
  assertEquals((await tick("admin", "--id-field", "id")).code, 0);
  assertEquals((await stream.bodies()).slice(3), ["theirs", '{"id":"d"}']);
});

scenario("a retry is sent within the duplicate window, and parks after it", [
  "nats-server",
], async (box) => {
  const { stream, tick, loseAck, publish } = await setUp(box);
  await loseAck("[1]");
  assertEquals((await tick("admin", "--idempotent")).delivered, 1);
  assertEquals(await stream.bodies(), ["[1]"]);

  await stream.streams.update("S", { duplicate_window: 100e6 });
  const outlastWindow = async (id) => {
    await publish("", id);
    await until(async () => !(await publish("", id)).duplicate, "the window to pass");
  };
  const stored = async () => (await stream.bodies()).filter(Boolean);
  await loseAck("[2]");
  await outlastWindow("a");
  assertParked(await tick("admin", "--idempotent"), "unknown", "0.1 s, no longer covers");
  assertEquals(await stored(), ["[1]", "[2]"]);

  // The control: a retry that is allowed, by a person or by the option, is stored again.
  await box.run("resolve", "--all", "--as", "retry");
  assertEquals((await tick("admin", "--idempotent")).delivered, 1);
  await loseAck("[3]");
  await outlastWindow("b");
  assertEquals((await tick("admin", "--at-least-once")).delivered, 1);
  assertEquals(await stored(), ["[1]", "[2]", "[2]", "[3]", "[3]"]);
});

scenario("a retry parks if the window cannot be read, or is a new stream's", [
  "nats-server",
], async (box) => {
  const { stream, tick, loseAck } = await setUp(box);
  await loseAck("[1]");
  assertParked(await tick("writer", "--idempotent"), "unknown", "window cannot be read");
  await box.run("resolve", "--all", "--as", "retry");
  assertEquals((await tick("writer", "--idempotent")).delivered, 1);
  assertEquals(await stream.bodies(), ["[1]"]);

  await loseAck("[2]");
  await until(async () => await stream.count() === 2);
  await stream.streams.delete("S");
  await stream.add();
  assertParked(await tick("admin", "--idempotent"), "unknown", "has been created since");
  assertEquals(await stream.count(), 0);
});

scenario("a retry whose duplicate is gone is delivered only if the id can be no one else's", [
  "nats-server",
], async (box) => {
  const { stream, tick, loseAck, publish } = await setUp(box);
  const retry = async (record, ...flags) => {
    await loseAck(record, ...flags);
    await until(async () => await stream.count() === 1);
    await stream.streams.purge("S");
    return await tick("admin", "--idempotent", ...flags);
  };
  assertEquals((await retry("{}")).delivered, 1);
  await publish("theirs", "a");
  assertParked(await retry('{"id":"a"}', "--id-field", "id"), "unknown", "cannot be compared");
  assertEquals(await stream.count(), 0);
});

Deno.test("a retry leaves time to arrive, and waits a while for a stream with no leader", () => {
  const verdict = (window, ageMs) =>
    holdRetry(window, { sinceMs: 1e9, nowMs: 1e9 + ageMs, timeoutMs: 10_000 })?.kind ?? "send";
  const found = { kind: "found", value: { stream: "S", lengthMs: 120_000, createdMs: 0 } };
  assertEquals([-1, 0, 109_999, 110_000].map((ageMs) => verdict(found, ageMs)), [
    "unknown",
    "send",
    "send",
    "unknown",
  ]);
  const unanswered = { kind: "unanswered", detail: "" };
  assertEquals([599_999, 600_000].map((ageMs) => verdict(unanswered, ageMs)), [
    "unavailable",
    "unknown",
  ]);
});
