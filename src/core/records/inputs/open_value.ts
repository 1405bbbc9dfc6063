/** Follows a dropped key's value over the lines of pretty-printed JSON. */
import { decode, encode } from "../../base/text.ts";
import type { OpenValue } from "../../identity/cursor.ts";
import type { Secrets } from "./secrets.ts";

/** A value that is never closed must not take the rest of its log with it. */
const MAX_WITHHELD_RECORDS = 1000;

/** The value that is still open after a text that has been withheld, if any is. */
export function openAfter(
  secrets: Secrets,
  bytes: Uint8Array,
  before: OpenValue | undefined,
): OpenValue | undefined {
  const text = decode(bytes);
  const keys = /"[^"\n]*"\s*:/g;
  if (before) {
    const { end, depth } = follow(text, 0, before.depth);
    const records = before.records + 1;
    if (end === null) return records < MAX_WITHHELD_RECORDS ? { depth, records } : undefined;
    keys.lastIndex = end;
  }
  for (let key; (key = keys.exec(text));) {
    // A key with escaped quotes is inside a string, as in logfmt, so its value ends on this line.
    if (key[0].includes('\\"') || !secrets.riskIn(encode(key[0]), false, false)) continue;
    const { end, depth, isInString } = follow(text, keys.lastIndex, 0);
    // No printer breaks a line inside a string, so that line was cut short.
    if (end === null) return isInString ? undefined : { depth, records: 0 };
    keys.lastIndex = end;
  }
  return undefined;
}

/** `end` is null if the value goes on past the text. */
function follow(
  text: string,
  from: number,
  depth: number,
): { end: number | null; depth: number; isInString: boolean } {
  let isInString = false;
  for (let at = from; at < text.length; at++) {
    const char = text[at]!;
    if (isInString) {
      if (char === "\\") at++;
      else isInString = char !== '"' && char !== "\n";
    } else if ("{[".includes(char)) {
      depth++;
    } else if (depth === 0 ? char > " " : "}]".includes(char) && --depth === 0) {
      return { end: at, depth, isInString };
    } else {
      isInString = char === '"';
    }
  }
  return { end: null, depth, isInString };
}
