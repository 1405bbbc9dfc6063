/** What a reply says beyond its status, and what the user says that a status means. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { gzipSync } from "node:zlib";
import { drain, inspect, inspectParked, send } from "../../../mod.ts";
import { lines, range, reasons, record, records, scenario } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";
import { timeline } from "../../support/timeline.ts";

/** What becomes of one request in a spool of its own: `delivered`, or its first problem. */
function trier(box) {
  const server = serve(box);
  let spools = 0;
  return async (answer, { text = lines(0, 1), ...options } = {}) => {
    const spool = `${box.path}/${spools++}`;
    box.write(`${spool}/a.jsonl`, text);
    server.answer = typeof answer === "function" ? answer : () => answer;
    return reasons(await drain(spool, { to: server.url, ...options }))[0] ?? "delivered";
  };
}

const FAILURES = [
  '{"ok":false}',
  '\ufeff {"success": false}',
  '{"took":3,"errors":true,"items":[]}',
  '{"errors":[{"message":"no"}]}',
  '{"failed":1}',
  '{"errors":"bad thing"}',
  '{"Success":false}',
  '{"ok":0}',
  '{"ok":"false"}',
  '{"partialSuccess":{"rejectedLogRecords":"2"}}',
  '[{"success":true},{"success":false}]',
  '{"ok":true}\n{"ok":false}\n',
  `{"items":"${"x".repeat(300_000)}","errors":true}`,
];
const SUCCESSES = [
  "ok",
  '{"ok":true}',
  '{"errors":false,"failed":0}',
  '{"errors":[]}',
  '{"errors":null}',
  '{"ok":1,"errors":"","failed":"0"}',
  '{"Success":"true","Errors":"none"}',
  '{"partialSuccess":{}}',
  '{"partialSuccess":{"rejectedLogRecords":"0","errorMessage":"a warning"}}',
  '{"stored":{"ok":false}}',
  '{"not JSON',
];

scenario("a 200 that reports a failure, or a 207, rejects a lone record", async (box) => {
  const fateOf = trier(box);
  for (const [fate, bodies] of [["rejected", FAILURES], ["delivered", SUCCESSES]]) {
    for (const body of bodies) {
      assertEquals(await fateOf(reply(200, body)), fate, body.slice(0, 80));
    }
  }
  assertEquals(await fateOf(207), "rejected");
});

scenario("several records park with such a reply, even where repeats are safe", async (box) => {
  for (const [i, options] of [{}, { idempotent: true }, { atLeastOnce: true }].entries()) {
    const spool = `${box.path}/${i}`;
    const server = serve(box, () => reply(200, '{"errors":true}'));
    box.write(`${spool}/a.jsonl`, lines(0, 3));
    for (const _ of range(0, 2)) {
      await drain(spool, { to: server.url, batch: 3, ignoreBackoff: true, ...options });
    }
    const { delivered, parkedByReason } = await inspect(spool);
    assertEquals([delivered, parkedByReason, server.requests.length], [0, { unknown: 3 }, 1]);
    assertStringIncludes((await inspectParked(spool)).records[0].detail, '{"errors":true}');
  }
});

scenario("an echo of the record's own field is no failure", async (box) => {
  const fateOf = trier(box);
  const text = '{"job":7,"ok":false,"errors":["disk"]}\n';
  const stored = ({ body }) => reply(201, JSON.stringify({ id: 1, ...JSON.parse(body) }));
  assertEquals(await fateOf(stored, { text }), "delivered");
  assertEquals(await fateOf(reply(200, '{"ok":false,"error":"no_auth"}'), { text }), "rejected");
});

scenario("a failure that shares members with a record is no echo", async (box) => {
  const fateOf = trier(box);
  for (
    const [text, body] of [
      ['{"id":7,"success":false}', '{"id":7,"success":false,"message":"not stored"}'],
      ['{"data":null,"success":false,"user":"bob"}', '{"data":null,"success":false}'],
      ['{"code":500,"success":false,"user":"bob"}', '{"code":500,"success":false,"msg":"down"}'],
      ['{"ok":false}', '{"ok":false,"description":"Bad Request"}'],
      ['{"ok":false}', '{"ok":false,"id":null}'],
    ]
  ) {
    assertEquals(await fateOf(reply(200, body), { text: `${text}\n` }), "rejected", body);
  }
  const summary = '{"total":10,"failed":3}';
  for (const last of ['{"suite":"x","failed":3,"total":10}', summary]) {
    const options = { text: `${lines(0, 9)}${last}\n`, batch: 10 };
    assertEquals(await fateOf(reply(200, summary), options), "unknown");
    // The control: an echo of all ten, to which the server adds ids and times.
    const rows = options.text.replaceAll("{", '{"_id":"a","createdAt":5,');
    assertEquals(await fateOf(reply(200, rows), options), "delivered");
  }
});

