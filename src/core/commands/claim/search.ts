/** Finds the first records that an agent may have: none with an earlier one waiting or lent out. */
import { PARKED_NAMED_PER_PASS } from "../../base/limits.ts";
import { scopeOfFile } from "../../files/names.ts";
import { unreadBytes } from "../../identity/cursor.ts";
import { gather } from "../../protocol/queue/gather.ts";
import { type Front, Queue } from "../../protocol/queue/queue.ts";
import type { Recovered } from "../../protocol/recover.ts";
import type { Feed } from "../../protocol/take_in.ts";
import type { Tally } from "../../protocol/tally.ts";
import { type PartitionId, partsOf } from "../../store/batches/partitions.ts";
import { AGENT, readRests, type Rest, secondsLeft } from "../../store/route/rests.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { heldProblem } from "../drain/blocked.ts";
import type { ClaimSettings } from "./claim.ts";

export class Search {
  readonly queue: Queue;
  /** The partitions whose first record does not fit the lease, with its key. */
  readonly tooLarge = new Map<PartitionId, string>();
  /** False once there is nowhere left to look. */
  goesOn = true;

  readonly #tally: Tally;
  readonly #feed: Feed;
  readonly #options: ClaimSettings;
  #rests = new Map<PartitionId, Rest>();

  constructor(tally: Tally, feed: Feed, options: ClaimSettings) {
    this.queue = new Queue(tally.route, options);
    this.#tally = tally;
    this.#feed = feed;
    this.#options = options;
  }

  /** From the open batches or, failing that, from one more read. */
  async next(route: LockedRoute, recovered: Recovered[]): Promise<Front | null> {
    const feed = this.#feed;
    const behind = new Set<PartitionId>();
    this.#rests = readRests(route);
    let front = this.#first(recovered, behind);
    const open = gather(route, this.#tally, this.queue, recovered, front?.open ?? null);
    if (front) return front;
    await feed.look(route.readProgress());
    this.goesOn = feed.hasMore && this.#mayBeUnread(behind);
    const taken = this.goesOn && await feed.takeIn(route, this.#options.maxRecords ?? 1, open);
    if (taken) front = this.#first([...open, { ...taken, isHeld: false }]);
    if (taken && !front) feed.readFurther();
    if (!this.goesOn) this.#reportHeld(behind);
    this.goesOn &&= taken !== null || feed.hasMore;
    return front;
  }

  /** Otherwise a spool whose records are all held would look like an empty one. */
  #reportHeld(waiting: ReadonlySet<PartitionId>): void {
    const { route } = this.#tally;
    const held = [...waiting].filter((id) => this.#isWanted(id) && this.queue.holds.keyOf(id));
    this.#tally.report(
      held.slice(0, PARKED_NAMED_PER_PASS).map((id) =>
        heldProblem(route.path, id, this.queue.holds.keyOf(id)!)
      ),
    );
  }

  #first(open: readonly Recovered[], behind?: Set<PartitionId>): Front | null {
    const { queue } = this;
    queue.holds.look();
    const heldUpBy = (held: Recovered): PartitionId[] => [
      ...queue.heldUpBy(held),
      ...queue.waitingRuns(held).map(({ partition }) => partition),
    ];
    for (const front of queue.fronts(open, { heldUpBy }, behind)) {
      const runs = front.runs.filter(({ partition }) => this.#isWanted(partition));
      if (runs.length > 0) return { ...front, runs };
    }
    return null;
  }

  #isWanted(id: PartitionId): boolean {
    const { scope = partsOf(id).scope } = this.#options;
    const backoff = this.#rests.get(id)?.backoff;
    const nowSeconds = this.#tally.route.seams.clock.nowMs() / 1000;
    const isResting = backoff?.destination === AGENT && secondsLeft(backoff, nowSeconds) > 0;
    return partsOf(id).scope === scope && !isResting && !this.tooLarge.has(id);
  }

  /** With no field, a file's name says which partition its records are in. */
  #mayBeUnread(behind: ReadonlySet<PartitionId>): boolean {
    const { ordering } = this.queue;
    return this.#feed.tracked.some(({ file, entry }) => {
      if (unreadBytes(entry) === 0) return false;
      const scope = scopeOfFile(file.name);
      const id = `${scope ?? ""}:`;
      return ordering.partitionField === undefined
        ? this.#isWanted(id) && !behind.has(id)
        : scope === (this.#options.scope ?? scope);
    });
  }
}
