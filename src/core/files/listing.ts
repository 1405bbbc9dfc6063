/** Lists the spool's files without opening any, so that an idle pass stays cheap. */
import { dirname, relative } from "@std/path";
import { errnoOf, messageOf, SpoolboxError } from "../base/errors.ts";
import { KiB, MAX_DIRECTORY_DEPTH } from "../base/limits.ts";
import { type Problem, problem, ProblemError } from "../base/problems.ts";
import type { Stat } from "../base/seams.ts";
import { checkEntry, checkSpoolDirectory } from "./confinement.ts";
import { type Patterns, type Placement, SCOPES_DIRECTORY } from "./names.ts";
import type { Spool } from "./spool.ts";

export interface Named extends Placement {
  /** Its path below the spool. */
  name: string;
}

export interface SpoolFile extends Named {
  stat: Stat;
  /** Why it cannot be read in this pass: a refusal, or something that will pass by itself. */
  hold: Problem | "changed" | "unfinished_gzip" | null;
}

export interface Listing {
  directory: Stat;
  /** In the order in which they are read. */
  files: SpoolFile[];
  /** False if a file may be there and not listed. */
  complete: boolean;
  /** Names that were gone by the time that they were looked at. */
  vanished: Named[];
  /** The families of names that could not be looked at. */
  unsure: Set<string>;
  /** The name of one visible file that matches no pattern. */
  unmatched: string | null;
  problems: Problem[];
}

/** What a failure to look at a file means. Anything unexpected is thrown again. */
export function holdFor(spool: Spool, name: string, error: unknown): Problem | "changed" {
  if (error instanceof ProblemError) return error.problem;
  const path = `${spool.directory}/${name}`;
  switch (errnoOf(error)) {
    case null:
      throw error;
    case "ENOENT":
    case "ENOTDIR":
      return "changed";
    case "ELOOP":
      return problem(path, "symlink", "It is a symbolic link");
    case "EACCES":
    case "EPERM":
      return problem(path, "unreadable", "Permission to read it is denied");
    default:
      return problem(path, "read_error", messageOf(error));
  }
}

/** Whether the next pass is likely to get at the file with no help. */
export function willPass(hold: SpoolFile["hold"]): boolean {
  return hold === "changed" || typeof hold === "object" && hold?.reason === "read_error";
}

