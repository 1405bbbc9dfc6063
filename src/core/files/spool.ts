/** A spool, and the rules by which it is read. */
import { basename, dirname } from "@std/path";
import * as z from "zod/mini";
import { SpoolboxError, unless, usageError } from "../base/errors.ts";
import { suggestion } from "../base/suggestion.ts";
import { DEFAULT_READ_LIMITS, type ReadLimits, STRICT_READ_LIMITS } from "../base/limits.ts";
import { Names, type Stored } from "../base/sealed.ts";
import type { Files, Seams } from "../base/seams.ts";
import { Patterns } from "./names.ts";

/** Which files are read. */
export interface FileOptions {
  /** Globs below the spool, in place of `*.jsonl` and `*.ndjson`. */
  include?: readonly string[] | undefined;
  /** Tight limits, for a private spool that others' code writes to. */
  strict?: boolean | undefined;
  /** Groups, by name or number, that may have write access to a file. */
  trustGroups?: readonly string[] | undefined;
  /** Users, by name or number, whose files are read too. */
  trustUsers?: readonly string[] | undefined;
  /** Whether a file that is written afresh is compared with what was read, or is a `new` log. */
  onRewrite?: "compare" | "new" | undefined;
}

export const STORED_FILE_OPTIONS: Stored<FileOptions> = {
  include: z.optional(Names),
  strict: z.optional(z.boolean()),
  trustGroups: z.optional(Names),
  trustUsers: z.optional(Names),
  onRewrite: z.optional(z.enum(["compare", "new"])),
};

export interface SpoolLocation {
  /** A real path. */
  directory: string;
  /** For a one-file spool, the file's name in that directory. */
  file: string | null;
  /** The directory was named through a symbolic link. */
  isLinked?: boolean | undefined;
}

export interface Spool extends SpoolLocation {
  seams: Seams;
  patterns: Patterns;
  limits: ReadLimits;
  strict: boolean;
  trustedGroups: number[];
  trustedUsers: number[];
  rewritesAreNew: boolean;
  /** The route has `--input text`. */
  isText: boolean;
}

export function spoolPath({ directory, file }: SpoolLocation): string {
  return file === null ? directory : `${directory}/${file}`;
}

/**
 * Finds a spool. A missing path is an error, unless `wasFile` knows it as a one-file spool, which
 * may be between a rotation and the next write.
 */
export function locateSpool(
  files: Files,
  path: string,
  wasFile: (location: SpoolLocation) => boolean = () => false,
): SpoolLocation {
  const real = realPathOrNull(files, path);
  if (real !== null && files.stat(real)?.kind === "directory") {
    const isLinked = files.stat(path.replace(/(?<=.)(\/\.?)+$/, ""))?.kind === "symlink";
    return { directory: real, file: null, isLinked };
  }
  const directory = path === "" ? null : realPathOrNull(files, dirname(path));
  const location = directory === null ? null : { directory, file: basename(path) };
  if (location && (real !== null || wasFile(location))) return location;
  throw new SpoolboxError("no_spool", `There is no spool at ${path}.${suggestPath(files, path)}`);
}

/** Suggests a neighbour of the first part of `path` that does not exist. */
export function suggestPath(files: Files, path: string): string {
  const parent = dirname(path);
  if (parent !== path && realPathOrNull(files, parent) === null) return suggestPath(files, parent);
  const names = unless(["ENOTDIR", "EACCES"], () => files.names(parent)) ?? [];
  const prefix = parent === "." ? "" : `${parent.replace(/\/$/, "")}/`;
  return suggestion(basename(path), names.slice(0, 1000), prefix) || " Check the path.";
}

function realPathOrNull(files: Files, path: string): string | null {
  return unless(["ENOENT", "ENOTDIR"], () => files.realPath(path));
}

export function defineSpool(
  seams: Seams,
  location: SpoolLocation,
  options: FileOptions & { input?: string | undefined },
): Spool {
  const { include = [], strict = false, trustGroups = [], trustUsers = [] } = options;
  if (location.file !== null && include.length > 0) {
    throw usageError("--include needs a directory as the spool. Name the directory, or drop it.");
  }
  if (strict && trustGroups.length > 0) {
    throw usageError("--strict trusts no group. Drop --strict or --trust-group.");
  }
  if (strict && trustUsers.length > 0) {
    throw usageError("--strict trusts no other user. Drop --strict or --trust-user.");
  }
  return {
    ...location,
    seams,
    strict,
    patterns: location.file === null
      ? Patterns.forDirectory(include)
      : Patterns.forFile(location.file),
    limits: strict ? STRICT_READ_LIMITS : DEFAULT_READ_LIMITS,
    trustedGroups: trustGroups.map((name) => {
      const gid = seams.users.groupId(name);
      if (gid === null) throw usageError(`There is no group ${name}. Give its number instead.`);
      return gid;
    }),
    trustedUsers: trustUsers.map((name) => {
      const uid = /^\d+$/.test(name) ? Number(name) : seams.users.userId?.(name) ?? null;
      if (uid === null) throw usageError(`There is no user ${name}. Give the number instead.`);
      return uid;
    }),
    rewritesAreNew: options.onRewrite === "new",
    isText: options.input === "text",
  };
}
