/** The parked records as they will stand once every export that is owed has been made. */
import { unless } from "../../base/errors.ts";
import type { ParkReason, Problem } from "../../base/problems.ts";
import { toBeParked } from "../../protocol/settle.ts";
import type { Batch } from "../../store/batches/batch.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import { Causes } from "../../store/causes.ts";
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

  count(damage: Problem[]): { byReason: Partial<Record<ParkReason, number>>; causes: Causes } {
    const byReason: Partial<Record<ParkReason, number>> = {};
    const causes = new Causes();
    const add = (reason: ParkReason, count: number): void => {
      byReason[reason] = (byReason[reason] ?? 0) + count;
    };
    for (const name of this.#names()) {
      noting(damage, () => {
        const isAsStored = this.#scope === undefined && !this.#unexported.has(name) &&
          !this.#replaced.has(name);
        const header = isAsStored ? readParked(this.#route, name) : null;
        if (header?.causes) {
          for (const [reason, n] of Object.entries(header.reasons)) add(reason as ParkReason, n);
          for (const { reason, cause, key, count } of header.causes) {
            causes.add(reason, cause, key, count);
          }
          return;
        }
        for (const { reason, detail, key } of this.#recordsOf(name, 0)) {
          add(reason, 1);
          causes.add(reason, detail, key);
        }
      });
    }
    return { byReason, causes };
  }

  /** Oldest first, from the given entry of the given file on. The route need not stay locked. */
  *records(from?: { parkedFile: string; entry: number }, reason?: ParkReason): Generator<Located> {
    for (const name of this.#names()) {
      const order = from ? compareParkedNames(name, from.parkedFile) : 1;
      if (order < 0 || order > 0 && reason && !this.#mayHave(name, reason)) continue;
      for (const record of this.#recordsOf(name, order === 0 ? from!.entry : 0)) {
        if (!reason || record.reason === reason) yield record;
      }
    }
  }

  #mayHave(name: string, reason: ParkReason): boolean {
    return this.#unexported.has(name) ||
      Boolean(unless("ENOENT", () => readParked(this.#route, name))?.reasons[reason]);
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
