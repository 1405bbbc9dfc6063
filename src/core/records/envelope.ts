/**
 * A line of a file that `send` writes: `{"key":"…","body":…}`, with `"id":true`, `"bundle":"…"`
 * and `"at":SECONDS` between the two, each of which may be absent. The body is there verbatim.
 */
import { keyText } from "../base/json/members.ts";
import { isOpener, type JsonScanner } from "../base/json/scanner.ts";
import type { Lines } from "../base/lines_buffer.ts";
import { decode, encode, MAX_DIGITS, NEWLINE, putDigits } from "../base/text.ts";
import type { Note } from "./record.ts";

const KEY = '{"key":';
const IS_ID = ',"id":true';
const BUNDLE = ',"bundle":';
const AT = ',"at":';
const BODY = ',"body":';
const [ZERO, NINE] = [0x30, 0x39];

export class Envelopes {
  #buffer = new Uint8Array();

  /**
   * Wraps records `from` up to `to`, which get one id or consecutive keys of a series. The result
   * is good until the next call.
   */
  wrap(
    { body, starts }: Lines,
    from: number,
    to: number,
    key: { id: string } | { series: string; first: number },
    { bundle, queuedAt }: Pick<Note, "bundle" | "queuedAt"> = {},
  ): Uint8Array {
    const open = encode(KEY + JSON.stringify("id" in key ? key.id : `${key.series}-`).slice(0, -1));
    const middle = encode(
      `"${"id" in key ? IS_ID : ""}${bundle ? `${BUNDLE}"${bundle}"` : ""}` +
        `${queuedAt === undefined ? "" : AT + queuedAt}${BODY}`,
    );
    const room = (to - from) * (open.length + MAX_DIGITS + middle.length + 1);
    const records = body.subarray(starts[from], starts[to]);
    if (this.#buffer.length < room + records.length) {
      this.#buffer = new Uint8Array(2 * (room + records.length));
    }
    // The records start at the far end and are moved down one by one, which needs no view of each.
    const out = this.#buffer;
    out.set(records, room);
    const shift = room - starts[from]!;
    let at = 0;
    for (let index = from; index < to; index++) {
      for (let i = 0; i < open.length; i++) out[at++] = open[i]!;
      if ("first" in key) at = putDigits(out, at, key.first + index - from);
      for (let i = 0; i < middle.length; i++) out[at++] = middle[i]!;
      out.copyWithin(at, starts[index]! + shift, starts[index + 1]! + shift);
      at += starts[index + 1]! - starts[index]!;
      out[at - 1] = 0x7d;
      out[at++] = NEWLINE;
    }
    return out.subarray(0, at);
  }
}

/** Takes a line that is sound JSON; null if it is not an envelope. */
export function openEnvelope(
  scanner: JsonScanner,
  line: Uint8Array,
): { note: Note; body: Uint8Array } | null {
  if (!isAt(line, 0, KEY) || line[KEY.length] !== 0x22) return null;
  let at = scanner.scan(line, KEY.length);
  const key = keyText(line.subarray(KEY.length, at));
  const isId = isAt(line, at, IS_ID) || undefined;
  if (isId) at += IS_ID.length;
  let bundle: string | undefined;
  if (isAt(line, at, BUNDLE)) {
    const start = at + BUNDLE.length;
    at = scanner.scan(line, start);
    bundle = /^"([0-9a-f]{64})"$/.exec(decode(line.subarray(start, at)))?.[1];
    if (!bundle) return null;
  }
  let queuedAt: number | undefined;
  if (isAt(line, at, AT)) {
    queuedAt = 0;
    for (at += AT.length; line[at]! >= ZERO && line[at]! <= NINE; at++) {
      queuedAt = queuedAt * 10 + line[at]! - ZERO;
    }
    if (!Number.isSafeInteger(queuedAt)) return null;
  }
  const start = at + BODY.length;
  if (!key || !isAt(line, at, BODY) || !isOpener(line[start])) return null;
  if (scanner.scan(line, start) !== line.length - 1) return null;
  return { note: { key, isId, bundle, queuedAt }, body: line.subarray(start, -1) };
}

function isAt(line: Uint8Array, start: number, ascii: string): boolean {
  for (let i = 0; i < ascii.length; i++) if (line[start + i] !== ascii.charCodeAt(i)) return false;
  return true;
}
