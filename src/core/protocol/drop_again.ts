/** `--drop-key` and `--keep-key`, for records that were taken in before they were given. */
import { writeDurably } from "../base/io.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../base/limits.ts";
import { lineAt, LinesBuffer } from "../base/lines_buffer.ts";
import { type Removal, removalStage, removesAny } from "../records/stages/removal.ts";
import type { Stage } from "../records/stages/stage.ts";
import { addedIn, type Batch, countOf, sealBatch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { CLOSE, type Mark, parkMark } from "../store/batches/marks.ts";
import { contentOf, isDone, type OpenBatch } from "../store/batches/open_batches.ts";
import type { LockedRoute, Route } from "../store/route/route.ts";
import { checkReading } from "./reading.ts";
import { settleWith } from "./settle.ts";
import type { Tally } from "./tally.ts";

export interface DropOptions extends Removal {
  retarget?: boolean | undefined;
}

/** A batch as it is to be. */
interface Dropped {
  keys: Removal;
  batch: Batch;
  /** 1 for each record that has lost something. */
  isChanged: Uint8Array;
}

/** Those given, and those that the route has been dropping, unless it is told to stop. */
export function keysToDrop(route: Route, { dropKeys = [], retarget }: DropOptions): string[] {
  const before = retarget ? [] : route.readSettings().reading.dropKeys ?? [];
  return [...new Set([...before, ...dropKeys])];
}

/** The route's own list, unless that given is within it, or it is told to change. */
function keysToKeep(route: Route, options: DropOptions): Removal["keepKeys"] {
  const { keepKeys, retarget } = options;
  const { reading } = route.readSettings();
  if (retarget || !reading.keepKeys) return keepKeys;
  if (!keepKeys) return reading.keepKeys;
  // A misspelt list must be refused before it has emptied the records that wait.
  checkReading(route, { ...reading, keepKeys }, false);
  return keepKeys;
}

/** Null if no record has anything to lose. */
export function withoutKeys(
  route: Route,
  open: OpenBatch,
  dropKeys: readonly string[],
  options: DropOptions = {},
): Dropped | null {
  const keepKeys = keysToKeep(route, options);
  const keys = { dropKeys, keepKeys };
  if (!removesAny(keys) || isDone(open.marks.ledger)) return null;
  const batch = open.batch = contentOf(route, open);
  const stageFor = stagesSparing(keys);
  const addedTo = addedIn(batch);
  const isChanged = new Uint8Array(countOf(batch));
  const kept = new LinesBuffer();
  for (let index = 0; index < isChanged.length; index++) {
    const written = lineAt(batch.lines, index);
    const record = { written, line: written };
    stageFor(keepKeys && addedTo(index))(record);
    isChanged[index] = Number(record.line.length < written.length);
    kept.add(record.line);
    kept.flush();
  }
  if (!isChanged.includes(1)) return null;
  return { keys, batch: { ...batch, lines: kept.lines() }, isChanged };
}

/** What `--add` gave a record is not the record's own, so an allow-list leaves it. */
function stagesSparing({ dropKeys, keepKeys }: Removal): (added?: readonly string[]) => Stage {
  const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  const stages = new Map<string, Stage>();
  return (added = []) => {
    const name = added.join();
    if (!stages.has(name)) {
      const removal = { dropKeys, keepKeys: keepKeys && [...keepKeys, ...added] };
      stages.set(name, removalStage(scanner, removal));
    }
    return stages.get(name)!;
  };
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
  route.updateSettings({ reading: { ...route.readSettings().reading, ...keys } });
  settleWith(route, tally, open, first, (marks) => {
    const parked = doubtedAndChanged(marks.ledger, isChanged, keys);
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
function doubtedAndChanged(ledger: Ledger, isChanged: Uint8Array, keys: Removal): Mark[] {
  const option = [keys.dropKeys?.length && "--drop-key", keys.keepKeys && "--keep-key"]
    .filter(Boolean).join(" or ");
  const detail = `It may have arrived with a key that ${option} now removes, so a retry has ` +
    "other bytes; --new-key gives it another key too";
  return [...ledger.waiting()]
    .filter((span) =>
      ledger.doubt(span.from).attempts > 0 && ledger.unsettled(span).some((at) => isChanged[at])
    )
    .map((span) => parkMark(span, "unknown", detail));
}
