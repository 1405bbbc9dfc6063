/** Adds up what a request wants attached, before anything is copied. */
import { basename } from "@std/path";
import { errnoOf, messageOf, SpoolboxError } from "../base/errors.ts";
import { closing } from "../base/io.ts";
import { MAX_DIRECTORY_DEPTH, MAX_REQUEST_BYTES, MAX_REQUEST_FILES, MiB } from "../base/limits.ts";
import type { Files, OpenFile, Stat } from "../base/seams.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { isMemberPath } from "./manifest.ts";

/** Files cannot be attached, or delivered. A drain parks the record; `send` refuses it. */
export class AttachError extends SpoolboxError {
  readonly reason: "unauthorized" | "unattachable" | "corrupt";
  readonly detail: string;

  constructor(reason: AttachError["reason"], detail: string) {
    const remedy = reason === "unauthorized"
      ? "Use a plain file within the scope's limit, in its files or in a directory that it is granted."
      : "Mend that, and send it again.";
    super(reason, `${detail}. ${remedy}`);
    this.reason = reason;
    this.detail = detail;
  }
}

/** Whose files may be read. */
export interface FileAccess {
  readonly scope: string | null;
  /** The absolute form of a path that was named. */
  locate(path: string): string;
  open(path: string): OpenFile;
}

/** For paths that the user who runs the command typed, with no scope. */
export function ownAccess(files: Files): FileAccess {
  return {
    scope: null,
    locate: (path) => path,
    open: (path) => files.open(files.realPath(path), "read"),
  };
}

export interface SourceFile {
  /** Its name in the bundle. */
  member: string;
  /** Which of the named paths it came from. */
  source: number;
  path: string;
  stat: Stat;
}

export interface Sources {
  named: string[];
  files: SourceFile[];
  bytes: number;
}

/** A failure to open something that a record names is that record's, not the pass's. */
export function openSource(access: FileAccess, path: string): OpenFile {
  if (path === "" || path.includes("\0")) {
    throw new AttachError("unattachable", "A path is not valid");
  }
  try {
    return access.open(path);
  } catch (error) {
    const errno = errnoOf(error) ?? "";
    if (!/^E(NOENT|NOTDIR|ACCES|PERM|LOOP|NXIO|NAMETOOLONG)$/.test(errno)) throw error;
    const cause = errno === "ENOENT" ? "it does not exist" : messageOf(error).split(",")[0];
    throw new AttachError("unattachable", `${path} cannot be read: ${cause}`);
  }
}

export function listSources(
  state: StateDirectory,
  access: FileAccess,
  paths: readonly string[],
): Sources {
  const { files } = state.seams;
  const sources: Sources = { named: [...new Set(paths)], files: [], bytes: 0 };
  const refuse = (detail: string): never => {
    throw new AttachError("unattachable", detail);
  };
  let entries = 0;

  const visit = (path: string, member: string, source: number): void => {
    if (++entries > 4 * MAX_REQUEST_FILES || sources.files.length === MAX_REQUEST_FILES) {
      refuse(`It has over ${MAX_REQUEST_FILES} files attached`);
    }
    if (!isMemberPath(member)) refuse(`${path} has a name that a destination could misread`);
    if (member.split("/").length > MAX_DIRECTORY_DEPTH) refuse(`${path} is nested too deep`);
    closing(openSource(access, path), (file) => {
      const stat = file.stat();
      if (stat.kind === "directory") {
        for (const name of files.names(file.pathBelow(".")).sort()) {
          visit(`${path}/${name}`, `${member}/${name}`, source);
        }
        return;
      }
      if (stat.kind !== "file") refuse(`${path} is not a regular file`);
      sources.files.push({ member, source, path, stat });
      sources.bytes += stat.size;
      if (sources.bytes > MAX_REQUEST_BYTES) {
        refuse(`Its files are over ${MAX_REQUEST_BYTES / MiB} MiB`);
      }
    });
  };

  const taken = new Set<string>();
  sources.named.forEach((named, source) => {
    const path = named === "" ? named : access.locate(named);
    const name = /^\.*$/.test(basename(path)) ? "files" : basename(path);
    let member = name;
    for (let n = 2; taken.has(member); n++) member = name.replace(/(\.[^.]*)?$/, ` (${n})$1`);
    taken.add(member);
    visit(path, member, source);
  });
  return sources;
}
