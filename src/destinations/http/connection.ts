/**
 * One HTTP/1.1 connection, one exchange at a time. It never sends anything twice, which `fetch`
 * and `node:http` both do. It is always reading, so it sees a close while it is idle.
 */
import { HTTPParser } from "http-parser-js";
import { messageOf } from "../../core/errors.ts";
import { KiB } from "../../core/limits.ts";
import { nodeBuffer } from "../../host/builtins.ts";
import { writeAll } from "../../host/streams.ts";
import type { Reply } from "./status.ts";

/** More of a reply than this is not waited for. */
const MAX_BODY_BYTES = 64 * KiB;

/** A reply, or why there is none. */
export type Result = Reply | { failure: string };

interface Exchange {
  done(result: Result): void;
  onHeaders(): void;
  reply: Reply | null;
  bodyBytes: number;
  isWritten: boolean;
  isAnswered: boolean;
}

export class Connection {
  isOpen = true;
  exchanges = 0;
  idleSinceMs: number = performance.now();
  readonly closed: Promise<void>;

  readonly #socket: Deno.Conn;
  readonly #parser = new HTTPParser(HTTPParser.RESPONSE);
  #exchange: Exchange | null = null;
  #keepsAlive = false;

  constructor(socket: Deno.Conn) {
    this.#socket = socket;
    this.#parser[HTTPParser.kOnHeadersComplete] = (
      { statusCode: status, headers, shouldKeepAlive },
    ) => {
      if (!this.#exchange || this.#exchange.reply) return this.#unasked();
      if (status >= 200 || status === 101) {
        this.#exchange.reply = { status, headers, text: "" };
        this.#keepsAlive = shouldKeepAlive && status !== 101;
      }
      // These have no body, whatever their headers say.
      return status < 200 || status === 204 || status === 304 ? 1 : 0;
    };
    this.#parser[HTTPParser.kOnBody] = (chunk, _, length) => {
      // On a negative length the parser would step back, and go round for ever.
      if (!(length > 0)) throw new Error("The answer has a length that is not one");
      const exchange = this.#exchange;
      if (!exchange?.reply) return;
      if (exchange.reply.status >= 300) exchange.reply.text += chunk.toString("utf8");
      if ((exchange.bodyBytes += chunk.length) > MAX_BODY_BYTES) this.#answered(false);
    };
    this.#parser[HTTPParser.kOnMessageComplete] = () => this.#answered(this.#keepsAlive);
    this.closed = this.#read();
  }

  /**
   * Writes a request, and calls `done` once.
   *
   * @param onHeaders Called if the status is in and the rest of the reply is not.
   */
  exchange(
    request: Uint8Array | Iterable<Uint8Array>,
    done: (result: Result) => void,
    onHeaders: () => void,
  ): void {
    const exchange = {
      done,
      onHeaders,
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
    // A success cannot cover bytes that never left.
    const counts = reply !== null && (reply.status >= 300 || isWritten);
    exchange.done(counts ? reply : { failure: why });
  }

  async #write(exchange: Exchange, request: Uint8Array | Iterable<Uint8Array>): Promise<void> {
    try {
      if (request instanceof Uint8Array) {
        const written = await this.#socket.write(request);
        if (written < request.length) await writeAll(this.#socket, request.subarray(written));
      } else {
        for (const part of request) await writeAll(this.#socket, part);
      }
      exchange.isWritten = true;
      if (exchange.isAnswered && this.#exchange === exchange) this.#answered(this.#keepsAlive);
    } catch {
      // A server that refuses early often resets too. The reader has its reply, or the cause.
      if (this.#exchange === exchange) exchange.onHeaders();
    }
  }

  async #read(): Promise<void> {
    const buffer = nodeBuffer().Buffer.alloc(16 * KiB);
    try {
      for (let length; (length = await this.#socket.read(buffer)) !== null;) {
        if (!this.#exchange) return this.close();
        const parsed = this.#parser.execute(buffer, 0, length);
        if (typeof parsed !== "number") return this.close("The answer is not HTTP");
        if (this.#exchange?.reply && this.#exchange.isWritten) this.#exchange.onHeaders();
        if (!this.isOpen) return;
      }
      this.close("The connection was closed with no answer");
    } catch (error) {
      this.close(messageOf(error));
    }
  }

  #answered(mayReuse: boolean): void {
    const exchange = this.#exchange;
    if (!exchange?.reply) return;
    if (!exchange.isWritten && exchange.reply.status < 300) {
      exchange.isAnswered = true;
      this.#keepsAlive = mayReuse;
    } else if (!mayReuse || !exchange.isWritten) {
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
