/** Which directories and files may be read, and how to open one without being led elsewhere. */
import { SpoolboxError } from "../base/errors.ts";
import { type FileReason, ProblemError } from "../base/problems.ts";
import type { Files, OpenFile, Stat } from "../base/seams.ts";
import type { Spool } from "./spool.ts";

export const GROUP_WRITE = 0o020;
export const OTHERS_WRITE = 0o002;
export const STICKY = 0o1000;

export function checkSpoolDirectory(spool: Spool, stat: Stat): void {
  const refuse = (why: string): never => {
    throw new SpoolboxError("unsafe_spool", `${spool.directory} ${why}`);
  };
  if (spool.strict && (stat.uid !== spool.seams.users.uid || (stat.mode & 0o077) !== 0)) {
    refuse("must be yours and private under --strict. Run `chmod 700` on it, as its owner.");
  }
  if (spool.strict && spool.isLinked) {
    refuse("was named through a symbolic link, which --strict does not follow. Name it directly.");
  }
  // In a sticky directory such as /tmp, nobody else can replace the one file that was named.
  if (stat.mode & OTHERS_WRITE && !(spool.file !== null && stat.mode & STICKY)) {
    refuse("is writable by everyone, so anyone could add records. Run `chmod o-w` on it.");
  }
}

/** Throws the reason why this entry of the directory `parent` must not be read, if it has one. */
export function checkEntry(
  spool: Spool,
  name: string,
  kind: "file" | "directory",
  stat: Stat,
  parent: Stat,
): void {
  const { users } = spool.seams;
  const refuse = (reason: FileReason, cause: string, remedy?: string): never => {
    throw new ProblemError(`${spool.directory}/${name}`, reason, cause, remedy);
  };
  if (stat.kind === "symlink") refuse("symlink", "It is a symbolic link");
  if (stat.kind !== kind) refuse("not_regular", `It is not a regular ${kind}`);
  const ownerIsTrusted = stat.uid === users.uid || spool.trustedUsers.includes(stat.uid) ||
    !spool.strict && (kind === "directory" || stat.uid === 0 || stat.uid === parent.uid);
  if (!ownerIsTrusted) {
    const owner = users.userName?.(stat.uid) ?? stat.uid;
    const remedy = spool.strict ? "Run as that user." : `To read it, pass --trust-user ${owner}.`;
    refuse("foreign_owner", `It belongs to user ${owner}`, remedy);
  }
  if (stat.mode & OTHERS_WRITE) refuse("writable_by_others", "Everyone may write to it");
  if (stat.mode & GROUP_WRITE) {
    const groupIsTrusted = !spool.strict &&
      (kind === "directory" || spool.trustedGroups.includes(stat.gid) ||
        users.isPrivateGroup(stat.uid, stat.gid));
    if (!groupIsTrusted) refuse("writable_by_others", `Group ${stat.gid} may write to it`);
  }
}

/**
 * Opens `path` below `root` one component at a time, each relative to the last and none through
 * a symlink. `check` sees each descriptor before anything below it is opened.
 */
export function openBelow(
  files: Files,
  root: string,
  path: readonly string[],
  check: (stat: Stat, depth: number) => void,
): OpenFile {
  let file = files.open(root, "read");
  try {
    for (let depth = 0;; depth++) {
      check(file.stat(), depth);
      if (depth === path.length) return file;
      const parent = file;
      file = files.open(parent.pathBelow(path[depth]!), "read");
      parent.close();
    }
  } catch (error) {
    file.close();
    throw error;
  }
}

/** Opens a file or directory of the spool, judging each part by its descriptor. */
export function openInSpool(spool: Spool, name: string, kind: "file" | "directory"): OpenFile {
  const path = name === "." ? [] : name.split("/");
  let parent: Stat | null = null;
  return openBelow(spool.seams.files, spool.directory, path, (stat, depth) => {
    const part = path.slice(0, depth).join("/");
    if (parent === null) checkSpoolDirectory(spool, stat);
    else checkEntry(spool, part, depth === path.length ? kind : "directory", stat, parent);
    parent = stat;
  });
}
