/** Knows the spool's record files and their copies, which still hold the keys that a route drops. */
import { basename } from "@std/path";
import { isWithin, scopesPath } from "../core/attach/scopes.ts";
import { unless } from "../core/base/errors.ts";
import { readFully } from "../core/base/io.ts";
import { FINGERPRINT_BYTES } from "../core/base/limits.ts";
import type { OpenFile } from "../core/base/seams.ts";
import { listSpool } from "../core/files/listing.ts";
import { type Patterns, sendFileNumber, withoutNumber } from "../core/files/names.ts";
import { defineSpool } from "../core/files/spool.ts";
import type { CursorEntry } from "../core/identity/cursor.ts";
import { indexByHead } from "../core/identity/entries.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { type Reading, routesOf } from "../core/store/route/route.ts";

/** Any JSON file may start with `{"`, so a shorter head shows nothing. */
const MIN_HEAD_BYTES = 8;

export class RecordFiles {
  readonly #state: StateDirectory;
  readonly #patterns: Patterns[];
  readonly #linkTargets: Set<string>;
  readonly #logs: CursorEntry[];
  readonly #logNames: Set<string>;
  readonly #logsStarting: (head: Uint8Array) => CursorEntry[];

  /** As they are now. */
  static async find(state: StateDirectory, readings: readonly Reading[]): Promise<RecordFiles> {
    const { seams, spool } = state;
    const includes = [...new Set(readings.flatMap(({ include = [] }) => include))];
    const spools = [[], ...includes.length > 0 ? [includes] : []]
      .map((include) => defineSpool(seams, spool, { include }));
    const listings = await Promise.all(spools.map((each) => listSpool(each, [])));
    const linkTargets = listings.flatMap(({ files }) => files)
      .filter(({ stat }) => stat.kind === "symlink")
      .flatMap(({ name }) =>
        unless(
          ["ENOENT", "ENOTDIR", "ELOOP", "EACCES"],
          () => seams.files.realPath(`${spool.directory}/${name}`),
        ) ?? []
      );
    return new RecordFiles(state, spools.map(({ patterns }) => patterns), linkTargets);
  }

  private constructor(state: StateDirectory, patterns: Patterns[], linkTargets: string[]) {
    this.#state = state;
    this.#patterns = patterns;
    this.#linkTargets = new Set(linkTargets);
    this.#logs = routesOf(state).map((route) => route.readProgress().cursor)
      .flatMap(({ files, retired = [] }) => [...files, ...retired]);
    this.#logNames = new Set(this.#logs.map(({ name, home }) => basename(home ?? name)));
    this.#logsStarting = indexByHead(
      this.#logs.filter(({ print }) => print.bytes >= MIN_HEAD_BYTES),
    );
  }

  /** Whether a file at this absolute path would be one. It need not exist. */
  hasPath(path: string): boolean {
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
  hasContent(file: OpenFile): boolean {
    const { id } = file.stat();
    return this.#logs.some((log) => log.id === id) ||
      this.#logsStarting(readFully(file, new Uint8Array(FINGERPRINT_BYTES), 0)).length > 0;
  }
}

/** The names that this may have come from: a.log is among those of .a.log.swp, a.log~ and a.1.log.gz. */
function stemsOf(name: string): string[] {
  return [name, name.replace(/^[.#]+/, "")].flatMap((whole) =>
    [...whole.matchAll(/(?<=.)[^a-z]|$/gis)].map(({ index }) => whole.slice(0, index))
  ).flatMap((stem) => [stem, withoutNumber(stem).base]);
}
