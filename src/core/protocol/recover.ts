/** Step 1: take stock of what earlier processes left, and settle what no live one holds. */
import type { Destination } from "../base/destination.ts";
import { errnoOf } from "../base/errors.ts";
import { removeIfThere, syncPath, TEMPORARY } from "../base/io.ts";
import { linesBetween } from "../base/lines_buffer.ts";
import { reconcileAppend } from "../store/batches/append_file.ts";
import {
  anyCommandRuns,
  type JudgedClaim,
  readClaim,
  stuckProblems,
} from "../store/batches/claims.ts";
import { CLOSE, type Mark, movedMark, type Span, unknownMark } from "../store/batches/marks.ts";
import { marksLength, readMarks, type StoredMarks } from "../store/batches/marks_file.ts";
import {
  type BatchNumbers,
  byPlace,
  contentOf,
  findOpenBatch,
  listBatches,
  type OpenBatch,
  readOpenMarks,
} from "../store/batches/open_batches.ts";
import { keyOfAll } from "../store/batches/requests.ts";
import { restoredProblems } from "../store/route/restored.ts";
import type { LockedRoute } from "../store/route/route.ts";
import { retireClaim } from "./claim.ts";
import { type DropOptions, keysToDrop, settleDropped, withoutKeys } from "./drop_again.ts";
import { settleWith } from "./settle.ts";
import type { Tally } from "./tally.ts";

export interface Recovered extends OpenBatch {
  /** Someone who may be alive is working on it. */
  isHeld: boolean;
  /** It has just been read from the spool. */
  isFresh?: true;
}

export interface RecoveryOptions extends DropOptions {
  /** What may have arrived goes on waiting, whatever its sender was told. */
  atLeastOnce?: boolean | undefined;
  ttlSeconds?: number | undefined;
  /** The destination that the route is bound to, if it can be asked for receipts. */
  reconcile?: Destination["reconcile"] | undefined;
  /** A destination file that cannot be examined makes its records unknown, and is not retried. */
  givesUp?: boolean | undefined;
  /** The batches that this very pass is sending. */
  inHand?: readonly OpenBatch[] | undefined;
  /** Kept from one call to the next, so that a long queue's marks are not read at every turn. */
  resting?: Resting | undefined;
}

/** By batch: marks that needed nothing, and the length that their file had. Marks only ever grow. */
export type Resting = Map<number, { marks: StoredMarks; size: number }>;

/** Gives the batches that still have records to send, in order. */
export async function recoverRoute(
  route: LockedRoute,
  tally: Tally,
  options: RecoveryOptions,
): Promise<Recovered[]> {
  const { files, processes } = route.seams;
  route.upgradeFormat();
  const numbers = committedNumbers(route);
  if (numbers.all.length === 0) return [];

  const at = { anotherDrainRuns: route.anotherDrainRuns(), ttlSeconds: options.ttlSeconds };
  const remaining: Recovered[] = [];
  const held: JudgedClaim[] = [];
  const dropKeys = keysToDrop(route, options);
  const found = new Map<number, StoredMarks | null>();
  for (const number of numbers.all) {
    const own = options.inHand?.find((open) => open.number === number);
    const known = own || numbers.claimed.has(number) ? null : options.resting?.get(number);
    if (own) remaining.push({ ...own, isHeld: true });
    else if (known && known.size === marksSize(route, number)) {
      remaining.push({ number, marks: known.marks, isHeld: false });
    } else found.set(number, numbers.stored.has(number) ? readOpenMarks(route, number) : null);
  }
  if (found.size > 0) {
    // A killed process may have left these renamed but not synced.
    syncPath(files, route.path);
    syncPath(files, route.directory("batches"));
  }
  finishMoves(route, tally, found, remaining);
  for (let [number, marks] of found) {
    const claim = readClaim(route, number, marks?.ledger ?? null, at);
    // A claim can be lost. What else speaks for its owner still counts.
    const isHeld = claim ? !claim.reclaimable : marks?.ledger.phase === "open" &&
      (at.anotherDrainRuns || anyCommandRuns(processes, marks.ledger));

    if (marks && (!isHeld || marks.ledger.phase !== "open" && owesWork(marks))) {
      const open = { number, marks };
      const isOpen = marks.ledger.phase === "open";
      const first = isOpen ? [...await decideDoubts(tally, open, options), CLOSE] : [];
      const dropped = withoutKeys(route, open, dropKeys, options);
      if (dropped || isOpen || owesWork(marks)) {
        settleDropped(route, tally, open, first, dropped);
        marks = marks.ledger.isFinished ? null : readMarks(route, number);
      }
    }
    if (marks) remaining.push({ number, marks, isHeld });
    if (!isHeld) retireClaim(route, number);
    if (claim && isHeld) held.push(claim);
    else if (claim) tally.worked = true;
  }
  tally.report(stuckProblems(held));
  options.resting?.clear();
  for (const { number, marks, isHeld } of remaining) {
    if (!isHeld) options.resting?.set(number, { marks, size: marksLength(marks) });
  }
  return remaining.sort(byPlace);
}

