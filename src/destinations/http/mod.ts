/** HTTP and HTTPS: one connection for each lane, and one exchange for each request. */
import type {
  Destination,
  Outcome,
  Refusal,
  Request,
  Result,
} from "../../core/base/destination.ts";
import { usageError } from "../../core/base/errors.ts";
import type { SendingOptions } from "../../core/delivery/options.ts";
import { network } from "../../host/deno/network.ts";
import { Deadlines, within } from "../common/deadlines.ts";
import {
  CODE_RULES,
  ID_RULES,
  type Kind,
  readTlsFiles,
  timeoutMs,
  TLS_RULES,
  tooSlow,
} from "../common/options.ts";
import { redactor } from "../common/secrets.ts";
import { type Answer, Connection } from "./connection.ts";
import { dialer } from "./dial.ts";
import { Messages } from "./message.ts";
import { HTTP_RULES, type HttpOptions } from "./options.ts";
import { openProtocol } from "./protocols/mod.ts";
import type {
  BodyReader,
  Content,
  Conversation,
  Exchange,
  Protocol,
} from "./protocols/protocol.ts";
import { BODY_WAIT_MS, bodyOf, encodingOf, isSuccess, type Reply } from "./protocols/reply.ts";
import { proxyFor } from "./proxy.ts";
import { type JudgeOptions, OUTAGE_STATUSES, ReplyJudge } from "./status.ts";

/** A server may close an idle connection just as we write, and that request would be unknown. */
const MAX_IDLE_MS = 50;
/** After a pause this long, the event loop is given a turn to report a close. */
const CHECK_AFTER_IDLE_MS = 5;
/** Some servers hang up after each reply without saying so. The first reuse waits this long. */
const FIRST_REUSE_WAIT_MS = 15;

export const HTTP: Kind<HttpOptions> = {
  name: "HTTP",
  addresses: /^https?:/i,
  example: "https://…",
  rules: { ...HTTP_RULES, ...TLS_RULES, ...CODE_RULES, ...ID_RULES },
  open: httpDestination,
};

export function httpDestination(
  address: string,
  options: JudgeOptions & SendingOptions,
): Destination {
  const url = URL.parse(address);
  if (!url) throw usageError("--to is not a URL. Write it as https://HOST/PATH.");
  return destinationSpeaking(openProtocol(url, options), url, options);
}

