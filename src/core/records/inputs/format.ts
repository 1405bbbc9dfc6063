/** The Input seam for everything but JSON Lines: what one line of a file holds. */
import type { LineCutter } from "../../identity/lines/line_cutter.ts";

/** A line that a program wrote, or a part of one. */
export interface Part {
  /** Its text is `bytes[start, end)`, which a newline or a NUL follows. */
  bytes: Uint8Array;
  start: number;
  end: number;
  /** The line goes on in the next part of its stream. */
  isPartial: boolean;
  /** Its place in `STREAMS`. */
  stream: number;
  /** As it was written, in RFC 3339. Null where lines have no wrapping, and so no stream either. */
  time: string | null;
  /** Docker's `attrs`, as JSON. */
  attrs: string | null;
}

export interface LineFormat {
  /** What a message calls it. */
  name: string;
  /** Null if the line is not of this format. The part is good until the next call. */
  unwrap(line: LineCutter): Part | null;
  /** Whether the NULs after `line`, and the piece after those, belong to it. */
  goesOn?(line: LineCutter & { hasNuls: boolean }, piece: LineCutter): boolean;
  /** False if `next` cannot be the rest of an unfinished part of that length and time. */
  mayFinish?(length: number, time: string | null, next: Part): boolean;
}

export const STREAMS: readonly string[] = ["stdout", "stderr"];

/** The source of a pattern for a time in RFC 3339. */
export const TIME: string = String
  .raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[-+]\d\d:\d\d)`;
