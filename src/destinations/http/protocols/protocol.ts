/** The seam between records and HTTP: what a request holds, and what its reply means. */
import type { Destination, Outcome, Request, Result } from "../../../core/base/destination.ts";
import type { SendingOptions } from "../../../core/delivery/options.ts";
import type { Reply } from "./reply.ts";

interface Common {
  readonly traits:
    & Pick<
      Destination,
      | "defaultBatch"
      | "defaultBatchBytes"
      | "defaultConcurrency"
      | "dropsRepeatsOf"
      | "carriesFiles"
    >
    & Partial<Pick<Destination, "label">>;
  /** POST by default. */
  readonly method?: "POST" | "PUT";
  /** What to hide in the server's words, besides logins. By default, the URL's path and query. */
  readonly secrets?: readonly string[];
  /** The path and query, already escaped. By default the URL's own, with `{key}` filled in. */
  targetOf?(request: Request): string;
  /** More headers, given the body as it will be sent. A `Content-Type` here replaces the other. */
  headersOf?(target: string, body: Uint8Array, request: Request): Record<string, string>;
}

/** One exchange for each request. */
export interface Protocol extends Common {
  contentOf(request: Request): Content;
  /** Reads a reply, whatever its status. By default the result is `judge.outcomeOf`. */
  resultOf?(reply: Reply, request: Request, judge: Judge): Result;
}

/** A protocol whose replies are too long to hold, or that may send a request in parts. */
export interface Conversation extends Common {
  converse(request: Request, exchange: Exchange, judge: Judge): Promise<Result>;
}

/**
 * Gives the reply, or the outcome of having none.
 *
 * @param read Takes the body of a 2xx as it comes, of which the reply keeps only the start.
 */
export type Exchange = (content: Content, read: BodyReader) => Promise<Reply | Outcome>;

/** Gives whether it wants more. The chunk is good only during the call. */
export type BodyReader = (chunk: Uint8Array) => boolean;

/** Before `--gzip`. The bytes must stay as they are until the lane's next exchange. */
export interface Content {
  type: string;
  body: Uint8Array;
  /** A path and query in place of the protocol's usual one. */
  target?: string;
}

/** The rules that hold for any HTTP server. */
export interface Judge {
  /** By the status, `--retry-on` and the like, and by whether a 2xx's JSON reports a failure. */
  outcomeOf(reply: Reply, request: Request): Outcome;
  /** For a 2xx that reports a failure. */
  outcomeOfFailed(reply: Reply, request: Request): Outcome;
  /** Whether `--retry-on`, `--reject-on` or `--stop-on` has the status, and so decides. */
  isListed(status: number): boolean;
  /** `HTTP 200 (note): the reply's text`, free of secrets. */
  detailOf(reply: Reply, note?: string): string;
  /** Hides secrets in the server's words. */
  redact(text: string): string;
}

/** Throws a usage error if the URL will not do. */
export type OpenProtocol = (url: URL, options: SendingOptions) => Protocol;
