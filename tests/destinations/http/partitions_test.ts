/** How a partition reaches a URL, an endpoint of its own, a command and a function. */
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { drain, inspect, inspectKey, inspectParked, scope, send } from "../../../mod.ts";
import { chosenDestination } from "../../../src/destinations/endpoints.ts";
import { httpDestination } from "../../../src/destinations/http/mod.ts";
import { range, scenario, until } from "../../support/sandbox.ts";
import { freePort, never, reply, serve } from "../../support/server.ts";

const write = (box, chats) =>
  box.write("a.jsonl", chats.map((chat, n) => `${JSON.stringify({ chat, n })}\n`).join(""));
const pathsAt = ({ requests }) => requests.map(({ line }) => line.split(" ")[1]);
const BY_CHAT = { partitionField: "chat" };

/** Sends one record as the core would, with a partition that the core might have parked first. */
async function sendAs(destination, partition, lane = 0) {
  for (let wait; (wait = destination.prepare(lane, true, partition));) {
    const refusal = await wait;
    if (refusal) return refusal;
  }
  const body = new TextEncoder().encode("{}\n");
  return await destination.send({
    key: "k",
    body,
    count: 1,
    scope: null,
    files: [],
    lane,
    partition,
  });
}

scenario("a partition stays inside its own segment, or is not sent", async (box) => {
  const server = serve(box);
  for (
    const [path, partition, expected] of [
      ["/{partition}/x", "a b/c?d#e@f\r\n", "/a%20b%2Fc%3Fd%23e%40f%0D%0A/x"],
      ["/{partition}/{key}", "{key}", "/%7Bkey%7D/k"],
      ["/{partition}", "%2e%2e", "/%252e%252e"],
      ["/{partition}/{partition}", "é...", "/%C3%A9.../%C3%A9..."],
      ["/v{partition}", "..", "/v.."],
      ...[".", "..", "a/../b", "..\\b", "..;"].map((bad) => ["/{partition}/x", bad, /\. or \.\./]),
      ["/.{partition}/x", ".", /\. or \.\./],
      ["/{partition}{partition}", ".", /\. or \.\./],
      ["/{partition}", "\ud800", /half a character/],
      ["/{partition}/x", "", /no partition/],
      ["/{partition}/x", null, /no partition/],
    ]
  ) {
    server.requests.length = 0;
    const destination = httpDestination(server.url + path, {});
    const { kind, detail } = await sendAs(destination, partition);
    destination.close();
    const isSent = typeof expected === "string";
    assertEquals(
      [kind, pathsAt(server)],
      isSent ? ["delivered", [`/in${expected}`]] : ["rejected", []],
    );
    if (!isSent) assertMatch(detail, expected);
  }
});

scenario("{partition} is the field's value, and never the scope in its place", async (box) => {
  const server = serve(box);
  const digest = `sha256-${"0".repeat(64)}`;
  write(box, ["a/b", 7, undefined, "x".repeat(600), digest, "\ud800"]);
  await scope(box.spool, "task-1");
  await send(box.spool, {}, { scope: "task-1" });
  await drain(box.spool, { to: new URL(`${server.url}/{partition}`), ...BY_CHAT });
  assertEquals(pathsAt(server).sort(), ["/in/7", "/in/a%2Fb", `/in/${digest}`]);
  const details = (await inspectParked(box.spool)).records.map(({ detail }) => detail);
  assertMatch(details.sort().join(), /no partition.*half a character.*over 512 bytes/);
});

scenario("{partition} is refused where it cannot work, or could mean nothing", async (box) => {
  const { url, port, requests } = serve(box);
  const host = `127.0.0.1:${port}`;
  write(box, ["a"]);
  for (
    const [to, message, options] of [
      [`${url}?chat={partition}`, "outside its path"],
      [`${url}/{partition}#{partition}`, "outside its path"],
      [`http://{partition}@${host}/`, "outside its path"],
      ["http://127.0.0.1:{partition}/", "outside its path"],
      [`${url}/%{partition}`, "half an escape"],
      [url, "only in a URL's path", { headers: ["X-Chat: {partition}"] }],
      [`${url}/{partition}`, "elasticsearch", { protocol: "elasticsearch" }],
      [`file:${box.path}/{partition}.jsonl`, "cannot work with a file"],
      [`nats://${host}/chats.{partition}`, "cannot work with NATS"],
      [["true", `${url}/{partition}`], "SPOOLBOX_PARTITION"],
      [`${url}/{partition}`, "needs partitions", { partitionField: undefined }],
      [{ endpointFor: () => ({ url }) }, "needs partitions", { partitionField: undefined }],
      [{ endpointFor: () => ({ url }) }, "one URL", { protocol: "otlp" }],
    ]
  ) await assertRejects(() => drain(box.spool, { to, ...BY_CHAT, ...options }), Error, message);
  assertEquals(requests, []);
});

