/**
 * One HTTP/1.1 connection, one exchange at a time. It never sends anything twice, which `fetch`
 * and `node:http` both do. It is always reading, so it sees a close while it is idle.
 */
import { HTTPParser } from "http-parser-js";
import { messageOf } from "../../core/base/errors.ts";
import { KiB } from "../../core/base/limits.ts";
import type { Socket } from "../../core/base/seams.ts";
import { nodeBuffer } from "../../host/base/builtins.ts";
import { writeAll } from "../../host/streams.ts";
import type { BodyReader } from "./protocols/protocol.ts";
import { encodingOf, isEnough, isSuccess, type Reply } from "./protocols/reply.ts";

/** A reply, or why there is none. */
export type Answer = Reply | { failure: string; isTlsPort?: boolean };

/** The reply to a HEAD has none. A reader gets that of a 2xx, unless it is compressed. */
type BodyUse = "keep" | "none" | BodyReader;

interface Exchange {
  done(answer: Answer): void;
  onHeaders(reply: Reply | null): void;
  body: BodyUse;
  reply: Reply | null;
  bodyBytes: number;
  isWritten: boolean;
  isAnswered: boolean;
}

/** A TLS alert starts with its type and its version (RFC 8446, 5.1). */
function isTlsAlert(bytes: Uint8Array): boolean {
  return bytes[0] === 21 && bytes[1] === 3;
}

export class Connection {
  isOpen = true;
  exchanges = 0;
  idleSinceMs: number = performance.now();
  readonly closed: Promise<void>;

  readonly #socket: Socket;
  readonly #parser = new HTTPParser(HTTPParser.RESPONSE);
  #exchange: Exchange | null = null;
  #keepsAlive = false;
  #isTlsPort = false;

  constructor(socket: Socket) {
    this.#socket = socket;
    this.#parser[HTTPParser.kOnHeadersComplete] = (
      { statusCode: status, statusMessage: phrase = "", headers, shouldKeepAlive },
    ) => {
      if (!this.#exchange || this.#exchange.reply) return this.#unasked();
      if (status >= 200 || status === 101) {
        this.#exchange.reply = { status, phrase, headers, chunks: [], isWhole: false };
        this.#keepsAlive = shouldKeepAlive && status !== 101;
      }
      // These have no body, whatever their headers say.
      return status < 200 || status === 204 || status === 304 || this.#exchange.body === "none"
        ? 1
        : 0;
    };
    this.#parser[HTTPParser.kOnBody] = (chunk, _, length) => {
      // On a negative length the parser would step back, and go round for ever.
      if (!(length > 0)) throw new Error("The answer has a length that is not one");
      const exchange = this.#exchange;
      if (!exchange?.reply) return;
      const { reply, body } = exchange;
      const isStreamed = typeof body === "function" && isSuccess(reply.status) &&
        encodingOf(reply) === null;
      // The next read writes over the chunk.
      if (!isStreamed || exchange.bodyBytes < KiB) reply.chunks.push(new Uint8Array(chunk));
      exchange.bodyBytes += chunk.length;
      if (isStreamed ? !body(chunk) : isEnough(reply, exchange.bodyBytes)) this.close();
    };
    this.#parser[HTTPParser.kOnMessageComplete] = () => {
      if (this.#exchange?.reply) this.#exchange.reply.isWhole = true;
      this.#answered();
    };
    this.closed = this.#read();
  }

  /**
   * Writes a request, and calls `done` once.
   *
   * @param onHeaders Called while the status is in and the rest is not; with null if the write failed.
   */
  exchange(
    request: Iterable<Uint8Array>,
    done: (answer: Answer) => void,
    onHeaders: (reply: Reply | null) => void,
    body: BodyUse = "keep",
  ): void {
    const exchange = {
      done,
      onHeaders,
      body,
      reply: null,
      bodyBytes: 0,
      isWritten: false,
      isAnswered: false,
    };
    this.#exchange = exchange;
    this.exchanges++;
    this.#write(exchange, request);
  }

  /** Ends the exchange with what is known of it. */
  close(why = "The connection was closed"): void {
    if (this.isOpen) this.#socket.close();
    this.isOpen = false;
    const exchange = this.#exchange;
    if (!exchange) return;
    this.#exchange = null;
    const { reply, isWritten } = exchange;
    // A 413 that comes halfway through the body counts. A 200 then does not: the rest never left.
    const counts = reply !== null && (reply.status >= 300 || isWritten);
    exchange.done(counts ? reply : { failure: why, isTlsPort: this.#isTlsPort });
  }

  async #write(exchange: Exchange, request: Iterable<Uint8Array>): Promise<void> {
    try {
      for (const part of request) await writeAll(this.#socket, part);
      exchange.isWritten = true;
      if (exchange.isAnswered && this.#exchange === exchange) this.#answered();
    } catch {
      // A server that refuses early often resets too. The reader has its reply, or the cause.
      if (this.#exchange === exchange) exchange.onHeaders(null);
    }
  }

  async #read(): Promise<void> {
    const buffer = nodeBuffer().Buffer.alloc(16 * KiB);
    try {
      for (let length, reads = 0; (length = await this.#socket.read(buffer)) !== null;) {
        if (!this.#exchange) return this.close();
        this.#isTlsPort = reads++ === 0 && isTlsAlert(buffer);
        if (this.#isTlsPort) return this.close("The port speaks TLS. Use an https:// URL");
        const parsed = this.#parser.execute(buffer, 0, length);
        if (typeof parsed !== "number") return this.close("The answer is not HTTP");
        const exchange: Exchange | null = this.#exchange;
        if (exchange?.reply && exchange.isWritten) exchange.onHeaders(exchange.reply);
        if (!this.isOpen) return;
      }
      // This ends a body that has no length.
      this.#parser.finish();
      this.close("The connection was closed with no answer");
    } catch (error) {
      this.close(messageOf(error));
    }
  }

  #answered(): void {
    const exchange = this.#exchange;
    if (!exchange?.reply) return;
    if (!exchange.isWritten && exchange.reply.status < 300) {
      exchange.isAnswered = true;
    } else if (!this.#keepsAlive || !exchange.isWritten) {
      this.close();
    } else {
      this.#exchange = null;
      this.idleSinceMs = performance.now();
      exchange.done(exchange.reply);
    }
  }

  /** A second reply to one request would be taken for the next one's. */
  #unasked(): 2 {
    this.close();
    return 2;
  }
}
