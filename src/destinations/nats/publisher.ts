/** Publishes a record, and finds out whether a stream has stored it. */
import {
  DELIVERED,
  type Outcome,
  type Refusal,
  type Request,
} from "../../core/base/destination.ts";
import { headerSafe } from "../common/secrets.ts";
import { judgeAck, parseAck } from "./acks.ts";
import { Connection } from "./connection.ts";
import { holdRetry, judgeDuplicate } from "./repeats.ts";
import { type DuplicateWindow, type Lookup, readMessage, readWindow } from "./streams.ts";
import type { NatsTarget } from "./target.ts";

/** A power cut leaves many records in doubt. One look at the duplicate window serves them all. */
const WINDOW_GOOD_FOR_MS = 1000;

export interface PublisherOptions {
  acceptDuplicateIds?: boolean | undefined;
  atLeastOnce?: boolean | undefined;
}

export class Publisher {
  readonly connection: Connection;
  readonly #target: NatsTarget;
  readonly #options: PublisherOptions;
  #window: { askedAtMs: number; lookup: Promise<Lookup<DuplicateWindow>> } | null = null;

  static async open(target: NatsTarget, options: PublisherOptions): Promise<Publisher | Refusal> {
    const connection = await Connection.open(target);
    return "kind" in connection ? connection : new Publisher(connection, target, options);
  }

  private constructor(connection: Connection, target: NatsTarget, options: PublisherOptions) {
    this.connection = connection;
    this.#target = target;
    this.#options = options;
  }

  async publish({ key, body: line, scope, attempt, doubtedSinceMs }: Request): Promise<Outcome> {
    const { subject, timeoutMs } = this.#target;
    if (doubtedSinceMs !== null && !this.#options.atLeastOnce) {
      const window = await this.#readWindow();
      const held = holdRetry(window, { sinceMs: doubtedSinceMs, nowMs: Date.now(), timeoutMs });
      if (held) return held;
    }

    const body = line.subarray(0, -1);
    const headers = {
      "Nats-Msg-Id": headerSafe(key),
      ...scope !== null && { "Spoolbox-Scope": scope },
    };
    const ack = judgeAck(await this.connection.request({ subject, body, headers }, parseAck));
    if (ack.kind !== "duplicate") return ack;
    if (this.#options.acceptDuplicateIds) return DELIVERED;
    const stored = await readMessage(this.connection, ack.stream, ack.seq);
    const outcome = judgeDuplicate(ack, stored, { key, body, attempt });
    // Once the stream forgets the id, a retry is stored, which is what --at-least-once prefers.
    return outcome.kind === "unknown" && this.#options.atLeastOnce
      ? { kind: "unavailable", detail: outcome.detail }
      : outcome;
  }

  #readWindow(): Promise<Lookup<DuplicateWindow>> {
    const nowMs = performance.now();
    if (!this.#window || nowMs - this.#window.askedAtMs > WINDOW_GOOD_FOR_MS) {
      const lookup = readWindow(this.connection, this.#target.subject);
      this.#window = { askedAtMs: nowMs, lookup };
    }
    return this.#window.lookup;
  }
}
