/** What S3's reply to a PUT means. S3 never looks inside an object, so no record is at fault. */
import { DELIVERED, type Outcome, type Request } from "../../core/base/destination.ts";
import { asWritten, unescaped } from "../common/escapes.ts";
import { headerOf, parseRetryAfter, type Reply, textOf } from "../http/protocols/reply.ts";
import { OUTAGE_STATUSES } from "../http/status.ts";

/** With these S3 has stored nothing, and the same request may well succeed later. */
const PASSING = [
  "SlowDown",
  "RequestTimeout",
  "OperationAborted",
  "ConditionalRequestConflict",
  "IncompleteBody",
  "BadDigest",
  "XAmzContentSHA256Mismatch",
];
const REMEDIES: [code: RegExp, words: string][] = [
  [/^NoSuchBucket$/, "make the bucket, or mend --to"],
  [/^RequestTimeTooSkewed$/, "set this machine's clock"],
  [/^(Expired|Invalid)Token|^TokenRefreshRequired$/, "renew the keys and their session token"],
  [/^(InvalidAccessKeyId|SignatureDoesNotMatch)$/, "check the keys and the endpoint"],
  [/^AccessDenied$/, "the keys need s3:PutObject on this prefix"],
  [/Redirect$|^AuthorizationHeaderMalformed$/, "set AWS_REGION to the bucket's region"],
  [/^EntityTooLarge$/, "let the server take larger objects, or lower --batch-bytes"],
];
const NOT_S3 = "this is not how S3 answers; check the endpoint";

export function outcomeOf(
  reply: Reply,
  request: Request,
  region: string,
  redact: (text: string) => string,
): Outcome {
  if (isReceipt(reply)) return DELIVERED;
  const { status } = reply;
  const text = textOf(reply);
  const code = element(text, "Code") ?? (status === 413 ? "EntityTooLarge" : "");
  const itsRegion = headerOf(reply, "x-amz-bucket-region") ?? element(text, "Region") ?? region;
  const remedy = itsRegion !== region
    ? `set AWS_REGION to ${itsRegion}`
    : REMEDIES.find(([pattern]) => pattern.test(code))?.[1] ??
      (code || status >= 400 ? "" : NOT_S3);
  // The rest of an error repeats the key id, the token and all that was signed.
  const said = [element(text, "Code") ?? text, element(text, "Message")].filter(Boolean).join(": ")
    .replace(/\.+$/, "");
  const detail = redact(`HTTP ${status}${remedy && ` (${remedy})`}${said && `: ${said}`}`);

  if (status >= 400 && PASSING.includes(code) || [408, 425, 429].includes(status)) {
    const retryAfterSeconds = parseRetryAfter(headerOf(reply, "retry-after") ?? "", Date.now());
    return { kind: "unavailable", detail, retryAfterSeconds };
  }
  // This has the request halved. One that cannot be would park, so it waits instead.
  if (code === "EntityTooLarge" && status >= 400 && request.count > 1 && request.attempt === 1) {
    return { kind: "rejected", detail, tooLarge: true };
  }
  if (status >= 400 && status < 500 || [301, 307, 308, 501].includes(status)) {
    return { kind: "misconfigured", detail };
  }
  // "Nothing was stored" would let the records be cut anew, under another name.
  return { kind: "unknown", detail, isOutage: OUTAGE_STATUSES.includes(status) };
}

/** A web server may say 200 to anything, and give an ETag too, but in a form of its own. */
function isReceipt(reply: Reply): boolean {
  const etag = headerOf(reply, "etag");
  if (reply.status !== 200 || !reply.isWhole || etag === undefined) return false;
  if (reply.chunks.length > 0 && textOf(reply) !== "") return false;
  return /^(W\/)?"?[\da-f]{32}\b/i.test(etag) || headerOf(reply, "x-amz-request-id") !== undefined;
}

/** Of an `<Error>` document, which is flat. */
function element(xml: string, name: string): string | undefined {
  if (!/^(<\?xml[^>]*>\s*)?<Error[\s>]/.test(xml)) return undefined;
  const text = new RegExp(`<${name}>([^<]+)<`).exec(xml)?.[1];
  return text && unescaped(asWritten(text)).text;
}
