/** A spool that a service keeps open. */
import { SpoolboxError, usageError } from "../core/base/errors.ts";
import { asSpoolboxError, type Problem } from "../core/base/problems.ts";
import { FUNCTION } from "../core/commands/common/option_rules.ts";
import type { SendOptions } from "../core/commands/send.ts";
import type { PassReport } from "../core/protocol/tally.ts";
import { StateDirectory, type StateOptions } from "../core/store/route/directory.ts";
import { nodeCrypto, nodeFs, nodeZlib, once } from "../host/base/builtins.ts";
import { host } from "../host/mod.ts";
import { type DrainOptions, drainWith } from "./drain.ts";
import { Follower, type RunReport } from "./follow/follower.ts";
import { mergeLayers } from "./layers.ts";
import { checkCall, SCHEMAS } from "./options.ts";
import type { Sendable } from "./record_text.ts";
import { absolute, sendQueue, textToSend, withAbsoluteState } from "./send.ts";

/** Options of {@linkcode Spool.run}: those of a drain, for each of its passes. */
export interface RunOptions extends Partial<Omit<DrainOptions, "signal" | keyof StateOptions>> {
  /** Ends the run. Requests in flight finish, and are settled. */
  signal?: AbortSignal | undefined;
  /** Called after each pass, whether or not that found anything. It is awaited. */
  onPass?: ((report: PassReport) => unknown) | undefined;
  /** Called once for each problem, however many passes it lasts. It is awaited. */
  onProblem?: ((problem: Problem) => unknown) | undefined;
}

/** Options of {@linkcode open}. Those of `run` are its defaults, which `run` cannot loosen. */
export interface OpenOptions extends RunOptions, StateOptions, Pick<SendOptions, "maxStoreBytes"> {}

/** What {@linkcode open} gives. */
export interface Spool extends AsyncDisposable {
  /** Queues a record, and gives its key once it is durable. Calls share syncs, and keep their order. */
  send(record: Sendable, options?: Omit<SendOptions, keyof StateOptions>): Promise<string>;
  /**
   * Delivers records as they come, until the signal or `close`. It throws if its first pass is
   * refused, or if its route is removed. Other trouble goes to `onProblem`, and it goes on.
   */
  run(options?: RunOptions): Promise<RunReport>;
  /**
   * Waits for the sends that have begun, and ends each run. What is undelivered stays queued.
   * `onPass` and `onProblem` may call it, so it does not wait for one of them that has begun.
   */
  close(): Promise<void>;
}

const RUN_RULES = {
  signal: {
    type: { what: "an AbortSignal", fits: (value: unknown) => value instanceof AbortSignal },
  },
  onPass: { type: FUNCTION },
  onProblem: { type: FUNCTION },
};

/**
 * Opens a spool for as long as a service lives, and makes it if it is missing.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { open } from "@spoolbox/spoolbox";
 *
 * const { promise: arrived, resolve } = Promise.withResolvers<string>();
 * await using outbox = open(Deno.makeTempDirSync(), { to: ({ body }) => resolve(body) });
 * outbox.run();
 *
 * await outbox.send({ order: 1 });
 * assertEquals(await arrived, '{"order":1}');
 * ```
 */
export function open(spool: string, options: OpenOptions = {}): Spool {
  const { maxStoreBytes } = SCHEMAS.send;
  checkCall("drain", { spool }, options, { ...RUN_RULES, maxStoreBytes }, "open");
  const path = absolute(spool);
  const settled = withAbsoluteState(options);
  findOrMake(path, settled);
  // Deno stops for 20 ms or so to load these, which is better done now than in the first send.
  for (const load of [nodeFs, nodeCrypto, nodeZlib]) load();
  return new OpenSpool(path, settled);
}

function findOrMake(spool: string, options: StateOptions): void {
  try {
    new StateDirectory(host, spool, options.state);
  } catch (error) {
    // A spool that is one file cannot be sent to, but it can be followed.
    const { code } = asSpoolboxError(error);
    if (code !== "no_spool" && code !== "no_state") throw error;
    StateDirectory.forWriting(host, spool, options);
  }
}

class OpenSpool implements Spool {
  readonly #path: string;
  readonly #sending: SendOptions;
  readonly #running: RunOptions & StateOptions;
  /** Each with what `close` does to it. */
  readonly #runs = new Map<Follower, () => void>();
  /** Sends and runs that have not ended. */
  #unfinished = 0;
  #closed: Promise<void> | null = null;
  #onFinished = (): void => {};

  constructor(path: string, { maxStoreBytes, ...running }: OpenOptions) {
    this.#path = path;
    this.#sending = { maxStoreBytes, state: running.state, otherRoutes: running.otherRoutes };
    this.#running = running;
  }

  async send(record: Sendable, options?: SendOptions): Promise<string> {
    this.#begin();
    try {
      const sending = options === undefined
        ? this.#sending
        : { ...this.#sending, ...givenIn(checkCall("send", {}, options)) };
      const key = await sendQueue.send(this.#path, textToSend(record), sending);
      for (const follower of this.#runs.keys()) follower.wake();
      return key;
    } finally {
      this.#end();
    }
  }

  async run(given: RunOptions = {}): Promise<RunReport> {
    checkCall("drain", {}, given, RUN_RULES, "run");
    const merged: RunOptions & StateOptions = mergeLayers(
      [{ ...this.#running }, givenIn(given)],
      "open",
    );
    const { signal, onPass, onProblem, ...options } = merged;
    if (options.to === undefined) {
      throw usageError("run needs the option to. Give it here or to open.");
    }
    const stopping = new AbortController();
    const stop = (): void => stopping.abort();
    let isTelling = false;
    const end = once(() => this.#end());
    const follower = new Follower(host, this.#path, options, {
      signal: stopping.signal,
      pass: (seams, changes, keep) =>
        drainWith(seams, this.#path, { ...options, ...changes }, keep),
      async tell(report, news) {
        isTelling = true;
        for (const found of news) await onProblem?.(found);
        await onPass?.(report);
        isTelling = false;
      },
    });
    this.#begin();
    this.#runs.set(follower, () => {
      stop();
      // With `onProblem: () => outbox.close()`, each would wait for the other. The pass is settled.
      if (isTelling) end();
    });
    signal?.addEventListener("abort", stop);
    try {
      if (signal?.aborted) stop();
      const report = await follower.run();
      if (follower.removal) throw new SpoolboxError("removed", follower.removal.message, 1);
      return report;
    } finally {
      signal?.removeEventListener("abort", stop);
      this.#runs.delete(follower);
      end();
    }
  }

  close(): Promise<void> {
    return this.#closed ??= new Promise((resolve) => {
      this.#onFinished = resolve;
      for (const stop of this.#runs.values()) stop();
      if (this.#unfinished === 0) resolve();
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #begin(): void {
    if (this.#closed) throw new SpoolboxError("closed", `${this.#path} is closed. Open it again.`);
    this.#unfinished++;
  }

  #end(): void {
    if (--this.#unfinished === 0) this.#onFinished();
  }
}

/** An option that is `undefined` is not given, so it leaves the default as it is. */
function givenIn<T extends object>(options: T): Partial<T> {
  const given: Partial<T> = {};
  for (const key in options) {
    if (options[key] === undefined) continue;
    if (key === "state" || key === "otherRoutes") {
      throw usageError(`${key} is the whole spool's. Give it to open.`);
    }
    given[key] = options[key];
  }
  return given;
}
