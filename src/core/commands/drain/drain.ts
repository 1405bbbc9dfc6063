/** One bounded pass: recover, take in, claim, send, settle, and round again. */
import { sweepStore } from "../../attach/bundle_store.ts";
import type { Destination } from "../../base/destination.ts";
import { isDiskFull } from "../../base/errors.ts";
import { removeIfThere } from "../../base/io.ts";
import type { Seams } from "../../base/seams.ts";
import { Binding, haltProblem } from "../../delivery/binding.ts";
import type { SendingOptions } from "../../delivery/options.ts";
import { Sending } from "../../delivery/sending.ts";
import { spoolPath } from "../../files/spool.ts";
import { deleteFinished, type Deleting } from "../../protocol/housekeeping.ts";
import { askingIfRefused, askToRead } from "../../protocol/reading.ts";
import { type Recovered, recoverRoute, type Resting } from "../../protocol/recover.ts";
import { Feed, type ReadingOptions } from "../../protocol/take_in.ts";
import { type PassReport, Tally } from "../../protocol/tally.ts";
import { readClaim, stuckProblems } from "../../store/batches/claims.ts";
import { nameRoute, type RouteOptions } from "../../store/open.ts";
import type { Backoff, LockedRoute, Route } from "../../store/route/route.ts";
import { blockedOf, isNews } from "./blocked.ts";
import { Dispatch } from "./dispatch.ts";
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
      await route.locked(async (locked) => {
        await pass.recover(locked);
        const batch = await pass.takeIn(locked);
        if (batch) pass.claim(locked, batch);
      });
      do {
        await pass.send();
        await pass.settle();
      } while (pass.hasEnoughInHand);
    } while (await pass.goesOn());
  });
}

/** What each step does, and what they share. */
class Pass {
  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #options: DrainSettings;
  readonly #feed: Feed;
  readonly #resting: Resting = new Map();
  /** These two are set before the first step. */
  #binding!: Binding;
  #dispatch!: Dispatch;
  /** If the pass began during one. It then recovers, and sends nothing. */
  #backoff: Backoff | null = null;
  #hasClaimed = false;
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
        await this.#dispatch?.lanes.abandon(error);
        // Deleting takes no room, and may make what the next pass needs.
        if (isDiskFull(error) && tally.route.exists()) {
          await this.#feed.close();
          await tally.attempt(() => deleteFinished(tally, this.#feed, this.#options));
        }
        throw error;
      } finally {
        this.#dispatch?.hand.close();
        await this.#feed.close();
        await this.#sending.destination.close?.();
        tally.route.releaseDrainLock();
      }
    });
    const report = tally.conclude(this.#status);
    const { exitStatus = 0, ...extras } = this.#extras;
    return {
      ...report,
      ...extras,
      exitStatus: exitStatus === 1 ? 1 : report.exitStatus || exitStatus,
    };
  }

  async recover(route: LockedRoute): Promise<void> {
    const { destination } = this.#sending;
    const reconcile = this.#binding.isSame ? destination.reconcile?.bind(destination) : undefined;
    const known = { inHand: this.#dispatch.hand.batches, resting: this.#resting };
    this.#dispatch.open = await recoverRoute(route, this.#tally, {
      ...this.#options,
      reconcile,
      ...known,
    });
  }

  async takeIn(route: LockedRoute): Promise<Recovered | null> {
    const next = this.#backoff ? null : await this.#dispatch.next(route);
    await this.#feed.save(route);
    return next;
  }

  claim(route: LockedRoute, open: Recovered): void {
    this.#binding.bind(route);
    this.#tally.destination = this.#sending.destination.label;
    this.#hasClaimed = true;
    this.#dispatch.begin(this.#dispatch.hand.claim(route, open));
  }

  send(): Promise<void> {
    return this.#dispatch.send();
  }

  async settle(): Promise<void> {
    const ended = this.#dispatch.takeEnded();
    if (ended.length === 0) return;
    await this.#tally.route.locked((locked) => this.#dispatch.settle(locked, ended));
  }

  get hasEnoughInHand(): boolean {
    return this.#dispatch.hasEnough;
  }

  /** Ends a turn, and says whether there may be work for another. */
  async goesOn(): Promise<boolean> {
    if (this.#backoff || this.#dispatch.isThrough) return false;
    // Others get the lock while a long stretch with nothing to send in it is passed.
    if (this.#dispatch.hasReadInVain) await this.#sending.seams.clock.sleep(20);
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
        this.#dispatch = new Dispatch(
          this.#tally,
          this.#sending,
          this.#feed,
          this.#options,
          binding.backoff,
        );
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
    const { partitions, queue, open, isCutShort } = this.#dispatch;
    const { label } = this.#sending.destination;
    const spool = spoolPath(route.state.spool);
    for (const partition of [...partitions.live]) partitions.retire(partition);
    if (isCutShort || partitions.isOutOfTime) this.#status = "more";
    const waiting = new Set(
      open.flatMap((batch) =>
        batch.isHeld ? [] : queue.waitingRuns(batch).map((run) => run.partition)
      ),
    );
    const halt = this.#sending.policy.finish();
    if (halt) {
      this.#status = "waiting";
      const found = haltProblem(label, halt);
      const message = `Sending from ${spool}: ${found.message}`;
      if (isNews(halt)) tally.report([{ ...found, message }]);
    } else {
      const { problems, exitStatus, seconds } = blockedOf(this.#dispatch, waiting, spool, label);
      tally.report(problems);
      if (exitStatus !== 0) {
        this.#status ??= "waiting";
        Object.assign(this.#extras, { exitStatus, retryInSeconds: Math.ceil(seconds) });
      }
    }
    tally.report(this.#feed.problems);
    if (this.#hasClaimed) {
      await route.locked((locked) => {
        removeIfThere(route.seams.files, route.sparePath);
        this.#binding.conclude(locked, halt);
        partitions.save(locked, waiting);
      });
    }
    await this.#feed.close();
    await sweepStore(route.state);
    await deleteFinished(tally, this.#feed, this.#options);
  }
}
