/** A plain function as a destination. */
import {
  type Attachment,
  DELIVERED,
  type Destination,
  type Outcome,
  OUTCOME_KINDS,
  type Request,
  type Result,
} from "../core/base/destination.ts";
import { messageOf } from "../core/base/errors.ts";
import { decode } from "../core/base/text.ts";
import { Deadlines } from "./common/deadlines.ts";
import { timeoutMs, tooSlow } from "./common/options.ts";
import { deliveredWith } from "./common/results.ts";
import { redactor } from "./common/secrets.ts";
import { mayHideFailure, replyFrom, wasRead } from "./http/response.ts";
import { type JudgeOptions, ReplyJudge } from "./http/status.ts";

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
  /** The value of `partitionField` that they share, or else their scope; null for neither. */
  partition: string | null;
  /** The record's attached files, readable until the function has answered. */
  files: readonly Attachment[];
  /** Aborted if the time-out passes before the function has answered. */
  readonly signal: AbortSignal;
}

/**
 * What a function may say. Nothing at all means delivered; a throw means unknown; a `Response` is
 * judged as for HTTP; a list has an outcome for each record, in order. Anything else is unknown.
 */
export type Answer =
  | void
  | Said
  | readonly Said[]
  | Response;

/** One outcome. A `result`, such as the id of the message that was posted, goes into the receipt. */
export type Said = Outcome["kind"] | Outcome | { kind: "delivered"; result: unknown };

/** Sends one request. */
export type Deliver = (delivery: Delivery) => Answer | Promise<Answer>;

export function functionDestination(deliver: Deliver, options: JudgeOptions): Destination {
  const deadlines = new Deadlines(timeoutMs(options));
  const replies = new ReplyJudge(options, (text) => text);
  const threw = (error: unknown): Outcome => ({ kind: "unknown", detail: messageOf(error) });

  let last = { url: "", replies };
  /** Of the request that the function made, only the URL is known, and so can be hidden. */
  const judgeFor = (url: string): ReplyJudge => {
    if (url !== last.url) {
      const secret = url.replace(/^\w+:\/\/[^/]*/, "");
      last = { url, replies: new ReplyJudge(options, redactor([secret])) };
    }
    return last.replies;
  };

  const judge = (answer: unknown, request: Request): Result | Promise<Result> =>
    answer instanceof Response ? judgeResponse(answer, request).catch(threw) : resultOf(answer);

  const judgeResponse = async (response: Response, request: Request): Promise<Outcome> => {
    if (response.ok && wasRead(response) && (options.okWhen || mayHideFailure(response))) {
      const detail = `HTTP ${response.status}, whose body may report a failure, but the function ` +
        "has read it. Read response.clone() instead";
      return { kind: "unknown", detail };
    }
    const reply = await replyFrom(
      response,
      (sofar) => replies.needsBody(sofar),
      timeoutMs(options),
    );
    // After a 302, `fetch` sends a GET with no body, and a login page answers that with 200.
    return response.redirected
      ? { kind: "unknown", detail: `HTTP ${reply.status}, after a redirect. Use the final URL` }
      : judgeFor(response.url).outcomeOf(reply, request);
  };

  const awaited = (request: Request, call: Call, answer: PromiseLike<unknown>): Promise<Result> =>
    new Promise<Result>((resolve) => {
      const { lane } = request;
      let isOver = false;
      const end = (outcome: () => Result | Promise<Result>): void => {
        // By the time that a late answer comes, the lane has another request.
        if (isOver) return;
        isOver = true;
        deadlines.clear(lane);
        resolve(outcome());
      };
      deadlines.set(lane, timeoutMs(options), () => {
        const cause = tooSlow(options, "answer");
        end(() => threw(cause));
        Call.abort(call, cause);
      });
      answer.then((said) => end(() => judge(said, request)), (error) => end(() => threw(error)));
    });

  return {
    identity: "function",
    label: "a function",
    carriesFiles: true,
    send(request) {
      try {
        const call = new Call(request);
        const answer: unknown = deliver(call);
        return isThenable(answer) ? awaited(request, call, answer) : judge(answer, request);
      } catch (error) {
        return threw(error);
      }
    },
    close: () => deadlines.close(),
  };
}

