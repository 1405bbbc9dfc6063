/** What is known about a record besides its bytes. */
import { decodeBase64, encodeBase64 } from "@std/encoding/base64";
import * as z from "zod/mini";
import type { Origin } from "../base/destination.ts";
import { PARK_REMEDIES, type ParkReason } from "../base/problems.ts";
import { Count } from "../base/sealed.ts";
import { decode, encode } from "../base/text.ts";
import { LineHashes } from "../identity/lines/line_hashes.ts";

/** Most records have no note: their key comes from their place in the batch. */
export interface Note {
  /** Its key, if not that one. */
  key?: string | undefined;
  /** The key is an id that someone chose, so it deduplicates. */
  isId?: true | undefined;
  /** The scope that it was read from. */
  scope?: string | undefined;
  /** The SHA-256 of its attached files' manifest. */
  bundle?: string | undefined;
  /** Paths that it names, which are not in a bundle yet. */
  attach?: string[] | undefined;
  /** When `send` queued it, in seconds since the epoch, rounded up. */
  queuedAt?: number | undefined;
  /** It is the first of `count` records that may have arrived as one request, with this origin. */
  origin?: Origin & { count: number } | undefined;
  /** The requests that it was in which had a mixed outcome, if their keys are hashes. */
  mixedIn?: string[] | undefined;
  /** Its key is known to be another record's, so "that key is taken" never means that it arrived. */
  wasConflict?: true | undefined;
  /** The fields that `--add` gave it, which `--keep-key` spares. Until it is parked, its batch says. */
  added?: string[] | undefined;
  /** If it has an id and `--add` came after: the hash of its bytes before, to know a repeat by. */
  sum?: string | undefined;
  /** It parks when its turn comes, so that under `--hold-on-park` it holds back only later records. */
  unfit?: { reason: ParkReason; detail: string } | undefined;
}

/** Where a batch stands in the queue: the lowest rank first and, within a rank, the deepest. */
export interface Place {
  /** The batch's number or, for a retry, below 0. */
  rank: number;
  /** How often its records were taken from the front of a batch of that rank. */
  depth: number;
}

/** A line that is set aside. */
export interface SetAside extends Note {
  /** Why. */
  reason: ParkReason;
  /** The cause, or the destination's answer. */
  detail: string;
  /** The file that a bad line came from, below the spool. */
  file?: string | undefined;
  /** Where in that file. */
  offset?: number | undefined;
  /** Its text, if it is UTF-8. */
  body?: string | undefined;
  /** Its bytes, if it is not. */
  base64?: string | undefined;
  /** Only a part of its bytes, or none, is kept here; the file has the rest. */
  partial?: true | undefined;
  /** If the bytes here may not be its line's: the hash that the memory of lines has for that. */
  lineHash?: string | undefined;
  /** The key of the request that it shared with others. */
  request?: string | undefined;
  /** How many attempts may have arrived. Read it with {@linkcode doubtsOf}. */
  doubts?: number | undefined;
  /** The destination of the last of those, as a `reserve` mark names it. */
  sentTo?: string | undefined;
  /** A list of outcomes parked it, so it has no request whose bounds a retry must keep. */
  isLoose?: true | undefined;
  /** It was set aside as it was read, so its id is not taken: another record may have it. */
  isIdOpen?: true | undefined;
  /** If it was parked from a retry: where that stood, since the rest of it may still wait. */
  place?: Place | undefined;
}

export const PARK_REASONS = Object.keys(PARK_REMEDIES) as ParkReason[];
export const ParkReasonSchema: z.ZodMiniType<ParkReason> = z.enum(PARK_REASONS);
export const CauseSchema = z.object({ reason: ParkReasonSchema, detail: z.string() });
export const PlaceSchema: z.ZodMiniType<Place> = z.object({ rank: z.int(), depth: Count });

const text = z.optional(z.string());
const flag = z.optional(z.literal(true));
const noteShape = {
  key: text,
  isId: flag,
  scope: text,
  bundle: text,
  attach: z.optional(z.array(z.string())),
  queuedAt: z.optional(Count),
  origin: z.optional(
    z.object({ writtenAt: z.number(), batch: z.string(), from: Count, count: Count }),
  ),
  mixedIn: z.optional(z.array(z.string())),
  wasConflict: flag,
  added: z.optional(z.array(z.string())),
  sum: text,
  unfit: z.optional(CauseSchema),
};

export const NoteSchema: z.ZodMiniType<Note> = z.object(noteShape);
export const setAsideShape = {
  ...noteShape,
  reason: ParkReasonSchema,
  detail: z.string(),
  file: text,
  offset: z.optional(Count),
  body: text,
  base64: text,
  partial: flag,
  lineHash: text,
  request: text,
  doubts: z.optional(Count),
  sentTo: text,
  isLoose: flag,
  isIdOpen: flag,
  place: z.optional(PlaceSchema),
};
export const SetAsideSchema: z.ZodMiniType<SetAside> = z.object(setAsideShape);

/**
 * Format 1 has no count. It forgot that a record was `unknown` once its retry was `rejected`, so
 * any that has been in the queue may have arrived.
 */
export function doubtsOf({ doubts, request, reason }: SetAside): number {
  // It was never tried from here, but the same line may have been sent.
  if (reason === "ambiguous") return doubts || 1;
  return doubts ?? Number(request !== undefined || !PARKED_AS_READ.includes(reason));
}

/** Keeps bytes exactly, in a form that JSON can hold. */
export function keepBytes(bytes: Uint8Array): Pick<SetAside, "body" | "base64"> {
  const body = decode(bytes);
  return body.includes("\ufffd") ? { base64: encodeBase64(bytes) } : { body };
}

export function keptBytes({ body, base64 }: SetAside): Uint8Array {
  return base64 === undefined ? encode(body ?? "") : decodeBase64(base64);
}

export function lineHashOf(bytes: Uint8Array, start: number, end: number): string {
  const hash = new LineHashes(1);
  hash.add(bytes, start, end);
  return encodeBase64(hash.bytes());
}

const LAST_DIGITS = Array.from({ length: 100 }, (_, n) => String(n).padStart(2, "0"));

/** A key that we make: a random part, and a place. */
export function seriesKey(series: string, place: number): string {
  // V8 caches each number's text. Whole places would miss that cache, and fill the heap with it.
  const hundreds = Math.floor(place / 100);
  return `${series}-${hundreds === 0 ? place : hundreds + LAST_DIGITS[place % 100]!}`;
}

/** In a scope, a key starts with the scope's name. */
export function scopedKey(scope: string | null | undefined, key: string): string {
  return scope ? `${scope}:${key}` : key;
}

export const ONLY_DISCARDED: readonly ParkReason[] = ["invalid", "too_complex", "line_too_large"];
const PARKED_AS_READ: readonly ParkReason[] = [...ONLY_DISCARDED, "schema", "conflict"];
