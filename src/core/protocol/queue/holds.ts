/** `--hold-on-park`: the partitions that have a parked record. */
import { keptBytes, ONLY_DISCARDED } from "../../records/record.ts";
import type { PartitionId, Partitioning } from "../../store/batches/partitions.ts";
import { parkedFileNames, parkedPath, parkedRecords, readParked } from "../../store/parked.ts";
import type { Route } from "../../store/route/route.ts";

/** By partition, the key of its first parked record. */
type Keys = Map<PartitionId, string>;

export class Holds {
  readonly #route: Route;
  readonly #partitioning: Partitioning | null;
  #all: Keys = new Map();
  /** By each parked file's name and identity. */
  #byFile = new Map<string, Keys>();

  /** @param partitioning Null if nothing is ever held. */
  constructor(route: Route, partitioning: Partitioning | null) {
    this.#route = route;
    this.#partitioning = partitioning;
  }

  /** Of the record that holds it, as of the last `look`. */
  keyOf(partition: PartitionId): string | undefined {
    return this.#all.size === 0 ? undefined : this.#all.get(partition);
  }

  look(): void {
    const route = this.#route;
    if (!this.#partitioning) return;
    const known = this.#byFile;
    this.#byFile = new Map(
      parkedFileNames(route).map((name) => {
        const { id, size } = route.seams.files.stat(parkedPath(route, name))!;
        const identity = `${name} ${id} ${size}`;
        return [identity, known.get(identity) ?? this.#keysIn(name)];
      }),
    );
    this.#all = new Map([...this.#byFile.values()].reverse().flatMap((keys) => [...keys]));
  }

  /** A line that is not a record is in no partition, and so holds none. */
  #keysIn(name: string): Keys {
    const keys: Keys = new Map();
    const reasons = Object.keys(readParked(this.#route, name).reasons);
    if (reasons.every((reason) => ONLY_DISCARDED.some((bad) => bad === reason))) return keys;
    for (const record of parkedRecords(this.#route, name)) {
      if (record.partial || ONLY_DISCARDED.includes(record.reason)) continue;
      const partition = this.#partitioning!.of(keptBytes(record), record.scope);
      if (!keys.has(partition)) keys.set(partition, record.key);
    }
    return keys;
  }
}
