/**
 * A server on the same machine can answer sooner than an idle core wakes, above all in a virtual
 * machine. Requests in order are then much faster if the wait keeps the core busy. If the server
 * needs this very core they are slower, so both ways are timed and the faster is used.
 */
import { MAX_BUSY_WAIT_MS } from "../../core/base/limits.ts";

const REQUESTS_A_ROUND = 100;
/** One round in this many tries the slower way again. */
const ROUNDS_A_TRIAL = 20;

/** Says, for one request after another, whether to wait busily. */
export class WaitChooser {
  way: "idle" | "busy" = "idle";
  /** The mean wait in each way's last round. */
  readonly #waitMs = { idle: 0, busy: 0 };
  #requests = 0;
  #roundMs = 0;

  record(waitMs: number): void {
    // One stall must not decide a round.
    this.#roundMs += Math.min(waitMs, 2 * MAX_BUSY_WAIT_MS);
    if (++this.#requests % REQUESTS_A_ROUND > 0) return;
    this.#waitMs[this.way] = this.#roundMs / REQUESTS_A_ROUND;
    this.#roundMs = 0;
    const { idle, busy } = this.#waitMs;
    const isTrial = this.#requests % (REQUESTS_A_ROUND * ROUNDS_A_TRIAL) === 0;
    this.way = idle < MAX_BUSY_WAIT_MS && (busy < idle) !== isTrial ? "busy" : "idle";
  }
}

/** For one request at a time. */
export class BusyWait {
  readonly #chooser = new WaitChooser();
  #pair: Promise<[Deno.Conn, Deno.Conn]> | undefined;
  #startedMs = 0;
  #isSpinning = false;

  /** Call as a request is written. */
  begin(): void {
    this.#startedMs = performance.now();
    if (this.#chooser.way === "idle" || this.#isSpinning) return;
    // It only saves time, so a failure is none of the pass's. It is then never started again.
    this.#spin().catch(() => {});
  }

  /** Call when its reply is in. */
  end(): void {
    this.#chooser.record(performance.now() - this.#startedMs);
  }

  async close(): Promise<void> {
    for (const socket of await this.#pair?.catch(() => null) ?? []) socket.close();
  }

  /**
   * Deno looks at its sockets only when it would otherwise sleep, or on every 61st turn. A byte
   * sent to ourselves makes it look, and leaves it no time to sleep.
   */
  async #spin(): Promise<void> {
    this.#isSpinning = true;
    const [from, to] = await (this.#pair ??= socketPair());
    const [byte, room] = [new Uint8Array(1), new Uint8Array(2)];
    while (this.#chooser.way === "busy" && performance.now() - this.#startedMs < MAX_BUSY_WAIT_MS) {
      await from.write(byte);
      await to.read(room);
      // If the reply came in the same turn, the next request goes out ahead of the next byte.
      await new Promise((resolve) => process.nextTick(resolve));
    }
    this.#isSpinning = false;
  }
}

/** Through Linux's abstract namespace, which leaves no file behind. */
async function socketPair(): Promise<[Deno.Conn, Deno.Conn]> {
  const address = { transport: "unix", path: `\0spoolbox-${crypto.randomUUID()}` } as const;
  const listener = Deno.listen(address);
  try {
    return await Promise.all([Deno.connect(address), listener.accept()]);
  } finally {
    listener.close();
  }
}
