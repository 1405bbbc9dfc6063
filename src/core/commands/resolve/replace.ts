/** `resolve --replace`: one batch takes a parked record out and queues a mended one. */
import { usageError } from "../../base/errors.ts";
import { lineAt, LinesBuffer } from "../../base/lines_buffer.ts";
import { BatchMaker } from "../../protocol/batch_of_read.ts";
import { commitBatch } from "../../protocol/commit.ts";
import type { Seen } from "../../protocol/duplicates.ts";
import { settleWith } from "../../protocol/settle.ts";
import type { Tally } from "../../protocol/tally.ts";
import { doubtsOf, keptBytes, type Note } from "../../records/record.ts";
import { logDecision } from "../../store/audit.ts";
import { keyOf, newBatchId, NO_FACTS } from "../../store/batches/batch.ts";
import type { Parked } from "../../store/parked.ts";
import { bodyHash } from "../../store/receipts/batch_receipts.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import { fileOf, withAdditions } from "./additions.ts";
import { findLine, withMendedLine } from "./mended_line.ts";
import { notARecord, type Replacement, replacementFor } from "./replacement.ts";
import { endsOf, originOfRetry, seenOnRoute } from "./resolution.ts";

/** What became of a replacement. */
export interface Replaced {
  /** The key that it goes under. */
  key: string;
  /** The route has had these very bytes under that id, so nothing was queued. */
  isDuplicate: boolean;
}

/** The key that a replacement goes under. With none, it gets a random one. */
interface Keyed extends Pick<Note, "key" | "isId"> {
  isDuplicate?: boolean;
}

/** Changes nothing if it refuses. */
export function replaceRecord(
  route: LockedRoute,
  tally: Tally,
  { file, record }: { file: string; record: Parked },
  text: string,
  newKey: boolean,
): Replaced {
  const { hash } = route.seams;
  const { reading } = route.readSettings();
  const spool = spoolOf(route, reading);
  const mended = replacementFor(spool, reading, record, text);
  const { key, isId, isDuplicate = false } = chooseKey(route, record, mended, newKey);
  const progress = route.readProgress();
  const { place, mendedIn, isForgotten } = findLine(spool, progress.cursor, record, mended.written);
  const keepsKey = key === record.key && !isDuplicate;
  // While a record holds its id, its mended line can only park as a conflict.
  const holdsId = keepsKey && record.isId && !record.isIdOpen;
  if (mendedIn !== undefined && !newKey && !isDuplicate && !holdsId) {
    throw usageError(
      `This route has taken in that very line for ${mendedIn}, so ${record.key} may have gone as ` +
        "that. If so, use --as discarded. If this is another record, add --new-key.",
    );
  }
  if (isForgotten && !newKey && !isId) {
    throw usageError(
      `This route no longer knows the line of ${record.key} in ${record.file}, so it may have been ` +
        "mended and sent. If so, use --as discarded. If not, add --new-key, and do not mend the file.",
    );
  }

  const { scope, bundle, attach, lines } = mended;
  const mixedIn = keepsKey ? record.mixedIn : undefined;
  // The id still stands for what its producer wrote, so a repeat of that is dropped quietly.
  const sum = !isId
    ? undefined
    : holdsId
    ? record.sum ?? bodyHash(hash, keptBytes(record))
    : bodyHash(hash, lineAt(lines, 0));
  const note = { key, isId, sum, scope, bundle, attach, mixedIn };
  const id = newBatchId(route);
  const maker = new BatchMaker(spool, reading);
  const queued = isDuplicate
    ? { lines: new LinesBuffer().lines() }
    : withAdditions(maker, { id, note, lines, file: fileOf(spool, reading, record, lines) });
  if (typeof queued === "string") throw notARecord(queued);
  const batch = {
    ...NO_FACTS,
    ...queued,
    id,
    replaces: [{ file, entries: [record.entry] }],
    resolved: keepsKey ? [] : endsOf(hash, [record], "retry"),
  };
  const replaced = { key: key ?? keyOf(batch, 0), isDuplicate };
  // No bytes are logged: a --drop-key that is added later could not reach them there.
  logDecision(route, "resolve", { as: "retry", newKey, keys: [record.key], replaced });
  const cursor = place ? withMendedLine(spool, progress.cursor, place) : progress.cursor;
  const origin = originOfRetry(route, record);
  settleWith(route, tally, commitBatch(route, { ...progress, cursor }, batch, origin), []);
  spool.memory.sweep(progress.cursor, cursor);
  return replaced;
}

function chooseKey(
  route: LockedRoute,
  record: Parked,
  mended: Replacement,
  newKey: boolean,
): Keyed {
  const { key, isId, isIdOpen, reason } = record;
  const { id } = mended;
  const refuse = (why: string): never => {
    const isOthers = id !== null && (id !== key || reason === "conflict");
    if (isOthers && seen(id) === "repeat") {
      throw usageError(
        `That very record has arrived as ${id}, unless \`inspect --key\` shows that it still ` +
          `waits or is parked. Take ${key} out with --as discarded.`,
      );
    }
    throw usageError(`${why} Add --new-key to send the replacement under another key.`);
  };
  const seen = (id: string): Seen | undefined => {
    const notes = [{ key: id, isId: true as const, scope: record.scope }];
    return seenOnRoute(route, { notes, lines: mended.lines }).get(0);
  };
  if (newKey) return id !== null && id !== key && !seen(id) ? { key: id, isId: true } : {};

  if (doubtsOf(record) > 0 || reason === "lost") {
    refuse(`${key} may have arrived as it was, and one key must not have two payloads.`);
  }
  if (reason === "conflict" || record.wasConflict) refuse(`${key} is another record's key too.`);
  if (isId && id !== null && id !== key) refuse(`The replacement has the id ${id}, not ${key}.`);
  if (isId ? !isIdOpen : id === null) return { key, isId };

  // The parked record never took this id, so another may have: its mended line, for one.
  const wanted = id ?? key;
  const as = seen(wanted);
  if (as === "conflict") refuse(`The id ${wanted} came before with other bytes.`);
  if (as === "return") refuse(`A discarded record with the id ${wanted} may have arrived.`);
  return { key: wanted, isId: true, isDuplicate: as === "repeat" };
}