class Call implements Delivery {
  key: string;
  body: string;
  records: Delivery["records"];
  attempt: number;
  scope: string | null;
  partition: string | null;
  files: readonly Attachment[];
  declare readonly signal: AbortSignal;
  /** Made on first use, since it costs more than all the rest of a call. */
  #controller: AbortController | undefined;

  constructor(request: Request) {
    const { key, count } = request;
    const body = count === 1 ? request.textOf(0) : decode(request.body).slice(0, -1);
    this.key = key;
    this.body = body;
    this.records = count === 1
      ? [{ key, body }]
      : body.split("\n").map((line, index) => ({ key: request.keyOf(index), body: line }));
    this.attempt = request.attempt;
    this.scope = request.scope;
    this.partition = request.partition;
    this.files = request.files;
    Object.defineProperty(this, "signal", Call.#SIGNAL);
  }

  /** A getter of the class would be lost by `{...delivery}`. */
  static readonly #SIGNAL: PropertyDescriptor = {
    enumerable: true,
    get(this: Call): AbortSignal {
      return (this.#controller ??= new AbortController()).signal;
    },
  };

  static abort(call: Call, cause: string): void {
    (call.#controller ??= new AbortController()).abort(new DOMException(cause, "TimeoutError"));
  }
}

function isThenable(answer: unknown): answer is PromiseLike<unknown> {
  return typeof answer === "object" && answer !== null && "then" in answer &&
    typeof answer.then === "function";
}

/** An answer that is not understood, such as `true` or a count of rows, is never a success. */
function resultOf(answer: unknown): Result {
  if (answer === undefined) return DELIVERED;
  const notUnderstood = (what: string, remedy: string): Outcome => (
    { kind: "unknown", detail: `The function gave ${what}. ${remedy}` }
  );
  if (!Array.isArray(answer)) {
    return outcomeOf(answer) ?? notUnderstood(describe(answer), "For a success, return nothing");
  }
  const outcomes = Array.from(answer, outcomeOf);
  return outcomes.every((outcome) => outcome !== null) ? outcomes : notUnderstood(
    `a list with ${describe(answer[outcomes.indexOf(null)])}`,
    'For a success, return nothing, or "delivered" for each record',
  );
}

function outcomeOf(answer: unknown): Outcome | null {
  const said: Record<string, unknown> = typeof answer === "string"
    ? { kind: answer }
    : Object(answer);
  const kind = OUTCOME_KINDS.find((known) => known === said.kind);
  if (kind === "delivered") return deliveredWith(resultText(said.result), (text) => text);
  if (!kind) return null;
  return { ...said, kind, detail: messageOf(said.detail ?? `The function said ${kind}`) };
}

/** Text stays text, so that Slack's "1712345678.000100" keeps its zeros, unless it is JSON already. */
function resultText(result: unknown): string {
  if (result === undefined || result === null) return "";
  if (typeof result === "string" && /^\s*[{[]/.test(result)) return result;
  try {
    return JSON.stringify(result, (_, value) => typeof value === "bigint" ? `${value}` : value) ??
      "";
  } catch {
    // The record has arrived all the same.
    return "Its result cannot be written as JSON";
  }
}

/** An object may hold a client and its credentials, so only its kind is shown. */
function describe(answer: unknown): string {
  const kind: unknown = typeof answer === "string" ? answer : Object(answer).kind;
  if (typeof kind === "string") return `${JSON.stringify(kind)}, which is no outcome`;
  if (answer instanceof Error || answer !== Object(answer)) return String(answer);
  return "an object that is no outcome";
}
