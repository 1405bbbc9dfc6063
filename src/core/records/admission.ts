/** What happens to a sound line before it becomes a record: envelope, stages, id. */
import * as z from "zod/mini";
import { Field } from "../base/json/field.ts";
import { keyText } from "../base/json/members.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { type Check, checkWith, type Schema } from "../base/json/schema.ts";
import { MAX_ID_BYTES, type ReadLimits } from "../base/limits.ts";
import { Names, parseLine, type Stored } from "../base/sealed.ts";
import type { Hash } from "../base/seams.ts";
import { decode } from "../base/text.ts";
import { openEnvelope } from "./envelope.ts";
import { type InputOptions, STORED_INPUT_OPTIONS } from "./inputs/options.ts";
import { type Note, scopedKey } from "./record.ts";
import { checkRemoval, EMPTIED, removalStage, removesAny } from "./stages/removal.ts";
import { schemaStage } from "./stages/schema_stage.ts";
import { runStages, type Stage } from "./stages/stage.ts";
import { type Needs, whereStage } from "./stages/where.ts";

/** What is done with each record as it is read. */
export interface RecordOptions extends InputOptions {
  /** A field, such as `meta.id`, whose value is the record's key. Repeats of it are dropped. */
  idField?: string | undefined;
  /** A field, such as `chat`, whose value names the record's partition. Each goes in order. */
  partitionField?: string | undefined;
  /** A parked record holds back the rest of its partition until it is resolved. */
  holdOnPark?: boolean | undefined;
  /** A field that holds the path, or the paths, of files to attach. */
  attachField?: string | undefined;
  /**
   * Fields to remove, at any depth and in any letter case. Their values reach no destination and no
   * state file.
   */
  dropKeys?: readonly string[] | undefined;
  /** The only fields to keep, each from the top and in its own letter case. */
  keepKeys?: readonly string[] | undefined;
  /** Conditions such as `level>=40`. A record that fails any of them is skipped. */
  where?: readonly string[] | undefined;
  /** Each as `FIELD=VALUE`, for records that lack that field. */
  add?: readonly string[] | undefined;
  /** Records that do not fit it, as they were written, are parked. */
  schema?: Schema | undefined;
  /** In place of a schema: says what is wrong with a record as it was written, or gives null. */
  check?: Check | undefined;
}

/** A route keeps these, so that a damaged batch can be read again in the same way. */
export const STORED_RECORD_OPTIONS: Stored<Omit<RecordOptions, "schema" | "check">> = {
  idField: z.optional(z.string()),
  partitionField: z.optional(z.string()),
  holdOnPark: z.optional(z.boolean()),
  attachField: z.optional(z.string()),
  dropKeys: z.optional(Names),
  keepKeys: z.optional(Names),
  where: z.optional(Names),
  add: z.optional(Names),
  ...STORED_INPUT_OPTIONS,
};

/** What `--where` and `--keep-key` have met, filled in as records pass. */
export interface Sightings {
  needs: Needs;
  /** The records from `send` that they skipped, whose keys someone may ask about. */
  skipped: (Note & { key: string })[];
}

type Admitted =
  | "skip"
  /** `hasIdField` is null if the field was not looked for. */
  | { line: Uint8Array; note: Note | null; hasIdField: boolean | null }
  | {
    line: Uint8Array;
    note: Note | null;
    reason: "invalid" | "schema" | "no_field";
    detail: string;
  };

const Paths = z.union([z.null(), z.string(), z.array(z.string())]);

export class Admission {
  /** True if a line of an ordinary file is a record just as it is. */
  readonly isPlain: boolean;
  /** True if a line that cannot be parsed may hold a secret. */
  readonly hidesBadLines: boolean;

  readonly #hash: Hash;
  readonly #scanner: JsonScanner;
  readonly #id: Field | null;
  readonly #attach: Field | null;
  readonly #stages: Stage[];
  readonly #removal: Stage | null;
  readonly #sightings: Sightings | undefined;
  readonly #holdsOnPark: boolean;

