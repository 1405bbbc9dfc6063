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
import { spoolPath } from "../../files/spool.ts";
import { claimBatch, withdrawClaim } from "../../protocol/claim.ts";
import { deleteFinished, type Deleting } from "../../protocol/housekeeping.ts";
import { askingIfRefused, askToRead } from "../../protocol/reading.ts";
import { type Recovered, recoverRoute } from "../../protocol/recover.ts";
import { sendBatch } from "../../protocol/send_batch.ts";
import { settle } from "../../protocol/settle.ts";
import { Feed, type ReadingOptions } from "../../protocol/take_in.ts";
import { type PassReport, Tally } from "../../protocol/tally.ts";
import { readClaim, stuckProblems } from "../../store/batches/claims.ts";
import type { MarksWriter } from "../../store/batches/marks_file.ts";
import { contentOf, type OpenBatch } from "../../store/batches/open_batches.ts";
import { nameRoute, type RouteOptions } from "../../store/open.ts";
import type { Backoff, LockedRoute, Route } from "../../store/route/route.ts";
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
  const route = nameRoute(seams, spool, options);
  const run = (): Promise<PassReport> => drainRoute(route, destination, options);
  return await (options.dryRun ? run() : askingIfRefused(route, options.include, run));
}

/** "A pass" in docs/internals.md, one batch a turn. */
async function drainRoute(
  route: Route,
  destination: Destination,
  options: DrainSettings,
): Promise<PassReport> {
  const pass = new Pass(route, new Sending(route.seams, destination, options), options);
  return await pass.run(async () => {
    do {
      const turn = await route.locked(async (locked) => {
        const open = await pass.recover(locked);
        const batch = await pass.takeIn(locked, open);
        return batch && pass.claim(locked, batch);
      });
      if (!turn) continue;
      await pass.send(turn);
      await route.locked((locked) => pass.settle(locked, turn));
    } while (await pass.goesOn());
  });
}

/** One batch, from its claim until it is settled. */
interface Turn extends Claimed {
  open: OpenBatch;
  /** The claim's bytes. */
  published: Uint8Array;
}

/** What each step does, and what they share. */
class Pass {
  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #options: DrainSettings;
  readonly #feed: Feed;
  /** Each batch gets one try in a pass, apart from the requests that were passed over. */
  readonly #tried = new Set<number>();
  /** Set before the first step. */
  #binding!: Binding;
  /** If the pass began during one. It then recovers, and sends nothing. */
  #backoff: Backoff | null = null;
  /** The marks of the present turn. */
  #marks: MarksWriter | null = null;
  #status: PassReport["status"] | undefined;
  #extras: Partial<PassReport> = {};

