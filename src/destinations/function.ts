/** A plain function as a destination. */
import {
  type Attachment,
  DELIVERED,
  type Destination,
  type Outcome,
  type Request,
} from "../core/destination.ts";
import { messageOf } from "../core/errors.ts";
import { decode } from "../core/text.ts";
import { Deadlines } from "./deadlines.ts";
import { outcomeOf as outcomeOfReply } from "./http/status.ts";
import { type DestinationOptions, timeoutMs, tooSlow } from "./options.ts";

/** What a function is given. */
export interface Delivery {
  /** The idempotency key. */
  key: string;
  /** The record's line. With `batch`, the records' lines with a newline between them. */
  body: string;
  /** The same records, one by one. */
  records: { key: string; body: string }[];
  /** 1, plus the earlier attempts that may have arrived. */
  attempt: number;
  /** The scope that they were read from. */
  scope: string | null;
  /** The record's attached files, readable until the function has answered. */
  files: readonly Attachment[];
}

/**
 * What a function may say. Nothing at all means delivered; a throw means unknown; a `Response` is
 * judged by its status, as for HTTP.
 */
export type Answer = void | Outcome["kind"] | Outcome | Response;

/** Sends one request. */
export type Deliver = (delivery: Delivery) => Answer | Promise<Answer>;

const KINDS: unknown[] = ["delivered", "unavailable", "misconfigured", "rejected", "unknown"];

export function functionDestination(deliver: Deliver, options: DestinationOptions): Destination {
  const deadlines = new Deadlines(timeoutMs(options));
  const threw = (error: unknown): Outcome => ({ kind: "unknown", detail: messageOf(error) });

  const awaited = (lane: number, answer: PromiseLike<Answer>): Promise<Outcome> =>
    new Promise<Outcome>((resolve) => {
      let isOver = false;
      const end = (outcome: Outcome): void => {
        if (!isOver) deadlines.clear(lane);
        isOver = true;
        resolve(outcome);
      };
      deadlines.set(lane, timeoutMs(options), () => end(threw(tooSlow(options, "answer"))));
      answer.then((said) => end(outcomeOf(said)), (error) => end(threw(error)));
    });

  return {
    identity: "function",
    label: "a function",
    carriesFiles: true,
    send(request) {
      try {
        const answer = deliver(deliveryOf(request));
        return isThenable(answer) ? awaited(request.lane, answer) : outcomeOf(answer);
      } catch (error) {
        return threw(error);
      }
    },
    close: () => deadlines.close(),
  };
}

function deliveryOf(request: Request): Delivery {
  const { key, attempt, scope, files, count } = request;
  const body = count === 1 ? request.textOf(0) : decode(request.body).slice(0, -1);
  const records = count === 1
    ? [{ key, body }]
    : body.split("\n").map((line, index) => ({ key: request.keyOf(index), body: line }));
  return { key, body, records, attempt, scope, files };
}

function isThenable(answer: Answer | PromiseLike<Answer>): answer is PromiseLike<Answer> {
  return typeof answer === "object" && answer !== null && "then" in answer;
}

/** An answer that is not understood is never taken for success. */
function outcomeOf(answer: Answer): Outcome {
  if (answer === undefined) return DELIVERED;
  if (answer instanceof Response) {
    answer.body?.cancel().catch(() => {});
    const reply = { status: answer.status, headers: [...answer.headers].flat(), text: "" };
    return outcomeOfReply(reply, undefined, (text) => text);
  }
  const said = typeof answer === "string" ? { kind: answer } : answer;
  if (KINDS.includes(said?.kind)) return { detail: `The function said ${said.kind}`, ...said };
  const isFailure = typeof answer === "string" || answer === false as unknown ||
    Object(answer).ok === false || answer instanceof Error;
  // What its last call gave, such as a count of rows, is no objection.
  return isFailure ? { kind: "unknown", detail: `The function gave ${String(answer)}` } : DELIVERED;
}
