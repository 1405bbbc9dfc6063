/** Reaching real JetStream servers: addresses, logins, and connections that break. */
import { credsAuthenticator, nkeys } from "@nats-io/transport-node";
import { assert, assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { inspect } from "../../../mod.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { natsServers } from "../../support/daemons.ts";
import { natsCluster, openStream } from "../../support/nats.ts";
import {
  IS_FULL,
  lines,
  range,
  reasons,
  records,
  scenario,
  sleep,
  until,
} from "../../support/sandbox.ts";
import { freePort } from "../../support/server.ts";
import { relay } from "./relay.ts";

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
    const { seen, url } = relay(box, port, ({ publishes }) => publishes === 2);
    box.write("a.jsonl", lines(0, 3));
    const report = await box.json(
      "drain",
      "--to",
      url,
    );
    assertEquals([report.delivered, reasons(report), seen], [1, ["unknown"], {
      publishes: 2,
      connections: 1,
    }]);
    assertEquals(await stream.bodies(), records(0, 2));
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
    assertEquals(await stream.bodies(), records(0, 2));
  },
);

scenario("a list of URLs works, and is the same destination as a list of hosts", [
  "nats-server",
], async (box) => {
  const { hosts: [host] } = await natsServers(box, 1, 'authorization { token: "s3cret,/token" }');
  const stream = await openStream(box, host, {}, { token: "s3cret,/token" });
  const down = `127.0.0.1:${freePort()}`;
  const nats = "nats://s3cret,%2Ftoken@";
  const lists = [`${nats}${down},${nats}${host}`, `${nats}${host}, nats://${down}`];
  for (const [i, list] of [...lists, `${nats}${down},${host}`].entries()) {
    box.append("a.jsonl", lines(i, i + 1));
    const { code, delivered } = await box.json("drain", "--to", `${list}/events`);
    assertEquals([list, code, delivered], [list, 0, 1]);
  }
  assertEquals(await stream.bodies(), records(0, 3));

  for (
    const [url, words] of [
      [`nats://${host}/events,nats://${down}/events`, "one subject"],
      [`nats://${host},http://${down}/events`, "one subject"],
      [`nats://${host},/events`, "one subject"],
      [`nats://${host},nats://${down}`, "one subject"],
      [`${nats}${host},nats://other@${down}/events`, "different logins"],
    ]
  ) {
    const { code, stderr } = await box.run("drain", "--to", url);
    assertEquals([url, code, stderr.includes(words)], [url, 2, true]);
    assert(!stderr.includes("s3cret"));
  }
});

/** A JWT of NATS's, in which `issuer` vouches for `subject`. */
function natsJwt(issuer, subject, nats) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), iat: 1, jti: "1" };
  const text = `${part({ typ: "JWT", alg: "ed25519-nkey" })}.${
    part({ ...claims, nats: { ...nats, version: 2 } })
  }`;
  return `${text}.${Buffer.from(issuer.sign(Buffer.from(text))).toString("base64url")}`;
}

scenario("a .creds file works, with LF or CRLF", ["nats-server"], async (box) => {
  const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
  const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
  const free = { subs: -1, data: -1, payload: -1 };
  const limits = { ...free, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1 };
  const { hosts: [host] } = await natsServers(
    box,
    1,
    `operator: "${natsJwt(operator, operator, { type: "operator" })}"
    system_account: ${system.getPublicKey()}
    resolver: MEMORY
    resolver_preload: {
      ${system.getPublicKey()}: "${natsJwt(operator, system, { type: "account" })}"
      ${account.getPublicKey()}: "${natsJwt(operator, account, { type: "account", limits })}"
    }`,
  );
  const jwt = natsJwt(account, user, { type: "user", ...free });
  const seed = new TextDecoder().decode(user.getSeed());
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  const creds = `${block("NATS USER JWT", jwt)}\n${block("USER NKEY SEED", seed)}`;
  const authenticator = credsAuthenticator(Buffer.from(creds));
  const stream = await openStream(box, host, {}, { authenticator });
  const tick = (text) =>
    box.run("drain", "--to", `nats://${host}/events`, "--creds-file", box.write("../creds", text));

  const crlf = creds.replaceAll("\n", "\r\n");
  for (const [i, text] of [creds, crlf, `\ufeff${crlf.trim()}`].entries()) {
    box.append("a.jsonl", lines(i, i + 1));
    const { code, stderr } = await tick(text);
    assertEquals(code, 0, stderr);
  }
  assertEquals(await stream.bodies(), records(0, 3));

  box.append("a.jsonl", lines(3, 4));
  const wrongFile = await tick(block("PRIVATE KEY", "abc"));
  assertEquals([wrongFile.code, wrongFile.stderr.includes("no JWT or NKey seed")], [2, true]);
  const cutShort = await tick(block("NATS USER JWT", jwt));
  assertEquals([cutShort.code, cutShort.stderr.includes(jwt)], [1, false], cutShort.stderr);
});

scenario("a cluster holds each record once, while drains and its leader are killed", [
  "nats-server",
], async (box) => {
  const [rounds, each] = IS_FULL ? [8, 3125] : [4, 500];
  const { hosts, nodes, start, stream } = await natsCluster(box, "nats-server");
  const spools = range(0, 4).map((i) => `${box.path}/spool${i}`);
  const flags = ["--idempotent", "--concurrency", 32, "--timeout", 2, "--ignore-backoff"];
  const startDrains = () =>
    spools.map((spool) => {
      box.spool = spool;
      return box.start("drain", "--to", `nats://${hosts}/events`, ...flags);
    });
  const endsOf = async (drains) => {
    const ends = await Promise.all(drains.map(({ done }) => done));
    for (const { code, stderr } of ends) assert(code !== 1 && code !== 2, stderr);
    return ends;
  };
  const drainAll = () =>
    until(
      async () => (await endsOf(startDrains())).every(({ code }) => code === 0) || await sleep(500),
      "the drains to finish",
      300,
    );

  let [total, kills] = [0, 0];
  for (const round of range(0, rounds)) {
    for (const spool of spools) box.append(`${spool}/a.jsonl`, lines(total, total += each));
    let leader;
    await until(async () => leader = (await stream.info()).cluster.leader, "a leader");
    const node = Number(leader.slice(1));
    const witness = stream.connection.subscribe("events", { max: each, callback() {} });
    const drains = startDrains();
    const ends = endsOf(drains);
    await Promise.race([witness.closed, ends]);
    witness.unsubscribe();
    if (round % 4 === 2) {
      await nodes[node].process.kill();
      await ends;
      await drainAll();
      await start(node);
    } else {
      for (const drain of drains) drain.kill();
      kills += (await ends).filter(({ signal }) => signal).length;
    }
  }
  await drainAll();
  await until(async () => await stream.count() >= total, `${total} messages`);
  const bodies = await stream.bodies();
  assertEquals([bodies.length, new Set(bodies).size, kills > 0], [total, total, true]);
  for (const spool of spools) assertEquals((await inspect(spool)).delivered, total / 4);
});
