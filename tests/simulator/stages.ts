/** `--where` and `--add` that change from pass to pass, and what must hold all the same. */
import { decode } from "../../src/core/base/text.ts";
import { demand, numberOf } from "./oracle.ts";

/** Every pass skips this record. */
const NEVER_SENT = 7;

/** Further conditions, each with the records that it skips. */
const CONDITIONS = [
  ["n>=0", () => false],
  ["n!=3", (n) => n === 3],
  ["n~[^05]$", (n) => n % 5 === 0],
];

export class Stages {
  #world;
  /** The conditions that some pass has had. */
  #used = new Set();
  /** The first bytes that were sent, by route and key. */
  #sent = new Map();

  constructor(world) {
    this.#world = world;
  }

  /** For one pass. */
  options() {
    const { random, mutant } = this.#world;
    const condition = random.pick(CONDITIONS);
    this.#used.add(condition);
    const more = random.pick([[], ["addedTime={time}"], ["addedFile={file}", "addedTime={time}"]]);
    return {
      where: [`n!=${NEVER_SENT}`, condition[0]],
      add: ["addedKey={key}", `addedPass=${random.int(1000)}`, ...more],
      retarget: true,
      ...mutant.stageOptions,
    };
  }

  /** Call for each attempt, whether or not it arrives. */
  checkSent(route, key, sent) {
    const world = this.#world;
    const line = world.mutant.sent?.(sent, world) ?? sent;
    demand(numberOf(line) !== NEVER_SENT, `Leaked: ${line}`);
    demand(JSON.parse(line).addedKey === key, `Another key: ${line} went as ${key}`);
    const name = `${route} ${key}`;
    const first = this.#sent.get(name);
    // The id of a discarded record may be used again.
    if (first && !world.oracles[route].discards.has(key)) {
      demand(line === first, `Other bytes: ${key} was ${first}, and then ${line}`);
      world.counts.sameBytes++;
    }
    this.#sent.set(name, line);
  }

  /** The records, less those that are nowhere and that a pass had cause to skip. */
  owed(route, records, placed) {
    const world = this.#world;
    const maySkip = (n) => n === NEVER_SENT || [...this.#used].some(([, skips]) => skips(n));
    const owed = new Set([...records].filter((n) => placed.has(n) || !maySkip(n)));
    const cursor = world.machine.disk.find(`${world.pathOf(route)}/cursor.json`);
    const { skipped = 0 } = cursor ? JSON.parse(decode(cursor.data)) : {};
    demand(records.size - owed.size <= skipped, `Lost: only ${skipped} were counted as skipped`);
    world.counts.skipped += skipped;
    return owed;
  }
}
