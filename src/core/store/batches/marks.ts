/** A mark, and its line: `KIND FROM TO [JSON] CHECKSUM`. */
import * as z from "zod/mini";
import { checksum, sumText } from "../../base/checksum.ts";
import { fitResult } from "../../base/json/result_text.ts";
import { KiB, MAX_DETAIL_BYTES } from "../../base/limits.ts";
import type { ParkReason } from "../../base/problems.ts";
import { Count, Names, parseLine } from "../../base/sealed.ts";
import { clip, decode, encode, NEWLINE, putAscii, putDigits } from "../../base/text.ts";
import { MomentSchema } from "../../records/adder.ts";
import { SourceSchema } from "../../records/intake.ts";
import { CauseSchema as Cause, PlaceSchema } from "../../records/record.ts";

const maybeText = z.nullable(z.string());
const Spans = z.array(z.tuple([Count, Count]));

/** What a `mixed` mark can say of a record that it does not park. */
export const UNPARKED = ["delivered", "unavailable", "unknown"] as const;

/** What each kind of mark says besides the range of records that it is about. */
const FACTS = {
  /** Always first. Its range is the whole batch. */
  batch: z.object({
    id: z.string(),
    /** Of the batch file's payload, to know it again if it has to be read anew. */
    crc: Count,
    writtenAt: z.number(),
    sources: z.array(SourceSchema),
    /** How it was read, in what may change without the batch being rewritten. */
    stages: z.optional(z.object({
      where: z.optional(Names),
      add: z.optional(Names),
      moment: z.optional(MomentSchema),
    })),
    /** Its records' partitions under that field, so that a batch of blocked ones need not be read. */
    runs: z.optional(z.object({
      field: z.optional(z.string()),
      partitions: z.array(z.string()),
      ends: z.array(Count),
    })),
    /** If its number is not its rank. */
    place: z.optional(PlaceSchema),
    /** The records that it has taken over from other batches. */
    takes: z.optional(z.array(z.object({ batch: Count, id: z.string(), spans: Spans }))),
    /** The number of its first export. */
    exports: Count,
  }),
  /** Synced before any record in its range is sent. */
  reserve: z.object({
    boot: maybeText,
    /** When it was made. Format 1 does not say. */
    atMs: z.optional(z.number()),
    /** Tells its destination from the route's earlier and later ones. An agent has none. */
    sentTo: z.optional(z.string()),
    /** Repeats were declared safe, by either option. */
    idempotent: z.boolean(),
    /** Its destination knows a repeat only as a whole request. */
    keepsWhole: z.optional(z.literal(true)),
    /**
     * The requests of several records, less any that are final by now. Any other record is a
     * request by itself.
     */
    requests: Spans,
    /** If it covers only these parts of its range, in order. */
    spans: z.optional(Spans),
    position: z.optional(z.object({
      path: z.string(),
      id: z.string(),
      offset: Count,
      mtimeMs: z.number(),
      before: z.int(),
    })),
    /** Given to an agent. */
    token: z.optional(z.string()),
  }),
  sending: z.undefined(),
  /** A process group is sending this request. */
  command: z.object({ group: Count, startUsec: maybeText, boot: maybeText, namespace: maybeText }),
  delivered: z.optional(z.object({ result: z.string() })),
  /** It did not arrive, and waits; perhaps for the destination to finish an earlier attempt. */
  unavailable: z.optional(z.object({ inProgressSinceMs: z.number() })),
  /**
   * It may have arrived, and may be sent again under the same key. `retried`: the same pass meant
   * to. `lost_round`: it was the last of several tries that followed a neighbour's success.
   */
  unknown: z.optional(z.object({ role: z.enum(["retried", "lost_round"]) })),
  /** It may have arrived, and a person has said to send it again. */
  permitted: z.optional(z.object({ sentTo: z.optional(z.string()) })),
  /** The past that it has brought from another batch, in which it may have arrived. */
  doubted: z.object({
    /** How many attempts may have arrived. */
    attempts: Count,
    /** Where the last of them went, if that is known. */
    sentTo: z.optional(z.string()),
    /** No later than the first of those attempts that no person has allowed a repeat of. */
    sinceMs: z.nullable(z.number()),
    /** How many passes left it unknown, however often each of them tried. */
    failedPasses: Count,
    /** How often it failed try after try, just after a neighbour had succeeded. */
    lostRounds: Count,
    /** When the destination first said that it was still working on the last of those attempts. */
    inProgressSinceMs: z.nullable(z.number()),
  }),
  /** What waited in these parts of its range is now in a batch that `takes` it. */
  moved: z.object({ spans: Spans }),
  parked: Cause,
  /**
   * The records of a request went different ways, and it is a request no more. Each has a place in
   * `UNPARKED` followed by `parked`. It is one line because half of it would leave a part of the
   * request in doubt, and that part would go again under a key that the destination has not seen.
   */
  mixed: z.object({
    each: z.array(Count),
    parked: z.array(Cause),
    /** By record, if any that was delivered has one. */
    results: z.optional(z.array(maybeText)),
  }),
  /** Ends every reservation: what has no outcome by now was not sent. */
  close: z.optional(z.object({ token: z.string(), as: z.string() })),
  /** The parked records and receipts for everything above are on disk. */
  exported: z.undefined(),
};

