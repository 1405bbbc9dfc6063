/** `claim`: hands records to an agent that does the sending with its own tools. */
import { filesDirectory, openAttachments, writeOut } from "../attach/attachments.ts";
import { usageError } from "../base/errors.ts";
import { lineAt } from "../base/lines_buffer.ts";
import type { Problem } from "../base/problems.ts";
import type { Seams } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import { hasFiles, reserveMark } from "../delivery/planner.ts";
import { claimBatch } from "../protocol/claim.ts";
import { deleteFinished } from "../protocol/housekeeping.ts";
import { askingIfRefused } from "../protocol/reading.ts";
import { recoverRoute } from "../protocol/recover.ts";
import { settleWith } from "../protocol/settle.ts";
import { Feed, type ReadingOptions } from "../protocol/take_in.ts";
import { Tally } from "../protocol/tally.ts";
import { keyOf } from "../store/batches/batch.ts";
import { type Mark, parkMark } from "../store/batches/marks.ts";
import { contentOf, type OpenBatch } from "../store/batches/open_batches.ts";
import { nameRoute, type RouteOptions } from "../store/open.ts";
import type { LockedRoute, Route } from "../store/route/route.ts";

/** Options of `claim`. */
export interface ClaimSettings extends RouteOptions, ReadingOptions {
  /** The agent. The lease lasts for as long as this process does. */
  ownerPid: number;
  /** 1 by default. */
  maxRecords?: number | undefined;
  /** The most that the lease may take as a line of JSON. No record is ever cut. */
  maxBytes?: number | undefined;
  /** Hand out only the records of this scope. */
  scope?: string | undefined;
  /** If the agent dies, hand the records out again under the same keys, and do not park them. */
  idempotent?: boolean | undefined;
}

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
  /** The paths of copies of its attached files, which last until `complete`. */
  files: string[];
}

/** What `claim` hands out. */
export interface Lease {
  /** What `complete` takes; null when there is nothing. */
  token: string | null;
  /** In order. */
  records: ClaimedRecord[];
  /** Records parked on the way. */
  parked: number;
  /** Records that `where` left out on the way; absent if there were none. */
  skipped?: number;
  /** What a person should know. */
  problems: Problem[];
}

export async function claim(seams: Seams, spool: string, options: ClaimSettings): Promise<Lease> {
  const route = nameRoute(seams, spool, options);
  return await askingIfRefused(route, options.include, () => claimFrom(route, options));
}

async function claimFrom(route: Route, options: ClaimSettings): Promise<Lease> {
  const { seams } = route;
  const { ownerPid, maxRecords = 1 } = options;
  if (seams.processes.probe(ownerPid).state === "dead") {
    throw usageError(`There is no process ${ownerPid}. Pass the pid of the agent itself.`);
  }
  const tally = new Tally(route);
  const feed = new Feed(tally, options, true);
  let lease: Pick<Lease, "token" | "records"> | null = null;
  await tally.attempt(async () => {
    try {
      for (let more = await feed.open() !== "absent"; more && !lease;) {
        await route.locked(async (locked) => {
          feed.checkReading();
          const open = await recoverRoute(locked, tally, options);
          const free = open.find(({ isHeld }) => !isHeld);
          const next = free ?? await feed.takeIn(locked, maxRecords, open);
          await feed.save(locked);
          lease = next && await lend(locked, tally, next, options);
          more = next !== null || feed.hasMore;
        });
        // Others get the lock while a long stretch with no records in it is passed.
        if (more && !lease) await seams.clock.sleep(20);
      }
      tally.report(feed.problems);
    } finally {
      await feed.close();
    }
    await deleteFinished(tally, feed, {});
  });
  const { parked, skipped, problems } = tally.conclude();
  return {
    token: null,
    records: [],
    ...lease ?? {},
    parked,
    ...skipped ? { skipped } : {},
    problems,
  };
}

/** Null if the records that came up all had to be parked. */
async function lend(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  { ownerPid, maxRecords = 1, idempotent = false }: ClaimSettings,
): Promise<Pick<Lease, "token" | "records"> | null> {
  const { files, random } = route.seams;
  const { number, marks: { ledger } } = open;
  const batch = open.batch = contentOf(route, open);
  const records: ClaimedRecord[] = [];
  const parked: Mark[] = [];
  const sending: Mark[] = [];
  for (const { from, to } of ledger.waiting()) {
    if (records.length >= maxRecords) break;
    const note = batch.notes[from];
    if (to > from + 1) {
      const detail =
        "It may have arrived in a request of several, whose key an agent cannot repeat";
      parked.push(parkMark({ from, to }, "unknown", detail));
      continue;
    }
    const opened = note && hasFiles(note) ? await openAttachments(route.state, note) : null;
    if (opened && "reason" in opened) {
      parked.push(parkMark({ from, to }, opened.reason, opened.detail));
      continue;
    }
    try {
      const paths = opened
        ? writeOut(files, filesDirectory(route, number, from), opened.files)
        : [];
      const body = decode(lineAt(batch.lines, from));
      const attempt = ledger.doubt(from).attempts + 1;
      const scope = note?.scope ?? null;
      records.push({ key: keyOf(batch, from), body, attempt, scope, files: paths });
      sending.push({ kind: "sending", from, to });
    } finally {
      opened?.release();
    }
  }
  if (parked.length > 0) {
    settleWith(route, tally, open, parked);
    return null;
  }

  const drainerId = random.hex(12);
  const token = `${number}.${drainerId}`;
  const span = { from: sending[0]!.from, to: sending.at(-1)!.to };
  const reserve = reserveMark(route.seams, span, { idempotent, requests: [], token });
  const owner = { pid: ownerPid, backing: "pid", drainerId } as const;
  claimBatch(route, open, owner, [reserve, ...sending]).marks.close();
  return { token, records };
}
