/** One line of a parked file. It needs no other, so what is left of a damaged file can be saved. */
import * as z from "zod/mini";
import { Count, parseLine } from "../base/sealed.ts";
import { ParkReasonSchema, type SetAside, setAsideShape } from "../records/record.ts";

export interface Parked extends SetAside {
  /** Its place in the file as first written. It keeps that when others leave. */
  entry: number;
  key: string;
  /** In seconds since the epoch. */
  parkedAt: number;
}

/** Many records may share one answer. Such a line holds only its index in the header's list. */
const Detail = z.union([Count, z.string()]);

/** What few records have. */
const Rest = z.omit(z.object(setAsideShape), {
  key: true,
  reason: true,
  detail: true,
  doubts: true,
  body: true,
  file: true,
  offset: true,
});

/** The names of these members would take as much room as a line of an access log. */
const Row = z.tuple([
  Count,
  z.string(),
  ParkReasonSchema,
  Detail,
  z.number(),
  z.nullable(Count),
  z.nullable(z.string()),
  z.nullable(z.string()),
  z.nullable(Count),
  z.nullable(Rest),
]);

/** A line as format 1 wrote it. */
const Named = z.object({
  ...setAsideShape,
  entry: Count,
  key: z.string(),
  parkedAt: z.number(),
  detail: Count,
});

const REST_NAMES = Object.keys(Rest.shape) as (keyof z.infer<typeof Rest>)[];

export function parkedLine(record: Parked, detail: z.infer<typeof Detail>): string {
  const { entry, key, reason, parkedAt, doubts, body, file, offset } = record;
  const names = REST_NAMES.filter((name) => record[name] !== undefined);
  const rest = names.length > 0 ? Object.fromEntries(names.map((n) => [n, record[n]])) : null;
  return JSON.stringify([entry, key, reason, detail, parkedAt, doubts, body, file, offset, rest]);
}

export function parseParkedLine(line: string, details: readonly string[]): Parked | null {
  if (line.startsWith("{")) {
    const named = parseLine(line, Named);
    return named && { ...named, detail: details[named.detail] ?? "" };
  }
  const row = parseLine(line, Row);
  if (!row) return null;
  const [entry, key, reason, detail, parkedAt, doubts, body, file, offset, rest] = row;
  const record: Parked = {
    entry,
    key,
    reason,
    detail: typeof detail === "string" ? detail : details[detail] ?? "",
    parkedAt,
    doubts: doubts ?? undefined,
    body: body ?? undefined,
    file: file ?? undefined,
    offset: offset ?? undefined,
  };
  return Object.assign(record, rest);
}
