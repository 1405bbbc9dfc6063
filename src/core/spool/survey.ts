/** One look at the spool: which files it has, how far each was read, and what has been lost. */
import { SpoolboxError } from "../errors.ts";
import { MAX_SURVEY_TRIES } from "../limits.ts";
import type { Problem } from "../problems.ts";
import { type Cursor, type CursorEntry, START } from "./cursor.ts";
import { Examiner } from "./examiner.ts";
import { findStrays, type Gap, gapOf, type Stray } from "./gaps.ts";
import { isRelated } from "./heirs.ts";
import { Pairing } from "./identity.ts";
import { type Listing, listSpool, type SpoolFile, willPass } from "./listing.ts";
import { familiesOf } from "./names.ts";
import { findRace, isInTransit, isRotated, rotatedPaths } from "./rotations.ts";
import type { Spool } from "./spool.ts";

export interface TrackedFile {
  file: SpoolFile;
  entry: CursorEntry;
  /** Where this pass ends the file. */
  end: number;
}

/** Bytes that are not read yet, and will be with no help. */
export interface Waiting {
  /** The file. */
  path: string;
  /** A last line with no end, a copy made before a truncation, or a gzip still being written. */
  reason: "unended_line" | "copy" | "unfinished_gzip";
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
  /** Files and directories whose changes the new entries rest on, to be synced before those. */
  rotated: string[];
  directory: string;
  gaps: Gap[];
  problems: Problem[];
  waiting: Waiting[];
  /** Of files that are on hold and have no entry. */
  heldBytes: number;
  /** A visible file that matches no pattern, if no file does. */
  unmatched: string | null;
  /** False if a rotation that is under way has kept some records out of sight. */
  isSteady: boolean;
}

/** A family that is rotated under the survey gets a second look, and then waits for a later pass. */
export async function surveySpool(spool: Spool, cursor: Cursor): Promise<Survey> {
  const held = new Set<string>();
  for (let tries = 1;; tries++) {
    const examiner = new Examiner(spool);
    const listing = await listSpool(spool, cursor.files);
    const filesIn = (families: Set<string>): SpoolFile[] =>
      families.size === 0
        ? []
        : listing.files.filter((file) => familiesOf(file).some((family) => families.has(family)));
    const heldFiles = new Set(filesIn(new Set([...held, ...listing.unsure])));
    for (const file of heldFiles) file.hold ??= "changed";
    const pairing = new Pairing(spool, examiner, withoutHardLinks(listing, cursor), cursor.files);
    await pairing.run();
    const isIdle = !examiner.hasLooked && pairing.orphans.size === 0 && held.size === 0;
    if (isIdle) return conclude(spool, cursor, listing, pairing);

    const strays = await findStrays(spool, listing, pairing.orphans);
    const race = findRace(spool, listing, await listSpool(spool, cursor.files), pairing.orphans);
    const mayHaveMissed = held.size > 0 || race.touchesOrphan;
    // Under any name, a new file may be what has become of an orphan's.
    if (mayHaveMissed || race.hasNewFile) listing.complete = false;
    if (filesIn(race.families).every((file) => heldFiles.has(file))) {
      const survey = conclude(spool, cursor, listing, pairing, strays);
      return mayHaveMissed ? { ...survey, isSteady: false } : survey;
    }
    if (tries === MAX_SURVEY_TRIES) {
      const nothing = { ...listing, files: [], complete: false, unmatched: null };
      const unpaired = new Pairing(spool, examiner, [], cursor.files);
      return { ...conclude(spool, cursor, nothing, unpaired), isSteady: false };
    }
    if (tries > 1) race.families.forEach((family) => held.add(family));
  }
}

/** For a caller whose answer lasts, and so must not take a file in transit for a missing one. */
export async function surveyAll(spool: Spool): Promise<Survey> {
  const survey = await surveySpool(spool, START);
  checkSeen(spool, survey.problems.find(willPass) ?? (survey.isSteady ? null : "changed"));
  return survey;
}

