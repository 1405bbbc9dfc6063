/** One bounded pass: recover, take in, claim, send, settle, and round again. */
import { sweepStore } from "../../attach/bundle_store.ts";
import type { Destination } from "../../base/destination.ts";
import { isDiskFull } from "../../base/errors.ts";
import { removeIfThere } from "../../base/io.ts";
import { LineTexts } from "../../base/lines_buffer.ts";
import type { Seams } from "../../base/seams.ts";
import { Binding, haltProblem } from "../../delivery/binding.ts";
import type { SendingOptions } from "../../delivery/options.ts";
import type { Claimed } from "../../delivery/request.ts";
import { Sending } from "../../delivery/sending.ts";
import { deleteFinished, type Deleting } from "../../protocol/housekeeping.ts";
import { type Recovered, recoverRoute } from "../../protocol/recover.ts";
import { sendBatch } from "../../protocol/send_batch.ts";
import { settle } from "../../protocol/settle.ts";
import { Feed, type ReadingOptions } from "../../protocol/take_in.ts";
import { type PassReport, Tally } from "../../protocol/tally.ts";
import {
  publishClaim,
  readClaim,
  stuckProblems,
  withdrawClaim,
} from "../../store/batches/claims.ts";
import { MarksWriter } from "../../store/batches/marks_file.ts";
import { contentOf, type OpenBatch } from "../../store/batches/open_batches.ts";
import { nameRoute, type RouteOptions } from "../../store/open.ts";
import { dryRun } from "./dry_run.ts";

/** How far a drain has come. */
export interface DrainProgress {
  /** Records so far. */
  delivered: number;
  /** Records so far. */
  parked: number;
  /** Of the spool, not yet taken in. */
  bytesLeft: number;
}

/** Options of a drain. */
export interface DrainSettings extends RouteOptions, ReadingOptions, SendingOptions, Deleting {
  /** Try the destination now, even if it failed a moment ago. */
  ignoreBackoff?: boolean | undefined;
  /** Count what would be sent, and write nothing. */
  dryRun?: boolean | undefined;
  /** Called once at the start, with a function that tells the progress at any later time. */
  watch?: ((progress: () => DrainProgress) => void) | undefined;
}

export async function drain(
  seams: Seams,
  spool: string,
  destination: Destination,
  options: DrainSettings,
): Promise<PassReport> {
  const tally = new Tally(nameRoute(seams, spool, options));
  const pass = new Drain(tally, new Sending(seams, destination, options), options);
  await tally.attempt(() => pass.run());
  return pass.report();
}

/** One batch, from its claim until it is settled. */
interface Turn {
  open: OpenBatch;
  /** The claim's bytes. */
  published: Uint8Array;
  claimed: Claimed;
  /** This pass has had the batch before. */
  isReturn: boolean;
}

class Drain {
  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #options: DrainSettings;
  readonly #feed: Feed;
  /** Each batch gets one try in a pass, apart from the requests that were passed over. */
  readonly #tried = new Set<number>();
  #status: PassReport["status"] | undefined;
  #extras: Partial<PassReport> = {};

