/** `claim` and `complete`, for an agent that does the sending with its own tools. */
import { openAttachments } from "../attach/attachments.ts";
import { writeOut } from "../attach/write_out.ts";
import { SpoolboxError, unless, usageError } from "../base/errors.ts";
import { removeIfThere } from "../base/io.ts";
import { lineAt } from "../base/lines_buffer.ts";
import type { Problem } from "../base/problems.ts";
import type { Seams } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import { parseClaim } from "../claim/parse.ts";
import { parkMark, unknownMark } from "../delivery/outcomes.ts";
import { hasFiles } from "../delivery/planner.ts";
import { filesDirectory } from "../delivery/request.ts";
import { keysToDrop, settleDropped, withoutKeys } from "../protocol/drop_again.ts";
import { deleteFinished } from "../protocol/housekeeping.ts";
import { recoverRoute, retireClaim } from "../protocol/recover.ts";
import { settleWith } from "../protocol/settle.ts";
import { Feed, type ReadingOptions } from "../protocol/take_in.ts";
import { Tally } from "../protocol/tally.ts";
import { keyOf } from "../store/batches/batch.ts";
import { publishClaim } from "../store/batches/claims.ts";
import type { Span } from "../store/batches/ledger.ts";
import type { Mark } from "../store/batches/marks.ts";
import { MarksWriter } from "../store/batches/marks_file.ts";
import { contentOf, type OpenBatch, readOpenMarks } from "../store/batches/open_batches.ts";
import { findRoute, nameRoute, type RouteOptions } from "../store/open.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import type { Route } from "../store/route/route.ts";

/** Options of `claim`. */
export interface ClaimSettings extends RouteOptions, ReadingOptions {
  /** The agent. The lease lasts for as long as this process does. */
  ownerPid: number;
  /** 1 by default. */
  maxRecords?: number | undefined;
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
  /** What a person should know. */
  problems: Problem[];
}

/** Options of `complete`. */
export interface CompleteOptions extends RouteOptions {
  /** `retry` says that they did not arrive; `unknown`, that they may have. */
  as: "delivered" | "retry" | "rejected" | "unknown";
}

/** What `complete` did. */
export interface CompleteReport {
  /** Records settled by this call; 0 if it is a repeat. */
  completed: number;
}

export async function claim(seams: Seams, spool: string, options: ClaimSettings): Promise<Lease> {
  const { ownerPid, maxRecords = 1 } = options;
  if (seams.processes.probe(ownerPid).state === "dead") {
    throw usageError(`There is no process ${ownerPid}. Pass the pid of the agent itself.`);
  }
  const route = nameRoute(seams, spool, options);
  const tally = new Tally(route);
  const feed = new Feed(tally, options, true);
  let lease: Pick<Lease, "token" | "records"> | null = null;
  await tally.attempt(async () => {
    try {
      for (let more = await feed.open() !== "absent"; more && !lease;) {
        await route.locked(async () => {
          const open = await recoverRoute(tally, options);
          const next = open.find(({ isHeld }) => !isHeld) ?? await feed.takeIn(maxRecords, open);
          await feed.save();
          lease = next && await lend(tally, next, options);
          more = next !== null || feed.hasMore;
        });
      }
      tally.report(feed.problems);
    } finally {
      await feed.close();
    }
    await deleteFinished(tally, feed, {});
  });
  const { parked, problems } = tally.conclude();
  return { token: null, records: [], ...lease ?? {}, parked, problems };
}

