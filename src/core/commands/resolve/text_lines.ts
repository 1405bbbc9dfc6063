/** Lines that were parked as `invalid` before their route was given `--input text`. */
import { concat } from "@std/bytes";
import { basename } from "@std/path";
import { indexLines, lineAt } from "../../base/lines_buffer.ts";
import { NEWLINE } from "../../base/text.ts";
import { sendFileNumber } from "../../files/names.ts";
import { BatchMaker } from "../../protocol/batch_of_read.ts";
import { Admission } from "../../records/admission.ts";
import { RecordWriter } from "../../records/inputs/record_writer.ts";
import { secretsOf } from "../../records/inputs/secrets.ts";
import { keepBytes, keptBytes } from "../../records/record.ts";
import type { Parked } from "../../store/parked.ts";
import { bodyHash } from "../../store/receipts/batch_receipts.ts";
import type { Route } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import { withAdditions } from "./additions.ts";

/** Its function gives the record that the text input makes of a line, or null if it sends none. */
export function asTextOn(route: Route): (record: Parked) => Parked | null {
  const { reading } = route.readSettings();
  if (reading.input !== "text") return () => null;
  const spool = spoolOf(route, reading);
  const writer = new RecordWriter(spool.limits, () => {});
  const secrets = secretsOf(reading);
  const admission = new Admission(route.seams.hash, spool.limits, reading);
  const maker = new BatchMaker(spool, reading);

  return (record) => {
    const { reason, partial, file, scope } = record;
    if (reason !== "invalid" || partial || file === undefined) return null;
    if (sendFileNumber(basename(file)) !== null) return null;
    const text = keptBytes(record);
    const bytes = concat([text, Uint8Array.of(NEWLINE)]);
    const wrapping = { isPartial: false, stream: 0, time: null, attrs: null };
    const part = { bytes, start: 0, end: text.length, ...wrapping };
    // An object was parked for what it holds, which the text input does not mend.
    if (writer.kindOf(part) !== "text") return null;
    // Any of them may have been cut short, inside the name of a key that is to be dropped.
    if (secrets?.riskIn(text, true, false)) return null;
    if (!writer.message(part, !secrets?.dropsMessage)) return null;

    const from = { name: file, isSendFile: false, scope: scope ?? null };
    const admitted = admission.admit(writer.bytes.subarray(writer.start, writer.end), from);
    if (admitted === "skip" || "reason" in admitted) return null;
    const note = { ...admitted.note, key: admitted.note?.key ?? record.key };
    const lines = indexLines(concat([admitted.line, Uint8Array.of(NEWLINE)]));
    const sum = note.isId && bodyHash(route.seams.hash, admitted.line);
    const made = withAdditions(maker, { id: "", file, note, lines });
    if (typeof made === "string") return null;
    const kept = { body: undefined, base64: undefined, ...keepBytes(lineAt(made.lines, 0)) };
    return { ...record, ...made.notes[0], ...kept, key: note.key, sum, isIdOpen: note.isId };
  };
}
