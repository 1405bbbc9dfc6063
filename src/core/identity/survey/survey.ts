/** One look at the spool: which files it has, how far each was read, and what has been lost. */
import { SpoolboxError } from "../../base/errors.ts";
import { MAX_SURVEY_TRIES } from "../../base/limits.ts";
import type { Problem } from "../../base/problems.ts";
import { type Listing, listSpool, type SpoolFile, willPass } from "../../files/listing.ts";
import { familiesOf } from "../../files/names.ts";
import { type Cursor, type CursorEntry, type RefusedFile, START, upgraded } from "../cursor.ts";
import { Entries } from "../entries.ts";
import { isOurs } from "../facts.ts";
import type { Comparison } from "../lines/comparison.ts";
import type { KnownSpool } from "../lines/memory.ts";
import { match } from "../match/match.ts";
import { RULES } from "../match/rules.ts";
import { Examiner } from "../observe/examiner.ts";
import { observe } from "../observe/observe.ts";
import { conclude, idleSurvey } from "./conclude.ts";
import type { Gap } from "./gaps.ts";
import { findRace, inTransit } from "./rotations.ts";

export interface TrackedFile {
  file: SpoolFile;
  entry: CursorEntry;
  /** Files of one series are read oldest first, and none overtakes another. */
  series: string;
  /** Where this pass ends the file. */
  end: number;
  /** With the entry's lines, if the survey has just made it. */
  comparison?: Comparison | undefined;
}

/** Bytes that are not read yet, and will be with no help. */
export interface Waiting {
  /** The file. */
  path: string;
  /**
   * A last line with no end; a record that more lines may join, as under `--multiline`; a copy made
   * before a truncation; a compressed file still being written; or a file that so far only repeats
   * what was read, as during a `cp` in place.
   */
  reason: "unended_line" | "unended_record" | "copy" | "unfinished_gzip" | "rewrite";
  /** How many. */
  bytes: number;
  /** Since the file was last written. */
  ageSeconds: number;
}

export interface Survey {
  /** In reading order. */
  tracked: TrackedFile[];
  /** Entries kept although their files were not found. */
  kept: CursorEntry[];
  retired: CursorEntry[];
  refused: RefusedFile[];
  directory: string;
  /** Files and directories whose changes the new entries rest on, to be synced before those. */
  rotated: string[];
  gaps: Gap[];
  /** To be told once, by the pass that records the new entries. */
  rewrites: Problem[];
  problems: Problem[];
  waiting: Waiting[];
  /** Of files that wait and have no entry. */
  heldBytes: number;
  /** A visible file that matches no pattern, if no file does. */
  unmatched: string | null;
  /** False if a rotation that is under way has kept some records out of sight. */
  isSteady: boolean;
}

/** A family that is rotated under the survey gets a second look, and then waits for a later pass. */
export async function surveySpool(spool: KnownSpool, stored: Cursor): Promise<Survey> {
  const cursor = upgraded(stored);

  const held = new Set<string>();
  for (let tries = 1;; tries++) {
    const examiner = new Examiner(spool);
    const listing = await listSpool(spool, cursor.files);
    const idle = tries === 1 && idleSurvey(spool, cursor, listing);
    if (idle) return idle;
    const entries = new Entries(spool.patterns, cursor);
    const filesIn = (families: Set<string>): SpoolFile[] =>
      families.size === 0
        ? []
        : listing.files.filter((file) => familiesOf(file).some((family) => families.has(family)));
    const heldFiles = new Set(filesIn(new Set([...held, ...listing.unsure])));
    for (const file of heldFiles) file.hold ??= "changed";

    const all = await observe(spool, entries, listing, examiner);
    const circumstances = {
      rewritesAreNew: spool.rewritesAreNew,
      hasMoved: listing.directory.id !== cursor.directory,
      unsettled: new Set([
        ...inTransit(all.filter(isOurs).map(({ file }) => file)).flatMap(familiesOf),
        ...listing.unsure,
      ]),
    };
    const board = match(all, circumstances, RULES);
    const found = { cursor, entries, listing, examiner, all, board };
    const lost = entries.active.filter((entry) => !board.owners.has(entry));
    if (!examiner.hasLooked && lost.length === 0 && held.size === 0) return conclude(spool, found);

    const race = findRace(spool, listing, await listSpool(spool, cursor.files), lost);
    const mayHaveMissed = held.size > 0 || race.touchesLost;
    // Under any name, a new file may be what has become of a lost entry's.
    if (mayHaveMissed || race.hasNewFile) listing.complete = false;
    if (filesIn(race.families).every((file) => heldFiles.has(file))) {
      const survey = conclude(spool, found);
      return mayHaveMissed ? { ...survey, isSteady: false } : survey;
    }
    if (tries === MAX_SURVEY_TRIES) {
      const nothing: Listing = { ...listing, files: [], complete: false, unmatched: null };
      const blind = { ...found, listing: nothing, all: [], board: match([], circumstances, RULES) };
      return { ...conclude(spool, blind), isSteady: false };
    }
    if (tries > 1) race.families.forEach((family) => held.add(family));
  }
}

/** For a caller whose answer lasts, and so must not take a file in transit for a missing one. */
export async function surveyAll(spool: KnownSpool): Promise<Survey> {
  const survey = await surveySpool(spool, START);
  checkSeen(spool, survey.problems.find(willPass) ?? (survey.isSteady ? null : "changed"));
  return survey;
}

/** Throws if the hold is one that a later try would get past. */
export function checkSeen({ directory }: KnownSpool, hold: SpoolFile["hold"]): void {
  if (hold === "changed") {
    const message = `Files in ${directory} are being rotated. Run this again when that has ended.`;
    throw new SpoolboxError("being_rotated", message, 1);
  }
  if (typeof hold === "object" && hold && willPass(hold)) {
    throw new SpoolboxError(hold.reason, `${hold.path}: ${hold.message}`, 1);
  }
}
