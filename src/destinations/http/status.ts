/** What a reply means for its records. */
import { DELIVERED, type Outcome, type Request } from "../../core/base/destination.ts";
import { MiB } from "../../core/base/limits.ts";
import { decode } from "../../core/base/text.ts";
import type { SendingOptions } from "../../core/delivery/options.ts";
import { listedCodes, type ListedKind } from "../common/codes.ts";
import type { SharedOptions } from "../common/options.ts";
import { deliveredWith, withoutCredentials } from "../common/results.ts";
import type { HttpOptions } from "./options.ts";
import type { Judge } from "./protocols/protocol.ts";
import {
  bodyOf,
  headerOf,
  isSuccess,
  mayReportFailure,
  parseRetryAfter,
  type Reply,
  textOf,
} from "./protocols/reply.ts";
import { statedKind, statedWait } from "./formats/stated_errors.ts";
import { type BodyMeaning, okWhenRule, type SuccessRule, usualRule } from "./formats/success.ts";

/** What a gateway says when what is behind it has failed. */
export const OUTAGE_STATUSES: readonly number[] = [502, 503, 504];
/** Slack quotes a message of 40,000 characters twice, at up to 12 bytes each. */
const MAX_RESULT_SOURCE_BYTES = MiB;
const BUSY = [408, 423, 425, 429];
/** These are about the URL, the account or the form of a request, which every record shares. */
// deno-fmt-ignore
const NOT_ABOUT_RECORDS = [
  301, 307, 308, 401, 402, 403, 404, 405, 406, 407, 410, 411, 414, 415, 417, 421, 426, 428, 431,
];

// Each pattern starts where the page does: a log record that a server echoes may quote any of them.

/** The 400s with which nginx, Apache, Go and Tomcat report a failure of TLS. */
const TLS_PAGES = [
  /^<html>\s*<head><title>400 (No required SSL cert|The SSL certificate|The plain HTTP request)/,
  /^<!DOCTYPE[^]{0,400}speaking plain HTTP to an SSL-enabled server port/i,
  /^Client sent an HTTP request to an HTTPS server/,
  /^Bad Request\s+This combination of host and port requires TLS/,
];
/**
 * The 503s that nginx, HAProxy and Envoy make for a request that they did not pass on. An
 * `error_page 502` that leads to `return 503` gives nginx's, byte for byte, for one that it did.
 * Nothing here can tell, so docs/destinations.md warns of that setting.
 */
const NOT_PASSED_ON_PAGES = [
  /^<html>\s*<head><title>503 Service Temporarily Unav[^]{0,200}<center>(nginx|openresty)/,
  /^<html><body><h1>503 Service Unavailable<\/h1>\s*No server is available to handle this request/,
  /^no healthy upstream$/,
];
/** Varnish adds `Retry-After: 5` to its own pages, even when the backend died with the request. */
const VARNISH_FAILURE = /Backend fetch failed|Guru Medit?ation/;

/** What the rules see of a reply that is not a 2xx. */
interface Evidence {
  status: number;
  phrase: string;
  text: string;
  hasRetryAfter: boolean;
  /** An earlier attempt may have arrived, at a destination that knows it by its key. */
  isKnownRetry: boolean;
}

interface Rule {
  name: string;
  fits(evidence: Evidence): boolean;
  kind: ListedKind | "in_progress" | "unknown";
  /** Goes ahead of the reply's own text, where no clipping removes it. */
  note?: string;
}

const isClientError = (status: number): boolean => status >= 400 && status < 500;
const isOneOf = (pages: RegExp[], text: string): boolean => pages.some((page) => page.test(text));
const MAY_BE_STORED = "it may have been stored; if a 503 here never is, pass --retry-on 503";

/** For a status that the user has not listed, the first that fits decides. */
const RULES: readonly Rule[] = [
  {
    name: "a retry met its own earlier attempt",
    fits: (e) => e.status === 409 && e.isKnownRetry,
    kind: "in_progress",
  },
  {
    name: "it is busy, or asks for time",
    fits: (e) => BUSY.includes(e.status) || isClientError(e.status) && e.hasRetryAfter,
    kind: "unavailable",
  },
  {
    name: "any record would get this",
    fits: (e) => NOT_ABOUT_RECORDS.includes(e.status),
    kind: "misconfigured",
  },
  {
    name: "TLS failed",
    fits: (e) => e.status === 400 && isOneOf(TLS_PAGES, e.text),
    kind: "misconfigured",
    note: "the port needs https://, or a client certificate that it trusts",
  },
  { name: "the records are at fault", fits: (e) => isClientError(e.status), kind: "rejected" },
  {
    name: "Varnish lost its backend",
    fits: (e) => e.status === 503 && VARNISH_FAILURE.test(`${e.phrase}\n${e.text}`),
    kind: "unknown",
    note: MAY_BE_STORED,
  },
  {
    name: "a 503 that was meant, or that a proxy made before passing anything on",
    fits: (e) => e.status === 503 && (e.hasRetryAfter || isOneOf(NOT_PASSED_ON_PAGES, e.text)),
    kind: "unavailable",
  },
  { name: "any other 503", fits: (e) => e.status === 503, kind: "unknown", note: MAY_BE_STORED },
  { name: "anything else", fits: () => true, kind: "unknown" },
];

