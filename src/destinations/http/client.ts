/** Sends each request to the site that it is told, in one exchange, and judges the reply. */
import type { Outcome, Refusal, Request, Result } from "../../core/base/destination.ts";
import { network } from "../../host/deno/network.ts";
import { Deadlines, within } from "../common/deadlines.ts";
import { timeoutMs, type TlsFiles, tooSlow } from "../common/options.ts";
import type { Answer, Connection } from "./connection.ts";
import { dialer } from "./dial.ts";
import { Messages, probeMessage } from "./message.ts";
import type {
  BodyReader,
  Content,
  Conversation,
  Exchange,
  Protocol,
} from "./protocols/protocol.ts";
import { BODY_WAIT_MS, bodyOf, encodingOf, isSuccess, type Reply } from "./protocols/reply.ts";
import { type JudgeOptions, OUTAGE_STATUSES } from "./status.ts";
import { Connections } from "./connections.ts";
import type { Site } from "./site.ts";

export class Client {
  readonly #protocol: Protocol | Conversation;
  readonly #options: JudgeOptions;
  readonly #messages: Messages;
  readonly #connections: Connections;
  readonly #deadlines: Deadlines;

  constructor(protocol: Protocol | Conversation, tls: TlsFiles, options: JudgeOptions) {
    this.#protocol = protocol;
    this.#options = options;
    this.#messages = new Messages(protocol, options);
    this.#connections = new Connections(dialer(tls, options));
    this.#deadlines = new Deadlines(timeoutMs(options));
  }

  prepare(lane: number, reuse: boolean, site: Site): Promise<Refusal | null> | null {
    this.#connections.reuse = reuse;
    return this.#connections.prepare(lane, site);
  }

  /** On a lane that is prepared for that site. */
  send(request: Request, site: Site): Result | Promise<Result> {
    const protocol = this.#protocol;
    const { replies, target } = site;
    if ("converse" in protocol) {
      return protocol.converse(request, this.#exchangeFor(request, site), replies);
    }
    return target.rejectionOf(request) ?? this.#exchange(
      request,
      site,
      protocol.contentOf(request),
      (reply) => protocol.resultOf?.(reply, request, replies) ?? replies.outcomeOf(reply, request),
    );
  }

  /** Any answer from the destination itself will do, and most give 404 or 405 to a HEAD. */
  async probe(site: Site, partition: string | null): Promise<Refusal | null> {
    // Other partitions may be sending on every lane, so it has a connection of its own.
    const own = this.#connections.another();
    const refusal = await own.connect(0, site);
    if (refusal) return refusal;
    const asked = new Promise<Answer>((resolve) =>
      own.of(0).connection.exchange([probeMessage(site, partition)], resolve, () => {}, "none")
    );
    const result = await within(timeoutMs(this.#options), asked);
    own.close();
    const status = result && "status" in result ? result.status : null;
    if (status !== null && !OUTAGE_STATUSES.includes(status)) return null;
    const got = status === null ? "no answer" : `HTTP ${status}`;
    return { kind: "unavailable", detail: `A HEAD request got ${got}, so no record was sent` };
  }

  close(): void {
    this.#deadlines.close();
    this.#connections.close();
  }

  #exchange<T>(
    request: Request,
    site: Site,
    content: Content,
    onReply: (reply: Reply) => T,
    read?: BodyReader,
  ): Outcome | Promise<T | Outcome> {
    const { lane } = request;
    const deadlines = this.#deadlines;
    const options = this.#options;
    const link = this.#connections.of(lane);
    const { connection } = link;
    if (!connection.isOpen) {
      this.#connections.drop(lane);
      return { kind: "unavailable", detail: "The server closed the connection before any request" };
    }
    const message = this.#messages.build(site, request, content, !this.#connections.mayReuse(link));
    return new Promise((resolve) => {
      const expire = (): void => connection.close(tooSlow(options, "answer"));
      let hasShortDeadline = false;
      deadlines.set(lane, timeoutMs(options), expire);
      connection.exchange(message, (result) => {
        deadlines.clear(lane);
        resolve("status" in result ? onReply(result) : outcomeOfFailure(site, connection, result));
      }, (reply) => {
        const needsBody = reply && (read ? isSuccess(reply.status) : site.replies.needsBody(reply));
        if (hasShortDeadline || needsBody) return;
        hasShortDeadline = true;
        deadlines.set(lane, Math.min(BODY_WAIT_MS, timeoutMs(options)), expire);
      }, read);
    });
  }

  #exchangeFor(request: Request, site: Site): Exchange {
    return async (content, read) => {
      for (let preparing; (preparing = this.#connections.prepare(request.lane, site));) {
        const refusal = await preparing;
        if (refusal) return refusal;
      }
      return this.#exchange(request, site, content, (reply) => {
        if (isSuccess(reply.status) && encodingOf(reply) !== null) read(bodyOf(reply).bytes);
        return reply;
      }, read);
    };
  }
}

function outcomeOfFailure(
  { replies }: Site,
  connection: Connection,
  result: Exclude<Answer, Reply>,
): Outcome {
  const detail = replies.redact(result.failure);
  const onReusedConnection = connection.exchanges > 1;
  // In TLS 1.3 a server refuses our certificate only after the handshake, and reads nothing.
  const isRefused = !onReusedConnection && network.refusesCertificate(detail);
  return isRefused || result.isTlsPort
    ? { kind: "misconfigured", detail }
    : { kind: "unknown", detail, onReusedConnection };
}
