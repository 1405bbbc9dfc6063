/** Knows the spool's record files and their copies, which still hold the keys that a route drops. */
import { basename } from "@std/path";
import { unless } from "../base/errors.ts";
import { readFully } from "../base/io.ts";
import { FINGERPRINT_BYTES, MAX_DIRECTORY_DEPTH } from "../base/limits.ts";
import type { Files, OpenFile } from "../base/seams.ts";
import { type Patterns, sendFileNumber, withoutNumber } from "../files/names.ts";
import { defineSpool } from "../files/spool.ts";
import type { CursorEntry } from "../identity/cursor.ts";
import { indexByHead } from "../identity/entries.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { routesOf } from "../store/route/route.ts";
import { isWithin, scopesPath } from "./scopes.ts";

/** Any JSON file may start with `{"`, so a shorter head shows nothing. */
const MIN_HEAD_BYTES = 8;

export class RecordFiles {
  readonly #state: StateDirectory;
  readonly #patterns: Patterns[];
  readonly #linkTargets: Set<string>;
  readonly #logs: CursorEntry[];
  readonly #logNames: Set<string>;
  readonly #logsStarting: (head: Uint8Array) => CursorEntry[];

  /**
   * As they are now, for each way in which any route reads or has read the spool.
   *
   * @param include Patterns that no route may have stored yet.
   */
  constructor(state: StateDirectory, include: readonly string[]) {
    const { seams, spool } = state;
    const routes = routesOf(state);
    const stored = routes.map((route) => route.readSettings())
      .flatMap(({ reading, otherIncludes = [] }) => [reading.include ?? [], ...otherIncludes]);
    const includes = [...new Set([...include, ...stored.flat()])];
    this.#state = state;
    this.#patterns = [[], ...includes.length > 0 ? [includes] : []]
      .map((include) => defineSpool(seams, spool, { include }).patterns);
    this.#linkTargets = new Set(
      this.#patterns.flatMap((patterns) => linkTargets(seams.files, spool.directory, patterns, 0)),
    );
    this.#logs = routes.map((route) => route.readProgress().cursor)
      .flatMap(({ files, retired = [] }) => [...files, ...retired]);
    this.#logNames = new Set(this.#logs.map(({ name, home }) => basename(home ?? name)));
    this.#logsStarting = indexByHead(
      this.#logs.filter(({ print }) => print.bytes >= MIN_HEAD_BYTES),
    );
  }

  /** @param path Where `file` was opened: absolute, and with no symbolic link in it. */
  has(path: string, file: OpenFile): boolean {
    return this.#hasPath(path) || this.#hasContent(file);
  }

  #hasPath(path: string): boolean {
    const { directory } = this.#state.spool;
    const name = basename(path);
    const stems = stemsOf(name);
    if (stems.some((stem) => sendFileNumber(stem) !== null)) return true;
    if (this.#linkTargets.has(path)) return true;
    // Of a scope's directory only its `files` can be reached, and no route reads those.
    if (isWithin(path, scopesPath(this.#state))) return false;
    // logrotate's `olddir` may be a granted directory.
    if (!isWithin(path, directory)) {
      return stems.some((stem) => stem !== name && this.#logNames.has(stem));
    }
    // It may also be anywhere below the log, as old/a.jsonl.1 is.
    const parts = path.slice(directory.length + 1).split("/");
    return parts.some((_, depth) =>
      stems.some((stem) => {
        const original = [...parts.slice(0, depth), stem].join("/");
        return this.#patterns.some((patterns) => patterns.placePath(original));
      })
    );
  }

  /** Whether it is a log that a route has seen, or starts as one does, whatever its name is now. */
  #hasContent(file: OpenFile): boolean {
    const { id } = file.stat();
    return this.#logs.some((log) => log.id === id) ||
      this.#logsStarting(readFully(file, new Uint8Array(FINGERPRINT_BYTES), 0)).length > 0;
  }
}

/** Where the symbolic links lead that are named as record files. */
function linkTargets(files: Files, directory: string, patterns: Patterns, depth: number): string[] {
  const passingOver = (look: () => string[]): string[] =>
    unless(["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "ENAMETOOLONG"], look) ?? [];
  return passingOver(() => files.names(directory)).flatMap((name) =>
    passingOver(() => {
      const path = `${directory}/${name}`;
      const [isPlaced, below] = [patterns.place(name) !== null, patterns.below(name)];
      const kind = isPlaced || below ? files.stat(path)?.kind : undefined;
      if (kind === "symlink" && isPlaced) return [files.realPath(path)];
      const goesDown = kind === "directory" && below && depth < MAX_DIRECTORY_DEPTH;
      return goesDown ? linkTargets(files, path, below, depth + 1) : [];
    })
  );
}

/** The names that this may have come from: a.log is among those of .a.log.swp, a.log~ and a.1.log.gz. */
function stemsOf(name: string): string[] {
  return [name, name.replace(/^[.#]+/, "")].flatMap((whole) =>
    [...whole.matchAll(/(?<=.)[^a-z]|$/gis)].map(({ index }) => whole.slice(0, index))
  ).flatMap((stem) => [stem, withoutNumber(stem).base]);
}
