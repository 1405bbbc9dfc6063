/** One look at the spool: which files it has, how far each was read, and what has been lost. */
import { dirname } from "@std/path";
import { MAX_SURVEY_TRIES } from "../limits.ts";
import { type Problem, problem } from "../problems.ts";
import type { Cursor, CursorEntry } from "./cursor.ts";
import { Examiner } from "./examiner.ts";
import { Pairing } from "./identity.ts";
import { type Listing, listSpool, type SpoolFile } from "./listing.ts";
import { possibleOriginals, withoutGz } from "./names.ts";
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
  /** Bytes seen and never read, by file. */
  gaps: { name: string; bytes: number }[];
  problems: Problem[];
  waiting: Waiting[];
  /** Of files that are on hold and have no entry. */
  heldBytes: number;
  /** A visible file that matches no pattern, if no file does. */
  unmatched: string | null;
}

export async function surveySpool(spool: Spool, cursor: Cursor): Promise<Survey> {
  for (let tries = 1;; tries++) {
    const examiner = new Examiner(spool);
    const listing = await listSpool(spool, cursor.files);
    const pairing = new Pairing(spool, examiner, withoutHardLinks(listing, cursor), cursor.files);
    await pairing.run();

    // A listing is no snapshot: a rotation can hide a file from it, or make a copy just after.
    const isIdle = !examiner.hasLooked && pairing.orphans.size === 0;
    if (isIdle || !wasRotated(listing, await listSpool(spool, cursor.files), pairing)) {
      return conclude(spool, cursor, listing, pairing);
    }
    if (tries === MAX_SURVEY_TRIES) {
      const nothing = { ...listing, files: [], complete: false, unmatched: null };
      return conclude(spool, cursor, nothing, new Pairing(spool, examiner, [], cursor.files));
    }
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

/** Whether a file has appeared, or may have, that is a known one renamed or a copy of one. */
function wasRotated(before: Listing, after: Listing, pairing: Pairing): boolean {
  const idByName = new Map(before.files.map((file) => [file.name, file.stat.id]));
  const ids = new Set([...idByName.values(), ...[...pairing.orphans].map((entry) => entry.id)]);
  const names = new Set([...idByName.keys(), ...[...pairing.orphans].map((entry) => entry.name)]);
  return after.isTorn || after.files.some((file) =>
    idByName.get(file.name) !== file.stat.id &&
    (file.role === "rotated" || file.role === "gzip" || ids.has(file.stat.id) ||
      [file.name, ...possibleOriginals(file.name, file)].some((name) => names.has(name)))
  );
}

/**
 * If a power cut undid a truncation, a rename or a removal after the cursor had moved on, bytes
 * that were taken in would come back in a file with no entry.
 */
function rotatedPaths(cursor: Cursor, { files }: Listing, { entries, orphans }: Pairing): string[] {
  const before = new Map(cursor.files.map((entry) => [entry.id, entry]));
  const moved = [...entries].filter(([file, entry]) => {
    const last = before.get(entry.id);
    return last?.name !== file.name || last.offset !== entry.offset;
  }).map(([file]) => file);
  const names = [...moved, ...orphans].map(({ name }) => name);
  const touched = new Set([
    ...moved.filter((file) => entries.get(file)!.offset > 0).map(({ name }) => name),
    ...moved.flatMap((file) => possibleOriginals(file.name, file)),
    ...[...orphans].map(({ name }) => name),
  ]);
  const changed = files.filter((file) => !file.hold && touched.has(file.name));
  return [...changed.map(({ name }) => name), ...new Set(names.map(dirname))];
}

/** Whether its records will soon be readable, and are in no other file. Later ones wait for them. */
function isInTransit({ name, hold }: SpoolFile, names: ReadonlySet<string>): boolean {
  return hold === "changed" || hold === "unfinished_gzip" && !names.has(withoutGz(name));
}

function conclude(spool: Spool, cursor: Cursor, listing: Listing, pairing: Pairing): Survey {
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
  };
  const unexamined: SpoolFile[] = [];
  const names = new Set(listing.files.map(({ name }) => name));
  let heldFamily: string | null = null;
  for (const file of listing.files) {
    if (isInTransit(file, names)) heldFamily = file.family;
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
  for (const entry of pairing.orphans) {
    if (!listing.complete || isUnmounted || spool.patterns.placePath(entry.name) === null) {
      survey.kept.push(entry);
    } else if (isAmbiguous || unexamined.some((file) => pairing.isRelated(entry, file))) {
      survey.kept.push(entry.id === "" ? entry : { ...entry, id: "" });
    } else if (entry.size > entry.offset && !entry.refused) {
      survey.gaps.push({ name: entry.name, bytes: entry.size - entry.offset });
    }
  }
  return survey;
}

export function gapProblems(spool: Spool, gaps: Survey["gaps"]): Problem[] {
  return gaps.map(({ name, bytes }) =>
    problem(
      `${spool.directory}/${name}`,
      "gap",
      `${bytes} bytes of the file that last had this name were removed before they could be read`,
    )
  );
}