scenario("a command and a function are told the partition", async (box) => {
  write(box, ["$(a) b", undefined, "a\0b"]);
  const script = `echo "<$SPOOLBOX_PARTITION>" >> ${box.path}/told`;
  await drain(box.spool, { to: ["sh", "-c", script], ...BY_CHAT });
  assertEquals(box.read("../told").trim().split("\n").sort(), ["<$(a) b>", "<>"]);
  assertMatch((await inspectParked(box.spool)).records[0].detail, /has a NUL/);

  const told = [];
  const to = ({ partition }) => void told.push(partition);
  await drain(box.spool, { to, ...BY_CHAT, route: "function", from: "start" });
  assert(told.includes("$(a) b") && told.includes(null));
});

scenario("one endpoint's failure is its own, and shows no secret", async (box) => {
  const server = serve(box, ({ headers }) => reply(200, `Hello, ${headers.authorization}`));
  const { url } = server;
  const endpoints = {
    down: () => ({ url: `http://127.0.0.1:${freePort()}/s3cr3t-path` }),
    gone: () => undefined,
    throws: () => new URL("s3cr3t-path"),
    rejects: () => Promise.reject(new Error("No route to postgres://me:s3cr3t@db/x")),
    scheme: () => ({ url: "file:///s3cr3t" }),
    header: () => ({ url, headers: { "X-A": "s3cr3t\r\nX-B: 1" } }),
    secret: () => ({ url, signSecret: "s3cr3t!" }),
    slip: () => ({ url, secret: "whsec_s3cr3tAA" }),
    a: () => ({ url: `${url}/a`, headers: { authorization: "Bearer s3cr3t-of-a" } }),
    b: () => Promise.resolve({ url: new URL(`${url}/b`) }),
  };
  const names = Object.keys(endpoints);
  write(box, [...names, ...names]);
  const report = await drain(box.spool, {
    to: { endpointFor: (name) => endpoints[name]() },
    headers: ["Authorization: Shared"],
    idField: "n",
    ...BY_CHAT,
  });
  assertEquals([report.delivered, report.parked], [4, 0]);
  assertEquals(
    server.requests.map(({ line, headers }) => `${line.split(" ")[1]} ${headers.authorization}`)
      .sort(),
    ["a Bearer s3cr3t-of-a", "a Bearer s3cr3t-of-a", "b Shared", "b Shared"].map((s) => `/in/${s}`),
  );
  const { destination, result } = await inspectKey(box.spool, String(names.indexOf("a")));
  assertEquals([destination, result], ["each partition's endpoint", "Hello, [hidden]"]);
  const shown = JSON.stringify([report, await inspect(box.spool)]);
  assertEquals(
    [shown, ...box.files().map((path) => box.read(path))].filter((s) => s.includes("s3cr3t")),
    [],
  );
});

scenario(
  "an endpoint is asked for again after a failure, and not waited for for ever",
  async (box) => {
    const server = serve(box, ({ headers }) => headers["x-token"] === "1" ? 401 : 204);
    let asked = 0;
    const endpointFor = () => ({ url: server.url, headers: { "X-Token": String(++asked) } });
    const destination = chosenDestination({ endpointFor }, {});
    box.defer(() => destination.close());
    assertEquals((await sendAs(destination, "a")).kind, "misconfigured");
    assertEquals((await sendAs(destination, "a")).kind, "delivered");

    const stuck = chosenDestination({ endpointFor: never }, { timeoutSeconds: 0.01 });
    assertEquals((await sendAs(stuck, "a")).kind, "unavailable");
  },
);

scenario("connections are shared by origin, and few are left open", async (box) => {
  // With the clock stopped, no connection is ever too old to use again.
  const { now } = performance;
  performance.now = () => 1;
  box.defer(() => performance.now = now);
  let open = 0;
  const servers = range(0, 80).map(() =>
    serve(box, ({ nth, socket }) => {
      const { close } = socket;
      if (nth === 1) [open, socket.close] = [open + 1, () => (open--, close())];
      return 204;
    })
  );
  const endpointFor = (name) => ({ url: `${servers[parseInt(name)].url}/${name}` });
  const destination = chosenDestination({ endpointFor }, {});
  box.defer(() => destination.close());
  for (const name of ["0a", "1a", "0b", "1b", "0a"]) await sendAs(destination, name);
  assertEquals([pathsAt(servers[0]), pathsAt(servers[1])], [
    ["/in/0a", "/in/0b", "/in/0a"],
    ["/in/1a", "/in/1b"],
  ]);
  assertEquals([servers[0].connections, servers[1].connections], [1, 1]);
  for (const n of range(2, 80)) await sendAs(destination, String(n));
  await until(() => open === 64 + 1);
});
