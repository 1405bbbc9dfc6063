/** Step 4: the loops that send the claimed batches, with no lock but the drain's own. */
import { LONGEST_NAP_MS } from "../../base/limits.ts";
import type { Partition } from "../../delivery/partitions/partition.ts";
import type { Rota } from "../../delivery/partitions/rota.ts";
import { hasFiles, type Planner } from "../../delivery/planner.ts";
import type { Sending } from "../../delivery/sending.ts";
import type { Sender } from "./sender.ts";

export class Lanes {
  readonly #sending: Sending;
  readonly #rota: Rota;
  readonly #sender: Sender;
  /** By lane; null for one that is free. */
  readonly #atWork: (Partition | null)[];
  #running = 0;
  #isStarting = false;
  #isNapping = false;
  #failure: { error: unknown } | null = null;
  #tellChange: (() => void) | null = null;

  constructor(sending: Sending, rota: Rota, sender: Sender) {
    this.#sending = sending;
    this.#rota = rota;
    this.#sender = sender;
    this.#atWork = Array(sending.lanes).fill(null);
  }

  /** Whether a request is in flight, or will be when a pause is over. */
  get isBusy(): boolean {
    return this.#running > 0 || this.#isNapping;
  }

  get hasFree(): boolean {
    return this.#running < this.#sending.lanes;
  }

  get isStopped(): boolean {
    return this.#failure !== null || this.#sending.isStopped;
  }

  /** Sets every free lane going that there is work for. */
  start(): void {
    if (this.#isStarting) return;
    this.#isStarting = true;
    for (let partition; this.hasFree && (partition = this.#take());) {
      this.#running++;
      this.#run(this.#atWork.indexOf(null), partition);
    }
    this.#isStarting = false;
    const { wakesAtMs } = this.#rota;
    if (wakesAtMs !== null && !this.#isNapping && this.hasFree && !this.isStopped) {
      this.#nap(wakesAtMs);
    }
  }

  /** Resolves when a lane has stopped, or a batch has no more to give. */
  changed(): Promise<void> {
    return new Promise((resolve) => this.#tellChange = resolve);
  }

  throwIfFailed(): void {
    if (this.#failure) throw this.#failure.error;
  }

  /** Even after a failure, what is in flight is awaited before anything is closed. */
  async abandon(error: unknown): Promise<void> {
    this.#failure ??= { error };
    while (this.isBusy) await this.changed();
  }

  async #run(lane: number, first: Partition): Promise<void> {
    const sender = this.#sender;
    try {
      for (let partition: Partition | null = first; partition; partition = this.#take()) {
        this.#atWork[lane] = partition;
        if (this.hasFree) this.start();
        let planner = this.#nextOf(partition);
        for (let wait; (wait = planner && sender.getReady(lane, partition, planner));) {
          await wait;
          planner = this.#nextOf(partition);
        }
        const request = planner && sender.take(lane, partition, planner, this.#atWork);
        if (planner && request) {
          const { notes } = planner.turn.batch;
          if (notes.length > 0 && hasFiles(notes[request.from])) {
            await sender.sendWithFiles(partition, planner, request);
          } else {
            const result = sender.send(planner.turn, request);
            // The next batch can be read meanwhile.
            if (request.count > 1) this.#tell();
            sender.record(
              partition,
              planner,
              request,
              result instanceof Promise ? await result : result,
            );
          }
        }
        this.#atWork[lane] = null;
        this.#rota.giveBack(partition);
        if (planner?.turn.queued === 0) this.#tell();
      }
      sender.flush();
    } catch (error) {
      this.#failure ??= { error };
    }
    this.#atWork[lane] = null;
    this.#running--;
    this.start();
    this.#tell();
  }

  /** Another lane may have taken its last request, or used up its rate. */
  #nextOf(partition: Partition): Planner | null {
    return this.isStopped || partition.pace.pausedUntilMs() !== null ? null : partition.next();
  }

  #take(): Partition | null {
    // A trial is one request at a time, until the destination has taken one.
    const isInTrial = this.#sending.policy.trial.isOn && this.#atWork.some(Boolean);
    return this.isStopped || isInTrial ? null : this.#rota.take();
  }

  async #nap(untilMs: number): Promise<void> {
    const { clock } = this.#sending.seams;
    this.#isNapping = true;
    await clock.sleep(Math.min(untilMs - clock.monotonicMs(), LONGEST_NAP_MS))
      .catch((error: unknown) => this.#failure ??= { error });
    this.#isNapping = false;
    this.start();
    this.#tell();
  }

  #tell(): void {
    this.#tellChange?.();
    this.#tellChange = null;
  }
}
