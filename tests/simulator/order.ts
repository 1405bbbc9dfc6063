/** Partitions, and the order that is promised within each. */
import { demand, numberOf } from "./oracle.ts";

export class Order {
  /** By record: its partition, and the records of it that were written before it began. */
  #written = new Map();
  /** By stream: its records whose writing has ended. The log and `send`'s files are not in one. */
  #streams = new Map();
  /** By route and record: whether it has arrived, and the records that it shared a request with. */
  #seen = new Map();
  #world;

  constructor(world) {
    const { random } = world;
    this.#world = world;
    this.count = random.pick([2, 3, 6, 30]);
    this.holdOnPark = random.chance(0.5);
    /** It fails for as long as there are faults, so that what it leaves is gathered. */
    this.dead = random.chance(0.4) ? 1 : null;
  }

  options() {
    return { partitionField: "p", holdOnPark: this.holdOnPark };
  }

  /** The end of a record's JSON. Some have no field. */
  field(n) {
    const p = n * 7 % 31 % this.count;
    return p === 0 ? "" : `,"p":${p}`;
  }

  /** Gives a function to call once the record is sure to be in its file. */
  beginWriting(n, stream) {
    const name = stream + this.field(n);
    const earlier = this.#streams.get(name) ?? [];
    this.#streams.set(name, earlier);
    this.#written.set(n, [...earlier]);
    return () => earlier.push(n);
  }

  /** Call for each request. `inFlight` is its drain's. */
  checkRequest({ partition, scope }, lines, inFlight) {
    for (const line of lines) {
      demand(
        partition === (JSON.parse(line).p?.toString() ?? null),
        `Mixed: ${line} went in ${partition}`,
      );
    }
    const name = `${scope}:${partition}`;
    demand(!inFlight.has(name), `Out of order: two requests of ${name} at once`);
    inFlight.add(name);
    return () => inFlight.delete(name);
  }

  /** Call after a request or a lease, some of whose records may have arrived. */
  checkArrivals(route, lines) {
    const world = this.#world;
    const oracle = world.oracles[route];
    const numbers = lines.map(numberOf);
    const seen = (n) => {
      const name = `${route} ${n}`;
      return this.#seen.get(name) ?? this.#seen.set(name, { mates: new Set() }).get(name);
    };
    for (const [i, n] of numbers.entries()) {
      const overtaken = numbers.slice(i).find((later) => this.#written.get(n).includes(later));
      const isRetry = numbers.some((each) =>
        oracle.permits.has(each) || world.producers.repeated.has(each)
      );
      demand(!overtaken || isRetry, `Out of order: ${n} is before ${overtaken} in a request`);
      seen(n).firstTriedAfterCuts ??= world.counts.powerCuts;
      for (const mate of numbers) seen(n).mates.add(mate);
    }
    for (const n of numbers) {
      if (seen(n).hasArrived || !oracle.arrivals.has(n)) continue;
      seen(n).hasArrived = true;
      // Without a hold a parked record is overtaken, and a power cut may undo its parking.
      // A producer may write a discarded record again.
      const wasParked = oracle.permits.has(n) ||
        seen(n).firstTriedAfterCuts < world.counts.powerCuts;
      const mayBeLate = wasParked && !this.holdOnPark ||
        world.producers.repeated.has(n) && [...oracle.discards.values()].includes(n);
      if (mayBeLate) continue;
      for (const [later, earlier] of this.#written) {
        if (!earlier.includes(n) || !seen(later).hasArrived) continue;
        // A destination may take a part of a request, and a person may retry 2 before 1.
        const isExcused = seen(n).mates.has(later) ||
          oracle.permits.has(later) && oracle.permits.has(n);
        demand(isExcused, `Out of order: ${n} arrived after ${later}`);
      }
      world.counts.inOrder++;
    }
  }
}