/** Throws if the hold is one that a later try would get past. */
export function checkSeen({ directory }: Spool, hold: SpoolFile["hold"]): void {
  if (hold === "changed") {
    const message = `Files in ${directory} are being rotated. Run this again when that has ended.`;
    throw new SpoolboxError("being_rotated", message, 1);
  }
  if (typeof hold === "object" && hold && willPass(hold)) {
    throw new SpoolboxError(hold.reason, `${hold.path}: ${hold.message}`, 1);
  }
}

export function waitingIn(
  spool: Spool,
  file: SpoolFile,
  reason: Waiting["reason"],
  bytes: number,
): Waiting {
  const ageSeconds = Math.max(
    0,
    Math.floor((spool.seams.clock.nowMs() - file.stat.mtimeMs) / 1000),
  );
  return { path: `${spool.directory}/${file.name}`, reason, bytes, ageSeconds };
}

/** Two names for one inode are one file. The name that the cursor knows comes first. */
function withoutHardLinks({ files }: Listing, cursor: Cursor): SpoolFile[] {
  const known = new Map(cursor.files.map((entry) => [entry.id, entry.name]));
  const chosen = new Map<string, SpoolFile>();
  const key = ({ stat }: SpoolFile): string => `${stat.device}/${stat.id}`;
  for (const file of files) {
    if (!chosen.has(key(file)) || known.get(file.stat.id) === file.name) {
      chosen.set(key(file), file);
    }
  }
  return files.filter((file) => chosen.get(key(file)) === file);
}

function conclude(
  spool: Spool,
  cursor: Cursor,
  listing: Listing,
  pairing: Pairing,
  strays?: ReadonlyMap<CursorEntry, Stray>,
): Survey {
  const survey: Survey = {
    tracked: [],
    kept: [],
    rotated: rotatedPaths(cursor, listing, pairing),
    directory: listing.directory.id,
    gaps: pairing.shortfalls,
    problems: listing.problems,
    waiting: [],
    heldBytes: 0,
    unmatched: listing.files.length === 0 && spool.file === null ? listing.unmatched : null,
    isSteady: true,
  };
  const unexamined: SpoolFile[] = [];
  const byName = new Map(listing.files.map((file) => [file.name, file]));
  let heldFamily: string | null = null;
  for (const file of listing.files) {
    if (isInTransit(file, byName)) {
      heldFamily = file.family;
      if (isRotated(file) && typeof file.hold === "string") survey.isSteady = false;
    }
    const entry = pairing.entries.get(file);
    const waits = file.hold !== null || file.family === heldFamily;
    if (entry) survey.tracked.push({ file, entry, end: waits ? entry.offset : entry.size });
    else if (file.hold) unexamined.push(file);

    if (!entry && file.hold && file.stat.kind === "file") survey.heldBytes += file.stat.size;
    const wait = pairing.copies.has(file) ? "copy" : file.hold;
    if (wait === null || wait === "changed") continue;
    if (typeof wait === "object") survey.problems.push(wait);
    else survey.waiting.push(waitingIn(spool, file, wait, file.stat.size));
  }

  // An empty directory in the spool's place is more likely an unmounted disk than a clean-out.
  const isUnmounted = listing.files.length === 0 && listing.directory.id !== cursor.directory;
  if (isUnmounted) survey.directory = cursor.directory;
  const isAmbiguous = survey.problems.some(({ reason }) => reason === "ambiguous");
  const idsInUse = new Set(survey.tracked.map(({ entry }) => entry.id));
  const idsOnHold = new Set(unexamined.map(({ stat }) => stat.id));
  for (const entry of pairing.orphans) {
    const mayBeThere = !listing.complete || isUnmounted || idsOnHold.has(entry.id);
    if (mayBeThere || spool.patterns.placePath(entry.name) === null) {
      survey.kept.push(idsInUse.has(entry.id) ? { ...entry, id: "" } : entry);
    } else if (isAmbiguous || unexamined.some((file) => isRelated(spool, entry, file))) {
      survey.kept.push(entry.id === "" ? entry : { ...entry, id: "" });
    } else {
      survey.gaps.push(...gapOf(entry, strays?.get(entry)));
    }
  }
  return survey;
}
