/** The outcome table and the protocol, against real servers. */
import { assert, assertAlmostEquals, assertEquals, assertMatch } from "@std/assert";
import { drain, inspect, inspectParked } from "../../../mod.ts";
import { parseRetryAfter } from "../../../src/destinations/http/protocols/reply.ts";
import {
  lines,
  range,
  reasons,
  record,
  records,
  scenario,
  sleep,
  until,
  withLongerTimes,
} from "../../support/sandbox.ts";
import { freePort, never, reply, serve } from "../../support/server.ts";
import { timeline } from "../../support/timeline.ts";

const summary = (report) => [report.status, report.exitStatus, report.delivered, report.parked];

for (
  const [outcome, statuses, expected, requests] of [
    ["delivered", [200, 201, 202, 204], ["done", 0, 2, 0], 2],
    ["unavailable", [408, 423, 425, 429], ["waiting", 75, 0, 0], 1],
    ["misconfigured", [301, 307, 308, 401, 403, 404, 405, 407], ["attention", 1, 0, 0], 1],
    ["misconfigured", [402, 406, 410, 411, 414, 415, 417, 421, 426, 428, 431], [
      "attention",
      1,
      0,
      0,
    ], 1],
    ["rejected", [400, 409, 413, 422], ["attention", 1, 0, 2], 2],
    ["unknown", [500, 502, 503, 504, 302, 303], ["attention", 1, 0, 1], 1],
  ]
) {
  scenario(
    `HTTP ${statuses.join(", ")} are ${outcome}, and no redirect is followed`,
    async (box) => {
      for (const status of statuses) {
        const spool = `${box.path}/${status}`;
        box.write(`${spool}/a.jsonl`, lines(0, 2));
        const server = serve(
          box,
          () => reply(status, status === 204 ? "" : "why", "Location: /other\r\n"),
        );
        const report = await drain(spool, { to: server.url });
        assertEquals([status, summary(report), server.requests.length], [
          status,
          expected,
          requests,
        ]);
        assertEquals(reasons(report)[0] ?? "delivered", outcome);
        const { pending, parkedByReason } = await inspect(spool);
        assertEquals([pending, parkedByReason[outcome] ?? 0], [
          2 - expected[2] - expected[3],
          expected[3],
        ]);
      }
    },
  );
}

scenario(
  "one record is JSON, a batch is NDJSON, and each has a key and the headers",
  async (box) => {
    const server = serve(box);
    const odd = '{"big":9007199254740993, "f":2.0,"e":1e-5,"s":"\\u00e9é"}';
    box.write("a.jsonl", `${odd}\n`);
    await box.run(
      "drain",
      "--to",
      `${server.url}?a=b`,
      "--header",
      "X-One: 1",
      "--header",
      "X-Two: é",
    );
    box.append("a.jsonl", lines(0, 3));
    await box.run("drain", "--to", `${server.url}?a=b`, "--batch", 2);
    assertEquals(
      server.requests.map(({ headers, body }) => [headers["content-type"], body]),
      [["application/json", odd], ["application/x-ndjson", lines(0, 2)], [
        "application/x-ndjson",
        lines(2, 3),
      ]],
    );
    const [{ line, headers }] = server.requests;
    assertEquals([line, headers["x-one"], headers["x-two"]], ["POST /in?a=b HTTP/1.1", "1", "é"]);
    assertEquals(new Set(server.requests.map(({ key }) => key).filter(Boolean)).size, 3);
  },
);

scenario(
  "a server that reads a request on a reused connection and hangs up sees it once",
  async (box) => {
    const hangsUp = ({ nth, socket }) => nth === 2 ? socket.close() : 204;
    const server = serve(box, hangsUp);
    box.write("a.jsonl", lines(0, 5));
    assertEquals(summary(await drain(box.spool, { to: server.url })), ["attention", 1, 1, 1]);
    // For the next hour, no connection is used twice.
    assertEquals((await drain(box.spool, { to: server.url, ignoreBackoff: true })).delivered, 3);
    assertEquals(server.records, records(0, 5));
    assertEquals(server.requests.map(({ nth }) => nth), [1, 2, 1, 1, 1]);

    // The control: this server does catch a client that sends again by itself.
    const control = serve(box, hangsUp);
    const client = Deno.createHttpClient({});
    for (const body of records(0, 2)) {
      await fetch(control.url, { method: "POST", body, client }).then((r) => r.bytes(), () => {});
      await sleep(20);
    }
    client.close();
    assertEquals(control.records, [0, 1, 1].map(record));
  },
);

scenario("a server that closes after each reply without saying so parks nothing", async (box) => {
  const server = serve(box, async ({ socket }) => {
    await socket.write(reply(200));
    socket.close();
  });
  box.write("a.jsonl", lines(0, 20));
  assertEquals(summary(await drain(box.spool, { to: server.url })), ["done", 0, 20, 0]);
  assertEquals(server.records, records(0, 20));
});

