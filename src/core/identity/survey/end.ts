import { FINGERPRINT_BYTES } from "../../base/limits.ts";
import { NEWLINE } from "../../base/text.ts";
import { type Cursor, type CursorEntry, START } from "../cursor.ts";
import type { KnownSpool } from "../lines/memory.ts";
import { Examiner } from "../observe/examiner.ts";
import { checkSeen, surveyAll } from "./survey.ts";

/** A cursor past every line that has been ended. */
export async function cursorAtEnd(spool: KnownSpool): Promise<Cursor> {
  const survey = await surveyAll(spool);
  const examiner = new Examiner(spool);
  const files: CursorEntry[] = [];
  for (const { file, entry } of survey.tracked) {
    if (entry.copyOf) {
      files.push(entry);
      continue;
    }
    const length = Math.min(entry.size, 64 * FINGERPRINT_BYTES);
    const tail = await examiner.bytesAt(file, entry.size - length, length) ?? new Uint8Array();
    const lastLine = tail.lastIndexOf(NEWLINE) + 1;
    const skipping = lastLine === 0 && length < entry.size ? true : undefined;
    const offset = skipping ? entry.size : entry.size - length + lastLine;
    const print = offset > 0 && await examiner.print(file, offset);
    checkSeen(spool, file.hold);
    files.push(print ? { ...entry, offset, print, skipping, lines: undefined } : entry);
  }
  return { ...START, files, turn: null, directory: survey.directory };
}