type Kind = keyof typeof FACTS;
export type Facts<K extends Kind> = z.infer<typeof FACTS[K]>;

/** Records `from` up to `to`. */
export interface Span {
  from: number;
  to: number;
}

export type MarkOf<K extends Kind> =
  & Span
  & { kind: K }
  & (undefined extends Facts<K> ? { facts?: Facts<K> } : { facts: Facts<K> });
export type Mark = { [K in Kind]: MarkOf<K> }[Kind];

export const CLOSE: Mark = { kind: "close", from: 0, to: 0 };
export const EXPORTED: Mark = { kind: "exported", from: 0, to: 0 };

export function deliveredMark({ from, to }: Span, result?: string): Mark {
  return {
    kind: "delivered",
    from,
    to,
    facts: result ? { result: fitResult(result) } : undefined,
  };
}

export function movedMark(spans: [number, number][]): Mark {
  return { kind: "moved", from: spans[0]![0], to: spans.at(-1)![1], facts: { spans } };
}

export function parkMark({ from, to }: Span, reason: ParkReason, detail: string): Mark {
  return { kind: "parked", from, to, facts: { reason, detail: clip(detail, MAX_DETAIL_BYTES) } };
}

/** What to record of one record of a request. */
export type Part = typeof UNPARKED[number] | Facts<"parked">;

export function mixedMark(
  { from, to }: Span,
  parts: readonly Part[],
  given: readonly (string | undefined)[] = [],
): Mark {
  const parked: Facts<"parked">[] = [];
  const each = parts.map((part) => {
    if (typeof part === "string") return UNPARKED.indexOf(part);
    const { reason } = part;
    const detail = clip(part.detail, MAX_DETAIL_BYTES);
    const last = parked.at(-1);
    if (last?.reason !== reason || last.detail !== detail) parked.push({ reason, detail });
    return UNPARKED.length + parked.length - 1;
  });
  const results = given.some(Boolean)
    ? given.map((each) => each ? fitResult(each) : null)
    : undefined;
  return { kind: "mixed", from, to, facts: { each, parked, results } };
}

/** The heart of the promise: what may have arrived waits only if repeats were declared safe. */
export function unknownMark(span: Span, mayRepeat: boolean, detail: string): Mark {
  return mayRepeat ? { kind: "unknown", ...span } : parkMark(span, "unknown", detail);
}

const SUM_LENGTH = 8;
const HEX = encode("0123456789abcdef");

/** The mark on the line `bytes[start, end)`, newline excluded; null if it is not a whole one. */
export function parseMark(bytes: Uint8Array, start: number, end: number): Mark | null {
  const [, kind = "", from, to, json, sum] =
    /^([a-z]+) (\d+) (\d+) (?:(\{.*\}) )?(\w{8})$/s.exec(decode(bytes.subarray(start, end))) ?? [];
  if (!Object.hasOwn(FACTS, kind) || sum !== sumText(checksum(bytes, start, end - SUM_LENGTH))) {
    return null;
  }
  const schema: z.ZodMiniType = FACTS[kind as Kind];
  const facts = json === undefined
    ? z.safeParse(schema, undefined).success && undefined
    : parseLine(json, schema);
  return facts === null || facts === false
    ? null
    : { kind, from: Number(from), to: Number(to), facts } as Mark;
}

/** Lines waiting to be written. Two are made for every request, so it makes no strings. */
export class MarkBuffer {
  bytes = new Uint8Array(KiB);
  length = 0;

  add({ kind, from, to, facts }: Mark): void {
    const json = facts === undefined ? null : encode(JSON.stringify(facts) + " ");
    const needed = this.length + 64 + (json?.length ?? 0);
    if (needed > this.bytes.length) {
      const larger = new Uint8Array(needed * 2);
      larger.set(this.bytes);
      this.bytes = larger;
    }
    const { bytes, length: start } = this;
    let at = putAscii(bytes, start, kind);
    bytes[at++] = 0x20;
    bytes[at = putDigits(bytes, at, from)] = 0x20;
    bytes[at = putDigits(bytes, at + 1, to)] = 0x20;
    at++;
    if (json) {
      bytes.set(json, at);
      at += json.length;
    }
    const sum = checksum(bytes, start, at);
    for (let shift = 28; shift >= 0; shift -= 4) bytes[at++] = HEX[(sum >>> shift) & 15]!;
    bytes[at] = NEWLINE;
    this.length = at + 1;
  }

  /** Up to 16 characters, for which `add` has left room. */
  addAscii(text: string): void {
    this.length = putAscii(this.bytes, this.length, text);
  }
}