  constructor(hash: Hash, limits: ReadLimits, options: RecordOptions & { sightings?: Sightings }) {
    const { idField, attachField, where = [], sightings } = options;
    const check = options.check ?? checkWith(options.schema, options.keepKeys !== undefined);
    const scanner = new JsonScanner(limits);
    this.hidesBadLines = removesAny(options);
    this.#removal = this.hidesBadLines ? removalStage(scanner, options, sightings?.needs) : null;
    this.#stages = [
      ...where.length > 0 ? [whereStage(scanner, where, sightings?.needs ?? new Map())] : [],
      ...this.#removal ? [this.#removal] : [],
      ...check ? [schemaStage(check)] : [],
    ];
    checkRemoval(options);
    this.#hash = hash;
    this.#scanner = scanner;
    this.#id = idField === undefined ? null : new Field(idField);
    this.#attach = attachField === undefined ? null : new Field(attachField);
    this.#sightings = sightings;
    // Only a route's own read has sightings, and only that leads to a queue.
    this.#holdsOnPark = options.holdOnPark === true && sightings !== undefined;
    this.isPlain = !this.#id && !this.#attach && this.#stages.length === 0;
  }

  /** The line that it gives is good until the next call. */
  admit(
    written: Uint8Array,
    from: { name: string; isSendFile: boolean; scope: string | null },
  ): Admitted {
    const opened = from.isSendFile ? openEnvelope(this.#scanner, written) : undefined;
    const body = opened?.body ?? written;
    const record = { written: body, line: body };
    if (opened === null) {
      this.#removal?.(record);
      const detail = "It was not written by spoolbox send";
      return { line: record.line, note: null, reason: "invalid", detail };
    }
    const verdict = runStages(this.#stages, record);
    // An emptied record is set aside if it has files to lose, or if no route guards against a slip.
    if (verdict === "skip" || verdict === EMPTIED && this.#sightings && !opened?.note.bundle) {
      if (opened) {
        const key = scopedKey(from.scope, opened.note.key!);
        this.#sightings?.skipped.push({
          key,
          isId: opened.note.isId,
          scope: from.scope ?? undefined,
        });
      }
      return "skip";
    }

    const { line } = record;
    let note: Note | null = opened?.note ?? null;
    const idField = note?.isId ? null : this.#id;
    const id = idField && nameIn(this.#hash, idField.find(this.#scanner, line));
    if (id !== null) note = { ...note, key: id, isId: true };
    if (from.scope !== null) {
      note = { ...note, scope: from.scope, key: note?.key && scopedKey(from.scope, note.key) };
    }
    const paths = !note?.bundle && this.#attach?.find(this.#scanner, body);
    const attach = paths ? attachedPaths(paths) : [];
    if (!attach) {
      // It can never be sent, so it does not use up its id.
      const detail = notPaths(this.#attach!.text);
      return { line, note: { ...note, isId: undefined }, reason: "invalid", detail };
    }
    if (attach.length > 0) note = { ...note, attach };

    if (verdict !== "keep") {
      if (!this.#holdsOnPark) return { line, note, ...verdict };
      note = { ...note, unfit: verdict };
    }
    return { line, note, hasIdField: idField && id !== null };
  }
}

/**
 * The id or the partition that a field's value names. Anything but a plain string is taken as
 * written, so that 2^53 and 2^53+1 stay apart.
 */
export function nameIn(hash: Hash, value: Uint8Array | null): string | null {
  if (value === null) return null;
  if (value.length > MAX_ID_BYTES) return `sha256-${hash.sha256(value)}`;
  const name = (value[0] === 0x22 ? keyText(value) : null) ?? decode(value);
  return name === "" || name === "null" && value[0] !== 0x22 ? null : name;
}

/** The paths in the value of an attachment field; null if it holds something else. */
export function attachedPaths(value: Uint8Array): string[] | null {
  const [paths] = parseLine(`[${decode(value)}]`, z.tuple([Paths])) ?? [];
  return paths === undefined ? null : [paths ?? []].flat();
}

export function notPaths(field: string): string {
  return `Its ${field} field is not a path or a list of paths`;
}
