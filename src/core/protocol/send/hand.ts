/** The batches that a pass has claimed and not yet settled. */
import { removeTree } from "../../base/io.ts";
import { DEFAULT_READ_LIMITS, MAX_BATCHES_IN_HAND } from "../../base/limits.ts";
import { LinesBuffer } from "../../base/lines_buffer.ts";
import { Turn } from "../../delivery/turn.ts";
import { contentOf, type OpenBatch } from "../../store/batches/open_batches.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { claimBatch, withdrawClaim } from "../claim.ts";
import type { Recovered } from "../recover.ts";
import { settle } from "../settle.ts";
import type { Tally } from "../tally.ts";

interface Held {
  open: OpenBatch;
  /** The claim's bytes. */
  published: Uint8Array;
  /** Its lines are in this, if it has just been read from the spool. */
  buffer: LinesBuffer | null;
}

export class Hand {
  /** By batch. */
  readonly turns = new Map<number, Turn>();

  readonly #tally: Tally;
  readonly #held = new Map<number, Held>();
  /** Buffers that are used again, since the collector lets many large ones pile up. */
  readonly #spares: LinesBuffer[] = [];

  constructor(tally: Tally) {
    this.#tally = tally;
  }

  get hasRoom(): boolean {
    let bytes = 0;
    for (const { batch } of this.turns.values()) bytes += batch.lines.body.length;
    return bytes < DEFAULT_READ_LIMITS.maxReadBytes && this.turns.size < MAX_BATCHES_IN_HAND;
  }

  /** For the next read. A batch that is claimed from that read keeps it until it is settled. */
  get spare(): LinesBuffer {
    if (this.#spares.length === 0) this.#spares.push(new LinesBuffer());
    return this.#spares[0]!;
  }

  /** What recovery is to take as it is, since its marks are ahead of those on disk. */
  get batches(): OpenBatch[] {
    return [...this.#held.values()].map(({ open }) => open);
  }

  claim(route: LockedRoute, open: Recovered): Turn {
    const { processes, random } = route.seams;
    const batch = contentOf(route, open);
    const owner = { pid: processes.pid, backing: "lock", drainerId: random.hex(8) } as const;
    const { published, marks } = claimBatch(route, open, owner);
    const buffer = open.isFresh ? this.#spares.shift()! : null;
    if (buffer) batch.lines = buffer.hold(batch.lines);
    const turn = new Turn(route, open.number, batch, marks);
    this.turns.set(open.number, turn);
    this.#held.set(open.number, { open: { ...open, batch }, published, buffer });
    return turn;
  }

  /** @param keepsSpare As `settle` takes it. */
  settle(route: LockedRoute, turn: Turn, keepsSpare: boolean): void {
    const { number, marks, hasScratch } = turn;
    const { open, published, buffer } = this.#held.get(number)!;
    if (hasScratch) removeTree(route.seams.files, `${route.directory("files")}/${number}`);
    settle(route, this.#tally, open, marks, keepsSpare);
    withdrawClaim(route, number, published);
    this.turns.delete(number);
    this.#held.delete(number);
    if (buffer) this.#spares.push(buffer);
    marks.close();
  }

  /** After a failure. The next pass recovers what is left. */
  close(): void {
    for (const { marks } of this.turns.values()) marks.close();
    this.turns.clear();
  }
}
