/** `read --rows`: a JSON or JSON Lines file as rows. Only rows that fit the page are ever built. */
import { usageError } from "../core/base/errors.ts";
import { MiB } from "../core/base/limits.ts";
import type { Seams } from "../core/base/seams.ts";
import { characterStart, clip, decode, NEWLINE } from "../core/base/text.ts";
import { badToken, PageList, roomIn, withTextCut } from "../core/commands/common/budget.ts";
import { PagedFile, type PagePlace, type ReadOptions } from "../core/commands/read/position.ts";
import { documentSpans, lineSpans, notJson, type RowSpan, scanner } from "./row_spans.ts";

const MAX_NAME_BYTES = 1024;

export function readRowsPage(
  seams: Seams,
  path: string,
  options: ReadOptions,
): PagePlace & { rows: unknown[] } {
  return PagedFile.use(seams, path, options, (file) => {
    const { offset, state } = file.start(options);
    if (options.next !== undefined && state === "") throw badToken();
    const isLines = state === "" ? isJsonLines(file) : state === "lines";
    if (!isLines && offset > 0 && state === "") {
      throw usageError("The rows of a document go on by --next, not --offset.");
    }
    const stateLength = `array.${file.size}.${file.size}-`.length;
    const room = roomIn(options, { rows: [], ...file.largestPlace(offset, stateLength) });
    const page = new PageList<unknown>(room);
    for (const span of isLines ? lineSpans(file, offset) : documentSpans(file, offset, state)) {
      const whole = rowOf(file, span, room, isLines);
      if (!page.add(whole, (left) => cutRow(file, span, left))) {
        return { rows: page.items, ...file.place(offset, span.resume.offset, span.resume.state) };
      }
    }
    return { rows: page.items, ...file.place(offset, file.size) };
  });
}

/** By its name, or by a whole value on its first line with more below. */
function isJsonLines(file: PagedFile): boolean {
  if (/\.(jsonl|ndjson|sbx)([-._\d]*)$/i.test(file.path)) return true;
  const head = file.read(0, MiB);
  const end = head.indexOf(NEWLINE);
  const first = head.subarray(head[0] === 0xef ? 3 : 0, Math.max(end, 0));
  return end > 0 && isValue(first) && scanner.skipSpace(head, end) < head.length;
}

function isValue(bytes: Uint8Array): boolean {
  const end = scanner.scan(bytes, 0);
  return end >= 0 && scanner.skipSpace(bytes, end) === bytes.length;
}

function nameOf(file: PagedFile, { name }: RowSpan): Record<string, string> {
  if (!name) return {};
  const bytes = file.read(name.from, Math.min(name.to, name.from + MAX_NAME_BYTES));
  return {
    [name.as]: isValue(bytes) ? JSON.parse(decode(bytes)) : `${decode(bytes.subarray(1))}…`,
  };
}

/** Undefined if it is too large or too deep to build. */
function rowOf(file: PagedFile, span: RowSpan, room: number, isLine: boolean): unknown {
  if (span.form === "object") return { ...nameOf(file, span), value_type: "object" };
  // White space may make a value several times longer in the file than in the page.
  if (span.to - span.from > 8 * room) return undefined;
  const bytes = file.read(span.from, span.to);
  if (!isValue(bytes)) {
    if (scanner.fault === "too_complex") return undefined;
    if (!isLine) throw notJson(file, span.from);
    return { invalid: true, offset: span.from, text: decode(bytes) };
  }
  if (!("rawJSON" in JSON)) refuseInexactNumbers(file, decode(bytes));
  const value = JSON.parse(decode(bytes), keepNumbersExact);
  return span.form === "bare" ? value : { ...nameOf(file, span), value };
}

function keepNumbersExact(_: string, value: unknown, context?: { source?: string }): unknown {
  const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };
  const source = typeof value === "number" ? context?.source : undefined;
  return source && isInexact(source) ? rawJSON(source) : value;
}

function isInexact(source: string): boolean {
  const value = Number(source);
  const isLong = source.replace(/^[-0.]+|\./g, "").length > 15;
  return (isLong || !Number.isFinite(value)) && String(value) !== source;
}

/** Node 20 has no `JSON.rawJSON`, and would round them. */
function refuseInexactNumbers(file: PagedFile, json: string): void {
  const outsideStrings = json.replace(/\\./g, "").replace(/"[^"]*"/g, "");
  if (!outsideStrings.match(/-?\d[\d.eE+-]*/g)?.some(isInexact)) return;
  throw usageError(
    `${file.path} has a number that Node 20 would round. Call read, or use Node 22.`,
  );
}

function cutRow(file: PagedFile, span: RowSpan, room: number): unknown {
  const bytes = file.read(span.from, Math.min(span.to, span.from + room + 1));
  const start = decode(bytes.subarray(0, characterStart(bytes, Math.min(bytes.length, room))));
  const named = Object.entries(nameOf(file, span)).map(([as, name]) => [as, clip(name, room >> 4)]);
  const place = { truncated: true, size: span.to - span.from, offset: span.from };
  return withTextCut(start, room, (text) => ({ ...Object.fromEntries(named), ...place, text }));
}
