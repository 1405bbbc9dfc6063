/** `send` and `sendAll`, on the real machine. */
import { SpoolboxError, usageError } from "../core/base/errors.ts";
import { plural } from "../core/base/text.ts";
import { FUNCTION, hasMethod, type Rule } from "../core/commands/common/option_rules.ts";
import { checkId, Sender, sendFailure, type SendOptions } from "../core/commands/send.ts";
import { invalidRecord, SendGroup } from "../core/commands/send_group.ts";
import { SendQueue } from "../core/commands/send_queue.ts";
import { host } from "../host/mod.ts";
import { checkCall } from "./options.ts";
import { isBytes, recordText, type Sendable } from "./record_text.ts";

/** Options of {@linkcode sendAll}. */
export interface SendAllOptions<T = Sendable> extends Omit<SendOptions, "id"> {
  /** Gives each record's key, so that sending it again is harmless. Text names a list's one record. */
  id?: string | ((record: T, index: number) => string) | undefined;
  /** With false, only the count is given, and memory does not grow with it. */
  keys?: boolean | undefined;
}

/** One for the process, so that `send`, `sendAll` and every handle keep one order. */
export const sendQueue: SendQueue = new SendQueue(host);

/** For a path that is used later, when the working directory may be another. */
export function absolute(path: string): string {
  return path.startsWith("/") ? path : `${host.files.realPath(".").replace(/\/$/, "")}/${path}`;
}

export function withAbsoluteState<T extends { state?: string | undefined }>(options: T): T {
  return options.state === undefined ? options : { ...options, state: absolute(options.state) };
}

/**
 * Queues one record, given as JSON text, as its bytes or as a value, and gives its key once it is
 * durable. Calls that overlap share a sync, and keep their order.
 */
export async function send(
  spool: string,
  record: Sendable,
  options: SendOptions = {},
): Promise<string> {
  const sending = withAbsoluteState(checkCall("send", { spool }, options));
  return await sendQueue.send(absolute(spool), textToSend(record), sending);
}

export function textToSend(record: Sendable): string {
  try {
    return recordText(record);
  } catch (error) {
    throw error instanceof SpoolboxError ? sendFailure(error, 0) : error;
  }
}

/** Queues records as they come, and says how many. */
export function sendAll<T extends Sendable>(
  spool: string,
  records: Iterable<T> | AsyncIterable<T>,
  options: SendAllOptions<T> & { keys: false },
): Promise<number>;
/** Queues records as they come, with a sync for each megabyte at most, and gives their keys. */
export function sendAll<T extends Sendable>(
  spool: string,
  records: Iterable<T> | AsyncIterable<T>,
  options?: SendAllOptions<T> & { keys?: true | undefined },
): Promise<string[]>;
export async function sendAll<T extends Sendable>(
  spool: string,
  records: Iterable<T> | AsyncIterable<T>,
  options: SendAllOptions<T> = {},
): Promise<string[] | number> {
  const idRule: Record<string, Rule> = typeof options?.id === "function"
    ? { id: { type: FUNCTION } }
    : {};
  checkCall("send", { spool }, options, { keys: { type: "flag" }, ...idRule }, "sendAll");
  const isAsync = hasMethod(records, Symbol.asyncIterator);
  const isList = isAsync || hasMethod(records, Symbol.iterator);
  if (!isList || typeof records === "string" || isBytes(records)) {
    throw usageError("sendAll takes a list of records. For one record, call send.");
  }
  const stream = new RecordStream(absolute(spool), withAbsoluteState(options));
  try {
    if (isAsync) {
      for await (const record of records) await stream.add(record);
    } else {
      // With no wait for each record, a short list has its turn before any later call.
      for (const record of records as Iterable<T>) {
        const wait = stream.add(record);
        if (wait) await wait;
      }
    }
  } finally {
    // If the list itself throws, what it gave before is queued all the same.
    await stream.finish();
  }
  return stream.keys ?? stream.sent;
}

/** One call of `sendAll`. One group fills while the one before it is written. */
class RecordStream<T extends Sendable> {
  readonly keys: string[] | null;
  readonly #spool: string;
  readonly #options: SendOptions;
  readonly #idOf: ((record: T, index: number) => string) | null;
  readonly #sender: Sender;
  #filling = new SendGroup();
  #spare = new SendGroup();
  #count = 0;
  /** The turn that will write `#filling`, or else the last one. */
  #written: Promise<void> | undefined;
  #failure: { error: unknown } | null = null;

  constructor(spool: string, { id, keys = true, ...rest }: SendAllOptions<T>) {
    this.keys = keys ? [] : null;
    this.#spool = spool;
    this.#options = { ...rest, id: typeof id === "string" ? id : undefined };
    this.#idOf = typeof id === "function" ? id : null;
    this.#sender = new Sender(host, spool, this.#options);
  }

  get sent(): number {
    return this.#sender.sent;
  }

  /** Gives a promise if the caller must wait before the next record. */
  add(record: T): Promise<void> | undefined {
    if (this.#failure) return this.finish();
    const index = this.#count++;
    try {
      const text = recordText(record);
      const id = this.#idOf?.(record, index);
      if (this.#idOf) checkId(id, `The id of record ${index + 1}`);
      if (!this.#filling.add(text, id)) return this.#refuseInvalid(text, index + 1);
    } catch (error) {
      if (error instanceof SpoolboxError) return this.#refuse(error);
      throw error;
    }
    if (this.#filling.count === 1) {
      this.#written = sendQueue.turn(this.#spool, this.#options, () => this.#write());
    }
    return this.#filling.isFull ? this.finish() : undefined;
  }

  /** Waits until all that was added is durable. */
  async finish(): Promise<void> {
    await this.#written;
    if (this.#failure) throw sendFailure(this.#failure.error, this.sent);
  }

  async #refuseInvalid(text: string, nth: number): Promise<void> {
    await this.finish();
    throw sendFailure(await invalidRecord(text, `Record ${nth}`), this.sent);
  }

  async #refuse(error: SpoolboxError): Promise<void> {
    await this.finish();
    if (this.sent === 0) throw sendFailure(error, 0);
    const before = `The ${plural(this.sent, "record")} before it will be delivered`;
    throw usageError(`${error.message} ${before}: send only the rest again.`);
  }

  async #write(): Promise<void> {
    // What is queued is always the start of the list.
    if (this.#failure) return;
    const group = this.#filling;
    [this.#filling, this.#spare] = [this.#spare, group];
    const first = this.sent;
    try {
      if (this.#options.id !== undefined && first + group.count > 1) {
        throw usageError(
          "id names one record, and there are more. Make it a function that gives each record's id.",
        );
      }
      await this.#sender.append(group.lines(), group.ids);
      if (this.keys) {
        group.ids.forEach((id, i) => this.keys!.push(this.#sender.keyOf(first + i, id)));
      }
    } catch (error) {
      this.#failure = { error };
    }
    group.clear();
  }
}
