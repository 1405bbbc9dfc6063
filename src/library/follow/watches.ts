/** Watches each directory of a spool in which a file could match, and no other. */
import { isWithin } from "../../core/attach/scopes.ts";
import { MAX_DIRECTORY_DEPTH, MAX_WATCHES } from "../../core/base/limits.ts";
import { errnoOf, SpoolboxError } from "../../core/base/errors.ts";
import type { Seams, Watch } from "../../core/base/seams.ts";
import type { Patterns } from "../../core/files/names.ts";
import { defineSpool, type FileOptions } from "../../core/files/spool.ts";
import { StateDirectory, type StateOptions } from "../../core/store/route/directory.ts";

interface Directory {
  path: string;
  patterns: Patterns;
  depth: number;
}

export class Watches {
  /** Whether directories may have come or gone since the last `renew`. */
  isStale = true;

  readonly #seams: Seams;
  readonly #spool: string;
  readonly #options: FileOptions & StateOptions;
  readonly #wake: () => void;
  /** By path. A directory that was made again under the same name has another id. */
  readonly #watched = new Map<string, { id: string; watch: Watch }>();

  constructor(seams: Seams, spool: string, options: FileOptions & StateOptions, wake: () => void) {
    this.#seams = seams;
    this.#spool = spool;
    this.#options = options;
    this.#wake = wake;
  }

  /** Call it before a pass: what was written before a watch began is then found by that pass. */
  async renew(): Promise<void> {
    this.isStale = false;
    const found = new Set<string>();
    await passingOver(async () => {
      const state = new StateDirectory(this.#seams, this.#spool, this.#options.state);
      const { patterns, limits } = defineSpool(this.#seams, state.spool, this.#options);
      const queue: Directory[] = [{ path: state.spool.directory, patterns, depth: 0 }];
      let entriesLeft = limits.maxDirectoryEntries;
      for (const directory of queue) {
        if (found.size === MAX_WATCHES) return;
        if (directory.path === state.path || !this.#watch(directory)) continue;
        found.add(directory.path);
        if (state.spool.file !== null || directory.depth === MAX_DIRECTORY_DEPTH) continue;
        await passingOver(async () => {
          for await (const { name, kind } of this.#seams.files.list(directory.path)) {
            if (--entriesLeft < 0) return;
            const below = kind === "directory" && directory.patterns.below(name);
            const path = `${directory.path}/${name}`;
            if (below) queue.push({ path, patterns: below, depth: directory.depth + 1 });
          }
        });
      }
    });
    for (const path of this.#watched.keys()) if (!found.has(path)) this.#forget(path);
  }

  close(): void {
    for (const path of this.#watched.keys()) this.#forget(path);
  }

  #watch({ path, patterns }: Directory): boolean {
    const { files } = this.#seams;
    const stat = files.stat(path);
    if (stat?.kind !== "directory") return false;
    if (this.#watched.get(path)?.id === stat.id) return true;
    this.#forget(path);
    const watch = files.watch?.(path, (name) => {
      // Under `**` any name could be a directory's, so a file that is appended to is looked at.
      const isDirectory = name === null ||
        patterns.below(name) !== null && !this.#isFile(`${path}/${name}`);
      this.isStale ||= isDirectory;
      if (isDirectory && name !== null) this.#distrust(`${path}/${name}`);
      if (isDirectory || patterns.place(name)) this.#wake();
    });
    if (watch) this.#watched.set(path, { id: stat.id, watch });
    return watch !== null && watch !== undefined;
  }

  /** A runtime that hears late of a directory's removal ends the watch on its successor instead. */
  #distrust(directory: string): void {
    for (const path of this.#watched.keys()) if (isWithin(path, directory)) this.#forget(path);
  }

  #isFile(path: string): boolean {
    try {
      return this.#seams.files.stat(path)?.kind === "file";
    } catch {
      return false;
    }
  }

  #forget(path: string): void {
    this.#watched.get(path)?.watch.close();
    this.#watched.delete(path);
  }
}

/** What cannot be watched is left to the timer, and the pass says what is wrong with it. */
async function passingOver(look: () => Promise<void>): Promise<void> {
  try {
    await look();
  } catch (error) {
    if (!(error instanceof SpoolboxError) && errnoOf(error) === null) throw error;
  }
}
