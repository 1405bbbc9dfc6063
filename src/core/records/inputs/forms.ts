/** Tells a file that is not JSON Lines at all from a file with a bad line in it. */
import { isOpener, type JsonScanner } from "../../base/json/scanner.ts";
import { NEWLINE } from "../../base/text.ts";
import type { LineCutter } from "../../identity/lines/line_cutter.ts";

export interface WrongForm {
  reason: "not_utf8" | "not_json_lines";
  cause: string;
  /** In place of the reason's own. */
  remedy?: string | undefined;
}

const WIDE: WrongForm = {
  reason: "not_utf8",
  cause: "It is UTF-16 or UTF-32, as PowerShell's > writes",
};

export const PRETTY_PRINTED: WrongForm = {
  reason: "not_json_lines",
  cause: "It holds JSON that is spread over several lines",
};

/** A file that is a gzip from its first byte is read, and never gets here. */
const PACKED: [string, string][] = [
  ["\x1f\x8b\b", "a gzip"],
  ["\x04\x22\x4d\x18", "lz4 data"],
  ["PK\x03\x04", "a zip archive"],
  ["\x1f\x9d", "the output of compress"],
];

/** Whether the bad line at `start` is text in another encoding. */
export function wrongEncoding(bytes: Uint8Array, start: number): WrongForm | null {
  const lead = String.fromCharCode(...bytes.subarray(start, start + 16));
  if (/^(\xff\xfe|\xfe\xff)?\0{0,3}[[{\s](\0|\0{3})[^\0]\0/.test(lead)) return WIDE;
  const packed = packing(lead);
  return packed ? { reason: "not_json_lines", cause: `It holds ${packed}, so unpack it` } : null;
}

/** The same for a file of text, in which any byte may stand. Only its start can tell. */
export function wrongTextEncoding(line: LineCutter, atFileStart: boolean): WrongForm | null {
  if (!atFileStart) return null;
  const content = line.bytes.subarray(line.start, -1);
  const lead = String.fromCharCode(...content.subarray(0, 16));
  const newline = content.indexOf(NEWLINE);
  const firstLine = content.subarray(0, newline < 0 ? undefined : newline + 2);
  const hasMark = /^(\xff\xfe|\xfe\xff)/.test(lead) && firstLine.includes(0);
  // The newline is wide too, unless the NULs are only something that one line quotes.
  const isWide = /^([^\0]\0){3}|^([^\0]\0{3}){3}/.test(lead) &&
    (newline < 0 || !content[newline + 1]);
  if (hasMark || isWide) return WIDE;
  const packed = packing(lead);
  if (!packed) return null;
  return { reason: "not_json_lines", cause: `It holds ${packed}`, remedy: "Unpack it." };
}

function packing(lead: string): string | undefined {
  return PACKED.find(([magic]) => lead.startsWith(magic))?.[1];
}

/** Whether the value that ends at `valueEnd` is followed by another on the same line. */
export function runTogether(
  scanner: JsonScanner,
  bytes: Uint8Array,
  valueEnd: number,
): WrongForm | null {
  const next = scanner.skipSpace(bytes, valueEnd);
  if (!isOpener(bytes[next])) return null;
  const cause = bytes.subarray(valueEnd, next).includes(0x0d)
    ? "Its lines end in CR alone"
    : "It has no newline between its records";
  return { reason: "not_json_lines", cause };
}

/**
 * Whether an unfinished first line starts a document, and is not half a record. Half a record is
 * followed by a whole one, or by the start of one.
 */
export function startsDocument(
  scanner: JsonScanner,
  bytes: Uint8Array,
  firstLineEnd: number,
): boolean {
  let next = firstLineEnd;
  while (bytes[next] === NEWLINE) next = scanner.skipSpace(bytes, next + 1);
  if (!isOpener(bytes[next])) return bytes[next] !== 0;
  const valueEnd = scanner.scan(bytes, next);
  return valueEnd < 0
    ? bytes[scanner.skipSpace(bytes, next + 1)] === NEWLINE
    : bytes[valueEnd] === 0x2c;
}

const COMMON_SLIPS: [RegExp, string][] = [
  [/^(NaN|Infinity)/, "NaN and Infinity are not JSON; write null"],
  [/^(True|False|None|')/, "it looks like Python's own notation; write it with json.dumps"],
  [/^[\]}]/, "a value is missing, or a comma is left over"],
];

/** Words for a syntax error at `faultAt`, on the line that begins at `start`. */
export function syntaxFault(bytes: Uint8Array, start: number, faultAt: number): string {
  const there = String.fromCharCode(...bytes.subarray(faultAt, faultAt + 8));
  const [, slip] = COMMON_SLIPS.find(([pattern]) => pattern.test(there)) ?? [];
  return `It is not JSON, ${faultAt - start} bytes in${slip ? `: ${slip}` : ""}`;
}
