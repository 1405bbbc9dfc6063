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
  /** Lines that were parked as `ambiguous`, and were discarded to end a hold. */
  discardedInDoubt = [];
  /** Records that a person has tried to discard. */
  discards = new Map();
  /** Decisions that the audit log must hold. */
  decisions = 0;
  /** Records that a drain with `--drop-key` has sent. The key can never come back to them. */
  sentDropped = new Set();
  mustBeBound = false;
  #drainsAtLeastOnce = 0;

  /** Such a drain may retry whatever a crash has left in doubt, up to its own end. */
  async whileAtLeastOnce(run) {
    this.#drainsAtLeastOnce++;
    try {
      return await run();
    } finally {
      this.#drainsAtLeastOnce--;
      for (const arrival of this.arrivals.values()) arrival.mayRepeat = true;
    }
  }

  permit(n) {
    this.permits.set(n, (this.permits.get(n) ?? 0) + 1);
  }

  arrive(line, key, mayRepeat) {
    const n = numberOf(line);
    const last = this.arrivals.get(n);
    const isDeclaredSafe = last?.key === key && last.line === line &&
      (last.mayRepeat || this.#drainsAtLeastOnce > 0);
    if (last && !isDeclaredSafe) {
      demand(this.permits.get(n) > 0, `Repeated: record ${n}, under ${last.key} and then ${key}`);
      this.permits.set(n, this.permits.get(n) - 1);
    }
    this.arrivals.set(n, { key, line, mayRepeat });
  }

  /** Once all is quiet, each record is in exactly one place. */
  balance(owed, parked, discarded, report, store) {
    const parkedOnce = new Set(parked.map(({ body }) => numberOf(body)));
    demand(parkedOnce.size === parked.length, "Repeated: a record is parked twice");
    const records = new Set([...owed, ...this.arrivals.keys(), ...parkedOnce, ...discarded]);
    for (const n of records) {
      demand(this.arrivals.has(n) || parkedOnce.has(n) || discarded.has(n), `Lost: record ${n}`);
    }
    const corrupt = parked.find(({ reason, body }) =>
      reason === "corrupt" || reason === "conflict" && !store?.isTaken(numberOf(body))
    );
    demand(!corrupt, `Lost: ${corrupt?.detail}`);
    const undone = parked.find(({ detail, body }) =>
      detail.includes("--drop-key") && this.sentDropped.has(numberOf(body))
    );
    demand(!undone, `Leaked: ${undone?.key} got its dropped key back`);
    const counted = report.delivered + parked.length + discarded.size;
    demand(counted === records.size, `Miscounted: ${counted} records of ${records.size}`);
  }
}
