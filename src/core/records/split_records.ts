/** Records from a stream, by the same rules as from a file. */
import { usageError } from "../base/errors.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../base/limits.ts";
import { indexLines, type Lines, LinesBuffer } from "../base/lines_buffer.ts";
import { REMEDIES } from "../base/problems.ts";
import { encode } from "../base/text.ts";
import { Framer } from "./framing.ts";

/** Sound records, and the fault that ended the input after them, if one did. */
interface Piece {
  lines: Lines;
  fault: { line: number; detail: string } | null;
}

/** One record's text as one line. A line break can only be white space in JSON, so it may go. */
export function oneLine(text: string): string {
  const trimmed = text.trim();
  if (trimmed === "") throw usageError("The record is empty. Give a JSON object or array.");
  if (!trimmed.includes("\n")) return trimmed;
  const bytes = encode(trimmed);
  if (new JsonScanner(DEFAULT_READ_LIMITS, true).scan(bytes, 0) !== bytes.length) {
    throw usageError("The record is not one JSON value. For several, pipe them in as lines.");
  }
  return trimmed.split("\n").map((line) => line.trim()).join("");
}

/** Each chunk gives a piece, whose lines are good until the next. */
export async function* splitRecords(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Piece> {
  const framer = new Framer(DEFAULT_READ_LIMITS);
  const buffer = new LinesBuffer();
  let rest: Uint8Array = new Uint8Array();
  let scratch = new Uint8Array();
  let line = 1;
  let atFileStart = true;

  const frame = (chunk: Uint8Array, atFileEnd: boolean): Piece => {
    const length = rest.length + chunk.length + 1;
    if (scratch.length < length) scratch = new Uint8Array(2 * length);
    const bytes = scratch.subarray(0, length);
    bytes.set(rest);
    bytes.set(chunk, rest.length);
    bytes[length - 1] = 0;
    const faults: { at: number; detail: string }[] = [];
    buffer.clear();
    const { end, wrongForm } = framer.frame({
      bytes,
      start: 0,
      skipping: false,
      atFileStart,
      atFileEnd,
      isLargest: bytes.length > DEFAULT_READ_LIMITS.maxLineBytes + 16,
      isAbandoned: () => true,
    }, {
      record: (source, start, stop) => (buffer.add(source, start, stop), true),
      badLine: ({ detail }, at) => (faults.push({ at, detail: `${detail}.` }), false),
      nuls: () => {},
    });
    if (wrongForm) {
      faults.push({ at: end, detail: `${wrongForm.cause}. ${REMEDIES[wrongForm.reason]}` });
    }
    const [fault] = faults;
    const passed = bytes.subarray(0, fault?.at ?? end);
    // Clean lines were counted as they were found.
    line += passed.length === buffer.bytes ? buffer.count : indexLines(passed).starts.length - 1;
    atFileStart &&= end === 0;
    rest = bytes.subarray(end, -1);
    return { lines: buffer.lines(), fault: fault ? { line, detail: fault.detail } : null };
  };

  for await (const chunk of chunks) yield frame(chunk, false);
  yield frame(new Uint8Array(), true);
}
