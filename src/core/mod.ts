/**
 * The pure core: no Deno, no `node:`, no WASM, no clock and no randomness of its own. Every
 * function takes what it needs as a parameter, so it runs wherever its seams can be supplied.
 *
 * @module
 */
export { readPage, readSpool } from "./commands/checked_reads.ts";
export { type ClaimEvidence, judgeClaim, type Verdict } from "./claim/judge.ts";
export { type Claim, type ClaimFields, parseClaim } from "./claim/parse.ts";
export { SpoolboxError } from "./base/errors.ts";
export type { Check, Schema, SchemaIssue } from "./base/json/schema.ts";
export type { PageOptions } from "./commands/common/budget.ts";
export type { PagePlace, ReadOptions } from "./commands/read/position.ts";
export type { TextPage } from "./commands/read/read_page.ts";
export type { FileReason, ParkReason, Problem, RouteReason } from "./base/problems.ts";
export type { Note, Place, SetAside } from "./records/record.ts";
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
  Watch,
} from "./base/seams.ts";
export type { InputOptions } from "./records/inputs/options.ts";
export type { RecordOptions } from "./records/admission.ts";
export type {
  Cursor,
  CursorEntry,
  OpenValue,
  RefusedFile,
  Remembered,
  StreamState,
} from "./identity/cursor.ts";
export type { Fingerprint } from "./files/content.ts";
export type { ReadSpoolOptions, SpoolRead } from "./commands/read_spool.ts";
export type { FileOptions } from "./files/spool.ts";
export type { Waiting } from "./identity/survey/survey.ts";
