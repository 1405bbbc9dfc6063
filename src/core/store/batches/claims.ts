/** Claim files: publishing one, and judging those that are there. */
import { DEFAULT_TTL_SECONDS, STUCK_CLAIM_TTLS } from "../../base/limits.ts";
import { type Problem, problem } from "../../base/problems.ts";
import type { Probe, Processes } from "../../base/seams.ts";
import { decode } from "../../base/text.ts";
import { judgeClaim, type Verdict } from "../../claim/judge.ts";
import { type Claim, parseClaim } from "../../claim/parse.ts";
import type { LockedRoute } from "../route/route.ts";
import type { Ledger } from "./ledger.ts";

export interface JudgedClaim extends Verdict {
  batch: number;
  path: string;
  claim: Claim;
  /** Changes if the file is rewritten or replaced. */
  instance: string;
  ageSeconds: number;
  /** Held, with no new mark for several TTLs. */
  isStuck: boolean;
  commandRunning: boolean;
}

/** Null if the batch has no claim. */
export function readClaim(
  route: LockedRoute,
  batch: number,
  ledger: Ledger | null,
  at: { anotherDrainRuns: boolean; ttlSeconds: number | undefined },
): JudgedClaim | null {
  const { files, processes, clock, hash } = route.seams;
  const path = route.pathOf(batch, "claim");
  const stat = files.stat(path);
  if (stat === null) return null;
  const bytes = files.readAll(path);
  const claim = parseClaim(decode(bytes));
  const { ttlSeconds = DEFAULT_TTL_SECONDS } = at;
  const nowSeconds = clock.nowMs() / 1000;
  const bootId = processes.bootId();
  const commandRunning = anyCommandRuns(processes, ledger);
  const verdict = judgeClaim(claim, {
    nowSeconds,
    mtimeSeconds: stat.mtimeMs / 1000,
    ttlSeconds,
    probe: (pid) => probeOwner(processes, claim, pid),
    lock: at.anotherDrainRuns ? "held" : "free",
    commandRunning,
    ...(bootId === null ? {} : { bootId }),
  });
  const markedMs = Math.max(stat.mtimeMs, files.stat(route.pathOf(batch, "marks"))?.mtimeMs ?? 0);
  const quietSeconds = nowSeconds - markedMs / 1000;
  return {
    ...verdict,
    batch,
    path,
    claim,
    commandRunning,
    instance: hash.sha256(`${stat.id}\n${hash.sha256(bytes)}`).slice(0, 16),
    ageSeconds: Math.max(0, Math.floor(nowSeconds - stat.mtimeMs / 1000)),
    isStuck: !verdict.reclaimable && quietSeconds >= STUCK_CLAIM_TTLS * Math.max(ttlSeconds, 1),
  };
}

/** A pid from another namespace says nothing about the process that has that number here. */
export function probeOwner(processes: Processes, claim: Claim, pid: number): Probe {
  const isForeign = claim.kind !== "torn" && claim.namespace !== null &&
    claim.namespace !== processes.namespace();
  return isForeign ? { state: "unknown", startUsec: null } : processes.probe(pid);
}

export function stuckProblems(claims: readonly JudgedClaim[]): Problem[] {
  return claims.filter((claim) => claim.isStuck).map(({ path, instance, reason }) =>
    problem(path, "stuck_claim", `Claim ${instance} makes no progress, and is held since ${reason}`)
  );
}

export function anyCommandRuns(processes: Processes, ledger: Ledger | null): boolean {
  return [...ledger?.commands.values() ?? []].some(({ group, startUsec, boot, namespace }) => {
    if (boot !== processes.bootId() || namespace !== processes.namespace()) return false;
    const birth = processes.probe(group).startUsec?.toString() ?? null;
    const isReused = birth !== null && startUsec !== null && birth !== startUsec;
    return !isReused && processes.groupRuns(group);
  });
}
