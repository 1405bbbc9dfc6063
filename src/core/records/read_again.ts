import { FINGERPRINT_BYTES } from "../base/limits.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import { Examiner } from "../identity/observe/examiner.ts";
import { surveyAll } from "../identity/survey/survey.ts";
import type { RecordOptions } from "./admission.ts";
import type { LogFile } from "./inputs/log.ts";
import type { Read, Source } from "./intake.ts";
import { SpoolReader } from "./reader.ts";

/** Reads the bytes that an earlier read took. The caller checks that they are the same. */
export async function readAgain(
  spool: KnownSpool,
  sources: readonly Source[],
  options: RecordOptions,
): Promise<Read> {
  const survey = await surveyAll(spool);
  const examiner = new Examiner(spool);
  const byId = new Map(survey.tracked.map((tracked) => [tracked.entry.id, tracked]));
  const byName = new Map(survey.tracked.map((tracked) => [tracked.entry.name, tracked]));
  const tracked: LogFile[] = [];
  for (const { id, file: name, from, to, streams, reach } of partsOf(sources)) {
    const found = byId.get(id) ?? byName.get(name);
    if (!found) continue;
    // A read from 0 checks the head alone, but the entry of a copy has a print of all of it.
    const printBytes = from || Math.min(found.entry.print.bytes, FINGERPRINT_BYTES);
    const print = await examiner.print(found.file, printBytes);
    if (!print) continue;
    tracked.push({
      ...found,
      entry: { ...found.entry, offset: from, print, streams },
      end: to,
      reach,
    });
  }
  const reader = new SpoolReader(spool, { ...survey, tracked }, null, options);
  return await reader.read(Infinity, "look").finally(() => reader.close());
}

type Part = Pick<Source, "file" | "id" | "from" | "to" | "streams"> & { reach: number };

/** Each source, and after it the files that only have later lines of its joined records. */
function partsOf(sources: readonly Source[]): Part[] {
  const parts = new Map<string, Part>();
  for (const source of sources) {
    const { file, to, reach = [] } = source;
    parts.set(file, { ...source, reach: Math.max(to, parts.get(file)?.reach ?? 0) });
    for (const { file, id, to } of reach) {
      const part = parts.get(file) ?? { file, id, from: 0, to: 0, reach: 0 };
      parts.set(file, { ...part, reach: Math.max(to, part.reach) });
    }
  }
  return [...parts.values()];
}