/** Connects to the URL's host. A probe asks about its path. */
export function destinationSpeaking(
  protocol: Protocol | Conversation,
  url: URL,
  options: JudgeOptions,
): Destination {
  const tls = readTlsFiles(options);
  const proxy = proxyFor(url);
  if (url.protocol === "http:" && Object.keys(tls).length > 0) {
    throw usageError("--ca-file and --cert-file are for TLS. Use an https:// URL.");
  }
  if (proxy && tls.cert) {
    throw usageError("--cert-file cannot go through HTTPS_PROXY. Name this host in NO_PROXY.");
  }
  const messages = new Messages(url, protocol, options);
  const target = url.pathname + url.search;
  const redact = redactor([
    ...messages.secrets,
    ...protocol.secrets ?? [target],
    url.username,
    url.password,
    proxy?.password ?? "",
  ]);
  const replies = new ReplyJudge(options, redact);
  const dial = dialer(url, proxy, tls, options);
  const deadlines = new Deadlines(timeoutMs(options));
  const lanes: (Connection | undefined)[] = [];
  let afterReply: "not_seen" | "stays_open" | "hangs_up" = "not_seen";
  let mayReuse = true;

  const connect = async (lane: number): Promise<Refusal | null> => {
    lanes[lane]?.close();
    const opened = await dial();
    if ("kind" in opened) return { ...opened, detail: redact(opened.detail) };
    lanes[lane] = new Connection(opened);
    return null;
  };

  const waitForClose = async (connection: Connection, ms: number): Promise<null> => {
    await within(ms, connection.closed);
    if (ms === FIRST_REUSE_WAIT_MS && afterReply !== "hangs_up") {
      afterReply = connection.isOpen ? "stays_open" : "hangs_up";
    }
    connection.idleSinceMs = performance.now();
    return null;
  };

  const outcomeOfFailure = (connection: Connection, result: Exclude<Answer, Reply>): Outcome => {
    const detail = redact(result.failure);
    const onReusedConnection = connection.exchanges > 1;
    // In TLS 1.3 a server refuses our certificate only after the handshake, and reads nothing.
    const isRefused = !onReusedConnection && network.refusesCertificate(detail);
    return isRefused || result.isTlsPort
      ? { kind: "misconfigured", detail }
      : { kind: "unknown", detail, onReusedConnection };
  };

  const prepare = (lane: number, reuse: boolean): Promise<Refusal | null> | null => {
    const connection = lanes[lane];
    mayReuse = reuse && afterReply !== "hangs_up";
    if (connection?.exchanges === 0) {
      if (connection.isOpen || performance.now() - connection.idleSinceMs < MAX_IDLE_MS) {
        return null;
      }
    }
    if (!connection?.isOpen || !mayReuse) return connect(lane);
    const idleMs = performance.now() - connection.idleSinceMs;
    if (idleMs > MAX_IDLE_MS) return connect(lane);
    if (afterReply === "not_seen") return waitForClose(connection, FIRST_REUSE_WAIT_MS);
    return idleMs > CHECK_AFTER_IDLE_MS ? waitForClose(connection, 0) : null;
  };

  /** On a lane that is prepared. */
  const exchange = <T>(
    request: Request,
    content: Content,
    onReply: (reply: Reply, request: Request) => T,
    read?: BodyReader,
  ): Outcome | Promise<T | Outcome> => {
    const { lane } = request;
    const connection = lanes[lane]!;
    if (!connection.isOpen) {
      lanes[lane] = undefined;
      return { kind: "unavailable", detail: "The server closed the connection before any request" };
    }
    const message = messages.build(request, content, !mayReuse);
    return new Promise((resolve) => {
      const expire = (): void => connection.close(tooSlow(options, "answer"));
      let hasShortDeadline = false;
      deadlines.set(lane, timeoutMs(options), expire);
      connection.exchange(message, (result) => {
        deadlines.clear(lane);
        resolve(
          "status" in result ? onReply(result, request) : outcomeOfFailure(connection, result),
        );
      }, (reply) => {
        const needsBody = reply && (read ? isSuccess(reply.status) : replies.needsBody(reply));
        if (hasShortDeadline || needsBody) return;
        hasShortDeadline = true;
        deadlines.set(lane, Math.min(BODY_WAIT_MS, timeoutMs(options)), expire);
      }, read);
    });
  };

  const exchangeFor = (request: Request): Exchange => async (content, read) => {
    for (let preparing; (preparing = prepare(request.lane, mayReuse));) {
      const refusal = await preparing;
      if (refusal) return refusal;
    }
    return exchange(request, content, (reply) => {
      if (isSuccess(reply.status) && encodingOf(reply) !== null) read(bodyOf(reply).bytes);
      return reply;
    }, read);
  };

  const resultOf = (reply: Reply, request: Request): Result =>
    "resultOf" in protocol && protocol.resultOf?.(reply, request, replies) ||
    replies.outcomeOf(reply, request);

  const send = (request: Request): Result | Promise<Result> =>
    "converse" in protocol
      ? protocol.converse(request, exchangeFor(request), replies)
      : messages.target.rejectionOf(request) ??
        exchange(request, protocol.contentOf(request), resultOf);

  /** Any answer from the destination itself will do, and most give 404 or 405 to a HEAD. */
  const probe = async (): Promise<Refusal | null> => {
    const refusal = await connect(0);
    if (refusal) return refusal;
    const connection = lanes[0]!;
    const asked = new Promise<Answer>((resolve) =>
      connection.exchange([messages.head()], resolve, () => {}, "none")
    );
    const result = await within(timeoutMs(options), asked);
    connection.close();
    const status = result && "status" in result ? result.status : null;
    if (status !== null && !OUTAGE_STATUSES.includes(status)) return null;
    const got = status === null ? "no answer" : `HTTP ${status}`;
    return { kind: "unavailable", detail: `A HEAD request got ${got}, so no record was sent` };
  };

  return {
    // Credentials may be rotated without making it another destination.
    identity: (options.protocol ? `${options.protocol} ` : "") + url.origin + target,
    label: url.origin,
    ...protocol.traits,
    prepare,
    probe,
    send,
    close() {
      deadlines.close();
      for (const connection of lanes) connection?.close();
    },
  };
}
