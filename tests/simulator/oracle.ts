/** What really happened at one route's destination, and the promise checked against it. */
export class Broken extends Error {}

export function demand(condition, message) {
  if (!condition) throw new Broken(message);
}

export const numberOf = (body) => JSON.parse(body).n;

export class Oracle {
  /** The last arrival of each record. */
  arrivals = new Map();
  /** Records for which a person has said that one more send is safe. */
  permits = new Map();
  /** Parked entries that a finished `resolve` took away. */
  resolved = new Set();
  /** Records that a person has tried to discard. */
  discards = new Map();
  /** Decisions that the audit log must hold. */
  decisions = 0;
  mustBeBound = false;

  permit(n) {
    this.permits.set(n, (this.permits.get(n) ?? 0) + 1);
  }

  arrive(n, key, idempotent) {
    const last = this.arrivals.get(n);
    const isDeclaredSafe = last?.idempotent && last.key === key;
    if (last && !isDeclaredSafe) {
      demand(this.permits.get(n) > 0, `Repeated: record ${n}, under ${last.key} and then ${key}`);
      this.permits.set(n, this.permits.get(n) - 1);
    }
    this.arrivals.set(n, { key, idempotent });
  }

  /** Once all is quiet, each record is in exactly one place. */
  balance(owed, parked, discarded, report) {
    const parkedOnce = new Set(parked.map(({ body }) => numberOf(body)));
    demand(parkedOnce.size === parked.length, "Repeated: a record is parked twice");
    const records = new Set([...owed, ...this.arrivals.keys(), ...parkedOnce, ...discarded]);
    for (const n of records) {
      demand(this.arrivals.has(n) || parkedOnce.has(n) || discarded.has(n), `Lost: record ${n}`);
    }
    const corrupt = parked.find(({ reason }) => reason === "corrupt" || reason === "conflict");
    demand(!corrupt, `Lost: ${corrupt?.detail}`);
    const counted = report.delivered + parked.length + discarded.size;
    demand(counted === records.size, `Miscounted: ${counted} records of ${records.size}`);
  }
}
