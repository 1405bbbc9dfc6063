/** OpenTelemetry's logs over HTTP, as JSON. Nothing there drops a repeat. */
import type { Outcome, Request } from "../../../core/base/destination.ts";
import { usageError } from "../../../core/base/errors.ts";
import { KiB } from "../../../core/base/limits.ts";
import { decode, NEWLINE } from "../../../core/base/text.ts";
import { variable } from "../../../host/deno/network.ts";
import { percentDecoded } from "../../common/escapes.ts";
import { fieldsOf } from "./otlp/fields.ts";
import { ValueWriter } from "./otlp/values.ts";
import type { Judge, OpenProtocol } from "./protocol.ts";
import { bodyOf, headerOf, isSuccess, type Reply } from "./reply.ts";

/** As OpenTelemetry's own exporters have it. */
const DEFAULT_BATCH = 512;
/** A body is several times as long as its records, and many receivers stop at 4 MiB. */
const DEFAULT_BATCH_BYTES = 512 * KiB;
const MAX_REPLY_BYTES = 4096 * KiB;
const UID = "log.record.uid";

export const otlp: OpenProtocol = (url) => {
  const resource = resourceAttributes();
  const writers: ValueWriter[] = [];
  return {
    traits: { defaultBatch: DEFAULT_BATCH, defaultBatchBytes: DEFAULT_BATCH_BYTES },
    ...url.pathname === "/" ? { targetOf: () => `/v1/logs${url.search}` } : {},
    contentOf: (request) => ({
      type: "application/json",
      body: writeRequest(writers[request.lane] ??= new ValueWriter(), resource, request),
    }),
    resultOf: outcomeOf,
  };
};

function resourceAttributes(): Map<string, string> {
  const attributes = new Map([["service.name", "unknown_service"]]);
  for (const pair of variable("OTEL_RESOURCE_ATTRIBUTES")?.split(",") ?? []) {
    if (pair.trim() === "") continue;
    const [, key, value = ""] = /^\s*([^=\s][^=]*)=(.*)/s.exec(pair) ?? [];
    if (key === undefined) {
      throw usageError(
        "OTEL_RESOURCE_ATTRIBUTES must be KEY=VALUE,… Write a value's comma as %2C.",
      );
    }
    attributes.set(percentDecoded(key.trim()), percentDecoded(value.trim()));
  }
  const service = variable("OTEL_SERVICE_NAME")?.trim();
  return service ? attributes.set("service.name", service) : attributes;
}

function writeRequest(
  out: ValueWriter,
  resource: ReadonlyMap<string, string>,
  request: Request,
): Uint8Array {
  const { body, count, scope } = request;
  // Not the time now: a retry sends the same bytes.
  const observedNanos = BigInt(Math.max(0, Math.floor(request.origin().writtenAt * 1e3))) *
    1000_000n;
  const opening = `{"observedTimeUnixNano":"${observedNanos}",`;
  out.begin(body);
  out.ascii('{"resourceLogs":[{"resource":{"attributes":[');
  [...scope === null ? resource : new Map(resource).set("spoolbox.scope", scope)]
    .forEach(([key, value], i) => writeAttribute(out, i === 0, key, value));
  out.ascii(']},"scopeLogs":[{"scope":{"name":"spoolbox"},"logRecords":[');
  for (let index = 0, at = 0; index < count; index++, at = body.indexOf(NEWLINE, at) + 1) {
    if (index > 0) out.ascii(",");
    out.ascii(opening);
    writeRecord(out, body, out.skipSpace(at), request.keyOf(index));
    out.ascii("}");
  }
  out.ascii("]}]}]}");
  return out.written;
}

/** The message is the body, and every other member an attribute. */
function writeRecord(out: ValueWriter, json: Uint8Array, start: number, key: string): void {
  const members = out.membersAt(start) ?? [];
  const messages = members.filter(({ name, start }) =>
    (name === "message" || name === "msg") && json[start] === 0x22
  );
  const message = messages.length === 1 ? messages[0] : undefined;
  out.ascii(`${fieldsOf(out, members)}"body":`);
  if (message) out.value(message.start, message.end);
  // Loki shows the body as the line, so with no message it is the record.
  else out.asText(start, out.endOf(start));

  out.ascii(',"attributes":[');
  const attributes = members.filter((member) => member !== message);
  attributes.forEach((member, i) => {
    if (i > 0) out.ascii(",");
    out.keyValue(member);
  });
  if (!members.some(({ name }) => name === UID)) {
    writeAttribute(out, attributes.length === 0, UID, key);
  }
  out.ascii("]");
}

function writeAttribute(out: ValueWriter, isFirst: boolean, key: string, value: string): void {
  out.ascii(isFirst ? '{"key":' : ',{"key":');
  out.string(key);
  out.ascii(',"value":{"stringValue":');
  out.string(value);
  out.ascii("}}");
}

function outcomeOf(reply: Reply, request: Request, judge: Judge): Outcome {
  const answer = objectIn(reply);
  if (!isSuccess(reply.status)) {
    const usual = judge.outcomeOf(reply, request);
    // A gateway may say 503 after passing the request on. A `Status` is the receiver's own word.
    const isStatus = typeof answer?.code === "number" && answer.code <= 16 ||
      headerOf(reply, "content-type") === "application/x-protobuf";
    return usual.kind === "unknown" && reply.status === 503 && isStatus
      ? { kind: "unavailable", detail: judge.detailOf(reply) }
      : usual;
  }
  if (answer?.error) return judge.outcomeOfFailed(reply, request);
  const partial = answer?.partialSuccess ?? answer?.partial_success ?? null;
  if (answer && partial === null) return judge.outcomeOf(reply, request);

  const rejected = rejectedIn(partial);
  if (rejected === 0) return judge.outcomeOf(reply, request);
  if (rejected === null || rejected > request.count) {
    return { kind: "unknown", detail: judge.detailOf(reply, "this is not how OTLP answers") };
  }
  if (rejected === request.count) return { kind: "rejected", detail: judge.detailOf(reply) };
  const note = `${rejected} of ${request.count} were rejected, and OTLP does not say which`;
  const detail = judge.detailOf(reply, note);
  return { kind: "unknown", detail, isFinal: true, isPartlyRejected: true };
}

type JsonObject = Record<string, unknown>;

function asObject(value: unknown): JsonObject | null {
  return typeof value === "object" && !Array.isArray(value) ? value as JsonObject | null : null;
}

/** No body at all is an empty message: Loki answers 204. */
function objectIn(reply: Reply): JsonObject | null {
  const { bytes, isWhole } = bodyOf(reply);
  if (!isWhole || bytes.length > MAX_REPLY_BYTES) return null;
  try {
    return asObject(JSON.parse(decode(bytes).trim() || "{}"));
  } catch {
    return null;
  }
}

/** Null if it cannot be told. An int64 comes as a string or a number, and 0 may be left out. */
function rejectedIn(partial: unknown): number | null {
  const fields = asObject(partial);
  if (!fields) return null;
  const names = Object.keys(fields).filter((name) => name.startsWith("rejected"));
  const count = JSON.stringify(fields[names[0] ?? ""] ?? 0).replaceAll('"', "");
  // `rejectedSpans` is from /v1/traces, which has stored no log.
  const isOfLogs = names.every((name) => /^rejected_?log_?records$/i.test(name));
  return isOfLogs && names.length <= 1 && /^\d+$/.test(count) ? Number(count) : null;
}
