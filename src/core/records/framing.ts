/** Cuts a chunk of a file into records and bad lines. */
import { lineEnd, skipBlanks } from "../base/blanks.ts";
import { isOpener, JsonScanner } from "../base/json/scanner.ts";
import { MAX_DETAIL_BYTES, type ReadLimits } from "../base/limits.ts";
import { NEWLINE } from "../base/text.ts";
import {
  PRETTY_PRINTED,
  runTogether,
  startsDocument,
  syntaxFault,
  wrongEncoding,
  type WrongForm,
} from "./inputs/forms.ts";

export interface BadLine {
  reason: "invalid" | "too_complex" | "line_too_large";
  detail: string;
  bytes: Uint8Array;
  /** False if `bytes` is only its start. */
  whole: boolean;
}

/** Takes what is found. Positions are in the chunk; each call says whether there is room left. */
export interface LineSink {
  record(bytes: Uint8Array, start: number, end: number): boolean;
  badLine(line: BadLine, start: number): boolean;
  nuls(count: number): void;
}

export interface Chunk {
  /** Ends in one NUL, which is not content. */
  bytes: Uint8Array;
  start: number;
  /** It starts inside a line that was too large. */
  skipping: boolean;
  atFileStart: boolean;
  atFileEnd: boolean;
  /** No larger chunk will be offered for a line that fills this one. */
  isLargest: boolean;
  /** Whether an unended last line will never be ended. */
  isAbandoned(): boolean;
}

export interface Framed {
  /** Everything before this has been dealt with. */
  end: number;
  skipping: boolean;
  wrongForm: WrongForm | null;
  /**
   * The record at `end` may have more to come, and the rest of its log waits with it. It began this
   * long before the log's last line.
   */
  heldSeconds?: number | undefined;
}

export function tooComplex({ maxDepth, maxValues }: ReadLimits): string {
  const values = maxValues === Infinity ? "" : `, or has over ${maxValues} values`;
  return `It is nested over ${maxDepth} deep${values}`;
}

export class Framer {
  readonly #limits: ReadLimits;
  readonly #line: JsonScanner;
  readonly #document: JsonScanner;
  /** No document can start before this place in the chunk; saves scanning the same bytes again. */
  #documentsFrom = 0;

  constructor(limits: ReadLimits) {
    this.#limits = limits;
    this.#line = new JsonScanner(limits);
    this.#document = new JsonScanner({ ...limits, maxValues: Infinity }, true);
  }

  frame(chunk: Chunk, sink: LineSink): Framed {
    const { bytes } = chunk;
    const end = bytes.length - 1;
    const { maxLineBytes } = this.#limits;
    this.#documentsFrom = 0;
    let at = chunk.skipping ? lineEnd(bytes, chunk.start) : chunk.start;
    if (chunk.skipping && at === end) return { end, skipping: true, wrongForm: null };

    // The line that the chunk cuts is left for the next. To scan it would fail at a new place each
    // time, and each such failure makes V8 throw the scanner's compiled code away.
    let cutLine = -1;
    for (let taken = 0, room = true; room && at !== cutLine; taken++) {
      if (bytes[at] !== 0x7b && (at = skipBlanks(bytes, at, end, sink)) >= end) break;
      if (taken === 1 && !chunk.atFileEnd) cutLine = bytes.lastIndexOf(NEWLINE) + 1;
      const valueEnd = isOpener(bytes[at]) ? this.#line.scan(bytes, at) : -1;
      const next = valueEnd < 0 || bytes[valueEnd] === NEWLINE
        ? valueEnd
        : this.#line.skipSpace(bytes, valueEnd);
      const isEnded = next === end ? chunk.atFileEnd : bytes[next] === NEWLINE || bytes[next] === 0;
      if (isEnded && valueEnd - at <= maxLineBytes) {
        room = sink.record(bytes, at, valueEnd);
        at = bytes[next] === NEWLINE ? next + 1 : next;
        continue;
      }

      const found = this.#judge(chunk, at, valueEnd, chunk.atFileStart && taken === 0);
      if (found === "wait") break;
      if ("cause" in found) {
        return { end: taken === 0 ? chunk.start : at, skipping: false, wrongForm: found };
      }
      room = sink.badLine(found.line, at);
      if (!found.line.whole) return { end, skipping: true, wrongForm: null };
      at = bytes[found.end] === NEWLINE ? found.end + 1 : found.end;
    }
    return { end: at, skipping: false, wrongForm: null };
  }

  /** What to make of a line that is not a whole record. */
  #judge(
    chunk: Chunk,
    start: number,
    valueEnd: number,
    isFirst: boolean,
  ): "wait" | WrongForm | { line: BadLine; end: number } {
    const { bytes } = chunk;
    const { maxLineBytes } = this.#limits;
    const chunkEnd = bytes.length - 1;
    const end = lineEnd(bytes, start);
    const isUnended = end === chunkEnd;
    const canGrow = !chunk.atFileEnd && !(chunk.isLargest && start - chunk.start < 8);
    const bad = (reason: BadLine["reason"], detail: string, to = end, whole = true) => {
      const last = !whole ? start + MAX_DETAIL_BYTES : bytes[to - 1] === 0x0d ? to - 1 : to;
      return { line: { reason, detail, bytes: bytes.subarray(start, last), whole }, end: to };
    };

    const wrongForm = wrongEncoding(bytes.subarray(0, chunkEnd), start);
    if (wrongForm) return wrongForm;
    if (isUnended && canGrow) return "wait";
    const isAlone = isUnended || isFirst && end + 1 === chunkEnd && chunk.atFileEnd;
    const together = isAlone && valueEnd > 0 && runTogether(this.#line, bytes, valueEnd);
    // After other lines, and with no more to come, it is one bad line among good ones.
    if (together && (isFirst || !chunk.isAbandoned())) return together;

    if (end - start > maxLineBytes + 1 || valueEnd - start > maxLineBytes) {
      const kept = isUnended ? "; only its start is kept" : "";
      return bad("line_too_large", `It is over ${maxLineBytes} bytes${kept}`, end, !isUnended);
    }
    if (isUnended) {
      if (!chunk.atFileEnd || !chunk.isAbandoned()) return "wait";
      return bad("invalid", "The line was never finished");
    }
    if (valueEnd >= 0) {
      return bad("invalid", `Something follows the record, ${valueEnd - start} bytes in`);
    }
    if (!isOpener(bytes[start])) return bad("invalid", "It is not a JSON object or array");

    const { fault, faultAt } = this.#line;
    if (fault === "too_complex") return bad("too_complex", tooComplex(this.#limits));
    if (fault === "utf8") return bad("invalid", `It is not UTF-8, ${faultAt - start} bytes in`);
    if (faultAt < end) return bad("invalid", syntaxFault(bytes, start, faultAt));

    // It is sound as far as it goes. If it goes on below, its inner lines are not records.
    if (start >= this.#documentsFrom) {
      const documentEnd = this.#document.scan(bytes, start);
      if (documentEnd >= 0) {
        if (isFirst) return PRETTY_PRINTED;
        return bad("invalid", "It is spread over several lines", documentEnd);
      }
      this.#documentsFrom = this.#document.faultAt;
      if (this.#document.faultAt >= chunkEnd - 3) {
        if (isFirst && startsDocument(this.#line, bytes, end)) return PRETTY_PRINTED;
        if (canGrow) return "wait";
      }
    }
    return bad("invalid", "It ends before the record does");
  }
}
