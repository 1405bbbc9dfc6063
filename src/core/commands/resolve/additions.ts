/** `--add`, for a record that `resolve` makes. */
import { usageError } from "../../base/errors.ts";
import { Field } from "../../base/json/field.ts";
import { JsonScanner } from "../../base/json/scanner.ts";
import { lineAt, type Lines } from "../../base/lines_buffer.ts";
import { decode } from "../../base/text.ts";
import type { Spool } from "../../files/spool.ts";
import type { BatchMaker } from "../../protocol/batch_of_read.ts";
import { keptBytes, type Note } from "../../records/record.ts";
import { parseAdditions } from "../../records/stages/addition.ts";
import { addedIn } from "../../store/batches/batch.ts";
import type { Parked } from "../../store/parked.ts";
import type { Reading } from "../../store/route/route.ts";

/** One record. `id` is its batch's, which makes its key if the note has none. */
interface Made {
  id: string;
  file: string;
  note: Note;
  lines: Lines;
}

/** Its lines are good until the next call. A string says why it is no record any more. */
export function withAdditions(
  maker: BatchMaker,
  { id, file, note, lines }: Made,
): { notes: [Note]; lines: Lines } | string {
  const source = { file, id: "", from: 0, to: 0, first: 0, writtenAt: 0 };
  const counts = { count: 1, nulBytes: 0, skipped: 0, withIdField: 0, withoutIdField: 0 };
  const read = { ...counts, lines, notes: [note], badLines: [], sources: [source] };
  const { batch } = maker.make({ read, files: new Map() }, id);
  return batch.setAside[0]?.detail ??
    { notes: [{ ...note, added: addedIn(batch)(0) }], lines: batch.lines };
}

/**
 * The name for a replacement's `{file}`. Once a record has been in a batch, only the fields that it
 * was given say which file it is from, as `a.jsonl#order-17` does for `{file}#{key}`.
 */
export function fileOf(spool: Spool, { add = [] }: Reading, record: Parked, lines: Lines): string {
  if (record.file !== undefined) return record.file;
  const scanner = new JsonScanner(spool.limits);
  const additions = parseAdditions(add, []).filter(({ value }) => value.includes("file"));
  for (const { field, value } of additions) {
    const text = record.added?.includes(field) && new Field(field).find(scanner, keptBytes(record));
    if (!text) continue;
    const patterns = {
      file: "(.+)",
      time: String.raw`\d{4}-[\d-]+T[\d:.]+Z`,
      key: literal(record.key),
      hostname: literal(spool.seams.hostname?.() ?? ""),
    };
    const pieces = value.map((each) =>
      typeof each === "string" ? patterns[each] : literal(each.text)
    );
    const file = new RegExp(`^${pieces.join("")}$`, "s").exec(JSON.parse(decode(text)))?.[1];
    if (file !== undefined) return file;
  }
  const lacking = additions.find(({ field }) => !new Field(field).find(scanner, lineAt(lines, 0)));
  if (!lacking) return "";
  throw usageError(
    `It is not known which file ${record.key} came from, and --add ${lacking.field} needs that. ` +
      "Put that field in the replacement, or discard the record and `send` the mended one.",
  );
}

function literal(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}