scenario("a verdict is read through gzip, and one that is cut off is unknown", async (box) => {
  const fateOf = trier(box);
  const zipped = gzipSync('{"ok":false}');
  const head =
    `HTTP/1.1 200 X\r\nContent-Encoding: gzip\r\nContent-Length: ${zipped.length}\r\n\r\n`;
  const inGzip = ({ socket }) => socket.write(head).then(() => socket.write(zipped));
  const cutOff = (start) => ({ socket }) =>
    socket.write(`HTTP/1.1 200 X\r\nContent-Length: 99\r\n\r\n${start}`).then(socket.close);
  assertEquals(await fateOf(inGzip), "rejected");
  assertEquals(await fateOf(cutOff('{"took":3,"err')), "unknown");
  assertEquals(await fateOf(cutOff('{"errors":false,"items":[{')), "delivered");
});

scenario("--ok-when replaces the usual rules", async (box) => {
  const fateOf = trier(box);
  for (
    const [okWhen, status, body, fate] of [
      ["result.status=ok", 200, '{"result":{"status":"ok"},"errors":true}', "delivered"],
      ["result.status=ok", 200, '{"result":{"status":"error"}}', "rejected"],
      ["result.status=ok", 200, "<html>Sign in</html>", "rejected"],
      ["result.status=ok", 204, "", "rejected"],
      ["result.status=ok", 500, '{"result":{"status":"ok"}}', "unknown"],
      ["code=0", 207, '{"code":0}', "delivered"],
      ["code=0", 200, '{"code":10}', "rejected"],
    ]
  ) {
    assertEquals(await fateOf(reply(status, body), { okWhen }), fate, body);
  }
  for (const okWhen of ["ok", "a!=b", "a == b"]) {
    await assertRejects(() => fateOf(200, { okWhen }), Error, "FIELD=VALUE");
  }
});

scenario("a 503 is unknown unless it has Retry-After, and names --retry-on 503", async (box) => {
  const fateOf = trier(box);
  assertEquals(await fateOf(reply(503, "", "Retry-After: 9\r\n")), "unavailable");
  assertEquals(await fateOf(503, { retryOn: [503] }), "unavailable");
  box.write("a.jsonl", lines(0, 1));
  const { stderr } = await box.run("drain", "--to", serve(box, () => 503).url);
  assertStringIncludes(stderr, "--retry-on 503");
  assertEquals((await inspect(box.spool)).parkedByReason, { unknown: 1 });
});

scenario("any 4xx with Retry-After parks nothing", async (box) => {
  const fateOf = trier(box);
  for (const status of [400, 403, 409, 413, 422]) {
    assertEquals(await fateOf(reply(status, "", "Retry-After: 60\r\n")), "unavailable");
  }
});

scenario(
  "Go's answer to plain HTTP on its TLS port is misconfigured, unless quoted",
  async (box) => {
    const fateOf = trier(box);
    const words = "Client sent an HTTP request to an HTTPS server.\n";
    const asGo = ({ socket }) =>
      socket.write(`HTTP/1.0 400 Bad Request\r\n\r\n${words}`).then(socket.close);
    assertEquals(await fateOf(asGo), "misconfigured");
    assertEquals(await fateOf(reply(400, `Bad record: ${words}`)), "rejected");
  },
);

scenario("--reject-on and --stop-on join --retry-on, and the shorter list wins", async (box) => {
  const server = serve(box);
  const flags = ["--retry-on", "5xx", "--stop-on", "501,400", "--reject-on", "404"];
  box.write("a.jsonl", lines(0, 1));
  const fates = [];
  for (const status of [500, 501, 400, 404]) {
    server.answer = () => status;
    fates.push(
      ...reasons(await box.json("drain", "--to", server.url, "--ignore-backoff", ...flags)),
    );
  }
  assertEquals(fates, ["unavailable", "misconfigured", "misconfigured", "rejected"]);
  const both = await box.json("drain", "--to", server.url, "--retry-on", 500, "--stop-on", 500);
  assertStringIncludes(both.error.message, "both list 500");
});

