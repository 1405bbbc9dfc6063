/** The only way to read a file on a record's behalf. Each reader is bound to one scope. */
import { dirname } from "@std/path";
import type { Attachment } from "../base/destination.ts";
import { errnoOf, unless } from "../base/errors.ts";
import type { OpenFile } from "../base/seams.ts";
import { openBelow } from "../files/confinement.ts";
import { isStateDirectory } from "../files/listing.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import { openBundle } from "./open_bundle.ts";
import { RecordFiles } from "./record_files.ts";
import { directoriesOf, isWithin, ROOT_SCOPE, scopesPath, withAncestors } from "./scopes.ts";
import { AttachError, type FileAccess } from "./sources.ts";

export class ScopedReader implements FileAccess {
  readonly scope: string | null;
  readonly #maxFileBytes: number;
  readonly #state: StateDirectory;
  readonly #own: string;
  readonly #grants: string[][];
  readonly #include: readonly string[];
  readonly #secrets: readonly string[];
  #records: RecordFiles | undefined;

  /**
   * Reads the grants afresh, so that a parent that has been narrowed narrows its children.
   *
   * @param include Patterns of record files, besides those that the routes have stored.
   * @param secrets Files that may not be read, by these paths or any other.
   */
  static for(
    state: StateDirectory,
    record: { scope?: string | undefined },
    include: readonly string[] = [],
    secrets: readonly string[] = [],
  ): ScopedReader {
    return new ScopedReader(state, record.scope ?? null, include, secrets);
  }

  private constructor(
    state: StateDirectory,
    scope: string | null,
    include: readonly string[],
    secrets: readonly string[],
  ) {
    const scopes = withAncestors(state, scope ?? ROOT_SCOPE);
    this.scope = scope;
    this.#maxFileBytes = Math.min(...scopes.map(({ maxFileBytes }) => maxFileBytes ?? Infinity));
    this.#state = state;
    this.#include = include;
    this.#secrets = secrets;
    this.#own = directoriesOf(state, scope ?? ROOT_SCOPE).files;
    this.#grants = scopes.map(({ grants }) => grants);
  }

  locate(path: string): string {
    const parts = (path.startsWith("/") ? path : `${this.#own}/${path}`).split("/");
    if (parts.includes("..")) throw this.#refusal(path, "it has .. in it");
    return "/" + parts.filter((part) => part !== "" && part !== ".").join("/");
  }

  open(path: string): OpenFile {
    // This goes first, so that nothing is told of a path that is out of reach.
    const file = this.#openInReach(path);
    try {
      this.#checkIsNoSecret(path, file);
      this.#checkHoldsNoRecords(path, file);
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }

  /** It goes by the path too, since a token's file may have been replaced since it was opened. */
  #checkIsNoSecret(path: string, file: OpenFile): void {
    const { files } = this.#state.seams;
    const isSame = (secret: string): boolean => {
      const real = unless(["ENOENT", "ENOTDIR", "ELOOP", "EACCES"], () => files.realPath(secret));
      if (real === null) return false;
      const [named, opened] = [files.stat(real), file.stat()];
      return real === this.locate(path) ||
        named?.id === opened.id && named.device === opened.device;
    };
    if (this.#secrets.some(isSame)) {
      throw this.#refusal(path, "it is a config, or holds credentials");
    }
  }

  /** Record files still hold the keys that a route drops, and so may any state, such as another spool's. */
  #checkHoldsNoRecords(path: string, file: OpenFile): void {
    const absolute = this.locate(path);
    for (let at = absolute; at !== "/"; at = dirname(at)) {
      if (isStateDirectory(this.#state, at)) {
        throw this.#refusal(path, "it is in a state directory");
      }
    }
    // No route reads a task's own files, and among 1,000 scopes each look would list them all.
    const isTasks = this.scope !== null && isWithin(absolute, this.#own);
    if (isTasks || file.stat().kind !== "file") return;
    this.#records ??= new RecordFiles(this.#state, this.#include);
    if (this.#records.has(absolute, file)) {
      throw this.#refusal(path, "it holds the spool's records, or is named as if it did");
    }
  }

  #openInReach(path: string): OpenFile {
    const { seams: { files }, spool, path: statePath } = this.#state;
    const absolute = this.locate(path);
    const isOwn = isWithin(absolute, this.#own);
    const [first = [], ...ancestors] = this.#grants;
    const inside = (grant: string): boolean => isWithin(absolute, grant);
    // The walk to a scope's own files starts at the spool, since its task can write further down.
    const root = isOwn ? spool.directory : first.find(inside);
    if (!root || !isOwn && !ancestors.every((grants) => grants.some(inside))) {
      throw this.#refusal(path, "it is outside the scope's files and grants");
    }
    const closed = [statePath, ...isOwn && this.scope !== null ? [] : [scopesPath(this.#state)]]
      .flatMap((directory) => files.stat(directory) ?? []);
    try {
      if (files.realPath(root) !== root) throw this.#refusal(path, "it is behind a symbolic link");
      const below = absolute.slice(root.length).split("/").filter(Boolean);
      return openBelow(files, root, below, ({ id, device, kind, links, size }) => {
        if (closed.some((stat) => stat.id === id && stat.device === device)) {
          throw this.#refusal(path, "it is the state's or another scope's");
        }
        if (kind === "file" && links > 1) throw this.#refusal(path, "it has another hard link");
        if (kind === "file" && size > this.#maxFileBytes) {
          throw this.#refusal(path, `it is over the scope's ${this.#maxFileBytes} bytes`);
        }
      });
    } catch (error) {
      if (errnoOf(error) === "ELOOP") throw this.#refusal(path, "it is behind a symbolic link");
      throw error;
    }
  }

  openBundle(id: string): Attachment[] {
    return openBundle(this.#state, id, (owner) => {
      if (owner !== this.scope) throw this.#refusal(`bundle ${id}`, "it is another scope's");
    });
  }

  #refusal(what: string, why: string): AttachError {
    const who = this.scope === null ? "A record outside any scope" : `Scope ${this.scope}`;
    return new AttachError("unauthorized", `${who} may not read ${what}: ${why}`);
  }
}
