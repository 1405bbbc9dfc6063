/**
 * A line of a file that `send` writes: `{"key":"…","body":…}`, with `"id":true` and
 * `"bundle":"…"` between the two where they apply. The body is there verbatim.
 */
import { isOpener, type JsonScanner } from "../json/scanner.ts";
import type { Note } from "../record.ts";
import type { Lines } from "../lines_buffer.ts";
import { decode, encode, MAX_DIGITS, NEWLINE, putDigits } from "../text.ts";

const START = '{"key":';
const MIDDLE = /^(,"id":true)?(?:,"bundle":"([0-9a-f]{64})")?,"body":/;
const LONGEST_MIDDLE = 100;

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
    bundle: string | undefined,
  ): Uint8Array {
    const open = encode(
      START + JSON.stringify("id" in key ? key.id : `${key.series}-`).slice(0, -1),
    );
    const middle = encode(
      `"${"id" in key ? ',"id":true' : ""}${bundle ? `,"bundle":"${bundle}"` : ""},"body":`,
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
  const keyEnd = line[START.length] === 0x22 ? scanner.scan(line, START.length) : -1;
  if (keyEnd < 0) return null;
  const head = decode(line.subarray(0, keyEnd));
  const middle = MIDDLE.exec(decode(line.subarray(keyEnd, keyEnd + LONGEST_MIDDLE)));
  if (!middle || !head.startsWith(START)) return null;
  const start = keyEnd + middle[0].length;
  if (!isOpener(line[start]) || scanner.scan(line, start) !== line.length - 1) return null;
  const key: string = JSON.parse(head.slice(START.length));
  if (key === "" || /[\0\p{Surrogate}]/u.test(key)) return null;
  return {
    note: { key, isId: middle[1] ? true : undefined, bundle: middle[2] },
    body: line.subarray(start, -1),
  };
}
