/** A retry's 409 under an id that the user chose: is that document our earlier attempt, or another's? */
import * as z from "zod/mini";
import { DELIVERED, type Outcome, type Request } from "../../../core/base/destination.ts";
import { MiB } from "../../../core/base/limits.ts";
import { encode, NEWLINE } from "../../../core/base/text.ts";
import { contains, documentReader, parseExactly } from "./bulk/documents.ts";
import type { Exchange, Judge } from "./protocol.ts";
import { isSuccess } from "./reply.ts";

/** A document may be this much longer than twice its record, for what a pipeline adds. */
const MAX_ADDED_BYTES = MiB;

/** Statuses below 500, and errors of one document, that a later try may not get. */
const PASSING_STATUSES = [408, 413, 429];
const PASSING_ERRORS = /shard|node|timeout|transport|rejected_execution|circuit_breaking/;

const parks = (cause: string): Outcome => ({
  kind: "unknown",
  detail: `An earlier attempt may have arrived, but the document under this _id ${cause}`,
  isFinal: true,
});
const DIFFERS = parks("does not contain the record. It is another's, or a pipeline changed it");
const TOO_LONG = parks("is too much longer than the record to be compared");
const notFetched = (cause: string): Outcome => ({
  kind: "unknown",
  detail: `The _id is taken, and its document could not be fetched: ${cause}`,
});

const Fetched = z.object({
  _id: z.string(),
  _source: z.optional(z.unknown()),
  error: z.optional(z.object({ type: z.string() })),
});

export interface Taken {
  /** The record's, in the request. */
  place: number;
  id: string;
  /** The index behind an alias or a data stream, or that a pipeline chose. */
  index: string | undefined;
}

/** Gives an outcome for each. What can never be read counts as our own. */
export async function judgeTaken(
  taken: readonly Taken[],
  request: Request,
  { target, exchange, judge }: { target: string; exchange: Exchange; judge: Judge },
): Promise<Outcome[]> {
  const { body } = request;
  const starts = [0];
  for (let i = 0; i < request.count; i++) starts.push(body.indexOf(NEWLINE, starts[i]) + 1);
  const recordOf = ({ place }: Taken): Uint8Array =>
    body.subarray(starts[place], starts[place + 1]);
  const longest = taken.reduce((most, one) => Math.max(most, recordOf(one).length), 0);

  const outcomes: Outcome[] = [];
  const read = documentReader(2 * longest + MAX_ADDED_BYTES, (document) => {
    const one = taken[outcomes.length];
    const outcome = one && (document ? outcomeOf(document, one.id, recordOf(one)) : TOO_LONG);
    if (outcome) outcomes.push(outcome);
    return Boolean(outcome);
  });
  const docs = taken.map(({ id, index }) => ({ _id: id, _index: index }));
  const asked = { target, type: "application/json", body: encode(JSON.stringify({ docs })) };
  const said = await exchange(asked, read);

  const isRefused = "status" in said && !isSuccess(said.status) && said.status < 500 &&
    !PASSING_STATUSES.includes(said.status);
  const cause = "status" in said ? judge.detailOf(said) : "detail" in said ? said.detail : "";
  const rest = isRefused ? DELIVERED : notFetched(cause);
  return taken.map((_, i) => outcomes[i] ?? rest);
}

/** Null if it is not the answer for that id. */
function outcomeOf(document: Uint8Array, id: string, record: Uint8Array): Outcome | null {
  const fetched = Fetched.safeParse(parseExactly(document)).data;
  if (fetched?._id !== id) return null;
  const { _source, error } = fetched;
  if (error && PASSING_ERRORS.test(error.type)) return notFetched(error.type);
  return _source === undefined || contains(_source, parseExactly(record)) ? DELIVERED : DIFFERS;
}