scenario("a connect that never completes parks nothing", ["python3"], async (box) => {
  // Once a listener's queue is full, the kernel ignores further attempts.
  const port = freePort();
  box.exec([
    "python3",
    "-c",
    `
import signal, socket
s = socket.create_server(("127.0.0.1", ${port}), backlog=0)
held = socket.create_connection(("127.0.0.1", ${port}))
open("ready", "w").write("yes")
signal.pause()`,
  ]);
  await until(() => box.read(`${box.path}/ready`));
  box.write("a.jsonl", lines(0, 2));
  const report = await drain(box.spool, { to: `http://127.0.0.1:${port}/`, timeoutSeconds: 0.3 });
  assertEquals(summary(report), ["waiting", 75, 0, 0]);
  assertMatch(report.problems[0].message, /No connection within/);
});

scenario(
  "a TLS handshake that never completes parks nothing; a silent server does",
  () =>
    withLongerTimes(0.3, async (box, seconds) => {
      const server = serve(box, never);
      box.write("a.jsonl", lines(0, 2));
      const to = server.url.replace("http:", "https:");
      assertEquals((await box.json("drain", "--to", to, "--timeout", "300ms")).code, 75);
      assertEquals(summary(await drain(box.spool, { to: server.url, timeoutSeconds: seconds })), [
        "attention",
        1,
        0,
        1,
      ]);
    }),
);

scenario("a name that does not resolve is unavailable", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  // A label over 63 bytes fails in the resolver, so no query leaves the machine.
  assertEquals(summary(await drain(box.spool, { to: `http://${"x".repeat(70)}.invalid/` })), [
    "waiting",
    75,
    0,
    0,
  ]);
});

scenario("12 refused passes park nothing, and then all is delivered", async (box) => {
  const port = freePort();
  const to = `http://127.0.0.1:${port}/in`;
  box.write("a.jsonl", lines(0, 3));
  const [time, waits] = [timeline(box.spool), []];
  for (const _ of range(0, 12)) {
    const report = await time.tick(to);
    assertEquals(summary(report), ["waiting", 75, 0, 0]);
    waits.push(report.retryInSeconds);
  }
  assert(waits[0] >= 2 && waits[0] <= 3 && waits[11] >= 600 && waits[11] <= 900, String(waits));
  const server = serve(box, undefined, { port });
  assertEquals(await box.run("drain", "--to", to), {
    code: 75,
    signal: null,
    stdout: "",
    stderr: "",
  });
  assertEquals(server.connections, 0);
  await drain(box.spool, { to, ignoreBackoff: true });
  assertEquals(server.records, records(0, 3));
});

scenario("Retry-After is followed up to an hour, and junk is ignored", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const server = serve(box);
  const wait = async (value) => {
    server.answer = () => reply(429, "", `Retry-After: ${value}\r\n`);
    return (await timeline(box.spool).tick(server.url)).retryInSeconds;
  };
  assert(await wait("soon 1") <= 3);
  assertEquals([await wait("120"), await wait("999999")], [120, 3600]);
  assertAlmostEquals(await wait(new Date(Date.now() + 300_000).toUTCString()), 280, 20);
  const now = Date.UTC(1994, 10, 6, 8, 49, 0);
  assertEquals(
    ["Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994", "-5", "1.5", ""].map((v) =>
      parseRetryAfter(v, now)
    ),
    [37, 37, undefined, undefined, undefined],
  );
});

scenario("--retry-on moves a status to unavailable", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const report = await box.json(
    "drain",
    "--to",
    serve(box, () => 502).url,
    "--retry-on",
    "500,502",
  );
  assertEquals([report.code, report.parked], [75, 0]);
});

scenario("a parked record keeps up to 2 KiB of the answer", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await drain(box.spool, { to: serve(box, () => reply(400, "é".repeat(50_000))).url });
  const [{ detail, body }] = (await inspectParked(box.spool)).records;
  assertEquals([detail, body], [`HTTP 400: ${"é".repeat(1019)}`, record(0)]);
});

scenario("a 413 is halved until it fits", async (box) => {
  const taken = [];
  const server = serve(box, ({ body }) => body.length > 100 ? 413 : (taken.push(body), 204));
  box.write("a.jsonl", lines(0, 200));
  assertEquals(summary(await drain(box.spool, { to: server.url, batch: 64 })), ["done", 0, 200, 0]);
  assertEquals(taken.join(""), lines(0, 200));
});

