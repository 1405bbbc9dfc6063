/** Reads and checks every file of a route, for `inspect` and `recover`. Nothing here writes. */
import { readScope, scopeNames } from "../../attach/scopes.ts";
import { SpoolboxError } from "../../base/errors.ts";
import { type Problem, ProblemError } from "../../base/problems.ts";
import { auditPaths, readAudit } from "../../store/audit.ts";
import type { Batch } from "../../store/batches/batch.ts";
import { type JudgedClaim, readClaim } from "../../store/batches/claims.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import { isDone, listBatches, readBatch, readOpenMarks } from "../../store/batches/open_batches.ts";
import { readRun } from "../../store/receipts/receipt_run.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
import type { LockedRoute, Progress, Route, Settings } from "../../store/route/route.ts";
import { pastGapProblems, refusalProblems } from "../../store/warnings.ts";

/** Each part is null, or left out, if it is damaged. */
export interface Examined {
  damage: Problem[];
  progress: Progress | null;
  settings: Settings | null;
  receipts: Receipts | null;
  claims: (JudgedClaim & { token: string | null })[];
  isDraining: boolean;
}

/** Runs `read`; if it meets damage, notes that and gives null. */
export function noting<T>(damage: Problem[], read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    if (!damage.some(({ path }) => path === error.problem.path)) damage.push(error.problem);
    return null;
  }
}

/** @param visit Sees each open batch. They are not kept, since there may be many. */
export function examineRoute(
  route: LockedRoute,
  ttlSeconds: number | undefined,
  visit: (number: number, batch: Batch, ledger: Ledger) => void = () => {},
): Examined {
  const damage: Problem[] = [];
  const found: Examined = {
    damage,
    progress: noting(damage, () => route.readProgress()),
    settings: noting(damage, () => route.readSettings()),
    receipts: noting(damage, () => new Receipts(route)),
    claims: [],
    isDraining: route.anotherDrainRuns(),
  };
  const numbers = noting(damage, () => listBatches(route, found.progress?.batch ?? Infinity));
  for (const number of numbers?.all ?? []) {
    const marks = numbers?.stored.has(number) && noting(damage, () => readOpenMarks(route, number));
    const ledger = marks ? marks.ledger : null;
    const batch = ledger && !isDone(ledger) &&
      noting(damage, () => readBatch(route, number, ledger));
    if (batch) visit(number, batch, ledger);
    const at = { anotherDrainRuns: found.isDraining, ttlSeconds };
    const claim = readClaim(route, number, ledger, at);
    if (!claim) continue;
    const { claim: fields } = claim;
    const own = fields.kind !== "torn" && fields.backing === "pid"
      ? `${number}.${fields.drainerId}`
      : null;
    found.claims.push({ ...claim, token: ledger?.reservations[0]?.facts.token ?? own });
  }
  return found;
}

/** The same for a look-up. An answer from damaged state could be wrong, so there is none. */
export function examineSound(
  route: LockedRoute,
  visit: Parameters<typeof examineRoute>[2],
): Receipts {
  const { damage: [first], receipts } = examineRoute(route, undefined, visit);
  if (first) throw new SpoolboxError(first.reason, `${first.path}: ${first.message}`, 1);
  return receipts!;
}

/** The files that a pass does not read unless it has to. */
export function examineHistory(route: Route, { damage, receipts }: Examined): void {
  for (const run of receipts?.index.runs ?? []) noting(damage, () => readRun(route, run));
  for (const path of auditPaths(route)) noting(damage, () => readAudit(route, path));
  noting(damage, () => refusalProblems(route));
  noting(damage, () => pastGapProblems(route, 0));
  for (const name of scopeNames(route.state)) noting(damage, () => readScope(route.state, name));
}
