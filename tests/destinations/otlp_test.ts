/** `--protocol otlp`. No collector runs here, so bodies go through OpenTelemetry's own definitions. */
import { assertEquals, assertMatch, assertThrows } from "@std/assert";
// Later versions no longer carry the definitions.
// deno-lint-ignore no-import-prefix
import definitions from "npm:@opentelemetry/otlp-transformer@0.208.0/build/src/generated/root.js";
import { inspect } from "../../mod.ts";
import { follow } from "../support/docs.ts";
import { lines, ROOT, scenario } from "../support/sandbox.ts";
import { reply, serve } from "../support/server.ts";

const { ExportLogsServiceRequest } = definitions.opentelemetry.proto.collector.logs.v1;
const NO_OTEL = { OTEL_SERVICE_NAME: "", OTEL_RESOURCE_ATTRIBUTES: "" };

/** To protobuf's bytes and back. A field that the definitions lack, or cannot hold, would change. */
function checked(body) {
  const parse = (text) =>
    JSON.parse(text, (key, value) => {
      if (value?.isWellFormed?.() === false) throw new Error("Not UTF-8");
      // OTLP has ids in hex where protobuf has base64, and an empty list is as good as none.
      if (key === "traceId" || key === "spanId") return Uint8Array.fromHex(value).toBase64();
      return value?.length === 0 && Array.isArray(value) ? undefined : value;
    });
  const bytes = ExportLogsServiceRequest.encode(ExportLogsServiceRequest.fromObject(parse(body)))
    .finish();
  const back = ExportLogsServiceRequest.decode(bytes);
  assertEquals(
    ExportLogsServiceRequest.toObject(back, { longs: String, bytes: String }),
    parse(body),
  );
  return JSON.parse(body).resourceLogs[0];
}

/** An integer becomes a BigInt, so that its type shows. */
function plain(value) {
  if (value.kvlistValue) return membersOf(value.kvlistValue.values);
  if (value.intValue) return BigInt(value.intValue);
  return value.arrayValue?.values.map(plain) ?? Object.values(value)[0] ?? null;
}
const membersOf = (list) => Object.fromEntries(list.map(({ key, value }) => [key, plain(value)]));

const drain = (box, server, args = [], env = {}) =>
  box.json(
    "drain",
    "--to",
    new URL(server.url).origin,
    "--protocol",
    "otlp",
    "--ignore-backoff",
    ...args,
    { env: { ...NO_OTEL, ...env } },
  );

/** Sends the records in one request, and gives their LogRecords. */
async function mapped(box, texts, ...args) {
  box.write("a.jsonl", texts.map((text) => `${text}\n`).join(""));
  const server = serve(box, () => reply(200, "{}"));
  assertEquals([(await drain(box, server, args)).delivered, server.requests.length], [
    texts.length,
    1,
  ]);
  return checked(server.requests[0].body).scopeLogs[0].logRecords.map((record) => {
    const { body, attributes, observedTimeUnixNano: _, ...fields } = record;
    const { "log.record.uid": uid, ...rest } = membersOf(attributes);
    return { body: plain(body), attributes: rest, uid, fields };
  });
}

Deno.test("the check against the definitions can fail", () => {
  const body = (record) => `{"resourceLogs":[{"scopeLogs":[{"logRecords":[${record}]}]}]}`;
  checked(body('{"body":{"intValue":"1"}}'));
  for (
    const value of [
      '{"int":"1"}',
      '{"intValue":"9223372036854775808"}',
      '{"stringValue":"\\ud800"}',
    ]
  ) {
    assertThrows(() => checked(body(`{"body":${value}}`)));
  }
});

scenario("the message is the body, and every other member an attribute", async (box) => {
  const both = '{"id":"b", "msg":"x","message":"y"}';
  const [first, second] = await mapped(
    box,
    ['{"id":"é\\"", "m\\u0073g" : "hi" ,"a":[ 1 , 1.5,[ ],{ },null,true ],"o":{"k":""}}', both],
    "--id-field",
    "id",
  );
  assertEquals(first, {
    body: "hi",
    attributes: { id: 'é"', a: [1n, 1.5, [], {}, null, true], o: { k: "" } },
    uid: 'é"',
    fields: {},
  });
  assertEquals([second.body, second.attributes], [both, { id: "b", msg: "x", message: "y" }]);
});

scenario("time, severity and trace ids are set only where they leave no doubt", async (box) => {
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const at = (nanos) => ({ timeUnixNano: `1700000000${nanos}` });
  const cases = [
    ['"time":"2023-11-14T23:13:20.123456789+01:00"', at("123456789")],
    ['"@timestamp":"2023-11-14 23:13:20+0100"', at("000000000")],
    ['"ts":1700000000.25,"time":1700000000250', at("250000000")],
    ['"timestamp":1700000000123456789', at("123456789")],
    ['"ts":1700000000,"time":1700000001', {}],
    ['"time":"2023-11-14T22:13:20","ts":42,"timestamp":"2023-02-30T00:00:00Z"', {}],
    ['"time":"0001-01-01T00:00:00Z","ts":"9999-01-01T00:00:00Z"', {}],
    ['"level":"WARN"', { severityNumber: 13, severityText: "WARN" }],
    ['"level":"constructor"', { severityText: "constructor" }],
    ['"level":30', {}],
    ['"log":{"level":"warn"},"trace":"on"', { severityNumber: 13, severityText: "warn" }],
    [`"trace":{"id":"${traceId}"},"span":{"id":"${spanId}"}`, { traceId, spanId }],
    ['"level":"info","severity":"high"', {}],
    [`"trace_id":"${traceId.toUpperCase()}","spanId":"${spanId}"`, { traceId, spanId }],
    [`"trace_id":"${"0".repeat(32)}","traceId":"12","span_id":"${spanId}"`, {}],
  ];
  const records = await mapped(box, cases.map(([members]) => `{${members}}`));
  assertEquals(records.map(({ fields }) => fields), cases.map(([, fields]) => fields));
});

