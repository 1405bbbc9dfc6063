/** What real JetStream servers answer, and what each answer means. */
import { connect } from "@nats-io/transport-node";
import { assert, assertEquals } from "@std/assert";
import { natsServers } from "../../support/daemons.ts";
import { natsCluster, openStream } from "../../support/nats.ts";
import {
  lines,
  reasons,
  records,
  scenario,
  until,
  withLongerTimes,
} from "../../support/sandbox.ts";

const tick = (box, to, ...flags) => box.json("drain", "--to", to, "--ignore-backoff", ...flags);
const summary = (report) => [report.code, report.delivered, report.parked, reasons(report)];
const says = (report, words) =>
  assert(report.problems.some(({ message }) => message.includes(words)), JSON.stringify(report));

for (const program of ["nats-server", "nats-server-2.10"]) {
  scenario(`a full stream of three replicas delivers only what it stores (${program})`, [
    program,
  ], async (box) => {
    const { hosts, stream } = await natsCluster(box, program, { max_msgs: 2, discard: "new" });
    await until(async () => (await stream.info()).cluster.leader, "a leader");
    const to = `nats://${hosts}/events`;
    box.write("a.jsonl", lines(0, 4));
    assertEquals(summary(await tick(box, to)), [75, 2, 0, ["unavailable"]]);
    const again = await tick(box, to);
    assertEquals(summary(again), [75, 0, 0, ["unavailable"]]);
    // The control: this server does give the ack that names no message.
    if (program.endsWith("2.10")) says(again, "holds this id with no message");
    const accepting = await tick(box, to, "--accept-duplicate-ids", "--idempotent");
    assertEquals(summary(accepting), [75, 0, 0, ["unavailable"]]);

    await stream.streams.update("S", { max_msgs: -1, duplicate_window: 100e6 });
    await until(async () => (await tick(box, to)).code === 0, "the stream to forget the id");
    assertEquals(await stream.bodies(), records(0, 4));
  });

  scenario(`a sealed stream or a full account is misconfigured (${program})`, [
    program,
  ], async (box) => {
    const { hosts: [host] } = await natsServers(
      box,
      1,
      "accounts { A { jetstream { max_file: 1000 }, users: [{ user: a, password: b }] } }",
      program,
    );
    const stream = await openStream(box, host, {}, { user: "a", pass: "b" });
    const to = `nats://a:b@${host}/events`;
    box.write("a.jsonl", lines(0, 20));
    const full = await tick(box, to);
    assertEquals(summary(full), [1, await stream.count(), 0, ["misconfigured"]]);
    says(full, "resource limits exceeded");
    assertEquals(summary(await tick(box, to)), [1, 0, 0, ["misconfigured"]]);

    await stream.streams.purge("S");
    const room = await tick(box, to, "--max-records", 1);
    assertEquals([room.delivered, await stream.bodies()], [
      1,
      records(full.delivered, full.delivered + 1),
    ]);

    await stream.streams.update("S", { sealed: true });
    const sealed = await tick(box, to);
    assertEquals(summary(sealed), [1, 0, 0, ["misconfigured"]]);
    says(sealed, "sealed");
  });
}

scenario(
  "a responder that is no stream delivers nothing",
  ["nats-server"],
  () =>
    withLongerTimes(0.25, async (box, seconds) => {
      const { hosts: [host] } = await natsServers(box, 1);
      const service = await connect({ servers: host });
      box.defer(() => service.close());
      const replies = [
        "",
        "ok",
        "{}",
        '{"seq":1}',
        '{"stream":"S","seq":0}',
        '{"stream":"","seq":1}',
      ];
      let reply;
      service.subscribe("events", { callback: (_, message) => message.respond(reply) });
      await service.flush();
      const to = `nats://${host}/events`;
      box.write("a.jsonl", lines(0, replies.length + 2));
      for (reply of replies) {
        const report = await tick(box, to, "--timeout", seconds);
        assertEquals([reply, report.delivered, report.parked], [reply, 0, 1]);
        says(report, "no stream answered");
      }

      // Beside a stream, it hides no ack.
      const stream = await openStream(box, host);
      assertEquals(summary(await tick(box, to)).slice(1, 3), [2, 0]);
      assertEquals(await stream.bodies(), records(replies.length, replies.length + 2));
    }),
);

scenario("a user who could get no ack sends nothing, and is misconfigured", [
  "nats-server",
], async (box) => {
  const { hosts: [host] } = await natsServers(
    box,
    1,
    `authorization { users: [
      { user: admin, password: p }
      { user: deaf, password: p, permissions: { publish: events, subscribe: { deny: ">" } } }
      { user: elsewhere, password: p, permissions: { publish: events, subscribe: other } }
      { user: mute, password: p, permissions: { publish: other, subscribe: "_INBOX.>" } }
      { user: least, password: p, permissions: { publish: events, subscribe: "_INBOX.>" } }
    ] }`,
  );
  const stream = await openStream(box, host, {}, { user: "admin", pass: "p" });
  const as = (user) => tick(box, `nats://${user}:p@${host}/events`, "--concurrency", 3);
  box.write("a.jsonl", lines(0, 3));
  for (
    const [user, words] of [["deaf", "_INBOX.>"], ["elsewhere", "_INBOX.>"], ["mute", "Publish"]]
  ) {
    const report = await as(user);
    assertEquals([user, summary(report)], [user, [1, 0, 0, ["misconfigured"]]]);
    says(report, words);
  }
  assertEquals(await stream.count(), 0);
  assertEquals(summary(await as("least")), [0, 3, 0, []]);
});
