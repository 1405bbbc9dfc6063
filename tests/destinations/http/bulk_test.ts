/** `--protocol elasticsearch`, with replies that a real node cannot be made to give at will. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { gzipSync } from "node:zlib";
import { drain, inspectParked } from "../../../mod.ts";
import { LaneBuffers } from "../../../src/destinations/http/protocols/buffers.ts";
import { ItemsReader } from "../../../src/destinations/http/protocols/items.ts";
import { lines, range, reasons, scenario } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";

const idsOf = ({ body }) =>
  body.trimEnd().split("\n").filter((_, i) => i % 2 === 0).map((l) => JSON.parse(l).create._id);
const created = (_id) => ({ create: { _id, status: 201 } });
const failed = (_id, status, type, more) => ({ create: { _id, status, error: { type, ...more } } });
const bulk = (items) => JSON.stringify({ items });

/** What becomes of three records in a spool of their own: "DELIVERED PARKED FIRST-PROBLEM". */
function trier(box) {
  const server = serve(box);
  let spools = 0;
  return async (answer, options) => {
    const spool = `${box.path}/${spools++}`;
    box.write(`${spool}/a.jsonl`, lines(0, 3));
    server.answer = (request) => answer(idsOf(request), request);
    const report = await drain(spool, { to: server.url, protocol: "elasticsearch", ...options });
    return `${report.delivered} ${report.parked} ${reasons(report)[0] ?? "ok"}`;
  };
}

scenario("a 2xx without an item for each record delivers none", async (box) => {
  const attempt = trier(box);
  const whole = (ids) => bulk(ids.map(created));
  for (
    const text of [
      () => "",
      () => "<html>Sign in</html>",
      () => '{"errors":false}',
      () => '{"items":[0,0,0]}',
      (ids) => whole(ids.slice(1)),
      (ids) => whole([...ids, "more"]),
      (ids) => whole(ids).slice(0, -1),
      (ids) => `${whole(ids)}{}`,
      (ids) => whole(ids).replace("items", "other"),
      (ids) => whole(ids).replaceAll("create", "delete"),
      (ids) => whole(ids).replaceAll("},{", "}{"),
      (ids) => whole(ids).replaceAll("201", '"201"'),
    ]
  ) {
    assertEquals(await attempt((ids) => reply(200, text(ids))), "0 0 unavailable", String(text));
  }
  assertEquals(await attempt((ids) => reply(200, whole(ids.toReversed()))), "1 2 unknown");
  assertEquals(await attempt((ids) => reply(200, whole(ids))), "3 0 ok");
});

scenario("a reply that is unfiltered, slow or compressed is still read", async (box) => {
  const attempt = trier(box);
  const full = (_id) => ({ create: { _index: "in", _id, _shards: { total: 2 }, status: 201 } });
  const text = (ids) => JSON.stringify({ took: 3, errors: false, items: ids.map(full) }, null, 2);
  assertEquals(await attempt((ids) => reply(200, text(ids))), "3 0 ok");
  const compressed = async (ids, { socket }) => {
    const body = gzipSync(text(ids));
    await socket.write(
      `HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: ${body.length}\r\n\r\n`,
    );
    await new Promise((resolve) => setTimeout(resolve, 1200));
    await socket.write(body);
  };
  assertEquals(await attempt(compressed), "3 0 ok");
});

scenario("a refusal of the whole request parks nothing, unless it is listed", async (box) => {
  const attempt = trier(box);
  const blocked = '{"error":{"root_cause":[{"type":"cluster_block_exception"}]},"status":503}';
  for (const status of [400, 401, 403, 404, 422]) {
    assertEquals(await attempt(() => status), "0 0 misconfigured");
  }
  for (const answer of [429, 500, 502, reply(503, blocked)]) {
    assertEquals(await attempt(() => answer), "0 0 unavailable");
  }
  assertEquals(await attempt(() => 400, { rejectOn: [400] }), "0 3 rejected");
});

scenario("only the items that failed go again, and a 409 is ours only after a 5xx", async (box) => {
  const server = serve(box, (request, nth) => {
    const ids = idsOf(request);
    if (nth > 1) {
      return reply(
        200,
        bulk(ids.map((id) => failed(id, 409, "version_conflict_engine_exception"))),
      );
    }
    const statuses = [201, 429, 503, 500];
    const item = (id, i) => i === 0 ? created(id) : failed(id, statuses[i], "some_exception");
    return reply(200, bulk(ids.map(item)));
  });
  box.write("a.jsonl", lines(0, 4));
  const report = await drain(box.spool, { to: server.url, protocol: "elasticsearch" });
  const [first, ...again] = server.requests.map(idsOf);
  assertEquals([report.delivered, again.flat()], [3, first.slice(1)]);
  const { records } = await inspectParked(box.spool);
  assertEquals(records.map(({ key, reason }) => [key, reason]), [[first[1], "conflict"]]);
});