function marksSize(route: LockedRoute, number: number): number | undefined {
  return route.seams.files.stat(route.pathOf(number, "marks"))?.size;
}

/** Whoever committed a batch that takes records from others may have died before it told them. */
function finishMoves(
  route: LockedRoute,
  tally: Tally,
  found: Map<number, StoredMarks | null>,
  unchanged: OpenBatch[],
): void {
  for (const taker of found.values()) {
    for (const { batch: number, id, spans } of taker?.ledger.header.takes ?? []) {
      const at = unchanged.findIndex((open) => open.number === number);
      const marks = unchanged[at]?.marks ?? found.get(number);
      if (marks?.ledger.header.id !== id || marks.ledger.isFinal(spans[0]![0])) continue;
      giveUpTaken(route, tally, { number, marks }, spans);
      if (at >= 0) unchanged.splice(at, 1);
      found.set(number, findOpenBatch(route, number)?.marks ?? null);
    }
  }
}

export function giveUpTaken(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  spans: [number, number][],
): void {
  settleWith(route, tally, open, [movedMark(spans), CLOSE]);
}

/** Its last owner stopped part of the way through settling. */
function owesWork({ ledger, isSynced }: StoredMarks): boolean {
  return ledger.phase === "closed" || ledger.isFinished || !isSynced;
}

/** Lists the batches, and removes what a crash left half made. */
function committedNumbers(route: LockedRoute): BatchNumbers {
  const { files } = route.seams;
  const last = route.readProgress().batch;
  const numbers = listBatches(route, last);
  // Beside a cursor that was restored, such a batch may have been committed by a later one.
  if (numbers.stored.has(last + 1) && restoredProblems(route).length === 0) {
    route.remove(last + 1, "batch");
    route.remove(last + 1, "marks");
  }
  if (numbers.all.length === 0) return numbers;
  for (const directory of [route.directory("batches"), route.directory("claims")]) {
    for (const name of files.names(directory)) {
      if (name.endsWith(TEMPORARY)) removeIfThere(files, `${directory}/${name}`);
    }
  }
  return numbers;
}

/**
 * The outcomes of the requests that an owner who is gone may have sent.
 *
 * @param told What a person says of those that nothing else decides.
 */
export async function decideDoubts(
  tally: Tally,
  open: OpenBatch,
  { reconcile, givesUp, atLeastOnce = false }: RecoveryOptions,
  told?: (span: Span) => Mark,
): Promise<Mark[]> {
  const { seams } = tally.route;
  const { ledger, isWhole } = open.marks;
  const boot = seams.processes.bootId();
  const doubts = ledger.inDoubt((reserve) => !isWhole || boot === null || reserve.boot !== boot);
  const giveUp = (error: unknown): "unknown" => {
    if (givesUp && errnoOf(error) !== null) return "unknown";
    throw error;
  };
  const marks: Mark[] = [];
  for (const { from, to, reservation } of doubts) {
    const batch = open.batch = contentOf(tally.route, open);
    const members = ledger.members(from);
    const kind = reservation.position
      ? await reconcileAppend(seams, reservation.position, linesBetween(batch.lines, from, to))
        .catch(giveUp)
      : await reconcile?.(keyOfAll(seams.hash, batch, members))
      ? "delivered"
      : "unknown";
    const detail = reservation.boot === boot
      ? "Its sender died before the answer came"
      : "The machine stopped while it was reserved for sending";
    const mayRepeat = reservation.idempotent || atLeastOnce;
    const mark = kind !== "unknown"
      ? { kind, from, to }
      : told?.({ from, to }) ?? unknownMark({ from, to }, mayRepeat, detail);
    if (mark.kind === "delivered") tally.delivered += members.length;
    marks.push(mark);
  }
  return marks;
}
