/** Keeps a whole output, with its field names and escapes, inside a number of bytes. */
import { SpoolboxError } from "../../base/errors.ts";
import { DEFAULT_PAGE_BYTES } from "../../base/limits.ts";
import { characterStart, decode, encode, toJson } from "../../base/text.ts";

/** Options of anything that gives a page. */
export interface PageOptions {
  /** The most that the page may take as a line of JSON; 16 KiB by default. */
  maxBytes?: number | undefined;
  /** The `next` of the page before. */
  next?: string | undefined;
}

function jsonBytes(value: unknown): number {
  return encode(toJson(value)).length;
}

export function budgetTooSmall(): SpoolboxError {
  return new SpoolboxError("budget_too_small", "Nothing fits in --max-bytes. Raise it.");
}

export function badToken(): SpoolboxError {
  return new SpoolboxError("bad_token", "That is not a --next of this listing. Start without it.");
}

/** What is left for content, beside a newline and an empty page with the longest `next`. */
export function roomIn({ maxBytes = DEFAULT_PAGE_BYTES }: PageOptions, empty: object): number {
  const room = maxBytes - jsonBytes(empty) - 1;
  if (room <= 0) throw budgetTooSmall();
  return room;
}

/** How many of these UTF-8 bytes fit in `room` inside a JSON string. Never cuts a character. */
export function fittingBytes(bytes: Uint8Array, room: number): number {
  const upTo = (end: number): number =>
    end < bytes.length ? characterStart(bytes, end) : bytes.length;
  let low = 0;
  for (let high = Math.min(bytes.length, room); low < high;) {
    const middle = (low + high + 1) >> 1;
    if (jsonBytes(decode(bytes.subarray(0, upTo(middle)))) - 2 <= room) low = middle;
    else high = middle - 1;
  }
  return upTo(low);
}

/** The item with as much of `text` in it as fits in `room`. */
export function withTextCut<T>(text: string, room: number, make: (cut: string) => T): T {
  const left = room - jsonBytes(make(""));
  if (left < 0) throw budgetTooSmall();
  const bytes = encode(text.slice(0, left + 1));
  return make(decode(bytes.subarray(0, fittingBytes(bytes, left))));
}

/** A list that stays inside its room. */
export class PageList<T> {
  readonly items: T[] = [];
  #room: number;

  constructor(room: number) {
    this.#room = room;
  }

  /**
   * False if the item must wait for the next page. Every page advances: an item that is too large
   * for an empty one is cut to fit.
   *
   * @param whole Undefined if it is known to be too large.
   */
  add(whole: T | undefined, cut: (room: number) => T): boolean {
    if (whole !== undefined && this.addWhole(whole)) return true;
    if (this.items.length > 0) return false;
    this.items.push(cut(this.#room));
    this.#room = 0;
    return true;
  }

  /** False if the item does not fit. */
  addWhole(item: T): boolean {
    const bytes = jsonBytes(item);
    if (bytes > this.#room) return false;
    this.items.push(item);
    this.#room -= bytes + 1;
    return true;
  }
}
