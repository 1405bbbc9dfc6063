/** Records that a program gives one at a time, gathered to share a write and a sync. */
import { SpoolboxError } from "../base/errors.ts";
import { isOpener, JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, KiB, SEND_GROUP_BYTES } from "../base/limits.ts";
import { type Lines, LinesBuffer } from "../base/lines_buffer.ts";
import { encode } from "../base/text.ts";
import { splitRecords } from "../records/split_records.ts";

const encoder = new TextEncoder();
const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
const scratch = new Uint8Array(64 * KiB);

export class SendGroup {
  /** By each record's place. */
  readonly ids: (string | undefined)[] = [];
  readonly #buffer = new LinesBuffer();

  get count(): number {
    return this.ids.length;
  }

  get isFull(): boolean {
    return this.#buffer.bytes + 64 * this.count >= SEND_GROUP_BYTES;
  }

  /** Takes one line of text. If that is not a sound record, it changes nothing and gives false. */
  add(text: string, id: string | undefined): boolean {
    // A UTF-16 unit takes three bytes at most, and the scanner stops at a NUL.
    const fits = 3 * text.length < scratch.length;
    const bytes = fits ? scratch : encode(`${text}\0`);
    const length = fits ? encoder.encodeInto(text, scratch).written : bytes.length - 1;
    bytes[length] = 0;
    const isSound = length <= DEFAULT_READ_LIMITS.maxLineBytes && isOpener(bytes[0]) &&
      scanner.scan(bytes, 0) === length;
    if (!isSound) return false;
    this.#buffer.add(bytes, 0, length);
    this.#buffer.flush();
    this.ids.push(id);
    return true;
  }

  lines(): Lines {
    return this.#buffer.lines();
  }

  clear(): void {
    this.#buffer.clear();
    this.ids.length = 0;
  }
}

/** Why `add` refused a text, in the words that a file's line would get. */
export async function invalidRecord(text: string, which: string): Promise<SpoolboxError> {
  const { value: piece } = await splitRecords([encode(`${text}\n`)]).next();
  // In a file, a NUL ends a line.
  const detail = piece?.fault?.detail ?? "It is not one JSON object or array.";
  return new SpoolboxError("invalid", `${which}: ${detail}`);
}
