/** What a name says: whether it is one of the spool's files, its family, and its place there. */
import { globToRegExp } from "@std/path";
import { usageError } from "../base/errors.ts";

/** Below the spool, this holds one directory for each scope. */
export const SCOPES_DIRECTORY = ".scopes";

const SEND_FILE = /^send-(\d{1,15})\.sbx$/;
const DEFAULT_FILE = /^[^.].*\.(jsonl|ndjson)$/is;
/**
 * What a rotator adds to a name: `-20270102`, `.2027-01-02T03`, `-202701`, or `.1`. A log that
 * its writer made between logrotate's rename and its `create` becomes `app.log-2027010203.backup`.
 */
const STAMP = String
  .raw`(?:[-._](\d{4}-?\d\d-?\d\d[-._:T\d]{0,24}|20\d\d-?\d\d)(?:\.backup$)?|\.(\d{1,7}))`;
const COMPRESSED = String.raw`(\.(?:gz|zst|xz|bz2))`;
const COMPRESSED_NAME = new RegExp(`${COMPRESSED}$`);
/** `app.log.1`, compressed or not, or `app.log.gz`. */
const STAMP_LAST = new RegExp(String.raw`^(.+?)${STAMP}?()${COMPRESSED}?$`, "s");
/** `app.1.log`, with or without `.gz`. */
const STAMP_INSIDE = new RegExp(String.raw`^(.+?)${STAMP}(\.[a-z][^./]*)${COMPRESSED}?$`, "is");
/** A number there may as well be a worker's or a pid, so only a date says that it was rotated. */
const DATE_INSIDE = new RegExp(
  String.raw`^(.+?)[-._](20\d\d-?[01]\d-?[0-3]\d[-._:T\d]{0,24})()(\.[a-z][^./]*)${COMPRESSED}?$`,
  "is",
);

/** The first character of a `rank`: `app.log.1`, `app.log-20270102`, `app.log.gz`, `app.log`. */
const [NUMBERED, DATED, ZIPPED, LIVE] = ["0", "1", "2", "3"];

/** The name before its rotation, and its place among the others that came from that. */
function unstamp(name: string, form: RegExp): { base: string; rank: string } {
  const [, stem = name, date, number, extension = ""] = form.exec(name) ?? [];
  const rank = number
    ? NUMBERED + (2e7 - Number(number))
    : date
    ? DATED + natural(date.replace(/^(\d{4})-?(\d\d)-?/, "$1$2"))
    : ZIPPED;
  return { base: stem + extension, rank };
}

export function sendFileName(number: number): string {
  return `send-${String(number).padStart(8, "0")}.sbx`;
}

export function sendFileNumber(name: string): number | null {
  const digits = SEND_FILE.exec(name)?.[1];
  return digits === undefined ? null : Number(digits);
}

/** Names nest, but directories do not: scope `a/b` is in `a+b`. */
export function scopeDirectoryName(scope: string): string {
  return scope.replaceAll("/", "+");
}

/** The scope that a file belongs to, by where it is. */
export function scopeOfFile(path: string): string | null {
  const [top, scope] = path.split("/");
  return top === SCOPES_DIRECTORY && scope ? scope.replaceAll("+", "/") : null;
}

export interface Placement {
  /** The path of the live file that this is, or is a rotated copy of. */
  family: string;
  /** One that is `outside` the patterns is a log under a new name, as a.done is a.jsonl. */
  role: "live" | "rotated" | "send" | "outside";
  /** Sorts a family, oldest first. */
  rank: string;
  /** Sorts by family in natural order, then by rank. */
  order: string;
}

type Step = { test(name: string): boolean } | "**";

/** The patterns that are still to be met in one directory of the spool. */
export class Patterns {
  readonly #prefix: string;
  readonly #patterns: Step[][];

  private constructor(prefix: string, patterns: Step[][]) {
    this.#prefix = prefix;
    // `**` may also stand for no directory at all.
    this.#patterns = [...patterns, ...patterns.filter((p) => p[0] === "**").map((p) => p.slice(1))];
  }

  static forDirectory(include: readonly string[]): Patterns {
    const scope = [exactly(SCOPES_DIRECTORY), /^[\w+.-]+$/, exactly("records")];
    const own = include.length > 0 ? include.flatMap(withoutBraces).map(compile) : [[DEFAULT_FILE]];
    return new Patterns("", [...own, [SEND_FILE], [...scope, DEFAULT_FILE], [...scope, SEND_FILE]]);
  }

  static forFile(name: string): Patterns {
    return new Patterns("", [[exactly(name)]]);
  }

