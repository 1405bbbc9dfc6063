/** What happens to a sound line before it becomes a record: envelope, schema, dropped keys, id. */
import * as z from "zod/mini";
import { usageError } from "../errors.ts";
import { findMember, keyText, MemberDropper, MemberName } from "../json/members.ts";
import { JsonScanner } from "../json/scanner.ts";
import { MAX_ID_BYTES, type ReadLimits } from "../limits.ts";
import { type Note, scopedKey } from "../record.ts";
import type { Hash } from "../seams.ts";
import { parseLine } from "../state/sealed.ts";
import { decode } from "../text.ts";
import { openEnvelope } from "./envelope.ts";

/** What is done with each record as it is read. */
export interface RecordOptions {
  /** A top-level field whose value is the record's key. Repeats of it are dropped. */
  idField?: string | undefined;
  /** A top-level field that holds the path, or the paths, of files to attach. */
  attachField?: string | undefined;
  /** Names to remove at any depth. Their values reach no destination and no state file. */
  dropKeys?: readonly string[] | undefined;
  /** Says what is wrong with a record as it was written, or gives null. */
  check?: ((value: unknown) => string | null) | undefined;
}

export type Admitted =
  | { line: Uint8Array; note: Note | null }
  | { line: Uint8Array; reason: "invalid" | "schema"; detail: string };

const Paths = z.union([z.null(), z.string(), z.array(z.string())]);

export class Admission {
  /** True if a line of an ordinary file is a record just as it is. */
  readonly isPlain: boolean;
  /** True if a line that cannot be parsed may hold a secret. */
  readonly hidesBadLines: boolean;

  readonly #hash: Hash;
  readonly #scanner: JsonScanner;
  readonly #id: MemberName | null;
  readonly #attach: MemberName | null;
  readonly #dropper: MemberDropper;
  readonly #check: RecordOptions["check"];

  constructor(hash: Hash, limits: ReadLimits, options: RecordOptions) {
    const { idField, attachField, dropKeys = [], check } = options;
    const kept = dropKeys.find((name) => name === idField || name === attachField);
    if (kept !== undefined) {
      const option = kept === idField ? "--id-field" : "--attach-field";
      throw usageError(`${option} would keep the value of ${kept}. Take it out of --drop-key.`);
    }
    this.#hash = hash;
    this.#scanner = new JsonScanner(limits);
    this.#id = idField === undefined ? null : new MemberName(idField);
    this.#attach = attachField === undefined ? null : new MemberName(attachField);
    this.#dropper = new MemberDropper(this.#scanner, dropKeys);
    this.#check = check;
    this.hidesBadLines = dropKeys.length > 0;
    this.isPlain = !this.#id && !this.#attach && !this.hidesBadLines && !check;
  }

  /** The line that it gives is good until the next call. */
  admit(written: Uint8Array, from: { isSendFile: boolean; scope: string | null }): Admitted {
    const opened = from.isSendFile ? openEnvelope(this.#scanner, written) : { body: written };
    const body = opened?.body ?? written;
    const line = this.hidesBadLines ? this.#dropper.drop(body) : body;
    if (!opened) return { line, reason: "invalid", detail: "It was not written by spoolbox send" };
    const mistake = this.#check?.(JSON.parse(decode(body)));
    if (mistake) return { line, reason: "schema", detail: mistake };

    let note: Note | null = "note" in opened ? opened.note : null;
    const id = this.#id && !note?.isId ? this.#idOf(line, this.#id) : null;
    if (id !== null) note = { ...note, key: id, isId: true };
    const paths = this.#attach && !note?.bundle && findMember(this.#scanner, body, this.#attach);
    if (paths) {
      const attach = attachedPaths(paths);
      if (!attach) return { line, reason: "invalid", detail: notPaths(this.#attach!.text) };
      if (attach.length > 0) note = { ...note, attach };
    }
    if (from.scope === null) return { line, note };
    return {
      line,
      note: { ...note, scope: from.scope, key: note?.key && scopedKey(from.scope, note.key) },
    };
  }

  /** Anything but a plain string is taken as written, so that 2^53 and 2^53+1 stay apart. */
  #idOf(line: Uint8Array, name: MemberName): string | null {
    const value = findMember(this.#scanner, line, name);
    if (value === null) return null;
    if (value.length > MAX_ID_BYTES) return `sha256-${this.#hash.sha256(value)}`;
    const id = (value[0] === 0x22 ? keyText(value) : null) ?? decode(value);
    return id === "" || id === "null" && value[0] !== 0x22 ? null : id;
  }
}

/** The paths in the value of an attachment field; null if it holds something else. */
export function attachedPaths(value: Uint8Array): string[] | null {
  const [paths] = parseLine(`[${decode(value)}]`, z.tuple([Paths])) ?? [];
  return paths === undefined ? null : [paths ?? []].flat();
}

export function notPaths(field: string): string {
  return `Its ${field} field is not a path or a list of paths`;
}
