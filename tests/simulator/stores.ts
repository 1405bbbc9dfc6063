/** Destinations that drop repeats by themselves, and what they may demand of spoolbox. */
import { demand, numberOf } from "./oracle.ts";

export class Store {
  /** The name that each record is stored under, and the lines under each name. */
  #names = new Map();
  #objects = new Map();
  /** By record: the last answer, and how many mishaps there had been by then. */
  #answers = new Map();
  #doubted = new Set();
  #world;
  #oracle;

  constructor(world, oracle) {
    this.#world = world;
    this.#oracle = oracle;
  }

  /** Someone else's record is under its key. */
  isTaken(n) {
    return this.#world.knows === "records" && !this.#world.idField && n % 13 === 7;
  }

  /** As OpenSearch does: a key that is there is ours if an earlier attempt may have arrived. */
  takeRecord({ attempt }, key, line, kind, arrives) {
    const n = numberOf(line);
    const last = this.#answers.get(n);
    // An answer may be lost with its process, and a whole window with the machine.
    const isExcused = this.#world.mishaps > (last?.mishaps ?? 0);
    demand(last?.kind !== "delivered" || isExcused, `Repeated: record ${n} had been delivered`);
    demand(
      attempt === 1 || isExcused || this.#doubted.has(n),
      `Falsely delivered: record ${n} has gained a doubt, so a conflict would pass for a repeat`,
    );
    if (attempt > 1 || kind === "unknown") this.#doubted.add(n);
    const isThere = this.#objects.has(key);
    demand(!isThere || attempt > 1, `A false conflict: record ${n} has lost its doubt`);
    const isConflict = this.isTaken(n) && attempt === 1;
    if (arrives && !isThere && !isConflict) this.#put(key, [line]);
    const answer = kind === "delivered" && isConflict ? "conflict" : kind;
    this.#answers.set(n, { kind: answer, mishaps: this.#world.mishaps });
    return answer;
  }

  /** As S3 does: an object replaces any other of its name. */
  takeRequest({ writtenAt, batch, from }, lines) {
    const name = `${writtenAt}/${batch}-${from}+${lines.length}`;
    const old = this.#objects.get(name) ?? lines;
    demand(
      String(old.map(numberOf)) === String(lines.map(numberOf)),
      `Lost: ${name} was overwritten with other records`,
    );
    // A person may retry what `--drop-key` has changed.
    const isPermitted = this.#oracle.permits.has(numberOf(lines[0]));
    demand(String(old) === String(lines) || isPermitted, `Repeated: ${name} has other bytes`);
    this.#put(name, lines);
  }

  #put(name, lines) {
    const oracle = this.#oracle;
    for (const line of lines) {
      const n = numberOf(line);
      const before = this.#names.get(n) ?? name;
      // A producer may write a discarded record's id again.
      const isNew = this.#world.idField && [...oracle.discards.values()].includes(n);
      demand(before === name || isNew, `Repeated: record ${n} is stored as ${before} and ${name}`);
      this.#names.set(n, name);
      oracle.arrivals.set(n, { key: name, line });
    }
    this.#objects.set(name, lines);
    oracle.mustBeBound = true;
  }
}
