/** `--drop-key`, for records that were taken in before it was given. */
import { writeDurably } from "../base/io.ts";
import { MemberDropper } from "../base/json/dropper.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../base/limits.ts";
import { lineAt, LinesBuffer } from "../base/lines_buffer.ts";
import { type Batch, countOf, sealBatch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { CLOSE, type Mark, parkMark } from "../store/batches/marks.ts";
import { contentOf, isDone, type OpenBatch } from "../store/batches/open_batches.ts";
import type { LockedRoute, Route } from "../store/route/route.ts";
import { settleWith } from "./settle.ts";
import type { Tally } from "./tally.ts";

export interface DropOptions {
  dropKeys?: readonly string[] | undefined;
  retarget?: boolean | undefined;
}

/** A batch as it is to be. */
interface Dropped {
  keys: readonly string[];
  batch: Batch;
  /** 1 for each record that has lost something. */
  isChanged: Uint8Array;
}

/** Those given, and those that the route has been dropping, unless it is told to stop. */
export function keysToDrop(route: Route, { dropKeys = [], retarget }: DropOptions): string[] {
  const before = retarget ? [] : route.readSettings().reading.dropKeys ?? [];
  return [...new Set([...before, ...dropKeys])];
}

/** Null if no record has any of the keys. */
export function withoutKeys(
  route: Route,
  open: OpenBatch,
  keys: readonly string[],
): Dropped | null {
  if (keys.length === 0 || isDone(open.marks.ledger)) return null;
  const batch = open.batch = contentOf(route, open);
  const dropper = new MemberDropper(new JsonScanner(DEFAULT_READ_LIMITS), keys);
  const isChanged = new Uint8Array(countOf(batch));
  const kept = new LinesBuffer();
  for (let index = 0; index < isChanged.length; index++) {
    const line = lineAt(batch.lines, index);
    const shorter = dropper.drop(line);
    isChanged[index] = Number(shorter.length < line.length);
    kept.add(shorter);
    kept.flush();
  }
  if (!isChanged.includes(1)) return null;
  return { keys, batch: { ...batch, lines: kept.lines() }, isChanged };
}

/**
 * Settles a batch once `first` is durable, and rewrites it on the way.
 *
 * The order makes a crash safe. The route remembers the keys first, so whoever recovers does this
 * again before it exports. The marks come before the batch, since only the old bytes show which
 * requests change. The export comes last, so no parked record has a value.
 */
export function settleDropped(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  first: readonly Mark[],
  dropped: Dropped | null,
): void {
  if (!dropped) return settleWith(route, tally, open, first);
  const { keys, batch, isChanged } = dropped;
  route.updateSettings({ reading: { ...route.readSettings().reading, dropKeys: keys } });
  settleWith(route, tally, open, first, (marks) => {
    const parked = doubtedAndChanged(marks.ledger, isChanged);
    if (parked.length > 0) {
      for (const mark of [...parked, CLOSE]) marks.add(mark);
      marks.sync();
    }
    writeDurably(
      route.seams.files,
      route.pathOf(open.number, "batch"),
      sealBatch(route, batch).parts,
    );
    open.batch = batch;
    tally.worked = true;
  });
}

/**
 * If `ID-7` may have arrived with a password, it can go again neither with that nor without. A
 * person who allowed its retry did so for the bytes that it had then.
 */
function doubtedAndChanged(ledger: Ledger, isChanged: Uint8Array): Mark[] {
  const detail = "It may have arrived with a key that --drop-key now removes, so a retry has " +
    "other bytes; --new-key gives it another key too";
  return [...ledger.waiting()]
    .filter((span) =>
      ledger.doubt(span.from).attempts > 0 && ledger.unsettled(span).some((at) => isChanged[at])
    )
    .map((span) => parkMark(span, "unknown", detail));
}
