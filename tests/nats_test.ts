/** Real JetStream servers. */
import { assert, assertEquals } from "@std/assert";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect, nkeys } from "@nats-io/transport-node";
import { inspect } from "../mod.ts";
import { makeCertificates } from "./support/certificates.ts";
import { natsServers } from "./support/daemons.ts";
import { lines, range, reasons, records, scenario, sleep, until } from "./support/sandbox.ts";
import { freePort } from "./support/server.ts";

async function openStream(box, servers, config = {}, options = {}) {
  const connection = await connect({
    servers,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
    ...options,
  });
  box.defer(() => connection.close());
  const { streams } = await jetstreamManager(connection, { checkAPI: false, timeout: 1000 });
  const eventually = async (ask) => {
    let answer;
    await until(async () => answer = await ask().catch(() => sleep(100)), "JetStream to answer");
    return answer;
  };
  await eventually(() =>
    streams.add({ name: "S", subjects: ["events"], duplicate_window: 600e9, ...config })
  );
  const info = () => eventually(() => streams.info("S"));
  const messages = async () => {
    const all = [];
    const total = (await info()).state.messages;
    const consumer = await eventually(() => jetstream(connection).consumers.get("S"));
    for await (const message of total > 0 ? await consumer.consume({ max_messages: 5000 }) : []) {
      if (all.push({ body: message.string(), id: message.headers.get("Nats-Msg-Id") }) === total) {
        break;
      }
    }
    return all;
  };
  return { info, messages };
}

scenario("an ack is delivered; no server or no stream is unavailable; too large is rejected", [
  "nats-server",
], async (box) => {
  box.write(
    "a.jsonl",
    `{"id":"é 1"}\n["${"x".repeat(2000)}"]\n["${"x".repeat(2_000_000)}"]\n${lines(0, 1)}`,
  );
  const tick = (host) =>
    box.json("drain", "--to", `nats://${host}/events`, "--id-field", "id", "--ignore-backoff");
  const { hosts: [host] } = await natsServers(box, 1);
  for (const nowhere of [`127.0.0.1:${freePort()}`, host]) {
    const { code, parked } = await tick(nowhere);
    assertEquals([code, parked], [75, 0]);
  }
  const stream = await openStream(box, host, { max_msg_size: 1000 });
  assertEquals(reasons(await tick(host)), ["rejected", "rejected"]);
  const [first, second] = await stream.messages();
  assertEquals([first, second.body], [
    { body: '{"id":"é 1"}', id: "%C3%A9%201" },
    ...records(0, 1),
  ]);
});

scenario(
  "no ack is unknown, and the client sends nothing again by itself",
  ["nats-server"],
  async (box) => {
    const { hosts: [host], nodes: [{ port }] } = await natsServers(box, 1);
    const stream = await openStream(box, host);
    // A relay that cuts the connection once the second record has gone through it.
    const relay = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    box.defer(() => relay.close());
    const seen = { publishes: 0, connections: 0 };
    (async () => {
      for await (const near of relay) {
        seen.connections++;
        const far = await Deno.connect({ hostname: "127.0.0.1", port });
        const cut = new AbortController();
        const watch = new TransformStream({
          transform(chunk, out) {
            out.enqueue(chunk);
            if (new TextDecoder().decode(chunk).includes("HPUB") && ++seen.publishes === 2) {
              cut.abort();
            }
          },
        });
        near.readable.pipeThrough(watch).pipeTo(far.writable, { preventAbort: true }).catch(
          () => {},
        );
        far.readable.pipeTo(near.writable, { signal: cut.signal, preventCancel: true }).catch(
          () => {},
        );
      }
    })().catch(() => {});
    box.write("a.jsonl", lines(0, 3));
    const report = await box.json(
      "drain",
      "--to",
      `nats://127.0.0.1:${relay.addr.port}/events`,
      "--timeout",
      5,
    );
    assertEquals([report.delivered, reasons(report), seen], [1, ["unknown"], {
      publishes: 2,
      connections: 1,
    }]);
    assertEquals((await stream.messages()).map(({ body }) => body), records(0, 2));
  },
);

scenario(
  "credentials come from a file, and TLS is verified",
  ["nats-server", "openssl"],
  async (box) => {
    const { ca, clientFlags } = await makeCertificates(box);
    const user = nkeys.createUser();
    const { nodes: [{ port }] } = await natsServers(
      box,
      1,
      `
    tls { cert_file: "${box.path}/server.pem", key_file: "${box.path}/server.key", ca_file: "${ca}", verify: true }
    authorization { users: [{ user: me, password: s3cret }, { nkey: ${user.getPublicKey()} }] }`,
    );
    const tls = { caFile: ca, certFile: clientFlags[1], keyFile: clientFlags[3] };
    const stream = await openStream(box, `localhost:${port}`, {}, {
      tls,
      user: "me",
      pass: "s3cret",
    });
    const tick = (credentials, ...flags) =>
      box.json(
        "drain",
        "--to",
        `tls://localhost:${port}/events`,
        "--creds-file",
        box.write("../creds", credentials),
        "--max-records",
        1,
        "--ignore-backoff",
        ...clientFlags,
        ...flags,
      );
    box.write("a.jsonl", lines(0, 2));
    for (const report of [await tick("me:s3cret\n"), await tick("me:wrong\n", "--ca-file", ca)]) {
      assertEquals([reasons(report), report.parked], [["misconfigured"], 0]);
    }
    for (const credentials of ["me:s3cret\n", user.getSeed()]) {
      await tick(
        credentials,
        "--ca-file",
        ca,
      );
    }
    assertEquals((await stream.messages()).map(({ body }) => body), records(0, 2));
  },
);

scenario("a cluster holds each of 100,000 records once, while drains and its leader are killed", [
  "nats-server",
], async (box) => {
  const { hosts, nodes, start } = await natsServers(box, 3);
  const stream = await openStream(box, hosts, { num_replicas: 3 });
  const spools = range(0, 4).map((i) => `${box.path}/spool${i}`);
  spools.forEach((spool, i) => box.write(`${spool}/a.jsonl`, lines(i * 25_000, (i + 1) * 25_000)));
  const running = [];
  let kills = 0;
  const ticking = Promise.all(spools.map(async (spool, i) => {
    for (let code = null; code !== 0; await sleep(code === 75 ? 500 : 0)) {
      box.spool = spool;
      running[i] = box.start(
        "drain",
        "--to",
        `nats://${hosts}/events`,
        "--idempotent",
        "--concurrency",
        32,
        "--timeout",
        2,
        "--ignore-backoff",
      );
      const result = await running[i].done;
      if (result.signal) kills++;
      code = result.code;
      assert(code !== 1 && code !== 2, result.stderr);
    }
  }));

  const reach = (count) =>
    until(
      async () => (await stream.info()).state.messages >= count || await sleep(30),
      `${count} messages`,
    );
  for (const step of range(1, 7)) {
    await reach(step * 10_000);
    await running[step % 4].kill();
    if (step % 3 !== 2) continue;
    const leader = Number((await stream.info()).cluster.leader.slice(1));
    await nodes[leader].process.kill();
    await reach(step * 10_000 + 8000);
    await start(leader);
  }
  await ticking;
  await reach(100_000);
  const bodies = (await stream.messages()).map(({ body }) => body);
  assertEquals([bodies.length, new Set(bodies).size, kills >= 4], [100_000, 100_000, true]);
  for (const spool of spools) assertEquals((await inspect(spool)).delivered, 25_000);
});
