import * as z from "zod/mini";
import { usageError } from "../base/errors.ts";
import { lineAt } from "../base/lines_buffer.ts";
import type { ParkReason, Problem } from "../base/problems.ts";
import type { Seams } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import { defineSpool, type FileOptions, locateSpool } from "../files/spool.ts";
import { type Cursor, CursorSchema, START } from "../identity/cursor.ts";
import { withMemory } from "../identity/lines/memory.ts";
import { gapProblems } from "../identity/survey/gaps.ts";
import { surveySpool, type Waiting } from "../identity/survey/survey.ts";
import { Adder, type Moment, type Origin } from "../records/adder.ts";
import type { RecordOptions } from "../records/admission.ts";
import { SpoolReader } from "../records/reader.ts";
import type { SetAside } from "../records/record.ts";

/** Options of {@linkcode readSpool}. */
export interface ReadSpoolOptions extends FileOptions, Omit<RecordOptions, "attachField"> {
  /** Take fewer lines than the read's own cap. */
  maxRecords?: number | undefined;
  /** Take no more of the files than this many bytes, unless one line is longer. */
  maxBytes?: number | undefined;
}

/** What one capped read found. */
export interface SpoolRead {
  /** In order, each with its id if it has one. */
  records: { body: string; id: string | null }[];
  /** The lines that are not records. */
  badLines: SetAside[];
  /** Pass this to the next read. */
  cursor: Cursor;
  /** Whether the read stopped at a cap. */
  more: boolean;
  /** Bad lines by reason, the records that `where` skipped, and the NUL bytes passed over. */
  counts: Partial<Record<ParkReason | "skipped" | "nul_bytes", number>>;
  /** Files that were refused or rewritten, and gaps. */
  problems: Problem[];
  /** Bytes that a later read will take. */
  waiting: Waiting[];
}

const NO_BATCH: Omit<Origin, keyof Moment> = {
  series: "",
  fileOf: ({ file = "" }) => file,
  sumOf: () => undefined,
};

export async function readSpool(
  seams: Seams,
  path: string,
  cursor: Cursor | null,
  options: ReadSpoolOptions = {},
): Promise<SpoolRead> {
  const from = cursor === null ? START : z.safeParse(CursorSchema, cursor).data;
  if (!from) throw usageError("That is not a cursor. Pass the one from the last read, or null.");
  const spool = withMemory(defineSpool(seams, locateSpool(seams.files, path), options));
  const { add = [], dropKeys = [] } = options;
  const adder = add.length > 0 ? new Adder(add, dropKeys, spool) : null;
  if (adder?.uses("key")) throw usageError("readSpool makes no keys. Take {key} out of add.");
  const survey = await surveySpool(spool, from);
  const reader = new SpoolReader(spool, survey, from.turn, options);
  try {
    const { maxRecords, maxBytes } = options;
    const found = await reader.read(maxRecords ?? Infinity, "keep", maxBytes);
    const read = adder?.addTo(found, { ...adder.now(seams), ...NO_BATCH }) ?? found;
    const counts: SpoolRead["counts"] = read.nulBytes > 0 ? { nul_bytes: read.nulBytes } : {};
    if (read.skipped > 0) counts.skipped = read.skipped;
    for (const { reason } of read.badLines) counts[reason] = (counts[reason] ?? 0) + 1;
    return {
      records: Array.from({ length: read.count }, (_, index) => ({
        body: decode(lineAt(read.lines, index)),
        id: read.notes[index]?.isId ? read.notes[index].key ?? null : null,
      })),
      badLines: read.badLines,
      // As in a drain, files take turns only under a budget, and not at a read's own caps.
      cursor: await reader.cursor((maxRecords ?? maxBytes) !== undefined),
      more: reader.hasMore,
      counts,
      problems: [...reader.problems, ...survey.rewrites, ...gapProblems(spool, survey.gaps)],
      waiting: reader.waiting,
    };
  } finally {
    await reader.close();
  }
}