  /** The patterns for a subdirectory; null if nothing in it can match. */
  below(name: string): Patterns | null {
    const rest = this.#patterns.flatMap((steps) => {
      if (steps[0] === "**") return name.startsWith(".") ? [] : [steps];
      return steps.length > 1 && steps[0]!.test(name) ? [steps.slice(1)] : [];
    });
    return rest.length > 0 ? new Patterns(`${this.#prefix}${name}/`, rest) : null;
  }

  /** Of a name in this directory; null if it is not one of the spool's. */
  place(name: string): Placement | null {
    const placed = (base: string, role: Placement["role"], rank: string): Placement => {
      const family = this.#prefix + base;
      return { family, role, rank, order: `${natural(family)}\0${family}\0${rank}` };
    };
    const rotated = (form: RegExp): Placement | null => {
      const { base, rank } = unstamp(name, form);
      const isOurs = base !== name && this.#accepts(base);
      return isOurs ? placed(base, "rotated", rank) : null;
    };
    const found = rotated(STAMP_LAST);
    // Where the patterns take `app-2027-01-02.log` itself, it may well be a log of its own.
    if (found || !this.#accepts(name)) return found ?? rotated(DATE_INSIDE);
    if (SEND_FILE.test(name)) return placed("send.sbx", "send", natural(name));
    return placed(name, isCompressedName(name) ? "rotated" : "live", LIVE);
  }

  /** The same for a path below this directory, which may come from anywhere. */
  placePath(path: string): Placement | null {
    const [name = "", ...rest] = path.split("/");
    if (name === "" || name === "." || name === ".." || name.includes("\0")) return null;
    return rest.length === 0
      ? this.place(name)
      : this.below(name)?.placePath(rest.join("/")) ?? null;
  }

  #accepts(name: string): boolean {
    return this.#patterns.some((steps) =>
      steps.length === 1 && steps[0] !== "**" && steps[0]!.test(name)
    );
  }
}

/** The paths that this file could be a copy of, to go by its name. */
export function possibleOriginals(path: string, { family, role }: Placement): string[] {
  if (role === "send" || role === "outside") return [];
  const originals = [withoutCompression(path), family, unstamp(family, STAMP_INSIDE).base];
  // logrotate's `olddir` is most often just below the log.
  if (role !== "live") originals.push(family.replace(/[^/]+\/(?=[^/]+$)/, ""));
  return [...new Set(originals)].filter((p) => p !== path);
}

/** Its own family, and those that it could be a copy from. */
export function familiesOf(file: Placement & { name: string }): string[] {
  return [file.family, ...possibleOriginals(file.name, file)];
}

/** Rotation makes no file newer: `app.log.1` may become `app.log.2`, and never the reverse. */
export function mayBecome(from: Placement, to: Placement): boolean {
  if (from.family !== to.family || from.role === "send" || from.rank >= ZIPPED) return true;
  return to.rank <= from.rank || from.rank[0] === NUMBERED && to.rank[0] === DATED;
}

export function mayBeCopy(file: Placement & { name: string }): boolean {
  return possibleOriginals(file.name, file).length > 0;
}

export function isCompressedName(path: string): boolean {
  return COMPRESSED_NAME.test(path);
}

export function withoutCompression(path: string): string {
  return path.replace(COMPRESSED_NAME, "");
}

/** As `app.log.2` has. */
export function hasNumberLast({ rank }: Placement): boolean {
  return rank[0] === NUMBERED;
}

/** `app.log` for `app2.log`, `app-2.log` and `app.2.log`. The last of these is dotted. */
export function withoutNumber(path: string): { base: string; isDotted: boolean } {
  const found = /([-._]?)(?<!\d)\d{1,7}(\.[a-z][^./]*)$/i.exec(withoutCompression(path));
  if (!found) return { base: path, isDotted: false };
  return { base: path.slice(0, found.index) + found[2], isDotted: found[1] === "." };
}

/** A pattern is matched one directory at a time, so `{a/x,b/y}` has to become two patterns. */
function withoutBraces(pattern: string): string[] {
  const found = /(?<!\\)\{([^{}]*)\}/.exec(pattern);
  if (!found || !pattern.includes("/")) return [pattern];
  const before = pattern.slice(0, found.index);
  const after = pattern.slice(found.index + found[0].length);
  return found[1]!.split(",").flatMap((choice) => withoutBraces(before + choice + after));
}

function exactly(wanted: string): Step {
  return { test: (name) => name === wanted };
}

function compile(pattern: string): Step[] {
  const parts = pattern.replace(/^\.\//, "")
    // `**.jsonl` is meant as `**/*.jsonl`.
    .replace(/(^|\/)\*\*(?=[^/*])/g, "$1**/*").replace(/(\*\*\/)+/g, "**/").split("/");
  if (parts.some((part) => part === "" || part === "." || part === "..")) {
    throw usageError(`--include ${pattern} must be a pattern below the spool, like "*/app.log".`);
  }
  if (parts.at(-1) === "**") parts.push("*");
  return parts.map((part): Step => {
    if (part === "**") return part;
    const glob = globToRegExp(part);
    // As in a shell, only a dot matches a leading dot. That keeps out state and editors' files.
    return { test: (name) => (part[0] === "." || name[0] !== ".") && glob.test(name) };
  });
}

/** Sorts 2 before 10. */
function natural(text: string): string {
  return text.replace(/\d+/g, (digits) => digits.padStart(24, "0"));
}
