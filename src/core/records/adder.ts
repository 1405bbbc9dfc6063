/**
 * `--add`, the last stage. It works on a whole read once repeats are out of it, since only then
 * does each record have its place in the batch, and so its key.
 */
import * as z from "zod/mini";
import { assert, usageError } from "../base/errors.ts";
import { ByteWriter } from "../base/json/byte_writer.ts";
import { lineAt, type Lines } from "../base/lines_buffer.ts";
import { Count } from "../base/sealed.ts";
import type { Seams } from "../base/seams.ts";
import { encode, NEWLINE } from "../base/text.ts";
import type { Spool } from "../files/spool.ts";
import type { Read } from "./intake.ts";
import { keepBytes, keptBytes, type Note, ONLY_DISCARDED, type SetAside } from "./record.ts";
import { type Addition, parseAdditions, type Placeholder } from "./stages/addition.ts";
import { Splicer } from "./stages/splicer.ts";

const QUOTE = 0x22;

/** The values that are the same for a whole read. */
export const MomentSchema = z.object({ hostname: z.string(), time: z.string() });
export type Moment = z.infer<typeof MomentSchema>;

/** Each field, with the records that did not get it. */
export const AddedSchema = z.array(z.object({ field: z.string(), except: z.array(Count) }));
export type Added = z.infer<typeof AddedSchema>;

/** What the values are made from. */
export interface Origin extends Moment {
  /** The random part of the keys that come from a place in the batch. */
  series: string;
  /** The name for `{file}`, of a line that is set aside or of a source of the read. */
  fileOf(from: { file?: string | undefined }): string;
  /** How an id's receipt knows a record's bytes. */
  sumOf(line: Uint8Array): string | undefined;
}

/** The record in hand. */
interface Place {
  note: Note | null;
  index: number;
  file: Uint8Array;
}

export class Adder {
  readonly #additions: Addition[];
  readonly #maxLineBytes: number;
  readonly #patterns: Spool["patterns"];
  readonly #splicer: Splicer;
  readonly #out = new ByteWriter();
  #starts = new Uint32Array(0);

  constructor(add: readonly string[], dropKeys: readonly string[], { limits, patterns }: Spool) {
    this.#additions = parseAdditions(add, dropKeys);
    this.#maxLineBytes = limits.maxLineBytes;
    this.#patterns = patterns;
    this.#splicer = new Splicer(this.#additions.map(({ field }) => field));
  }

  uses(placeholder: Placeholder): boolean {
    return this.#additions.some(({ value }) => value.includes(placeholder));
  }

  now(seams: Seams): Moment {
    const hostname = this.uses("hostname") ? seams.hostname?.() : "";
    if (hostname === undefined) throw usageError("{hostname} needs the hostname seam. Supply it.");
    return { hostname, time: new Date(seams.clock.nowMs()).toISOString() };
  }

  /** `app.log` for `app.log.2.gz` too, so that it does not depend on when a line is read. */
  #logName(file: string): Uint8Array {
    const place = this.#patterns.placePath(file);
    return inString(place?.role === "rotated" ? place.family : file);
  }

  /** Its lines are good until the next call. */
  addTo(read: Read, origin: Origin): Read & { added: Added } {
    const { body, starts: from } = read.lines;
    const out = this.#out;
    out.length = 0;
    out.reserve(body.length);
    if (this.#starts.length <= read.count) this.#starts = new Uint32Array(2 * read.count + 1);
    const place: Place = { note: null, index: 0, file: new Uint8Array() };
    const putValue = this.#valueWriter(out, origin, place);
    const added: Added = this.#additions.map(({ field }) => ({ field, except: [] }));
    const notes: Read["notes"] = [];
    const tooLarge: SetAside[] = [];

    const sources = read.sources.map((source, i) => {
      const first = place.index;
      place.file = this.#logName(origin.fileOf(source));
      const end = read.sources[i + 1]?.first ?? read.count;
      for (let index = source.first; index < end; index++) {
        const note = place.note = index < read.notes.length ? read.notes[index]! : null;
        const start = out.length;
        this.#splicer.splice(body, from[index]!, from[index + 1]! - 1, out, putValue);
        if (out.length - start > this.#maxLineBytes) {
          out.length = start;
          tooLarge.push(this.#tooLarge(note, lineAt(read.lines, index)));
          continue;
        }
        out.putByte(NEWLINE);
        for (let field = 0; field < added.length; field++) {
          if (!this.#splicer.wasAdded(field)) added[field]!.except.push(place.index);
        }
        if (index < read.notes.length) {
          notes.push(note?.isId ? { ...note, sum: origin.sumOf(lineAt(read.lines, index)) } : note);
        }
        this.#starts[++place.index] = out.length;
      }
      return { ...source, first };
    });

    const count = place.index;
    assert(count + tooLarge.length === read.count, "each record of a read has a source");
    const lines: Lines = { body: out.written(), starts: this.#starts.subarray(0, count + 1) };
    const badLines = [...this.#addToSetAside(read.badLines, count, origin), ...tooLarge];
    return { ...read, lines, count, notes, badLines, sources, added };
  }

  /** Those that a person may have sent all the same get their fields now, as any record does. */
  #addToSetAside(lines: readonly SetAside[], count: number, origin: Origin): SetAside[] {
    const out = new ByteWriter();
    const place: Place = { note: null, index: 0, file: new Uint8Array() };
    const putValue = this.#valueWriter(out, origin, place);
    return lines.map((line, entry) => {
      if (line.partial || ONLY_DISCARDED.includes(line.reason)) return line;
      const bytes = keptBytes(line);
      Object.assign(place, { note: line, index: count + entry });
      place.file = this.#logName(origin.fileOf(line));
      out.length = 0;
      this.#splicer.splice(bytes, 0, bytes.length, out, putValue);
      if (out.length > this.#maxLineBytes) return line;
      const added = this.#additions.map(({ field }) => field)
        .filter((_, field) => this.#splicer.wasAdded(field));
      const sum = line.isId && origin.sumOf(bytes);
      return {
        ...line,
        body: undefined,
        base64: undefined,
        ...keepBytes(out.written()),
        added,
        sum,
      };
    });
  }

  #tooLarge(note: Note | null, line: Uint8Array): SetAside {
    const detail = `With the fields of --add it would be over ${this.#maxLineBytes} bytes`;
    return { ...note, reason: "line_too_large", detail, ...keepBytes(line) };
  }

  /** Gives a function that writes a field's value for whichever record `place` then describes. */
  #valueWriter(out: ByteWriter, origin: Origin, place: Place): (field: number) => void {
    const series = inString(`${origin.series}-`);
    const values = this.#additions.map(({ value }) =>
      value.map((piece) =>
        piece === "file" || piece === "key"
          ? piece
          : inString(typeof piece === "string" ? origin[piece] : piece.text)
      )
    );
    const putKey = ({ note, index }: Place): void => {
      if (note?.key !== undefined) return out.put(inString(note.key));
      if (note?.scope) out.put(inString(`${note.scope}:`));
      out.put(series);
      out.putNumber(index);
    };
    return (field) => {
      out.putByte(QUOTE);
      for (const piece of values[field]!) {
        if (piece === "key") putKey(place);
        else out.put(piece === "file" ? place.file : piece);
      }
      out.putByte(QUOTE);
    };
  }
}

/** Text as it stands between JSON's quotes. */
function inString(text: string): Uint8Array {
  return encode(JSON.stringify(text).slice(1, -1));
}