function waitIn(reply: Reply): number | undefined {
  return parseRetryAfter(headerOf(reply, "retry-after") ?? "", Date.now()) ??
    statedWait(textOf(reply));
}

export type JudgeOptions = SharedOptions & HttpOptions & Pick<SendingOptions, "idempotent">;

export class ReplyJudge implements Judge {
  readonly #options: JudgeOptions;
  readonly redact: (text: string) => string;
  readonly #listed: Map<number, ListedKind>;
  readonly #okWhen: SuccessRule | null;

  constructor(options: JudgeOptions, redact: (text: string) => string) {
    this.#options = options;
    this.redact = redact;
    this.#listed = listedCodes(options);
    this.#okWhen = options.okWhen === undefined ? null : okWhenRule(options.okWhen);
  }

  /** Whether the outcome may depend on the rest of the body. */
  needsBody(reply: Reply): boolean {
    return this.#okWhen ? isSuccess(reply.status) : mayReportFailure(reply);
  }

  isListed(status: number): boolean {
    return this.#listed.has(status);
  }

  outcomeOf(reply: Reply, request: Request): Outcome {
    if (!isSuccess(reply.status)) return this.#failure(reply, request);
    switch (this.#meaningOf(reply, request)) {
      case "stored":
        return request.hasId && reply.chunks.length > 0 ? this.#delivered(reply) : DELIVERED;
      case "unreadable":
        return {
          kind: "unknown",
          detail: this.detailOf(reply, "its body could not be read whole"),
        };
      case "failed":
        return this.outcomeOfFailed(reply, request);
    }
  }

  outcomeOfFailed(reply: Reply, request: Request): Outcome {
    const { okWhen } = this.#options;
    const detail = this.detailOf(reply, okWhen ? `without ${okWhen}` : "reporting a failure");
    // After `{"errors": true}` for 100 records, 99 may be stored. A retry would fail too.
    if (request.count > 1) {
      return { kind: "unknown", detail, isFinal: true, isPartlyRejected: true };
    }
    const kind = statedKind(textOf(reply)) ?? "rejected";
    return kind === "unavailable"
      ? { kind, detail, retryAfterSeconds: waitIn(reply) }
      : { kind, detail };
  }

  #delivered(reply: Reply): Outcome {
    const { bytes } = bodyOf(reply);
    // An image or a protobuf says nothing as text.
    if (bytes.includes(0)) return DELIVERED;
    const text = decode(bytes.subarray(0, MAX_RESULT_SOURCE_BYTES)).trim();
    return deliveredWith(withoutCredentials(text), this.redact);
  }

  #meaningOf(reply: Reply, request: Request): BodyMeaning {
    if (!this.#okWhen) {
      if (reply.status === 207) return "failed";
      if (reply.isWhole && reply.chunks.length === 0 || !mayReportFailure(reply)) return "stored";
    }
    const { bytes, isWhole } = bodyOf(reply);
    return (this.#okWhen ?? usualRule)(bytes, isWhole, () => decode(request.body));
  }

  #failure(reply: Reply, request: Request): Outcome {
    const { status, phrase } = reply;
    const evidence = {
      status,
      phrase,
      text: textOf(reply),
      hasRetryAfter: headerOf(reply, "retry-after") !== undefined,
      isKnownRetry: Boolean(this.#options.idempotent) && request.attempt > 1,
    };
    const listed = this.#listed.get(status);
    const { kind, note } = listed ? { kind: listed } : RULES.find((rule) => rule.fits(evidence))!;
    const detail = this.detailOf(reply, note);
    const retryAfterSeconds = waitIn(reply);
    switch (kind) {
      case "unavailable":
        return { kind, detail, retryAfterSeconds };
      case "in_progress":
        return { kind: "unavailable", detail, retryAfterSeconds, isInProgress: true };
      case "misconfigured":
        return { kind, detail };
      case "rejected":
        return { kind, detail, tooLarge: status === 413 };
      case "unknown":
        return { kind, detail, isOutage: OUTAGE_STATUSES.includes(status) };
    }
  }

  detailOf(reply: Reply, note?: string): string {
    const isRedirect = reply.status >= 300 && reply.status < 400;
    const said = isRedirect ? "redirects are not followed" : this.redact(textOf(reply));
    return `HTTP ${reply.status}${note ? ` (${note})` : ""}${said ? `: ${said}` : ""}`;
  }
}
