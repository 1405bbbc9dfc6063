/** Takes what may be a dropped key's value out of a batch's marks: results, and partitions' names. */
import { NEWLINE } from "../../base/text.ts";
import { MarkBuffer, parseMark } from "../batches/marks.ts";
import type { StoredMarks } from "../batches/marks_file.ts";

/** They count as not synced, so whoever opens them writes them afresh. */
export function withoutResults(stored: StoredMarks): StoredMarks {
  const { ledger, lines } = stored;
  if (ledger.results.size === 0 && ledger.header.runs?.field === undefined) return stored;
  ledger.results.clear();
  const kept = new MarkBuffer();
  for (let start = 0, end; (end = lines.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
    const mark = parseMark(lines, start, end)!;
    if (mark.kind === "batch") mark.facts.runs = undefined;
    if (mark.kind === "delivered") mark.facts = undefined;
    if (mark.kind === "mixed") mark.facts.results = undefined;
    kept.add(mark);
  }
  return { ...stored, lines: kept.bytes.subarray(0, kept.length), isSynced: false };
}