scenario("--split-rejected parks only the poison record of 1,000", async (box) => {
  for (const [splitRejected, expected] of [[true, 1], [false, 1000]]) {
    const spool = `${box.path}/${splitRejected}`;
    const taken = [];
    const server = serve(
      box,
      ({ body }) => body.includes(record(617)) ? 400 : (taken.push(body), 204),
    );
    box.write(`${spool}/a.jsonl`, lines(0, 1000));
    assertEquals(
      (await drain(spool, { to: server.url, batch: 1000, splitRejected })).parked,
      expected,
    );
    if (splitRejected) assertEquals(taken.join(""), lines(0, 617) + lines(618, 1000));
  }
});

scenario("--batch-bytes bounds a request, but never cuts a record", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 5) + `["${"x".repeat(50)}"]\n`);
  await box.run("drain", "--to", server.url, "--batch", 100, "--batch-bytes", 20);
  assertEquals(server.requests.map(({ body }) => body.length), [16, 16, 8, 55]);
});

/** Writes until the client hangs up. Each test waits for that, so that no timer outlives it. */
const drips = [];
function drip(socket, text, ms) {
  const dripping = (async () => {
    for (;;) await socket.write(text).then(() => sleep(ms));
  })();
  drips.push(dripping);
  return dripping;
}

for (
  const [name, answer, delivered] of [
    [
      "1xx replies first",
      () => `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n${reply(200)}`,
      3,
    ],
    ["a 204 that claims a length", () => "HTTP/1.1 204 X\r\nContent-Length: 9\r\n\r\n", 3],
    [
      "a chunked body with a trailer",
      () => "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nok\r\n0\r\nA: b\r\n\r\n",
      3,
    ],
    [
      "a close-delimited body",
      ({ socket }) => socket.write("HTTP/1.1 200 X\r\n\r\nok").then(socket.close),
      3,
    ],
    ["HTTP/1.0", () => "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", 3],
    ["Connection: close", () => reply(200, "", "Connection: close\r\n"), 3],
    ["a reply that comes a byte at a time", async ({ socket }) => {
      for (const byte of reply(200, "ok")) await Promise.all([socket.write(byte), sleep(0)]);
    }, 3],
    [
      "an endless body",
      ({ socket }) =>
        socket.write("HTTP/1.1 200 X\r\n\r\n").then(() => drip(socket, "x".repeat(9999), 0)),
      3,
    ],
    [
      "a trickled body",
      ({ socket }) => socket.write("HTTP/1.1 200 X\r\n\r\n").then(() => drip(socket, "x", 50)),
      3,
    ],
    [
      "a negative chunk size",
      () => "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n-5\r\nhello\r\n",
      3,
    ],
    ["two replies to one request", () => reply(200) + reply(400), 3],
    [
      "trickled headers",
      ({ socket }) => socket.write("HTTP/1.1 200 X\r\n").then(() => drip(socket, "A: b\r\n", 50)),
      0,
    ],
    ["endless 1xx replies", ({ socket }) => drip(socket, "HTTP/1.1 102 X\r\n\r\n", 20), 0],
    ["something that is not HTTP", () => "SSH-2.0-x\r\n", 0],
  ]
) {
  scenario(
    `the client takes ${name} as ${delivered ? "delivered" : "unknown"}`,
    () =>
      withLongerTimes(0.3, async (box, seconds) => {
        box.defer(() => Promise.allSettled(drips));
        const server = serve(box, answer);
        box.write("a.jsonl", lines(0, 3));
        const report = await drain(box.spool, {
          to: server.url,
          timeoutSeconds: delivered ? 60 : seconds,
        });
        assertEquals([report.delivered, report.parked], [delivered, delivered ? 0 : 1]);
        assertEquals(server.records, records(0, delivered || 1));
      }),
  );
}

scenario(
  "an early refusal counts while the body is going out; an early success does not",
  () =>
    withLongerTimes(1, async (box, seconds) => {
      for (const [status, reason] of [[413, "rejected"], [200, "unknown"]]) {
        const spool = `${box.path}/${status}`;
        const server = serve(box, ({ socket }) => socket.write(reply(status)).then(never), {
          early: true,
        });
        box.write(`${spool}/a.jsonl`, `["${"x".repeat(15_000_000)}"]\n`);
        assertEquals(reasons(await drain(spool, { to: server.url, timeoutSeconds: seconds })), [
          reason,
        ]);
      }
    }),
);

scenario(
  "--concurrency keeps that many requests in flight, and no more",
  () =>
    withLongerTimes(0.03, async (box, seconds) => {
      let [now, most] = [0, 0];
      const server = serve(box, async () => {
        most = Math.max(most, ++now);
        await sleep(seconds * 1000);
        now--;
        return 204;
      });
      box.write("a.jsonl", lines(0, 40));
      await drain(box.spool, { to: server.url, concurrency: 4 });
      assertEquals([most, server.records.sort()], [4, records(0, 40).sort()]);
    }),
);
