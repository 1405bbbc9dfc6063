/** What JetStream's answer to a message, or the lack of one, says of that message. */
import * as z from "zod/mini";
import { DELIVERED, type Outcome } from "../../core/base/destination.ts";
import { parseLine } from "../../core/base/sealed.ts";
import type { NoAnswer, Reply } from "./connection.ts";

/** `err_code`s, from the server's errors.json. */
const MESSAGE_TOO_LARGE = 10054;
const STORE_FAILED = 10077;
const HEADERS_TOO_LARGE = 10097;
const ID_IN_PROCESS = 10158;

export const ApiError = z.object({
  code: z.number(),
  err_code: z.optional(z.number()),
  description: z.string(),
});
type ApiError = z.infer<typeof ApiError>;

/** A refusal too names its stream, which tells it from the error of some service. */
const Ack = z.object({
  stream: z.string().check(z.minLength(1)),
  seq: z.int().check(z.gte(0)),
  duplicate: z.optional(z.boolean()),
  error: z.optional(ApiError),
});
type Ack = z.infer<typeof Ack>;

/** It was not stored, because the stream's message number `seq` had the same id. */
export interface Duplicate {
  kind: "duplicate";
  stream: string;
  seq: number;
}

export function parseAck(text: string): Ack | null {
  const ack = parseLine(text, Ack);
  return ack && (ack.seq > 0 || ack.duplicate || ack.error) ? ack : null;
}

export function judgeAck(reply: Reply<Ack>): Outcome | Duplicate {
  if (reply.kind !== "answer") return judgeNoAnswer(reply);
  const { stream, seq, duplicate, error } = reply.answer;
  if (error) return { kind: kindOfError(error), detail: `Stream ${stream}: ${error.description}` };
  if (seq > 0) return duplicate ? { kind: "duplicate", stream, seq } : DELIVERED;
  // A replicated stream of 2.10 notes an id before it stores the message, and keeps the note for
  // the whole duplicate window even if it then finds that it is full.
  return {
    kind: "unavailable",
    detail: `Stream ${stream} holds this id with no message, as it does after it was full, ` +
      "until its duplicate window has passed",
  };
}

function judgeNoAnswer({ kind, detail }: NoAnswer): Outcome {
  switch (kind) {
    case "no_responders":
      return { kind: "unavailable", detail: "No stream takes this subject" };
    case "closed":
      return { kind: "unavailable", detail };
    case "forbidden":
      return { kind: "misconfigured", detail };
    case "unsendable":
      return { kind: "rejected", detail };
    case "silence":
    case "wrong_reply":
      return { kind: "unknown", detail };
  }
}

function kindOfError({ code, err_code, description }: ApiError): Outcome["kind"] {
  if (err_code === MESSAGE_TOO_LARGE || err_code === HEADERS_TOO_LARGE) return "rejected";
  if (err_code === STORE_FAILED) {
    // One code covers the stream's limits and a fault of the leader's disk, and only the words
    // differ. After such a fault the other replicas may have stored the message.
    if (/^maximum .* exceeded$/.test(description)) return "unavailable";
    return /^message too? large$/.test(description) ? "rejected" : "unknown";
  }
  if (code === 503 || code === 429 || err_code === ID_IN_PROCESS) return "unavailable";
  // A stream never looks inside a message, so size is all that a record can get wrong. Any other
  // 400, as from a sealed stream or a full account, would meet every record.
  return code === 400 ? "misconfigured" : "unknown";
}
