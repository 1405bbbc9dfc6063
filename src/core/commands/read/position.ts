/** Where a page of a file starts, and the token that leads to the next. */
import { ScopedReader } from "../../attach/scope_reader.ts";
import { checkScope } from "../../attach/scopes.ts";
import { SpoolboxError, unless, usageError } from "../../base/errors.ts";
import { closing, readFully } from "../../base/io.ts";
import { KiB, PAGE_TOKEN_HASHED_BYTES } from "../../base/limits.ts";
import type { OpenFile, Seams } from "../../base/seams.ts";
import { suggestPath } from "../../files/spool.ts";
import { StateDirectory } from "../../store/route/directory.ts";
import { badToken, type PageOptions } from "../common/budget.ts";
import { checkHead } from "./not_text.ts";

/** Options of `read`. */
export interface ReadOptions extends PageOptions {
  /** Where to start, in bytes; 0 by default. Digits in a string count as that number. */
  offset?: number | string | undefined;
  /** Read as this scope, which must be allowed to. Relative paths start at its `files`. */
  scope?: string | undefined;
  /** The spool that has that scope. */
  spool?: string | undefined;
  /** That spool's state directory. */
  state?: string | undefined;
}

/** For a caller that has its own rules about which files may be read. */
export interface GuardedReadOptions extends ReadOptions {
  /** Opens the file, in place of `scope` and `spool`. */
  open?: ((path: string) => OpenFile) | undefined;
}

/** Where a page lies in its file. */
export interface PagePlace {
  /** Where it starts. */
  offset: number;
  /** Where it stops. */
  nextOffset: number;
  /** Of the file. */
  size: number;
  /** Pass it as `next` to go on; null at the end. */
  next: string | null;
}

const HASH_LENGTH = 12;

/** A file that is being read in pages. */
export class PagedFile {
  readonly path: string;
  readonly size: number;
  readonly #seams: Seams;
  readonly #file: OpenFile;

  static use<T>(
    seams: Seams,
    path: string,
    options: GuardedReadOptions,
    use: (file: PagedFile) => T,
  ): T {
    const { files } = seams;
    const { scope, spool, open } = options;
    const file = unless(open ? ["ENOENT", "ENOTDIR", "ENAMETOOLONG"] : "ENOENT", () => {
      if (open) return open(path);
      if (scope === undefined) return files.open(files.realPath(path), "read");
      if (spool === undefined) throw usageError("--scope needs --spool too.");
      const state = new StateDirectory(seams, spool, options.state);
      checkScope(state, scope);
      return ScopedReader.for(state, { scope }).open(path);
    });
    if (file === null) {
      const hint = scope === undefined && !open ? suggestPath(files, path) : " Check the path.";
      throw new SpoolboxError("no_file", `There is no file ${path}.${hint}`);
    }
    return closing(file, () => use(new PagedFile(seams, path, file)));
  }

  private constructor(seams: Seams, path: string, file: OpenFile) {
    const { kind, size } = file.stat();
    if (kind !== "file") throw new SpoolboxError("not_regular", `${path} is no file. Name one.`);
    this.#seams = seams;
    this.#file = file;
    this.path = path;
    this.size = size;
    checkHead(path, this.read(0, KiB));
  }

  /** Never past the size that the file had when it was opened. */
  read(from: number, to: number, into?: Uint8Array): Uint8Array {
    const length = Math.max(0, Math.min(to, this.size) - from);
    return readFully(this.#file, into?.subarray(0, length) ?? new Uint8Array(length), from);
  }

  /** Where to start and, from a token, what else the page before left for this one. */
  start({ offset, next }: ReadOptions): { offset: number; state: string } {
    if (next === undefined) return { offset: this.#checkOffset(offset ?? 0), state: "" };
    if (offset !== undefined) throw usageError("Pass --offset or --next, not both.");
    const [, from, to, state = ""] = /^(\d{1,16})-(\d{1,16})-(?:([\w.]+)-)?\w+$/.exec(next) ?? [];
    if (!from) throw badToken();
    if (Number(to) > this.size || this.#token(Number(from), Number(to), state) !== next) {
      const message = `${this.path} has been replaced or rewritten. Read it again from the start.`;
      throw new SpoolboxError("changed", message, 1);
    }
    return { offset: Number(to), state };
  }

  place(offset: number, nextOffset: number, state = ""): PagePlace {
    const next = nextOffset < this.size ? this.#token(offset, nextOffset, state) : null;
    return { offset, nextOffset, size: this.size, next };
  }

  /** As long as any that `place` can give. */
  largestPlace(offset: number, stateLength = 0): PagePlace {
    const { size } = this;
    const next = `${size}-${size}-${"0".repeat(HASH_LENGTH + stateLength)}`;
    return { offset, nextOffset: size, size, next };
  }

  /** Bound to the file's identity, and to the bytes just read. */
  #token(start: number, to: number, state: string): string {
    const from = Math.max(start, to - PAGE_TOKEN_HASHED_BYTES);
    const { hash } = this.#seams;
    const sum = hash.sha256(`${this.#file.stat().id} ${state} ${hash.sha256(this.read(from, to))}`);
    return `${from}-${to}-${state && `${state}-`}${sum.slice(0, HASH_LENGTH)}`;
  }

  #checkOffset(given: number | string): number {
    const offset = typeof given === "string" && !/^-?\d+$/.test(given) ? NaN : Number(given);
    const refuse = (code: string, why: string): never => {
      throw new SpoolboxError(code, `Offset ${given} ${why}. Use 0, or the nextOffset of a page.`);
    };
    if (!Number.isInteger(offset)) refuse("bad_offset", "is not a whole number");
    if (offset < 0) refuse("negative_offset", "is negative");
    if (offset > 0 && offset >= this.size) {
      refuse("offset_past_end", `is at or past the end of the file, which has ${this.size} bytes`);
    }
    if (offset > 0 && (this.read(offset, offset + 1)[0]! & 0xc0) === 0x80) {
      refuse("offset_in_character", "is inside a character");
    }
    return offset;
  }
}