scenario("what OTLP cannot hold exactly stays as its JSON text", async (box) => {
  const nested = (depth, inner = "") => "[".repeat(depth) + inner + "]".repeat(depth);
  const cases = [
    ["9223372036854775807", 2n ** 63n - 1n],
    ["-9223372036854775808", -(2n ** 63n)],
    ["0.10000000000000001", 0.1],
    ["1E+2", 100],
    ["-0", -0],
    ['"\\ud83d\\ude00\\u0000\\\\ud800"', "😀\0\\ud800"],
    [nested(511), JSON.parse(nested(16, `"${nested(495)}"`))],
    ...["9223372036854775808", "1".repeat(400), "9007199254740993.0", "1e999", "1e-999"].map((
      text,
    ) => [text, text]),
    ...[
      '"\\ud800"',
      '{"\\udc00":1}',
      '{"a":1,\t"\\u0061":\r2}',
      '{"":1}',
      `[${"1,".repeat(40_000)}1]`,
    ].map((text) => [text, text]),
  ];
  const whole = ['{"msg":"a","msg":"b"}', "[1]", "{}"];
  const texts = [
    ...cases.map(([text]) => `{"msg":"","v":${text}}`),
    ...whole,
    '{"log.record.uid":"own"}',
  ];
  const records = await mapped(box, texts);
  assertEquals(
    records.splice(0, cases.length).map(({ attributes }) => attributes.v),
    cases.map(([, value]) => value),
  );
  assertEquals(records.pop().uid, "own");
  assertEquals(records.map(({ body }) => body), whole);
});

scenario(
  "the resource comes from the environment, and a retry sends the same bytes",
  async (box) => {
    box.write("a.jsonl", lines(0, 3));
    const server = serve(box, () => 504);
    const env = {
      OTEL_SERVICE_NAME: "shop",
      OTEL_RESOURCE_ATTRIBUTES: 'service.name=x, a = b%2C"c=d,',
    };
    assertEquals((await drain(box, server, ["--at-least-once"], env)).code, 75);
    server.answer = () => 204;
    assertEquals((await drain(box, server, ["--at-least-once"], env)).delivered, 3);
    const [first, second] = server.requests.filter(({ body }) => body);
    assertEquals([first.line, first.headers["content-type"], first.body], [
      "POST /v1/logs HTTP/1.1",
      "application/json",
      second.body,
    ]);
    assertEquals(membersOf(checked(first.body).resource.attributes), {
      "service.name": "shop",
      a: 'b,"c=d',
    });
    const refused = await box.run("drain", "--to", server.url, "--protocol", "otlp", {
      env: { OTEL_RESOURCE_ATTRIBUTES: "a" },
    });
    assertMatch(refused.stderr, /must be KEY=VALUE/);
  },
);

scenario("what each reply means", async (box) => {
  const partial = (fields) => reply(200, `{"partialSuccess":${fields}}`);
  const cases = [
    [partial("{}"), "delivered"],
    [partial('{"rejectedLogRecords":"0","errorMessage":"a warning"}'), "delivered"],
    [partial('{"rejectedLogRecords":2,"errorMessage":"too old"}'), "rejected"],
    [partial('{"rejectedLogRecords":"1"}'), "unknown", "--at-least-once"],
    [reply(200, '{"partial_success":{"rejected_log_records":1}}'), "unknown"],
    [partial('{"rejectedLogRecords":"3"}'), "unknown"],
    [partial('{"rejectedLogRecords":"few"}'), "unknown"],
    [partial("[]"), "unknown"],
    [reply(200, '{"error":"invalid api key"}'), "unknown"],
    [reply(200, '{"error":null}'), "delivered"],
    [partial('{},"error":{"code":16}'), "unknown"],
    [partial('{},"ok":false'), "unknown"],
    [reply(200, "<html>Welcome"), "unknown"],
    [reply(200, '{"partialSucc'), "unknown"],
    [reply(400, '{"code":3}'), "rejected"],
    [429, "waiting"],
    [reply(503, '{"code":14,"message":"the queue is full"}'), "waiting"],
    [reply(503, "upstream reset"), "unknown"],
    [reply(502, '{"code":14}'), "unknown"],
    [504, "unknown"],
  ];
  for (const [i, [answer, expected, ...args]] of cases.entries()) {
    box.spool = `${box.path}/${i}`;
    box.write("a.jsonl", lines(0, 2));
    const { delivered, parked } = await drain(box, serve(box, () => answer), args);
    const [reason = "waiting"] = parked
      ? Object.keys((await inspect(box.spool)).parkedByReason)
      : [];
    assertEquals(delivered === 2 ? "delivered" : reason, expected, String(answer));
  }
});

scenario("docs/otlp.md works", async (box) => {
  const { server } = await follow(box, Deno.readTextFileSync(`${ROOT}/docs/otlp.md`));
  const [record] = checked(server.requests[0].body).scopeLogs[0].logRecords;
  assertEquals([record.body, record.severityNumber], [{ stringValue: "slow payment" }, 13]);
});
