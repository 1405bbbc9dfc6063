import { TORN_CLAIM_SECONDS } from "../base/limits.ts";
import type { Probe } from "../base/seams.ts";
import type { Claim, ClaimFields } from "./parse.ts";

/** What is known about a claim's surroundings when it is judged. */
export interface ClaimEvidence {
  /** The time. */
  nowSeconds: number;
  /** The claim file's mtime, if it could be read. */
  mtimeSeconds: number | null;
  /** How long a dead owner's claim is left alone. */
  ttlSeconds: number;
  /** Looks at a process. */
  probe(pid: number): Probe;
  /** Whether another process holds the route's drain lock. */
  lock?: "held" | "free";
  /** Whether a command that the owner started still runs. */
  commandRunning?: boolean;
  /** The present boot. */
  bootId?: string;
}

/** Whether a claim may be taken from its owner, and why. */
export interface Verdict {
  /** True if it may. */
  reclaimable: boolean;
  /** The deciding evidence, in words. */
  reason: string;
  /** The claim is valid and its owner is dead, so only the TTL counts. */
  isOwnerDead?: true;
}

/**
 * The reclaim policy. Age alone never takes a claim from an owner that may be alive.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { parseClaim } from "@spoolbox/spoolbox/core";
 *
 * const claim = parseClaim('{"pid": 12, "claimed_at": 1000}');
 * const at = { nowSeconds: 9000, mtimeSeconds: 1000, ttlSeconds: 300 };
 * const owner = (state: "unknown" | "dead") => ({ ...at, probe: () => ({ state, startUsec: null }) });
 *
 * assertEquals(judgeClaim(claim, owner("unknown")).reclaimable, false);
 * assertEquals(judgeClaim(claim, owner("dead")).reclaimable, true);
 * ```
 */
export function judgeClaim(claim: Claim, at: ClaimEvidence): Verdict {
  const held = (reason: string): Verdict => ({ reclaimable: false, reason });
  const free = (reason: string): Verdict => ({ reclaimable: true, reason });
  const after = (seconds: number, since: number | null, what: string): Verdict => {
    if (since === null) return held(`${what}, and its age cannot be told`);
    return at.nowSeconds - since >= seconds
      ? free(`${what}, and it is over ${seconds} s old`)
      : held(`${what}, but it is not yet ${seconds} s old`);
  };

  if (at.lock === "held") return held("a drain is running");
  if (at.commandRunning) return held("a command that its owner started still runs");
  if (claim.kind === "torn") return after(TORN_CLAIM_SECONDS, at.mtimeSeconds, "it is torn");
  if (claim.kind === "valid") {
    if (claim.backing === "lock" && at.lock === "free") return free("its drain has ended");
    if (isFromAnotherBoot(claim, at.bootId)) return free("it is from an earlier boot");
  }

  const pid = claim.candidatePid;
  const owner = pid === null ? null : at.probe(pid);
  if (owner?.state === "unknown") return held(`pid ${pid} cannot be seen from here`);
  if (owner?.state === "alive" && !provesReuse(claim, owner)) return held(`pid ${pid} is alive`);

  if (claim.kind === "malformed") {
    const seconds = Math.max(at.ttlSeconds, TORN_CLAIM_SECONDS);
    return after(seconds, at.mtimeSeconds, "it is malformed and names no live owner");
  }
  const since = claim.claimedAt > at.nowSeconds ? at.mtimeSeconds : claim.claimedAt;
  return { ...after(at.ttlSeconds, since, "its owner is dead"), isOwnerDead: true };
}

export function isFromAnotherBoot(claim: ClaimFields, bootId: string | undefined): boolean {
  return claim.boot !== null && bootId !== undefined && claim.boot !== bootId;
}

function provesReuse(claim: ClaimFields, owner: Probe): boolean {
  return claim.pid !== null && claim.startUsec !== null && owner.startUsec !== null &&
    owner.startUsec > 0n && owner.startUsec !== claim.startUsec;
}
