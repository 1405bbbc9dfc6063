/** `complete`: an agent says what became of the records that it claimed. */
import { SpoolboxError, unless } from "../base/errors.ts";
import type { Seams } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import { parseClaim } from "../claim/parse.ts";
import { parkMark, unknownMark } from "../delivery/outcomes.ts";
import { keysToDrop, settleDropped, withoutKeys } from "../protocol/drop_again.ts";
import { recoverRoute, retireClaim } from "../protocol/recover.ts";
import { settleWith } from "../protocol/settle.ts";
import { Tally } from "../protocol/tally.ts";
import type { Span } from "../store/batches/ledger.ts";
import type { Mark } from "../store/batches/marks.ts";
import { readOpenMarks } from "../store/batches/open_batches.ts";
import { findRoute, type RouteOptions } from "../store/open.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import type { Route } from "../store/route/route.ts";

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