/** Null if the records that came up all had to be parked. */
async function lend(
  tally: Tally,
  open: OpenBatch,
  { ownerPid, maxRecords = 1, idempotent = false }: ClaimSettings,
): Promise<Pick<Lease, "token" | "records"> | null> {
  const { route } = tally;
  const { files, processes, random, clock } = route.seams;
  const { number, marks: { ledger } } = open;
  const batch = open.batch = contentOf(route, open);
  const records: ClaimedRecord[] = [];
  const parked: Mark[] = [];
  const sending: Mark[] = [];
  for (let from = 0, to = 0; records.length < maxRecords; from = to) {
    if ((from = ledger.nextWaiting(from)) === ledger.count) break;
    const doubts = ledger.doubtsAbout(from);
    to = doubts > 0 ? ledger.requestEnd(from) : from + 1;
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
      const scope = note?.scope ?? null;
      records.push({ key: keyOf(batch, from), body, attempt: doubts + 1, scope, files: paths });
      sending.push({ kind: "sending", from, to });
    } finally {
      opened?.release();
    }
  }
  if (parked.length > 0) {
    settleWith(tally, open, parked);
    return null;
  }

  const drainerId = random.hex(12);
  const token = `${number}.${drainerId}`;
  const facts = { boot: processes.bootId(), atMs: clock.nowMs(), idempotent, requests: [], token };
  const reserve: Mark = { kind: "reserve", from: sending[0]!.from, to: sending.at(-1)!.to, facts };
  publishClaim(route, number, { pid: ownerPid, backing: "pid", drainerId });
  try {
    MarksWriter.open(files, open.marks, [reserve, ...sending]).close();
  } catch (error) {
    // The agent will get no token, and its life would keep the claim for ever.
    removeIfThere(files, route.pathOf(number, "claim"));
    throw error;
  }
  return { token, records };
}

export async function complete(
  seams: Seams,
  spool: string,
  token: string,
  options: CompleteOptions,
): Promise<CompleteReport> {
  const { as } = options;
  const route = findRoute(seams, spool, options);
  const stale = (why: string): SpoolboxError =>
    new SpoolboxError(
      "stale_token",
      `${why} See what became of its records with \`inspect --key\`.`,
      1,
    );
  const [, digits, drainerId] = /^(\d{1,15})\.([0-9a-f]{24})$/.exec(token) ?? [];
  if (!digits || !route.exists()) throw stale("That token is not one that `claim` gave.");
  route.checkLayout();
  return await route.locked(async () => {
    const tally = new Tally(route);
    const number = Number(digits);
    const hasMarks = seams.files.stat(route.pathOf(number, "marks")) !== null;
    const marks = hasMarks ? readOpenMarks(route, number) : null;
    const reservation = marks?.ledger.reservations.find(({ facts }) => facts.token === token);
    const spans = reservation ? marks!.ledger.inDoubt(() => true) : [];
    const isOwnClaim = isClaimOf(route, number, drainerId!);
    if (marks && reservation) {
      const outcomes = spans.map(({ from, to }) =>
        outcomeMark({ from, to }, as, reservation.facts.idempotent)
      );
      const close: Mark = { kind: "close", from: 0, to: 0, facts: { token, as } };
      const open = { number, marks };
      const dropped = withoutKeys(route, open, keysToDrop(route, {}));
      if (dropped) settleDropped(tally, open, [...outcomes, close], dropped);
      else settleWith(tally, open, [...outcomes, close]);
    } else {
      const said = marks?.ledger.completions.get(token) ??
        new Receipts(route).lookUp("token", [token])[0];
      // A `claim` that was killed part of the way leaves a claim with nothing under it.
      if (!said && !isOwnClaim) {
        throw stale("That token is stale: its claim has been taken or released.");
      }
      if (said && said !== as) throw stale(`That token was completed --as ${said}.`);
    }
    if (isOwnClaim) {
      retireClaim(tally, number, { path: route.pathOf(number, "claim") });
    }
    // The first call may have been killed before it had synced or exported.
    if (!reservation) await recoverRoute(tally, options);
    return { completed: spans.length };
  });
}

function outcomeMark(span: Span, as: CompleteOptions["as"], idempotent: boolean): Mark {
  switch (as) {
    case "delivered":
      return { kind: "delivered", ...span };
    case "retry":
      return { kind: "unavailable", ...span };
    case "rejected":
      return parkMark(span, "rejected", "Its agent said that it was rejected");
    case "unknown":
      return unknownMark(span, idempotent, "Its agent could not tell whether it arrived");
  }
}

function isClaimOf(route: Route, number: number, drainerId: string): boolean {
  const bytes = unless("ENOENT", () => route.seams.files.readAll(route.pathOf(number, "claim")));
  const found = bytes && parseClaim(decode(bytes));
  return found !== null && found.kind !== "torn" && found.drainerId === drainerId;
}
