/** The state directory: where it is, whether it can be trusted, and its format. */
import { basename, dirname } from "@std/path";
import * as z from "zod/mini";
import { SpoolboxError, unless, usageError } from "../../base/errors.ts";
import { makeDirectories, syncPath, TEMPORARY, withLock, writeSynced } from "../../base/io.ts";
import {
  FORMAT_VERSION,
  isKnownFormat,
  parseLine,
  readState,
  seal,
  unseal,
} from "../../base/sealed.ts";
import type { Files, Seams, Stat } from "../../base/seams.ts";
import { decode } from "../../base/text.ts";
import { GROUP_WRITE, OTHERS_WRITE, STICKY } from "../../files/confinement.ts";
import { locateSpool, type SpoolLocation, spoolPath, suggestPath } from "../../files/spool.ts";

const FORMAT_FILE = "format.json";
const Format = z.object({ spool: z.enum(["directory", "file"]) });

export function defaultStatePath(spool: SpoolLocation): string {
  return spool.file === null ? `${spool.directory}/.spoolbox` : `${spoolPath(spool)}.spoolbox`;
}

/** Which state is meant. */
export interface StateOptions {
  /** The state directory; by default `.spoolbox` in the spool, or `FILE.spoolbox`. */
  state?: string | undefined;
  /** The spool's routes, as a config names them. No file goes while one has not started. */
  otherRoutes?: readonly string[] | undefined;
}

export class StateDirectory {
  readonly seams: Seams;
  readonly spool: SpoolLocation;
  readonly path: string;
  readonly formatPath: string;
  readonly isDefault: boolean;
  readonly configRoutes: readonly string[];

  /** For a command that writes to the spool: makes that, private, if need be. */
  static forWriting(seams: Seams, spool: string, options: StateOptions): StateDirectory {
    if (spool !== "") makeDirectories(seams.files, spool);
    const found = new StateDirectory(seams, spool, options.state, options.otherRoutes);
    if (found.spool.file === null) return found;
    throw usageError(`${spool} is a file. Name a directory as the spool.`);
  }

  /** Finds a spool and its state, and changes nothing. */
  constructor(
    seams: Seams,
    spool: string,
    state: string | undefined,
    configRoutes: readonly string[] = [],
  ) {
    const { files } = seams;
    this.configRoutes = configRoutes;
    const given = state === undefined ? null : resolveState(files, state);
    this.seams = seams;
    this.spool = locateSpool(files, spool, (asFile) => {
      const path = `${given ?? defaultStatePath(asFile)}/${FORMAT_FILE}`;
      const bytes = files.stat(path) && files.readAll(path);
      return bytes !== null && parseLine(decode(bytes), Format)?.spool === "file";
    });
    this.path = given ?? defaultStatePath(this.spool);
    this.formatPath = `${this.path}/${FORMAT_FILE}`;
    this.isDefault = this.path === defaultStatePath(this.spool);
  }

  /** Whether it holds state. Throws if it is there and unsafe, or holds something else. */
  exists(): boolean {
    const { files } = this.seams;
    const stat = files.stat(this.path);
    if (stat === null) return false;
    this.#checkPlace(stat);
    const names = files.names(this.path).filter((name) => name !== FORMAT_FILE + TEMPORARY);
    if (names.every((name) => name === "lost+found")) return false;
    if (!names.includes(FORMAT_FILE) && !names.includes("routes")) {
      this.#refuse("holds other files. Pass --state with an empty or new directory.");
    }
    if (stat.mode & 0o077) this.#refuse("must be private. Run `chmod 700` on it.");
    return true;
  }

  /** Throws unless it can be read. Says whether it is of an earlier format. */
  checkFormat(): { isOlder: boolean } {
    const bytes = readState(this.seams.files, this.formatPath);
    const version = parseLine(decode(bytes), z.object({ format: z.number() }))?.format;
    if (version !== undefined && !isKnownFormat(version)) {
      throw new SpoolboxError(
        "unsupported_format",
        `${this.path} has format ${version}, and this spoolbox reads up to ${FORMAT_VERSION}. ` +
          "Use the spoolbox that wrote it, or a later one.",
      );
    }
    unseal(this.formatPath, bytes, Format);
    return { isOlder: version !== FORMAT_VERSION };
  }

  /** @param locked A directory of the state whose lock the caller holds, to write the file in. */
  writeFormat(locked: string = this.path): void {
    const { files } = this.seams;
    const spool = this.spool.file === null ? "directory" : "file";
    const draft = `${locked}/${FORMAT_FILE}${TEMPORARY}`;
    writeSynced(files, draft, [seal({ spool })]);
    files.rename(draft, this.formatPath);
    syncPath(files, this.path);
  }

  /** Makes the state if need be, and runs `action` under its lock. */
  async change<T>(action: () => T): Promise<T> {
    const { files } = this.seams;
    this.#checkPlace(files.stat(this.path));
    if (unless(["EACCES", "EROFS"], () => makeDirectories(files, this.path)) === null) {
      this.#refuse("cannot be made. Pass --state with a directory that you can write to.");
    }
    return await withLock(this.seams, this.path, () => {
      const format = this.exists() ? this.checkFormat() : null;
      if (!format) files.setMode(this.path, 0o700);
      // Until a route has been made, the format's writer may have been killed before its sync.
      if (format?.isOlder || this.routeNames().length === 0) this.writeFormat();
      return action();
    });
  }

  routeNames(): string[] {
    const names = unless("ENOENT", () => this.seams.files.names(`${this.path}/routes`)) ?? [];
    return names.filter((name) => !name.startsWith(".")).sort();
  }

  /** Those that a config names and that do not exist yet. They have read nothing. */
  unstartedRoutes(): string[] {
    const started = this.routeNames();
    return this.configRoutes.filter((name) => !started.includes(name));
  }

  #checkPlace(stat: Stat | null): void {
    const { files, users } = this.seams;
    if (stat?.kind === "symlink") {
      this.#refuse("is a symbolic link. Pass --state with a real path.");
    }
    if (stat && stat.kind !== "directory") {
      this.#refuse("is not a directory. Pass another --state.");
    }
    if (stat && stat.uid !== users.uid) {
      this.#refuse(`belongs to user ${stat.uid}. Run as that user, or pass another --state.`);
    }
    const parent = files.stat(dirname(this.path))!;
    const othersMayWrite = parent.mode & OTHERS_WRITE ||
      parent.mode & GROUP_WRITE && !users.isPrivateGroup(parent.uid, parent.gid);
    if (parent.uid !== users.uid && parent.uid !== 0 || othersMayWrite && !(parent.mode & STICKY)) {
      this.#refuse("could be swapped by another user. Pass --state with a place only you control.");
    }
  }

  #refuse(why: string): never {
    throw new SpoolboxError("unsafe_state", `The state directory ${this.path} ${why}`);
  }
}

function resolveState(files: Files, state: string): string {
  const parent = unless("ENOENT", () => files.realPath(dirname(state)));
  if (parent === null || state === "") throw noState(files, state);
  const name = basename(state);
  return /^\.\.?$/.test(name) ? files.realPath(state) : `${parent === "/" ? "" : parent}/${name}`;
}

export function noState(files: Files, state: string): SpoolboxError {
  const hint = suggestPath(files, state);
  return new SpoolboxError("no_state", `There is no state at ${state}.${hint}`);
}
