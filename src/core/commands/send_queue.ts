/**
 * Group commit. The calls of one process that send to one directory take turns, in the order in
 * which they were made, and those that arrive during a sync share the next.
 */
import type { FileAccess } from "../attach/sources.ts";
import { MAX_SENDS_AT_ONCE } from "../base/limits.ts";
import type { Seams } from "../base/seams.ts";
import { checkId, Sender, sendFailure, type SendOptions } from "./send.ts";
import { invalidRecord, SendGroup } from "./send_group.ts";

/** A caller who has just been answered needs a few microtasks to call again, and join the group. */
const GATHER_TICKS = 12;

/** How a group's write went. The first `sender.sent` of its records are durable. */
type Commit = { sender: Sender; failure?: unknown };

interface Turns {
  /** Settles when the last turn that was asked for is over. It never rejects. */
  last: Promise<void>;
  /** That turn, if it is a group which may still be joined. */
  open: { group: SendGroup; commit: Promise<Commit> } | null;
}

export class SendQueue {
  readonly #seams: Seams;
  readonly #byDirectory = new Map<string, Turns>();
  /** Turns hold descriptors, so a send to each of 2,000 scopes runs only a few at once. */
  #running = 0;
  readonly #waiting: (() => void)[] = [];

  constructor(seams: Seams) {
    this.#seams = seams;
  }

  /** Queues one line of text, and gives its key once it is durable. */
  async send(
    spool: string,
    text: string,
    options: SendOptions,
    access?: FileAccess,
  ): Promise<string> {
    const { id, attach, attachField } = options;
    if (id !== undefined) checkId(id);
    // One with files is a group of its own, so that a missing file fails no other.
    const isAlone = Boolean(attach?.length) || attachField !== undefined;
    const place = placeOf(spool, options);
    let open = isAlone ? null : this.#byDirectory.get(place)?.open;
    if (open?.group.isFull) open = null;
    const group = open?.group ?? new SendGroup();
    const index = group.count;
    if (!group.add(text, id)) throw sendFailure(await invalidRecord(text, "The record"), 0);
    if (!open) {
      const shared = { ...options, id: undefined, attach: attach && [...attach] };
      const commit = this.turn(spool, shared, () => this.#commit(spool, shared, group, access));
      open = { group, commit };
      if (!isAlone) this.#byDirectory.get(place)!.open = open;
    }
    const { sender, failure } = await open.commit;
    if (index >= sender.sent) throw sendFailure(failure, 0);
    return sender.keyOf(index, id);
  }

  /** Runs `work` after all that was asked for earlier, and before all that is asked for later. */
  turn<T>(spool: string, options: SendOptions, work: () => Promise<T>): Promise<T> {
    const place = placeOf(spool, options);
    const result = this.#run(this.#byDirectory.get(place)?.last, work);
    const forget = (): void => {
      if (this.#byDirectory.get(place)?.last === last) this.#byDirectory.delete(place);
    };
    const last = result.then(forget, forget);
    this.#byDirectory.set(place, { last, open: null });
    return result;
  }

  async #run<T>(earlier: Promise<void> | undefined, work: () => Promise<T>): Promise<T> {
    await earlier;
    if (this.#running < MAX_SENDS_AT_ONCE) this.#running++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }

  async #commit(
    spool: string,
    options: SendOptions,
    group: SendGroup,
    access: FileAccess | undefined,
  ): Promise<Commit> {
    for (let tick = 0; tick < GATHER_TICKS; tick++) await undefined;
    const turns = this.#byDirectory.get(placeOf(spool, options))!;
    if (turns.open?.group === group) turns.open = null;
    // Made afresh, so that a scope that has been removed is refused.
    const sender = new Sender(this.#seams, spool, options, access);
    try {
      await sender.append(group.lines(), group.ids);
      return { sender };
    } catch (failure) {
      return { sender, failure };
    }
  }
}

function placeOf(spool: string, { state = "", scope = "" }: SendOptions): string {
  return state === "" && scope === "" ? spool : `${spool}\0${state}\0${scope}`;
}
