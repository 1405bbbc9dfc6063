/** Makes a lease of some waiting records. */
import { filesDirectory, openAttachments, writeOut } from "../../attach/attachments.ts";
import type { Attachment } from "../../base/destination.ts";
import { lineAt } from "../../base/lines_buffer.ts";
import { decode } from "../../base/text.ts";
import { hasFiles } from "../../delivery/planner.ts";
import { reserveMark } from "../../delivery/windows.ts";
import { claimBatch } from "../../protocol/claim.ts";
import { moveRecords } from "../../protocol/queue/move.ts";
import type { Front } from "../../protocol/queue/queue.ts";
import { settleWith } from "../../protocol/settle.ts";
import type { Tally } from "../../protocol/tally.ts";
import { keyOf } from "../../store/batches/batch.ts";
import { type Facts, type Mark, parkMark, type Span } from "../../store/batches/marks.ts";
import { aheadOf, contentOf, type OpenBatch, placeOf } from "../../store/batches/open_batches.ts";
import { type PartitionId, partsOf } from "../../store/batches/partitions.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import type { PageList } from "../common/budget.ts";
import type { ClaimSettings } from "./claim.ts";
import type { Search } from "./search.ts";

/** A record that an agent is to send. */
export interface ClaimedRecord {
  /** Its idempotency key. */
  key: string;
  /** The line, never cut. */
  body: string;
  /** 1, plus the earlier attempts that may have arrived. */
  attempt: number;
  /** The scope that it was read from. */
  scope: string | null;
  /** Its value of `partitionField`; absent if it has none. */
  partition?: string;
  /** The paths of copies of its attached files, which last until `complete`. */
  files: string[];
}

export interface Lent {
  token: string;
  records: ClaimedRecord[];
}

/** A record that fits the lease. Its files are open. */
interface Chosen extends Span {
  record: ClaimedRecord;
  opened: { files: readonly Attachment[]; release(): void } | null;
}

const OF_SEVERAL = {
  reason: "unknown",
  detail: "It may have arrived in a request of several, whose key an agent cannot repeat",
} as const;

/** Null if the record that came up had to be parked, or is too large. */
export async function lend(
  route: LockedRoute,
  tally: Tally,
  search: Search,
  front: Front,
  page: PageList<object>,
  { ownerPid, maxRecords = 1, idempotent = false }: ClaimSettings,
): Promise<Lent | null> {
  const { open } = front;
  const { ledger } = open.marks;
  const batch = open.batch = contentOf(route, open);
  const chosen: Chosen[] = [];
  const parked: Mark[] = [];
  try {
    for (const { partition, ...span } of waitingIn(front)) {
      if (chosen.length >= maxRecords) break;
      const note = batch.notes[span.from];
      const unfit: Facts<"parked"> | undefined = span.to > span.from + 1 ? OF_SEVERAL : note?.unfit;
      const opened = unfit ??
        (note && hasFiles(note) ? await openAttachments(route.state, note) : null);
      if (opened && "reason" in opened) {
        // It waits for its turn, or it would hold back the records before it.
        if (chosen.length > 0) break;
        parked.push(parkMark(span, opened.reason, opened.detail));
        if (search.queue.ordering.holdOnPark) break;
        continue;
      }
      const { scope, value } = partsOf(partition);
      const key = keyOf(batch, span.from);
      const body = decode(lineAt(batch.lines, span.from));
      const attempt = ledger.doubt(span.from).attempts + 1;
      // The paths are known once the batch is, and will be no longer than these.
      const directory = filesDirectory(route, Number.MAX_SAFE_INTEGER, ledger.count);
      const files = opened?.files.map(({ path }) => `${directory}/${path}`) ?? [];
      const record = {
        key,
        body,
        attempt,
        scope,
        ...value === null ? {} : { partition: value },
        files,
      };
      if (parked.length > 0 || !page.addWhole(record)) {
        opened?.release();
        if (chosen.length + parked.length === 0) search.tooLarge.set(partition, key);
        break;
      }
      chosen.push({ ...span, record, opened });
    }
    if (parked.length > 0) settleWith(route, tally, open, parked);
    if (chosen.length === 0) return null;
    // A claim holds a whole batch, so the rest is left in this one for other agents.
    const own = chosen.length === ledger.countOf("waiting") ? open : moveRecords(
      route,
      tally,
      search.queue.partitioning,
      [{ open, spans: chosen }],
      aheadOf(placeOf(open)),
    );
    return reserveFor(route, own, chosen, ownerPid, idempotent);
  } finally {
    for (const { opened } of chosen) opened?.release();
  }
}

function* waitingIn({ open, runs }: Front): Generator<Span & { partition: PartitionId }> {
  let at = 0;
  for (const span of open.marks.ledger.waiting()) {
    while (runs[at] && runs[at]!.to <= span.from) at++;
    const run = runs[at];
    if (!run) return;
    if (run.from <= span.from) yield { ...span, partition: run.partition };
  }
}

/** All that waits in the batch is what was chosen, though a move may have changed its order. */
function reserveFor(
  route: LockedRoute,
  open: OpenBatch,
  chosen: readonly Chosen[],
  pid: number,
  idempotent: boolean,
): Lent {
  const { files, random } = route.seams;
  const { number, marks: { ledger } } = open;
  const spans = [...ledger.waiting()];
  const records = chosen.map(({ record, opened }, i) => (
    {
      ...record,
      files: opened ? writeOut(files, filesDirectory(route, number, i), opened.files) : [],
    }
  ));
  const drainerId = random.hex(12);
  const token = `${number}.${drainerId}`;
  const all = { from: spans[0]!.from, to: spans.at(-1)!.to, shared: [] };
  const reserve = reserveMark(route.seams, [all], { idempotent, token });
  const sending = spans.map((span): Mark => ({ kind: "sending", ...span }));
  claimBatch(route, open, { pid, backing: "pid", drainerId }, [reserve, ...sending]).marks.close();
  return { token, records };
}
