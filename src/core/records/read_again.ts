import type { KnownSpool } from "../identity/lines/memory.ts";
import { Examiner } from "../identity/observe/examiner.ts";
import { surveyAll, type TrackedFile } from "../identity/survey/survey.ts";
import type { RecordOptions } from "./admission.ts";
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
  const tracked: TrackedFile[] = [];
  for (const { id, file: name, from, to } of sources) {
    const found = byId.get(id) ?? byName.get(name);
    const print = found &&
      (from === 0 ? found.entry.print : await examiner.print(found.file, from));
    if (print) tracked.push({ ...found, entry: { ...found.entry, offset: from, print }, end: to });
  }
  const reader = new SpoolReader(spool, { ...survey, tracked }, null, options);
  return await reader.read(Infinity, "look").finally(() => reader.close());
}
