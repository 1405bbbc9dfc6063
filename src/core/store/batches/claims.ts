/** Claim files: publishing one, and judging those that are there. */
import { equals } from "@std/bytes";
import { unless } from "../../base/errors.ts";
import { removeIfThere, TEMPORARY, withFile, writeFully } from "../../base/io.ts";
import { DEFAULT_TTL_SECONDS, STUCK_CLAIM_TTLS } from "../../base/limits.ts";
import { type Problem, problem } from "../../base/problems.ts";
import { FORMAT_VERSION } from "../../base/sealed.ts";
import type { Probe, Processes } from "../../base/seams.ts";
import { decode, encode } from "../../base/text.ts";
import { judgeClaim, type Verdict } from "../../claim/judge.ts";
import { type Claim, parseClaim } from "../../claim/parse.ts";
import type { LockedRoute } from "../route/route.ts";
import type { Ledger } from "./ledger.ts";
import type { Facts } from "./marks.ts";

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

export interface Owner {
  pid: number;
  backing: "lock" | "pid";
  drainerId: string;
}

/** Publishes by rename, unsynced: recovery does not rely on finding it. Gives its bytes. */
export function publishClaim(route: LockedRoute, batch: number, owner: Owner): Uint8Array {
  const { files, processes, clock } = route.seams;
  const rest = JSON.stringify({
    format: FORMAT_VERSION,
    item_id: String(batch),
    drainer_id: owner.drainerId,
    pid: owner.pid,
    claimed_at: clock.nowMs() / 1000,
    boot: processes.bootId(),
    namespace: processes.namespace(),
    backing: owner.backing,
  });
  const bytes = encode(
    `${rest.slice(0, -1)},"start_usec":${processes.probe(owner.pid).startUsec}}\n`,
  );
  const path = route.pathOf(batch, "claim");
  withFile(files, path + TEMPORARY, "create", (file) => writeFully(file, bytes, null));
  files.rename(path + TEMPORARY, path);
  return bytes;
}

/** An owner removes only the very claim that it published. */
export function withdrawClaim(route: LockedRoute, batch: number, published: Uint8Array): void {
  const { files } = route.seams;
  const path = route.pathOf(batch, "claim");
  const bytes = unless("ENOENT", () => files.readAll(path));
  if (bytes && equals(bytes, published)) removeIfThere(files, path);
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

export function describeCommand(processes: Processes, group: number): Facts<"command"> {
  const startUsec = processes.probe(group).startUsec?.toString() ?? null;
  return { group, startUsec, boot: processes.bootId(), namespace: processes.namespace() };
}

export function anyCommandRuns(processes: Processes, ledger: Ledger | null): boolean {
  return [...ledger?.commands.values() ?? []].some(({ group, startUsec, boot, namespace }) => {
    if (boot !== processes.bootId() || namespace !== processes.namespace()) return false;
    const birth = processes.probe(group).startUsec?.toString() ?? null;
    const isReused = birth !== null && startUsec !== null && birth !== startUsec;
    return !isReused && processes.groupRuns(group);
  });
}