scenario(
  "a taken id is delivered if its document can never be read, and waits if not yet",
  async (box) => {
    const docs = (doc) => reply(200, JSON.stringify({ docs: [{ _id: "0", ...doc }] }));
    const cases = [
      [403, [1, 0]],
      [docs({ error: { type: "security_exception" } }), [1, 0]],
      [503, [0, 0]],
      [reply(200, "<html>"), [0, 0]],
      [docs({ error: { type: "no_shard_available_action_exception" } }), [0, 0]],
      [docs({ _source: { n: 0, long: "x".repeat(2 ** 21) } }), [0, 1]],
    ];
    for (const [i, [fetched, expected]] of cases.entries()) {
      const taken = reply(200, bulk([failed("0", 409, "version_conflict_engine_exception")]));
      const server = serve(
        box,
        ({ line }, n) => n === 1 ? 502 : /_mget/.test(line) ? fetched : taken,
      );
      box.write(`../${i}/a.jsonl`, lines(0, 1));
      const options = {
        to: server.url,
        protocol: "elasticsearch",
        idField: "n",
        ignoreBackoff: true,
      };
      await drain(box.at(`../${i}`), options);
      const { delivered, parked } = await drain(box.at(`../${i}`), options);
      assertEquals([delivered, parked], expected, `case ${i}`);
    }
  },
);

scenario("Elasticsearch's failure store and time series are told from success", async (box) => {
  const attempt = trier(box);
  const kept = { create: { _id: "new", status: 201, failure_store: "used" } };
  assertEquals(
    await attempt(([a, , c]) => reply(200, bulk([created(a), kept, created(c)]))),
    "2 1 rejected",
  );
  const reason = "_id must be unset or set to [a] but was [b] because [c] is in time_series mode";
  const caused_by = { type: "illegal_argument_exception", reason };
  const refused = (id) => failed(id, 400, "document_parsing_exception", { caused_by });
  assertEquals(await attempt((ids) => reply(200, bulk(ids.map(refused)))), "0 0 misconfigured");
});

scenario("an item's words keep the index's name, and no secret", async (box) => {
  const reason = "my-orders at /tenant-k3y5 for tok3n-of-mine with qu3ry-token";
  const server = serve(box, (r) => reply(200, bulk([failed(idsOf(r)[0], 400, "x", { reason })])));
  box.write("a.jsonl", lines(0, 1));
  const to = new URL("/tenant-k3y5/my-orders?auth=qu3ry-token", server.url);
  await drain(box.spool, { to, protocol: "elasticsearch", headers: ["X-Key: tok3n-of-mine"] });
  assertStringIncludes(server.requests[0].line, "/my-orders/_bulk?auth=qu3ry-token&filter_path=");
  assertEquals(
    (await inspectParked(box.spool)).records[0].detail,
    "HTTP 400: x: my-orders at [hidden] for [hidden] with [hidden]",
  );
});

scenario("a reply of 120 MiB is read in bounded memory", ["time"], async (box) => {
  const reason = `Preview: ${'\\"é]}'.repeat(2 ** 19)}`;
  const error = new TextEncoder().encode(
    JSON.stringify({ type: "mapper_parsing_exception", reason }),
  );
  const server = serve(box, async (request) => {
    await request.socket.write('HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{"items":[');
    for (const [i, id] of idsOf(request).entries()) {
      await request.socket.write(`${i > 0 ? "," : ""}{"create":{"_id":"${id}","status":`);
      for (const part of i % 2 ? ["201}}"] : ['400,"error":', error, "}}"]) {
        await request.socket.write(part);
      }
    }
    await request.socket.write("]}");
    request.socket.close();
  });
  box.write("a.jsonl", lines(0, 60));
  const under = ["time", "-f", "%M", "-o", box.at("../peak")];
  const report = await box.json("drain", "--to", server.url, "--protocol", "elasticsearch", {
    under,
  });
  assertEquals([report.delivered, report.parked], [30, 30]);
  const peakKiB = Number(box.read("../peak").trim().split("\n").at(-1));
  assert(peakKiB < 96 * 1024, `${peakKiB} KiB`);
});

Deno.test("items are read the same wherever a chunk ends or a string is cut", () => {
  for (const shift of range(0, 9)) {
    const long = `${"x".repeat(shift)}${'\u0001"'.repeat(1000)}`;
    const sent = [{ a: 'é"\\]}', b: [{}] }, { long }];
    const bytes = new TextEncoder().encode(bulk(sent));
    const got = [];
    const items = { count: 2, takeUsual: () => -1, take: (item) => got.push(item) > 0 };
    const reader = new ItemsReader(items, new LaneBuffers(), 0);
    for (let at = 0; at <= bytes.length; at += shift + 1) {
      reader.read(bytes.slice(at, at + shift + 1));
    }
    assertEquals([reader.isComplete, got[0]], [true, sent[0]]);
    assert(long.startsWith(got[1].long) && got[1].long.length < long.length);
  }
});

scenario("a URL or an option that cannot work is refused", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 1));
  for (
    const [path, options, words] of [
      ["/", {}, "must end in an index"],
      ["/_bulk", {}, "must end in an index"],
      ["/in/_doc", {}, "must end in an index"],
      ["/in?routing={key}", {}, "{key} cannot work"],
      ["/in?filter_path=errors", {}, "sets filter_path"],
      ["/in?format=yaml", {}, "sets format"],
      ["/in", { okWhen: "errors=false" }, "--ok-when cannot work with --protocol elasticsearch"],
      ["/in", { splitRejected: true }, "--split-rejected cannot work"],
      [
        "/in",
        { signSecretFile: box.write("../secret", "whsec_AAAA") },
        "--sign-secret-file cannot",
      ],
      ["/in", { protocol: undefined, acceptDuplicateIds: true }, "--accept-duplicate-ids cannot"],
    ]
  ) {
    const to = new URL(path, server.url);
    await assertRejects(
      () => drain(box.spool, { to, protocol: "elasticsearch", ...options }),
      Error,
      words,
    );
  }
  assertEquals(server.connections, 0);
});
