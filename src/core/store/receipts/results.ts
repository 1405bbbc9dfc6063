/**
 * The results that receipts keep. The newest are in the index, and older ones in a few files that
 * are written once. Nothing depends on a result, so a file that is damaged counts as expired.
 */
import { concat } from "@std/bytes";
import * as z from "zod/mini";
import { syncPath, writeSynced } from "../../base/io.ts";
import {
  MAX_RECENT_RESULT_BYTES,
  MAX_RESULTS_BYTES,
  RECEIPT_SECONDS,
  RESULTS_FILE_BYTES,
} from "../../base/limits.ts";
import { ProblemError } from "../../base/problems.ts";
import { Count, Names, readWithPayload, sealWithPayload } from "../../base/sealed.ts";
import { decode, encode } from "../../base/text.ts";
import type { Removal } from "../../records/stages/removal.ts";
import type { LockedRoute, Route } from "../route/route.ts";
import { NAME_LENGTH } from "./receipt_lines.ts";

export const ResultsSchema = z.object({
  /** Lines of `NAME SECONDS "RESULT"`, oldest first, as are the files. */
  recent: z.string(),
  files: z.array(z.object({ number: Count, bytes: Count, newestAt: z.number() })),
  nextFile: Count,
  /** What the route removed from its records when these were given. */
  removal: z.object({ dropKeys: z.optional(Names), keepKeys: z.optional(Names) }),
});
export type Results = z.infer<typeof ResultsSchema>;
type ResultsFile = Results["files"][number];

export interface NewResults {
  /** As for receipts. */
  names: Uint8Array;
  resultAt(index: number): string | undefined;
}

export function noResults({ dropKeys, keepKeys }: Removal, nextFile = 1): Results {
  return { recent: "", files: [], nextFile, removal: { dropKeys, keepKeys } };
}

export function resultsPath(route: Route, { number }: Pick<ResultsFile, "number">): string {
  return `${route.directory("receipts")}/${number}.results`;
}

/** Its files are durable when it returns. The caller saves the index. */
export function addResults(
  route: LockedRoute,
  results: Results,
  added: readonly NewResults[],
  now: number,
): void {
  const { nextFile } = results;
  let text = results.recent;
  for (const { names, resultAt } of added) {
    const allNames = decode(names);
    for (let index = 0, at = 0; at < allNames.length; index++, at += NAME_LENGTH) {
      const result = resultAt(index);
      if (result === undefined) continue;
      text += `${allNames.slice(at, at + NAME_LENGTH)} ${Math.floor(now)} ${
        JSON.stringify(result)
      }\n`;
      if (text.length < RESULTS_FILE_BYTES) continue;
      addFile(route, results, text, now);
      text = "";
    }
  }
  const isTooLong = text.length > MAX_RECENT_RESULT_BYTES;
  if (isTooLong) addFile(route, results, text, now);
  results.recent = isTooLong ? "" : text;
  if (results.nextFile > nextFile) syncPath(route.seams.files, route.directory("receipts"));
  expire(results, now);
}

/** The newest one under that name that is no older than `since`. */
export function findResult(
  route: Route,
  results: Results,
  name: string,
  since: number,
): string | undefined {
  let line = lastLine(results.recent, name);
  for (const file of results.files.toReversed()) {
    if (line !== undefined || file.newestAt < since) break;
    line = lastLine(decode(readFile(route, file)), name);
  }
  const [, seconds, quoted] = /^\S+ (\d+) (.*)$/s.exec(line ?? "") ?? [];
  return quoted !== undefined && Number(seconds) >= since ? JSON.parse(quoted) : undefined;
}

function lastLine(lines: string, name: string): string | undefined {
  const start = `\n${lines}`.lastIndexOf(`\n${name} `);
  return start < 0 ? undefined : lines.slice(start, lines.indexOf("\n", start));
}

/** Merges with the newest files while they are of a like size, which keeps the files few. */
function addFile(route: LockedRoute, results: Results, text: string, now: number): void {
  const { files, hash } = route.seams;
  let lines: Uint8Array = encode(text);
  for (let last; (last = results.files.at(-1)); results.files.pop()) {
    if (last.bytes > 2 * lines.length || last.bytes + lines.length > RESULTS_FILE_BYTES) break;
    lines = concat([readFile(route, last), lines]);
  }
  const file = { number: results.nextFile++, bytes: lines.length, newestAt: now };
  writeSynced(files, resultsPath(route, file), sealWithPayload(hash, {}, [lines]));
  results.files.push(file);
}

function readFile(route: Route, file: ResultsFile): Uint8Array {
  try {
    return readWithPayload(route.seams, resultsPath(route, file), z.object({})).payload;
  } catch (error) {
    if (error instanceof ProblemError && error.problem.reason === "damaged") {
      return new Uint8Array();
    }
    throw error;
  }
}

function expire({ files }: Results, now: number): void {
  let bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  while (files[0] && (bytes > MAX_RESULTS_BYTES || files[0].newestAt < now - RECEIPT_SECONDS)) {
    bytes -= files.shift()!.bytes;
  }
}
