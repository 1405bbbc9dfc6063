/**
 * Receipts in memory. A batch can have tens of thousands, so they are bytes end to end, and are
 * matched by sorting: a string and a map entry for each would take most of a pass.
 */
import type { Hash } from "../../base/seams.ts";
import { NEWLINE, putAscii } from "../../base/text.ts";

/**
 * A line is `NAME VALUESLOTTIME`: a hash, a padded word, the slot of its destination's label in
 * base 36, and seconds since the epoch. Where format 1 has ` 0`, that reads as no slot.
 */
export const NAME_LENGTH = 28;
const VALUE_LENGTH = 16;
const SLOT_LENGTH = 2;
const TIME_LENGTH = 10;
export const LINE_BYTES = NAME_LENGTH + VALUE_LENGTH + SLOT_LENGTH + TIME_LENGTH + 2;

/**
 * `id`: the hash of the bytes that came with it, or its discard. `series`: how many keys with that
 * random part are settled. `key`: how a person resolved it, or what became of a request.
 * `token`: what an agent said of its claim. `delivered`: how many records of a scope were.
 * `where`: a record from `send` that the route skipped.
 */
export type ReceiptKind = "id" | "series" | "key" | "token" | "delivered" | "where";

export interface NewReceipts {
  /** From {@linkcode receiptNames}. */
  names: Uint8Array;
  /** Null leaves the receipt that it has as it is. */
  valueAt(index: number): string | null;
  slotAt?(index: number): number;
}

export interface Receipt {
  value: string;
  slot: number;
  seconds: number;
}

/** The kind's initial ends each name, so that ids can be counted. */
export function receiptNames(hash: Hash, kind: ReceiptKind, texts: readonly string[]): Uint8Array {
  const names = new Uint8Array(texts.length * NAME_LENGTH);
  texts.forEach((text, index) => {
    const end = putAscii(names, index * NAME_LENGTH, hash.sha256(text), NAME_LENGTH - 1);
    names[end] = kind.charCodeAt(0);
  });
  return names;
}

export function countIds(lines: Uint8Array): number {
  let ids = 0;
  for (let at = NAME_LENGTH - 1; at < lines.length; at += LINE_BYTES) {
    ids += Number(lines[at] === 0x69);
  }
  return ids;
}

export function formatLines({ names, valueAt, slotAt }: NewReceipts, seconds: number): Uint8Array {
  const time = String(Math.floor(seconds)).padStart(TIME_LENGTH, "0");
  const endings: string[] = [];
  const lines = new Uint8Array(names.length / NAME_LENGTH * LINE_BYTES).fill(0x20);
  let at = 0;
  for (let index = 0; index * NAME_LENGTH < names.length; index++) {
    const value = valueAt(index);
    if (value === null) continue;
    const slot = slotAt?.(index) ?? 0;
    const ending = endings[slot] ??= slot.toString(36).padStart(SLOT_LENGTH) + time;
    for (let i = 0; i < NAME_LENGTH; i++) lines[at + i] = names[index * NAME_LENGTH + i]!;
    putAscii(lines, at + NAME_LENGTH + 1, value);
    lines[putAscii(lines, at + LINE_BYTES - ending.length - 1, ending)] = NEWLINE;
    at += LINE_BYTES;
  }
  return lines.subarray(0, at);
}

/** Takes a line without its newline. */
export function parseReceipt(line: string): Receipt {
  const slotAt = line.length - TIME_LENGTH - SLOT_LENGTH;
  return {
    value: line.slice(NAME_LENGTH, slotAt).trim(),
    slot: parseInt(line.slice(slotAt, -TIME_LENGTH), 36),
    seconds: Number(line.slice(-TIME_LENGTH)),
  };
}

export function viewOf({ buffer, byteOffset, length }: Uint8Array): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Four characters at a step. They are ASCII, so no word is negative. */
export function compareNames(a: DataView, atA: number, b: DataView, atB: number): number {
  for (let i = 0; i < NAME_LENGTH; i += 4) {
    const order = a.getInt32(atA + i) - b.getInt32(atB + i);
    if (order !== 0) return order;
  }
  return 0;
}

function hexValue(digit: number): number {
  return digit <= 0x39 ? digit - 0x30 : digit - 0x61 + 10;
}

/** The places of names that stand `stride` apart, in their order. Equal ones keep theirs. */
export function sortedPlaces(names: Uint8Array, stride: number = NAME_LENGTH): Uint32Array {
  const count = names.length / stride;
  // Sorting numbers is many times faster than sorting names, and hashes seldom share a start.
  const keys = new Float64Array(count);
  for (let index = 0; index < count; index++) {
    let start = 0;
    for (let at = index * stride; at < index * stride + 7; at++) {
      start = start * 16 + hexValue(names[at]!);
    }
    keys[index] = start * count + index;
  }
  keys.sort();
  const places = new Uint32Array(count);
  const view = viewOf(names);
  for (let i = 0; i < count; i++) {
    const place = (keys[i]! - Math.floor(keys[i]! / count) * count) * stride;
    let j = i;
    for (; j > 0 && compareNames(view, places[j - 1]!, view, place) > 0; j--) {
      places[j] = places[j - 1]!;
    }
    places[j] = place;
  }
  return places;
}

/** For each name, the index of the first that equals it. */
export function firstOfEach(names: Uint8Array, places: Uint32Array): Uint32Array {
  const view = viewOf(names);
  const firsts = new Uint32Array(places.length);
  let first = places[0]!;
  for (const place of places) {
    if (compareNames(view, first, view, place) !== 0) first = place;
    firsts[place / NAME_LENGTH] = first / NAME_LENGTH;
  }
  return firsts;
}

/** Sorts lines, keeping of each name only the last. */
export function sortedLines(lines: Uint8Array): Uint8Array {
  const sorted = new Uint8Array(lines.length);
  const [from, to] = [viewOf(lines), viewOf(sorted)];
  let end = 0;
  for (const place of sortedPlaces(lines, LINE_BYTES)) {
    if (end > 0 && compareNames(to, end - LINE_BYTES, from, place) === 0) end -= LINE_BYTES;
    for (let i = 0; i < LINE_BYTES; i += 2) to.setInt16(end + i, from.getInt16(place + i));
    end += LINE_BYTES;
  }
  return sorted.subarray(0, end);
}
