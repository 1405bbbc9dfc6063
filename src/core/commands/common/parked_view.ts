/** The parked records as they will stand once every export that is owed has been made. */
import type { ParkReason, Problem } from "../../base/problems.ts";
import { toBeParked } from "../../protocol/settle.ts";
import type { Batch } from "../../store/batches/batch.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import {
  compareParkedNames,
  type Parked,
  parkedFileName,
  parkedFileNames,
  parkedRecords,
  readParked,
} from "../../store/parked.ts";
import type { Route } from "../../store/route/route.ts";
import { noting } from "./examine.ts";

export interface Located extends Parked {
  /** The name of its parked file. */
  parkedFile: string;
  /** Of its line there, once it has been exported. */
  lineOffset?: number;
}

export class ParkedView {
  readonly #route: Route;
  readonly #scope: string | undefined;
  readonly #unexported = new Map<string, Parked[]>();
  readonly #replaced = new Map<string, Set<number>>();

  /** @param scope Shows only that scope's records. */
  constructor(route: Route, scope: string | undefined) {
    this.#route = route;
    this.#scope = scope;
  }

  addOpenBatch(number: number, batch: Batch, ledger: Ledger): void {
    const parked = toBeParked(this.#route, batch, ledger);
    if (parked.length > 0) this.#unexported.set(parkedFileName(number, ledger.exports), parked);
    for (const { file, entries } of ledger.exports === 0 ? batch.replaces : []) {
      this.#replaced.set(file, new Set([...this.#replaced.get(file) ?? [], ...entries]));
    }
  }

  countByReason(damage: Problem[]): Partial<Record<ParkReason, number>> {
    const counts: Partial<Record<ParkReason, number>> = {};
    const add = (reason: ParkReason, count: number): void => {
      counts[reason] = (counts[reason] ?? 0) + count;
    };
    for (const name of this.#names()) {
      noting(damage, () => {
        if (this.#scope !== undefined || this.#unexported.has(name) || this.#replaced.has(name)) {
          for (const { reason } of this.#recordsOf(name, 0)) add(reason, 1);
        } else {
          const { reasons } = readParked(this.#route, name);
          for (const [reason, count] of Object.entries(reasons)) add(reason as ParkReason, count);
        }
      });
    }
    return counts;
  }

  /** Oldest first, from the given entry of the given file on. */
  *records(from?: { parkedFile: string; entry: number }): Generator<Located> {
    for (const name of this.#names()) {
      const order = from ? compareParkedNames(name, from.parkedFile) : 1;
      if (order >= 0) yield* this.#recordsOf(name, order === 0 ? from!.entry : 0);
    }
  }

  #names(): string[] {
    const names = new Set([...parkedFileNames(this.#route), ...this.#unexported.keys()]);
    return [...names].sort(compareParkedNames);
  }

  *#recordsOf(parkedFile: string, first: number): Generator<Located> {
    const records = this.#unexported.get(parkedFile)?.slice(first) ??
      parkedRecords(this.#route, parkedFile, first);
    const replaced = this.#replaced.get(parkedFile);
    for (const record of records) {
      const isShown = this.#scope === undefined || record.scope === this.#scope;
      if (isShown && !replaced?.has(record.entry)) yield Object.assign(record, { parkedFile });
    }
  }
}