  constructor(tally: Tally, sending: Sending, options: DrainSettings) {
    this.#tally = tally;
    this.#sending = sending;
    this.#options = options;
    this.#feed = new Feed(tally, options, (options.maxRecords ?? options.maxSeconds) !== undefined);
    options.watch?.(() => (
      { delivered: tally.delivered, parked: tally.parked, bytesLeft: this.#feed.bytesLeft }
    ));
  }

  async run(): Promise<void> {
    const { route } = this.#tally;
    try {
      if (this.#options.dryRun) {
        this.#extras = await dryRun(this.#tally, this.#sending, this.#feed, this.#options);
        return;
      }
      const opened = await this.#feed.open();
      if (opened === "created") this.#extras.created = route.path;
      if (opened === "absent") {
        this.#tally.report(this.#feed.problems);
        return await sweepStore(route.state);
      }
      const binding = await route.locked(() => this.#begin());
      if (binding) await this.#drain(binding);
    } catch (error) {
      // Deleting takes no room, and may make what the next pass needs.
      if (isDiskFull(error) && route.exists()) {
        await this.#feed.close();
        await this.#tally.attempt(() => deleteFinished(this.#tally, this.#feed, this.#options));
      }
      throw error;
    } finally {
      await this.#feed.close();
      await this.#sending.destination.close?.();
      route.releaseDrainLock();
    }
  }

  report(): PassReport {
    const report = this.#tally.conclude(this.#status);
    const { exitStatus = 0, ...extras } = this.#extras;
    return { ...report, ...extras, exitStatus: report.exitStatus || exitStatus };
  }

  /** Null if another drain is running. */
  async #begin(): Promise<Binding | null> {
    const { route } = this.#tally;
    const { retarget = false, ttlSeconds } = this.#options;
    const binding = await Binding.check(route, this.#sending, retarget);
    if (route.takeDrainLock()) {
      binding.retarget();
      return binding;
    }
    this.#status = "busy";
    const at = { anotherDrainRuns: true, ttlSeconds };
    const claims = route.numbersOf("claim").flatMap((n) => readClaim(route, n, null, at) ?? []);
    this.#tally.report(stuckProblems(claims));
    return null;
  }

  /** The pass of docs/internals.md, one batch a turn. */
  async #drain(binding: Binding): Promise<void> {
    const { route } = this.#tally;
    const feed = this.#feed;
    const backoff = !this.#options.ignoreBackoff && binding.backoffSeconds > 0 && binding.backoff;

    for (;;) {
      const turn = await route.locked(async () => {
        const open = await this.#recover(binding);
        const next = backoff ? null : await this.#resumeOrTakeIn(open);
        await feed.save();
        return next && this.#claim(binding, next);
      });
      if (turn) {
        try {
          const madeWay = await sendBatch(this.#tally, this.#sending, turn.claimed, turn.isReturn);
          if (madeWay) this.#tried.delete(turn.open.number);
          await route.locked(() => this.#settle(turn));
        } finally {
          turn.claimed.marks.close();
        }
      } else if (backoff || !feed.hasMore || !this.#sending.wantsMore) {
        break;
      } else {
        // Others get the lock while a long stretch with no records in it is passed.
        await route.seams.clock.sleep(20);
      }
    }

    if (backoff) {
      this.#status = "waiting";
      this.#extras.exitStatus = backoff.exitStatus;
    } else {
      await this.#conclude(binding);
    }
    if (binding.backoffSeconds > 0) this.#extras.retryInSeconds = Math.ceil(binding.backoffSeconds);
  }

  #recover(binding: Binding): Promise<Recovered[]> {
    const { destination } = this.#sending;
    const reconcile = binding.isSame ? destination.reconcile?.bind(destination) : undefined;
    const { ttlSeconds, atLeastOnce, dropKeys, retarget } = this.#options;
    return recoverRoute(this.#tally, { ttlSeconds, atLeastOnce, dropKeys, retarget, reconcile });
  }

  /** The oldest batch that is free to work on, or else a new one. */
  async #resumeOrTakeIn(open: readonly Recovered[]): Promise<OpenBatch | null> {
    const { policy, pace, wantsMore, isStopped } = this.#sending;
    const free = open.filter(({ isHeld }) => !isHeld);
    const next = free.find(({ number }) =>
      !isStopped && policy.suspects.hasDue(number) || wantsMore && !this.#tried.has(number)
    );
    if (!wantsMore && (free.length > 0 || this.#feed.hasMore)) this.#status = "more";
    return next ?? (wantsMore ? await this.#feed.takeIn(pace.recordsLeft, open) : null);
  }

  #claim(binding: Binding, open: OpenBatch): Turn {
    const { route } = this.#tally;
    const { files, processes, random } = route.seams;
    const { number } = open;
    const batch = open.batch = contentOf(route, open);
    binding.bind();
    const owner = { pid: processes.pid, backing: "lock", drainerId: random.hex(8) } as const;
    const published = publishClaim(route, number, owner);
    const isReturn = this.#tried.has(number);
    this.#tried.add(number);
    const marks = MarksWriter.open(files, open.marks);
    const texts = new LineTexts(batch.lines);
    return { open, published, isReturn, claimed: { route, number, batch, texts, marks } };
  }

  #settle({ open, published, claimed }: Turn): void {
    const isAnotherComing = this.#feed.hasMore && this.#sending.wantsMore;
    settle(this.#tally, open, claimed.marks, isAnotherComing);
    withdrawClaim(claimed.route, open.number, published);
  }

  async #conclude(binding: Binding): Promise<void> {
    const tally = this.#tally;
    const { route } = tally;
    const halt = this.#sending.policy.finish();
    if (halt) this.#status = "waiting";
    // An unknown that was parked has been named already.
    if (halt && (halt.reason !== "unknown" || halt.exitStatus === 75)) {
      tally.report([haltProblem(this.#sending.destination.label, halt)]);
    }
    tally.report(this.#feed.problems);
    if (this.#tried.size > 0) {
      await route.locked(() => {
        removeIfThere(route.seams.files, route.sparePath);
        binding.conclude(halt);
      });
    }
    await this.#feed.close();
    await sweepStore(route.state);
    await deleteFinished(tally, this.#feed, this.#options);
  }
}
