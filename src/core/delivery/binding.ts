/** What a route remembers of its destination between passes: which it is, and when to try it. */
import { SpoolboxError } from "../base/errors.ts";
import {
  MAX_BACKOFF_SECONDS,
  MAX_DETAIL_BYTES,
  MAX_RETRY_AFTER_SECONDS,
  MIN_BACKOFF_SECONDS,
  NO_REUSE_SECONDS,
} from "../base/limits.ts";
import { type Problem, problem } from "../base/problems.ts";
import type { Seams } from "../base/seams.ts";
import { clip } from "../base/text.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import { secondsLeft } from "../store/route/rests.ts";
import { type Backoff, type LockedRoute, type Settings, shortName } from "../store/route/route.ts";
import type { Halt, OutcomePolicy } from "./outcomes.ts";
import type { Sending } from "./sending.ts";

/** @param last The back-off before this one, which it doubles unless something has succeeded since. */
export function backoffAfter(
  { clock, random }: Seams,
  { reason, detail, exitStatus, retryAfterSeconds }: Halt,
  policy: OutcomePolicy,
  last: Backoff | null | undefined,
): Omit<Backoff, "destination"> {
  const failures = (policy.hasSucceeded ? 0 : last?.failures ?? 0) + 1;
  const jitter = parseInt(random.hex(2), 16) / 0x10000;
  const least = Math.min(MIN_BACKOFF_SECONDS * 2 ** (failures - 1), MAX_BACKOFF_SECONDS / 1.5);
  // A caller's own destination may give NaN, which JSON cannot hold.
  const isAsked = typeof retryAfterSeconds === "number" && retryAfterSeconds >= 0;
  const seconds = Math.min(
    isAsked ? retryAfterSeconds : least * (1 + jitter / 2),
    MAX_RETRY_AFTER_SECONDS,
  );
  const since = clock.nowMs() / 1000;
  return {
    failures,
    since,
    until: since + seconds,
    exitStatus,
    reason,
    detail: clip(detail, MAX_DETAIL_BYTES),
    ...policy.trial.causes,
  };
}

export function haltProblem(label: string, { reason, detail }: Halt): Problem {
  return problem(label, reason === "unknown" ? "unavailable" : reason, clip(detail, 300));
}

/** Only a drain changes these, and it holds the drain lock throughout. */
export class Binding {
  readonly #sending: Sending;
  readonly #hash: string;
  readonly #wasUnbound: boolean;
  /** Whether earlier passes sent to this same destination. */
  readonly isSame: boolean;
  #settings: Settings;

  static async check(route: LockedRoute, sending: Sending, retarget: boolean): Promise<Binding> {
    const settings = route.readSettings();
    const { identity, label } = sending.destination;
    const hash = await route.seams.hash.sha256Async(`${settings.salt}\n${identity}`);
    if (settings.bound && settings.bound.hash !== hash && !retarget) {
      const other = settings.bound.label === label
        ? "the same with another path or other arguments (options go before --)"
        : label;
      throw new SpoolboxError(
        "other_destination",
        `Route ${route.name} is bound to ${settings.bound.label}, and this is ${other}. ` +
          "Pass --retarget to move it, or --route NAME --from start|end to add a second route.",
      );
    }
    return new Binding(sending, settings, hash);
  }

  private constructor(sending: Sending, settings: Settings, hash: string) {
    this.#sending = sending;
    this.#settings = settings;
    this.#hash = hash;
    this.#wasUnbound = settings.bound === null;
    this.isSame = settings.bound?.hash === hash;
    const untrustedSeconds = settings.noReuseUntil - this.#now();
    sending.mayReuse = untrustedSeconds <= 0 || untrustedSeconds > NO_REUSE_SECONDS;
    sending.sentTo = shortName(hash);
    sending.pace.resumeRate(settings.nextSendAt);
    if (this.isSame) sending.policy.rejectionsInARow = settings.rejections ?? 0;
    sending.policy.trial.resume(this.backoff ?? {});
  }

  /** The last failure of this destination, if nothing has succeeded since. */
  get backoff(): Backoff | null {
    const { backoff } = this.#settings;
    return backoff?.destination === this.#hash ? backoff : null;
  }

  get backoffSeconds(): number {
    return secondsLeft(this.backoff, this.#now());
  }

  /** A route that has a destination moves at once. A new one waits for its first send. */
  retarget(route: LockedRoute): void {
    if (!this.#wasUnbound) this.bind(route);
  }

  bind(route: LockedRoute): void {
    const bound = { label: this.#sending.destination.label, hash: this.#hash };
    if (this.#settings.bound?.hash === bound.hash) return;
    if (this.#settings.bound) new Receipts(route).keepBoundLabel();
    this.#settings = route.updateSettings({ bound, rejections: undefined });
  }

  /** Ends a pass that tried to send. A new route whose URL was mistyped is left unbound. */
  conclude(route: LockedRoute, halt: Halt | null): void {
    const { seams, policy, pace } = this.#sending;
    const backoff = halt &&
      { destination: this.#hash, ...backoffAfter(seams, halt, policy, this.backoff) };
    const last = this.#settings;
    this.#settings = route.updateSettings({
      bound: this.#wasUnbound && !policy.mayHaveArrived ? null : last.bound,
      ...halt || policy.mayHaveArrived ? { backoff } : {},
      rejections: policy.rejectionsInARow || undefined,
      noReuseUntil: policy.trustsReuse ? last.noReuseUntil : this.#now() + NO_REUSE_SECONDS,
      nextSendAt: pace.nextSendAt,
    });
  }

  #now(): number {
    return this.#sending.seams.clock.nowMs() / 1000;
  }
}
