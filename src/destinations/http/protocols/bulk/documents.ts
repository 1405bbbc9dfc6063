/** Reads stored documents, and compares them with records. */
import { decode, encode } from "../../../../core/base/text.ts";

/** A document is inside the list, which is inside the reply. */
const DOCUMENT_DEPTH = 3;
const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = encode('"\\{}[]');

/** An object may have more members, at any depth. A list must have the same length and order. */
export function contains(stored: unknown, sent: unknown): boolean {
  if (typeof stored !== "object" || typeof sent !== "object" || !stored || !sent) {
    return stored === sent;
  }
  const lengthOf = (value: object): number => Array.isArray(value) ? value.length : -1;
  return lengthOf(stored) === lengthOf(sent) &&
    Object.entries(sent).every(([name, value]) =>
      Object.hasOwn(stored, name) && contains(Reflect.get(stored, name), value)
    );
}

/** Keeps 2^53 and 2^53+1 apart. */
export function parseExactly(json: Uint8Array): unknown {
  const revive = (_: string, value: unknown, { source = "" } = {}): unknown =>
    /^-?\d{16,}$/.test(source) ? BigInt(source) : value;
  try {
    return JSON.parse(decode(json), revive);
  } catch {
    return undefined;
  }
}

/**
 * Cuts `{"docs": [{…}, {…}]}` up as it comes, holding one document at a time.
 *
 * @param take Gets each, or null for one that is too long. Gives whether to go on.
 */
export function documentReader(
  maxBytes: number,
  take: (document: Uint8Array | null) => boolean,
): (chunk: Uint8Array) => boolean {
  const kept = new Uint8Array(maxBytes);
  let [length, depth, isInString, isEscaped, isWanted] = [0, 0, false, false, true];
  return (chunk) => {
    for (let at = 0; at < chunk.length && isWanted; at++) {
      const byte = chunk[at]!;
      const opens = !isInString && (byte === OPEN_OBJECT || byte === OPEN_ARRAY);
      const closes = !isInString && (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY);
      if (byte === QUOTE && !isEscaped) isInString = !isInString;
      isEscaped = !isEscaped && byte === BACKSLASH;
      if (opens && ++depth === DOCUMENT_DEPTH) length = 0;
      if (length++ < maxBytes) kept[length - 1] = byte;
      if (closes && depth-- === DOCUMENT_DEPTH) {
        isWanted = take(length > maxBytes ? null : kept.subarray(0, length));
      }
    }
    return isWanted;
  };
}
