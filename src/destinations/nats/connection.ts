/**
 * Requests and their replies, on an inbox of our own. The client's `request` subscribes only as it
 * first publishes, so it learns too late that no reply can reach it, and takes anyone's reply.
 */
import {
  createInbox,
  errors,
  headers,
  type Msg,
  type NatsConnection,
} from "@nats-io/transport-node";
import type { Refusal } from "../../core/base/destination.ts";
import { messageOf } from "../../core/base/errors.ts";
import { clip, decode } from "../../core/base/text.ts";
import { within } from "../common/deadlines.ts";
import { dial } from "./dial.ts";
import type { NatsTarget } from "./target.ts";

/** A service may listen beside the stream and answer first. The stream gets this much longer. */
const WAIT_AFTER_WRONG_REPLY_MS = 2000;
const MAX_QUOTED_BYTES = 200;

export type Reply<T> = { kind: "answer"; answer: T } | NoAnswer;

export interface NoAnswer {
  /** Only after `silence` or `wrong_reply` may anyone have the message. */
  kind: "no_responders" | "forbidden" | "unsendable" | "closed" | "silence" | "wrong_reply";
  detail: string;
}

export interface Message {
  subject: string;
  body: Uint8Array | string;
  headers?: Record<string, string>;
}

interface Waiting {
  subject: string;
  receive(bytes: Uint8Array): void;
  fail(reason: NoAnswer): void;
}

export class Connection {
  readonly #client: NatsConnection;
  readonly #timeoutMs: number;
  readonly #inbox = createInbox();
  /** By reply subject, oldest first. */
  readonly #waiting = new Map<string, Waiting>();
  #requests = 0;
  /** Why no reply can reach us, once that is so. */
  #fault: Refusal | null = null;

  static async open(target: NatsTarget): Promise<Connection | Refusal> {
    const client = await dial(target);
    if ("kind" in client) return client;
    const connection = new Connection(client, target.timeoutMs);
    const refusal = await connection.#subscribe();
    if (refusal) await connection.close();
    return refusal ?? connection;
  }

  private constructor(client: NatsConnection, timeoutMs: number) {
    this.#client = client;
    this.#timeoutMs = timeoutMs;
  }

  get isOpen(): boolean {
    return this.#fault === null && !this.#client.isClosed();
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  /** Publishes once. `parse` gives null for a reply that is not of the form asked for. */
  request<T>(message: Message, parse: (text: string) => T | null): Promise<Reply<T>> {
    const reply = `${this.#inbox}.${this.#requests++}`;
    const unsent = this.#publish(message, reply);
    if (unsent) return Promise.resolve(unsent);
    return new Promise((resolve) => {
      const finish = (result: Reply<T>): void => {
        clearTimeout(timer);
        this.#waiting.delete(reply);
        resolve(result);
      };
      const detail = `No answer from JetStream within ${this.#timeoutMs / 1000} s`;
      let timer = setTimeout(() => finish({ kind: "silence", detail }), this.#timeoutMs);
      let hadWrongReply = false;
      const receive = (bytes: Uint8Array): void => {
        const answer = parse(decode(bytes));
        if (answer !== null) return finish({ kind: "answer", answer });
        if (hadWrongReply) return;
        hadWrongReply = true;
        const quoted = clip(decode(bytes), MAX_QUOTED_BYTES) || "an empty reply";
        const detail = `Something that is no stream answered on ${message.subject}: ${quoted}`;
        clearTimeout(timer);
        const waitMs = Math.min(WAIT_AFTER_WRONG_REPLY_MS, this.#timeoutMs);
        timer = setTimeout(() => finish({ kind: "wrong_reply", detail }), waitMs);
      };
      this.#waiting.set(reply, { subject: message.subject, receive, fail: finish });
    });
  }

  #publish({ subject, body, headers: fields }: Message, reply: string): NoAnswer | null {
    if (!this.isOpen) return { kind: "closed", detail: this.#fault?.detail ?? "Not connected" };
    try {
      const extra = fields && headers();
      for (const [name, value] of Object.entries(fields ?? {})) extra?.set(name, value);
      this.#client.publish(subject, body, { reply, ...extra && { headers: extra } });
      return null;
    } catch (error) {
      if (!(error instanceof errors.InvalidArgumentError)) throw error;
      return { kind: "unsendable", detail: error.message };
    }
  }

  /** A server accepts a subscription in silence, so a ping's round trip shows that it has. */
  async #subscribe(): Promise<Refusal | null> {
    const watching = this.#watch();
    const pong = (async (): Promise<void> => {
      this.#client.subscribe(`${this.#inbox}.*`, {
        callback: (error, message) => error ? undefined : this.#receive(message),
      });
      await this.#client.flush();
      // An error that came before the pong is still on its way through the client's queue.
      await new Promise((resolve) => setTimeout(resolve));
    })().catch((error) => this.#failAll({ kind: "unavailable", detail: messageOf(error) }));
    const isLate = await within(this.#timeoutMs, Promise.race([pong, watching])) === null;
    return this.#fault ??
      (isLate ? { kind: "unavailable", detail: "The server does not answer a ping" } : null);
  }

  #receive({ subject, data, headers }: Msg): void {
    const waiting = this.#waiting.get(subject);
    if (data.length > 0 || headers?.code !== 503) return waiting?.receive(data);
    waiting?.fail({ kind: "no_responders", detail: `Nothing listens on ${waiting.subject}` });
  }

  async #watch(): Promise<void> {
    for await (const status of this.#client.status()) {
      if (status.type === "error") this.#onServerError(status.error);
    }
    const cause = await this.#client.closed();
    const detail = `The connection closed${cause ? `: ${cause.message}` : ""}`;
    this.#failAll({ kind: "unavailable", detail });
  }

  #onServerError(error: Error): void {
    const isViolation = error instanceof errors.PermissionViolationError;
    if (isViolation && error.operation === "publish") {
      // The error names no message. If a reload took the right away, older ones may be stored.
      const newest = [...this.#waiting.values()].findLast((w) => w.subject === error.subject);
      newest?.fail({ kind: "forbidden", detail: error.message });
    } else if (isViolation || /maximum subscriptions/i.test(error.message)) {
      const detail =
        `${error.message}. To get acks, the user must be able to subscribe to _INBOX.>`;
      this.#failAll({ kind: "misconfigured", detail });
      void this.close();
    }
  }

  #failAll(fault: Refusal): void {
    const { detail } = this.#fault ??= fault;
    for (const waiting of this.#waiting.values()) waiting.fail({ kind: "silence", detail });
  }
}
