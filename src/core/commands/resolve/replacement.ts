/** From the text that a person gives to the record that the route would have read. */
import { concat } from "@std/bytes";
import { assert, SpoolboxError, usageError } from "../../base/errors.ts";
import { type Lines, LinesBuffer } from "../../base/lines_buffer.ts";
import { encode, NEWLINE } from "../../base/text.ts";
import type { Spool } from "../../files/spool.ts";
import { Admission } from "../../records/admission.ts";
import { Framer } from "../../records/framing.ts";
import { keptBytes, type Note } from "../../records/record.ts";
import { oneLine } from "../../records/split_records.ts";
import type { Parked } from "../../store/parked.ts";
import type { Reading } from "../../store/route/route.ts";

const NOT_ONE = "It is not one JSON value";

export interface Replacement extends Pick<Note, "scope" | "bundle" | "attach"> {
  /** As it was given, on one line. */
  written: Uint8Array;
  /** The one record that is to be sent. */
  lines: Lines;
  /** The value of its id field, as a key. Null if it has none, or if that is not what keys it. */
  id: string | null;
}

export function replacementFor(
  { seams, limits }: Spool,
  reading: Reading,
  record: Parked,
  text: string,
): Replacement {
  const written = soleRecord(encode(asOneLine(text)), limits);
  if (typeof written === "string") throw notARecord(written);
  // A person has chosen this record, so --where has no say.
  const admission = new Admission(seams.hash, limits, { ...reading, where: undefined });
  const from = { name: record.file ?? "", isSendFile: false, scope: record.scope ?? null };
  const idIn = (admitted: ReturnType<Admission["admit"]>): string | null =>
    admitted === "skip" ? null : admitted.note?.key ?? null;
  const before = soleRecord(keptBytes(record), limits);
  const idBefore = typeof before === "string" ? null : idIn(admission.admit(before, from));

  const admitted = admission.admit(written, from);
  assert(admitted !== "skip", "nothing is skipped without --where");
  if ("reason" in admitted) throw notARecord(admitted.detail);
  const lines = new LinesBuffer();
  lines.add(admitted.line);
  const id = idIn(admitted);
  // The key of `send --id`, or of an earlier --new-key, stands before the field.
  // Format 1 parked a `schema` record under a key of ours, though it had an id.
  const isOverruled = idBefore !== record.key &&
    (record.isId || id === idBefore && record.reason !== "schema");
  const { scope, bundle } = record;
  return {
    written,
    lines: lines.lines(),
    id: isOverruled ? null : id,
    scope,
    bundle,
    attach: bundle ? undefined : admitted.note?.attach ?? record.attach,
  };
}

function asOneLine(text: string): string {
  try {
    return oneLine(text);
  } catch (error) {
    // Its remedy is that of `send`, which takes many records.
    throw error instanceof SpoolboxError ? notARecord(NOT_ONE) : error;
  }
}

/** The record that these bytes are by the rules of a file, or why they are none. */
function soleRecord(line: Uint8Array, limits: Spool["limits"]): Uint8Array | string {
  const bytes = concat([line, Uint8Array.of(NEWLINE, 0)]);
  const found: (Uint8Array | string)[] = [];
  const { wrongForm } = new Framer(limits).frame({
    bytes,
    start: 0,
    skipping: false,
    atFileStart: false,
    atFileEnd: true,
    isLargest: true,
    isAbandoned: () => true,
  }, {
    record: (source, start, end) => found.push(source.subarray(start, end)) < 2,
    badLine: ({ detail }) => found.push(detail) < 2,
    nuls: () => {},
  });
  if (wrongForm) return wrongForm.cause;
  return found.length === 1 ? found[0]! : NOT_ONE;
}

export function notARecord(cause: string): Error {
  return usageError(`The replacement is not a record. ${cause}. Mend that; nothing was changed.`);
}
