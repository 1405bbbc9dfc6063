/** `--drop-key` and `--keep-key`, for records that were taken in before they were given. */
import { writeDurably } from "../base/io.ts";
import { MemberKeeper } from "../base/json/keeper.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../base/limits.ts";
import { lineAt, LinesBuffer } from "../base/lines_buffer.ts";
import { decode, encode } from "../base/text.ts";
import { type Secrets, secretsOf } from "../records/inputs/secrets.ts";
import { EMPTIED, type Removal, removalStage, removesAny } from "../records/stages/removal.ts";
import type { Stage } from "../records/stages/stage.ts";
import { addedIn, type Batch, countOf, sealBatch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { CLOSE, deliveredMark, type Mark, parkMark } from "../store/batches/marks.ts";
import { contentOf, isDone, type OpenBatch } from "../store/batches/open_batches.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import { withoutResults } from "../store/receipts/without_results.ts";
import { type LockedRoute, newRemoval, type Reading, type Route } from "../store/route/route.ts";
import { checkReading } from "./reading.ts";
import { settleWith } from "./settle.ts";
import type { Tally } from "./tally.ts";

export interface DropOptions extends Reading {
  retarget?: boolean | undefined;
}

/** Why a record cannot be sent under the new options. It is parked with its bytes. */
interface Unfit {
  reason: "invalid" | "no_field";
  detail: string;
}

/** A batch as it is to be. */
interface Dropped {
  keys: Removal;
  batch: Batch;
  /** 1 for each record that has lost something. */
  isChanged: Uint8Array;
  unfit: Map<number, Unfit>;
}

/** Those given, and those that the route has been dropping, unless it is told to stop. */
export function keysToDrop(route: Route, { dropKeys = [], retarget }: DropOptions): string[] {
  const before = retarget ? [] : route.readSettings().reading.dropKeys ?? [];
  return [...new Set([...before, ...dropKeys])];
}

/** Null if no record has anything to lose. */
export function withoutKeys(
  route: Route,
  open: OpenBatch,
  dropKeys: readonly string[],
  options: DropOptions = {},
): Dropped | null {
  const { reading } = route.readSettings();
  const { keepKeys = options.retarget ? undefined : reading.keepKeys } = options;
  const keys = { dropKeys, keepKeys };
  const { ledger } = open.marks;
  if (!removesAny(keys) || isDone(ledger)) return null;
  const batch = open.batch = contentOf(route, open);
  const mayBeText = (reading.input ?? "jsonl") !== "jsonl";
  const secrets = mayBeText && secretsOf(keys);
  const copies = secrets && secrets.dropsMessage ? ["message_base64"] : [];
  const stageFor = stagesSparing({ dropKeys: [...dropKeys, ...copies], keepKeys });
  const onlyDrops = stagesSparing({ dropKeys })();
  const keeper = keepKeys && new MemberKeeper(keepKeys);
  const addedTo = addedIn(batch);
  const isChanged = new Uint8Array(countOf(batch));
  const unfit = new Map<number, Unfit>();
  const kept = new LinesBuffer();
  for (let index = 0; index < isChanged.length; index++) {
    const written = lineAt(batch.lines, index);
    const record = { written, line: written };
    stageFor(keepKeys && addedTo(index))(record);
    if (!ledger.isFinal(index)) {
      const risk = secrets && riskInText(secrets, written);
      if (risk) unfit.set(index, { reason: "invalid", detail: risk });
      // The list may be a slip, and the batch may have the only copy.
      else if (keeper && record.line.length < written.length && isEmptied(keeper, written)) {
        unfit.set(index, EMPTIED);
        record.line = written;
        onlyDrops(record);
      }
    }
    isChanged[index] = Number(record.line.length < written.length);
    kept.add(record.line);
    kept.flush();
  }
  if (!isChanged.includes(1) && unfit.size === 0) return null;
  // This cannot be undone, so a pass that a read would refuse is refused now.
  if (newRemoval(reading, keys)) checkReading(route, options, true);
  return { keys, batch: { ...batch, lines: kept.lines() }, isChanged, unfit };
}

function isEmptied(keeper: MemberKeeper, line: Uint8Array): boolean {
  return keeper.keep(line).length < line.length && !keeper.hadField;
}

/** A line of text has become a record that starts with its `message`. */
function riskInText(secrets: Secrets, line: Uint8Array): string | null {
  const json = decode(line);
  if (!json.startsWith('{"message":"')) return null;
  const { message, partial } = JSON.parse(json);
  return secrets.riskIn(encode(String(message)), partial === true, false);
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
 * requests change. The export comes last, so no parked record has a value that could be removed.
 */
export function settleDropped(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  first: readonly Mark[],
  dropped: Dropped | null,
): void {
  if (!dropped) return settleWith(route, tally, open, first);
  const { keys, batch } = dropped;
  route.updateSettings({ reading: { ...route.readSettings().reading, ...keys } });
  new Receipts(route).eraseResults();
  // A reply may quote its record, with a value that is now removed.
  open.marks = withoutResults(open.marks);
  const plain = first.map((mark) => mark.kind === "delivered" ? deliveredMark(mark) : mark);
  settleWith(route, tally, open, plain, (marks) => {
    const parked = parkMarks(marks.ledger, dropped);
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
function parkMarks(ledger: Ledger, { isChanged, unfit, keys }: Dropped): Mark[] {
  const option = [keys.dropKeys?.length && "--drop-key", keys.keepKeys && "--keep-key"]
    .filter(Boolean).join(" or ");
  const detail = `It may have arrived with a key that ${option} now removes, so a retry has ` +
    "other bytes; --new-key gives it another key too";
  return [...ledger.waiting()].flatMap((span) => {
    const members = ledger.unsettled(span);
    const isDoubted = ledger.doubt(span.from).attempts > 0;
    const why = members.map((at) => unfit.get(at)).find(Boolean);
    if (why && !isDoubted && members.length === 1) return parkMark(span, why.reason, why.detail);
    const differs = why || isDoubted && members.some((at) => isChanged[at]);
    return differs ? parkMark(span, "unknown", detail) : [];
  });
}
