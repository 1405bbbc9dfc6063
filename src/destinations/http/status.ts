/** What a reply means for its records. */
import { DELIVERED, type Outcome } from "../../core/destination.ts";

const UNAVAILABLE = [408, 425, 429, 503];
const MISCONFIGURED = [301, 307, 308, 401, 403, 404, 405, 407];
/** nginx reports a failure of TLS as a 400, which would park every record as rejected. */
const TLS_FAULT = /<title>400 (No required SSL cert|The SSL certificate|The plain HTTP request)/;

export interface Reply {
  status: number;
  /** Names and values in turn. */
  headers: string[];
  /** The start of the body. */
  text: string;
}

export function outcomeOf(
  { status, headers, text }: Reply,
  retryOn: readonly number[] | undefined,
  redact: (text: string) => string,
): Outcome {
  if (status >= 200 && status < 300) return DELIVERED;
  const said = status >= 300 && status < 400 ? "redirects are not followed" : redact(text).trim();
  const detail = said ? `HTTP ${status}: ${said}` : `HTTP ${status}`;
  if (UNAVAILABLE.includes(status) || retryOn?.includes(status)) {
    const at = headers.findIndex((name, i) => i % 2 === 0 && name.toLowerCase() === "retry-after");
    const retryAfterSeconds = at < 0 ? undefined : parseRetryAfter(headers[at + 1]!, Date.now());
    return { kind: "unavailable", detail, retryAfterSeconds };
  }
  if (MISCONFIGURED.includes(status) || status === 400 && TLS_FAULT.test(text)) {
    return { kind: "misconfigured", detail };
  }
  if (status >= 400 && status < 500) return { kind: "rejected", detail, tooLarge: status === 413 };
  return { kind: "unknown", detail };
}

/** Seconds, or a date in any of the three forms of RFC 9110, 5.6.7. Anything else is ignored. */
export function parseRetryAfter(value: string, nowMs: number): number | undefined {
  if (/^\d+$/.test(value)) return Number(value);
  if (!/^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? .* \d\d:\d\d:\d\d /.test(value)) return undefined;
  const atMs = Date.parse(value.endsWith("GMT") ? value : `${value} GMT`);
  return Number.isNaN(atMs) ? undefined : Math.max(0, (atMs - nowMs) / 1000);
}
