/**
 * The pure core: no Deno, no `node:`, no WASM, no clock and no randomness of its own. Every
 * function takes what it needs as a parameter, so it runs wherever its seams can be supplied.
 *
 * @module
 */
export { readPage, readSpool } from "./checked_reads.ts";
export { type ClaimEvidence, judgeClaim, type Verdict } from "./claim/judge.ts";
export { type Claim, type ClaimFields, parseClaim } from "./claim/parse.ts";
export { SpoolboxError } from "./errors.ts";
export type { Check, Schema, SchemaIssue } from "./json/schema.ts";
export type { PageOptions } from "./page/budget.ts";
export type { PagePlace, ReadOptions } from "./page/position.ts";
export type { TextPage } from "./page/read_page.ts";
export type { FileReason, ParkReason, Problem, RouteReason } from "./problems.ts";
export type { Note, SetAside } from "./record.ts";
export type {
  Clock,
  Compression,
  Files,
  Hash,
  Lock,
  OpenFile,
  OpenMode,
  Probe,
  Processes,
  Random,
  Seams,
  Stat,
  Users,
} from "./seams.ts";
export type { RecordOptions } from "./spool/admission.ts";
export type { Cursor, CursorEntry, Fingerprint, RefusedFile, Remembered } from "./spool/cursor.ts";
export type { ReadSpoolOptions, SpoolRead } from "./spool/read_spool.ts";
export type { FileOptions } from "./spool/spool.ts";
export type { Waiting } from "./spool/survey.ts";