scenario("an option that a destination cannot honour is refused", async (box) => {
  const file = `file:${box.path}/out`;
  for (
    const [to, options, flag] of [
      [file, { rejectOn: [1] }, "--reject-on"],
      ["-", { stopOn: [1] }, "--stop-on"],
      [["true"], { okWhen: "a=b" }, "--ok-when"],
      [serve(box).url, { acceptDuplicateIds: true }, "--accept-duplicate-ids"],
    ]
  ) {
    await assertRejects(() => drain(box.spool, { to, ...options }), Error, `${flag} cannot work`);
  }
});

scenario("a retry that gets 409 waits under its key, and parks after ten minutes", async (box) => {
  for (const [last, expected] of [[204, [1, {}]], [409, [0, { unknown: 1 }]]]) {
    const spool = `${box.path}/${last}`;
    const statuses = [500, 409, 409, last];
    const server = serve(box, () => statuses.shift());
    const time = timeline(spool);
    box.write(`${spool}/a.jsonl`, lines(0, 1));
    for (const minutes of [0, 30, 39]) {
      time.ms = minutes * 60_000;
      const { exitStatus, parked } = await time.tick(server.url, { idempotent: true });
      assertEquals([exitStatus, parked], [75, 0]);
    }
    time.ms = 41 * 60_000;
    await time.tick(server.url, { idempotent: true });
    const { delivered, parkedByReason } = await inspect(spool);
    assertEquals([delivered, parkedByReason], expected);
    assertEquals(server.requests.map(({ key }) => key), Array(4).fill(server.requests[0].key));
  }
  assertEquals(await trier(box)(409, { idempotent: true }), "rejected");
});

scenario("a retry of a record with files has the same bytes", async (box) => {
  const server = serve(box, (_, nth) => nth === 1 ? 500 : 204);
  await send(box.spool, { n: 0 }, { attach: [box.write("../report.txt", "the report")] });
  for (const _ of range(0, 2)) {
    await drain(box.spool, { to: server.url, idempotent: true, ignoreBackoff: true });
  }
  const [first, second] = server.requests.map(({ headers, body }) => ({ headers, body }));
  assertStringIncludes(first.body, "the report");
  assertEquals([second.body, second.headers["content-type"]], [
    first.body,
    first.headers["content-type"],
  ]);
});

scenario("an outage risks one record an hour, and one when a HEAD gets through", async (box) => {
  let answers = { HEAD: 503, POST: 504 };
  const server = serve(box, ({ line }) => answers[line.slice(0, 4)]);
  const time = timeline(box.spool);
  const tick = async (minutes) => {
    time.ms = minutes * 60_000;
    await time.tick(server.url, { batch: 10 });
    return server.requests.splice(0).map(({ body }) => body ? body.split("\n").length - 1 : "HEAD");
  };
  box.write("a.jsonl", lines(0, 30));
  assertEquals([await tick(0), await tick(59), await tick(61), await tick(62)], [
    [10],
    ["HEAD"],
    [1],
    ["HEAD"],
  ]);
  answers = { HEAD: 405, POST: 502 };
  assertEquals(await tick(63), ["HEAD", 1]);
  answers = { HEAD: 405, POST: 204 };
  assertEquals(await tick(64), ["HEAD", 1, 10, 7]);
  box.append("a.jsonl", lines(30, 40));
  assertEquals(await tick(65), [10]);
});

scenario("a 429 for one request in 20 does not end the pass", async (box) => {
  const taken = [];
  const server = serve(box, ({ body }, nth) => nth % 20 === 0 ? 429 : (taken.push(body), 204));
  box.write("a.jsonl", lines(0, 100));
  const { status, exitStatus } = await drain(box.spool, { to: new URL(server.url) });
  assertEquals([status, exitStatus, taken], ["done", 0, records(0, 100)]);
  assert(server.records.filter((line) => line === record(19)).length === 2);
});