export async function listSpool(
  spool: Spool,
  known: readonly { id: string; name: string }[],
): Promise<Listing> {
  const { files } = spool.seams;
  const { maxFiles, maxDirectoryEntries } = spool.limits;
  const directory = files.stat(spool.directory);
  if (directory === null) {
    throw new SpoolboxError("no_spool", `${spool.directory} is gone. Check the path.`);
  }
  checkSpoolDirectory(spool, directory);
  const listing: Listing = {
    directory,
    files: [],
    complete: true,
    vanished: [],
    unsure: new Set(),
    unmatched: null,
    problems: [],
  };
  const knownIds = new Set(known.map((entry) => entry.id));
  const knownNames = new Set(known.map((entry) => entry.name));
  const listed = new Set<string>();
  const links: string[] = [];
  const unlisted: string[] = [];
  let entries = 0;
  let overflow = false;

  const cut = (found: Problem | "changed"): void => {
    listing.complete = false;
    if (found !== "changed") listing.problems.push(found);
  };

  /** For a name that was listed and then not found. */
  const isMisnamed = (name: string): boolean => {
    if (!name.includes("\ufffd")) return false;
    const path = `${spool.directory}/${name}`;
    listing.problems.push(problem(path, "unreadable", "Its name is not UTF-8", "Rename it."));
    return true;
  };

  const add = (name: string, placement: Placement, parent: Stat): void => {
    const stat = files.stat(`${spool.directory}/${name}`);
    if (stat === null) {
      if (!isMisnamed(name)) listing.vanished.push({ ...placement, name });
      return;
    }
    if (stat.kind === "symlink") links.push(name);
    const file: SpoolFile = { ...placement, name, stat, hold: null };
    try {
      checkEntry(spool, name, "file", stat, parent);
    } catch (error) {
      file.hold = holdFor(spool, name, error);
    }
    listed.add(name);
    // Trimming as we go keeps memory bounded however many files match.
    if (listing.files.push(file) > 2 * maxFiles) trim();
  };

  /** Sorts, and keeps the known files and then the first of the new ones. */
  const trim = (): void => {
    const isKnown = (file: SpoolFile): boolean =>
      knownIds.has(file.stat.id) || knownNames.has(file.name);
    listing.files.sort((a, b) => a.order < b.order ? -1 : a.order > b.order ? 1 : 0);
    if (listing.files.length <= maxFiles) return;
    overflow = true;
    let room = maxFiles - listing.files.filter(isKnown).length;
    listing.files = listing.files.filter((file) => isKnown(file) || room-- > 0);
  };

  const walk = async (prefix: string, patterns: Patterns, parent: Stat): Promise<void> => {
    for await (const { name, kind } of files.list(`${spool.directory}/${prefix}`)) {
      if (++entries > maxDirectoryEntries) return;
      const path = prefix + name;
      const below = kind === "directory" || kind === "symlink" ? patterns.below(name) : null;
      const placement = kind === "directory" && below ? null : patterns.place(name);
      try {
        if (placement) add(path, placement, parent);
        else if (below) {
          if (prefix !== SCOPES || !hasNoRecords(spool, path)) await descend(path, below, parent);
        } else if (name[0] === ".") continue;
        else if (kind === "file") listing.unmatched ??= path;
        else if (kind === "directory" && unlisted.length < MAX_LOOKS) unlisted.push(path);
      } catch (error) {
        cut(holdFor(spool, path, error));
        if (placement) listing.unsure.add(placement.family);
      }
    }
  };

  const descend = async (path: string, patterns: Patterns, parent: Stat): Promise<void> => {
    const full = `${spool.directory}/${path}`;
    const stat = files.stat(full);
    if (stat === null) return void isMisnamed(path);
    // A state directory may have been put inside the spool.
    if (stat.kind === "directory" && isStateDirectory(spool, full)) return;
    if (path.split("/").length > MAX_DIRECTORY_DEPTH) {
      const cause = `It is over ${MAX_DIRECTORY_DEPTH} levels down`;
      throw new ProblemError(full, "too_many_files", cause);
    }
    checkEntry(spool, path, "directory", stat, parent);
    await walk(`${path}/`, patterns, stat);
  };

  await walk("", spool.patterns, directory);
  if (entries > maxDirectoryEntries) {
    cut(problem(spool.directory, "too_many_files", `It has over ${maxDirectoryEntries} entries`));
    for (const name of knownNames) {
      const placement = listed.has(name) ? null : spool.patterns.placePath(name);
      const path = `${spool.directory}/${name}`;
      const parent = placement && files.stat(path) && files.stat(dirname(path));
      if (parent) add(name, placement, parent);
    }
  }
  // pino-roll keeps a link to the file that it is writing.
  const harmless = new Set(links.filter((name) => listed.has(targetOf(spool, name))));
  listing.files = listing.files.filter(({ name }) => !harmless.has(name));
  if (listed.size === 0 && known.length === 0 && spool.file === null) {
    listing.unmatched ??= await firstFileIn(spool, unlisted);
  }
  trim();
  if (overflow) cut(problem(spool.directory, "too_many_files", `It has over ${maxFiles} files`));
  return listing;
}

const SCOPES = `${SCOPES_DIRECTORY}/`;
/** How many directories are looked into for a file that `--include` should reach. */
const MAX_LOOKS = 100;

/** Of a thousand scopes most are finished, so an empty one costs only two calls. */
function hasNoRecords({ seams: { files }, directory }: Spool, scope: string): boolean {
  const path = `${directory}/${scope}/records`;
  const stat = files.stat(path);
  if (stat === null) return true;
  return stat.kind === "directory" && stat.size <= 64 * KiB && files.names(path).length === 0;
}

/** Where a link leads, below the spool; empty if it leads nowhere. */
function targetOf({ seams: { files }, directory }: Spool, link: string): string {
  try {
    return relative(directory, files.realPath(`${directory}/${link}`));
  } catch (error) {
    if (errnoOf(error) === null) throw error;
    return "";
  }
}

async function firstFileIn(spool: Spool, directories: string[]): Promise<string | null> {
  for (const directory of directories) {
    const path = `${spool.directory}/${directory}`;
    try {
      if (isStateDirectory(spool, path)) continue;
      for await (const { name, kind } of spool.seams.files.list(path)) {
        if (name[0] === ".") continue;
        if (kind === "file") return `${directory}/${name}`;
        if (kind === "directory" && directories.push(`${directory}/${name}`) > MAX_LOOKS) {
          return null;
        }
      }
    } catch (error) {
      if (errnoOf(error) === null) throw error;
    }
  }
  return null;
}

export function isStateDirectory(
  { seams: { files } }: Pick<Spool, "seams">,
  path: string,
): boolean {
  return files.stat(`${path}/format.json`) !== null && files.stat(`${path}/routes`) !== null;
}