  constructor(route: Route, sending: Sending, options: DrainSettings) {
    const tally = this.#tally = new Tally(route);
    this.#sending = sending;
    this.#options = options;
    this.#feed = new Feed(tally, options, (options.maxRecords ?? options.maxSeconds) !== undefined);
    options.watch?.(() => (
      { delivered: tally.delivered, parked: tally.parked, bytesLeft: this.#feed.bytesLeft }
    ));
  }

  /** Takes the drain lock, runs the turns, and clears up whatever happens. */
  async run(turns: () => Promise<void>): Promise<PassReport> {
    const tally = this.#tally;
    await tally.attempt(async () => {
      try {
        if (this.#options.dryRun) {
          this.#extras = await dryRun(tally, this.#sending, this.#feed, this.#options.retarget);
        } else if (await this.#begin()) {
          await turns();
          await this.#end();
        }
      } catch (error) {
        // Deleting takes no room, and may make what the next pass needs.
        if (isDiskFull(error) && tally.route.exists()) {
          await this.#feed.close();
          await tally.attempt(() => deleteFinished(tally, this.#feed, this.#options));
        }
        throw error;
      } finally {
        this.#marks?.close();
        await this.#feed.close();
        await this.#sending.destination.close?.();
        tally.route.releaseDrainLock();
      }
    });
    const report = tally.conclude(this.#status);
    const { exitStatus = 0, ...extras } = this.#extras;
    return { ...report, ...extras, exitStatus: report.exitStatus || exitStatus };
  }

  recover(route: LockedRoute): Promise<Recovered[]> {
    const { destination } = this.#sending;
    const reconcile = this.#binding.isSame ? destination.reconcile?.bind(destination) : undefined;
    return recoverRoute(route, this.#tally, { ...this.#options, reconcile });
  }

  /** The oldest batch that is free to work on, or else a new one. */
  async takeIn(route: LockedRoute, open: readonly Recovered[]): Promise<OpenBatch | null> {
    const { policy, pace, wantsMore, isStopped } = this.#sending;
    const feed = this.#feed;
    let next: OpenBatch | null = null;
    if (!this.#backoff) {
      const free = open.filter(({ isHeld }) => !isHeld);
      if (!wantsMore && (free.length > 0 || feed.hasMore)) this.#status = "more";
      next = free.find(({ number }) =>
        !isStopped && policy.suspects.hasDue(number) || wantsMore && !this.#tried.has(number)
      ) ?? (wantsMore ? await feed.takeIn(route, pace.recordsLeft, open) : null);
    }
    await feed.save(route);
    return next;
  }

  claim(route: LockedRoute, open: OpenBatch): Turn {
    const { processes, random } = route.seams;
    const batch = open.batch = contentOf(route, open);
    this.#binding.bind(route);
    this.#tally.destination = this.#sending.destination.label;
    const owner = { pid: processes.pid, backing: "lock", drainerId: random.hex(8) } as const;
    const { published, marks } = claimBatch(route, open, owner);
    this.#marks = marks;
    const texts = new LineTexts(batch.lines);
    return { open, published, route, number: open.number, batch, texts, marks };
  }

  async send(turn: Turn): Promise<void> {
    const isReturn = this.#tried.has(turn.number);
    this.#tried.add(turn.number);
    const madeWay = await sendBatch(this.#tally, this.#sending, turn, isReturn);
    if (madeWay) this.#tried.delete(turn.number);
  }

  settle(route: LockedRoute, { open, published, marks }: Turn): void {
    const isAnotherComing = this.#feed.hasMore && this.#sending.wantsMore;
    settle(route, this.#tally, open, marks, isAnotherComing);
    withdrawClaim(route, open.number, published);
  }

  /** Ends a turn, and says whether there may be work for another. */
  async goesOn(): Promise<boolean> {
    const marks = this.#marks;
    this.#marks = null;
    marks?.close();
    if (marks) return true;
    if (this.#backoff || !this.#feed.hasMore || !this.#sending.wantsMore) return false;
    // Others get the lock while a long stretch with no records in it is passed.
    await this.#sending.seams.clock.sleep(20);
    return true;
  }

  /** False if there is nothing to make a route for, or another drain is running. */
  async #begin(): Promise<boolean> {
    const { route } = this.#tally;
    const { retarget = false, ttlSeconds, ignoreBackoff, include } = this.#options;
    const opened = await this.#feed.open();
    if (opened === "created") this.#extras.created = route.path;
    if (opened === "absent") {
      this.#tally.report(this.#feed.problems);
      await sweepStore(route.state);
      return false;
    }
    return await route.locked(async (route) => {
      const binding = this.#binding = await Binding.check(route, this.#sending, retarget);
      this.#feed.checkReading();
      if (route.takeDrainLock()) {
        binding.retarget(route);
        if (binding.isSame) this.#tally.destination = this.#sending.destination.label;
        if (!ignoreBackoff && binding.backoffSeconds > 0) this.#backoff = binding.backoff;
        return true;
      }
      // A pass that finds another running still shows what the route is to read.
      askToRead(route, include);
      this.#status = "busy";
      const at = { anotherDrainRuns: true, ttlSeconds };
      const claims = route.numbersOf("claim").flatMap((n) => readClaim(route, n, null, at) ?? []);
      this.#tally.report(stuckProblems(claims));
      return false;
    });
  }

  async #end(): Promise<void> {
    if (this.#backoff) {
      this.#status = "waiting";
      this.#extras.exitStatus = this.#backoff.exitStatus;
    } else {
      await this.#conclude();
    }
    const { backoffSeconds } = this.#binding;
    if (backoffSeconds > 0) this.#extras.retryInSeconds = Math.ceil(backoffSeconds);
  }

  async #conclude(): Promise<void> {
    const tally = this.#tally;
    const { route } = tally;
    const halt = this.#sending.policy.finish();
    if (halt) this.#status = "waiting";
    // An unknown that was parked has been named already.
    if (halt && (halt.reason !== "unknown" || halt.exitStatus === 75)) {
      const found = haltProblem(this.#sending.destination.label, halt);
      const message = `Sending from ${spoolPath(route.state.spool)}: ${found.message}`;
      tally.report([{ ...found, message }]);
    }
    tally.report(this.#feed.problems);
    if (this.#tried.size > 0) {
      await route.locked((locked) => {
        removeIfThere(route.seams.files, route.sparePath);
        this.#binding.conclude(locked, halt);
      });
    }
    await this.#feed.close();
    await sweepStore(route.state);
    await deleteFinished(tally, this.#feed, this.#options);
  }
}
