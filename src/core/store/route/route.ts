/** One route's directory: its paths, its locks, and its two small files. */
import { equals } from "@std/bytes";
import * as z from "zod/mini";
import { assert, SpoolboxError, usageError } from "../../base/errors.ts";
import {
  removeIfThere,
  syncPath,
  TEMPORARY,
  withFile,
  withLock,
  writeDurably,
} from "../../base/io.ts";
import { keepsField } from "../../base/json/keeper.ts";
import { Count, damaged, Names, readSealed, readState, seal, unseal } from "../../base/sealed.ts";
import type { Lock, Seams } from "../../base/seams.ts";
import { type FileOptions, spoolPath, STORED_FILE_OPTIONS } from "../../files/spool.ts";
import { CursorSchema } from "../../identity/cursor.ts";
import { type RecordOptions, STORED_RECORD_OPTIONS } from "../../records/admission.ts";
import { needOf, parseCondition } from "../../records/stages/condition.ts";
import { needOfKept } from "../../records/stages/removal.ts";
import type { StateDirectory } from "./directory.ts";

export const DEFAULT_ROUTE = "default";
export const ROUTE_DIRECTORIES = ["batches", "claims", "parked", "receipts", "audit"] as const;
export const ROUTE_LOCKS: readonly string[] = ["lock", "drain.lock"];

/** The files of one batch. */
type Part = "batch" | "marks" | "claim";

/** `cursor.json`. Replacing it is the one commit. */
const Progress = z.object({
  /** The last committed batch. */
  batch: Count,
  cursor: CursorSchema,
  gaps: z.object({ count: Count, bytes: Count }),
  /** How many records `--where` and `--keep-key` have left out. */
  skipped: z.optional(Count),
  /** Where the spool and its state were, to notice one state used for two spools. */
  places: z.object({ spool: z.string(), state: z.string() }),
  /** The `Stat.id` of the file that this was written to. Any copy of that has another. */
  file: z.optional(z.string()),
  /** It is a copy, and `--state-was restored` has not yet parked all that is in doubt. */
  isHalfAnswered: z.optional(z.literal(true)),
});
export type Progress = z.infer<typeof Progress>;

interface StoredProgress {
  bytes: Uint8Array;
  value: Progress;
}

/** How the last pass read the spool, so that `inspect` and a repair see it in the same way. */
export type Reading = FileOptions & Omit<RecordOptions, "check" | "schema">;

const Reading = z.object({ ...STORED_FILE_OPTIONS, ...STORED_RECORD_OPTIONS });

/** Leaves out every other option. */
export function readingOf(options: Reading): Reading {
  return z.parse(Reading, options);
}

/** The options that were given, and for the rest those that were used last. */
export function readingAs(given: FileOptions, last: Reading): Reading {
  const { include = last.include, strict = last.strict, onRewrite = last.onRewrite } = given;
  const { trustGroups = last.trustGroups, trustUsers = last.trustUsers } = given;
  return { ...last, include, strict, trustGroups, trustUsers, onRewrite };
}

export const BackoffSchema = z.object({
  /** The salted hash of the destination that failed. */
  destination: z.string(),
  failures: Count,
  since: z.number(),
  until: z.number(),
  exitStatus: z.literal([1, 75]),
  reason: z.enum(["unavailable", "misconfigured", "rejecting", "unknown"]),
  detail: z.string(),
  /** When an outage behind a gateway last parked a record. */
  outageAt: z.optional(z.number()),
  /** It rejected many requests in a row, and has taken none since. */
  isRejecting: z.optional(z.boolean()),
});
export type Backoff = z.infer<typeof BackoffSchema>;

/** `route.json`. Times are in seconds since the epoch. */
const Settings = z.object({
  salt: z.string(),
  reading: Reading,
  /** Each other `include` that it was ever given. No other route deletes the files of those. */
  otherIncludes: z.optional(z.array(Names)),
  /** Until a record has had the id field: whether any has been looked at for it. */
  idFieldIs: z.optional(z.enum(["untried", "missing"])),
  /** For each of `needsOf`: whether a record has had it. None until one is looked at. */
  needs: z.optional(z.array(z.object({ need: z.string(), isMet: z.boolean() }))),
  /** These settings were lost and made anew, so `reading` may not be how the route has read. */
  isRemade: z.optional(z.literal(true)),
  bound: z.nullable(z.object({ label: z.string(), hash: z.string() })),
  backoff: z.nullable(BackoffSchema),
  /** Requests rejected in a row. A follower's passes may have only one each. */
  rejections: z.optional(Count),
  noReuseUntil: z.number(),
  /** When `--rate` allows the next request. */
  nextSendAt: z.number(),
});
export type Settings = z.infer<typeof Settings>;

/** What some record must have had, to show that the options which name fields have no slip. */
export function needsOf({ where = [], keepKeys, partitionField }: Reading): string[] {
  const ofWhere = where.map((text) => needOf(parseCondition(text)));
  const ofPartitions = partitionField === undefined ? [] : [needOfPartitions(partitionField)];
  return [...new Set([...ofWhere, ...ofPartitions, ...keepKeys ? [needOfKept(keepKeys)] : []])];
}

export function needOfPartitions(field: string): string {
  return `the --partition-field ${field}`;
}

/** Those that no record is known to have met. */
export function unmetNeeds({ reading, needs = [] }: Settings): string[] {
  return needsOf(reading).filter((need) => !needs.some((n) => n.need === need && n.isMet));
}

export function newRemoval(last: Reading, { dropKeys, keepKeys }: Reading): string | null {
  if (dropKeys?.some((key) => !last.dropKeys?.includes(key))) return "--drop-key";
  const keepsLess = keepKeys && !last.keepKeys?.every((key) => keepsField(keepKeys, key));
  return keepsLess ? "--keep-key" : null;
}

/** How marks and parked records name the destination that has this salted hash. */
export function shortName(hash: string): string {
  return hash.slice(0, 12);
}

export function newSettings({ random }: Seams, reading: Reading): Settings {
  const idFieldIs = reading.idField === undefined ? undefined : "untried";
  const unbound = { bound: null, backoff: null, noReuseUntil: 0, nextSendAt: 0 };
  return { salt: random.hex(16), reading: readingOf(reading), idFieldIs, ...unbound };
}

/** A value that could not be read back is a bug, to be found before it is on disk. */
export function sealSettings(settings: Settings): Uint8Array {
  z.parse(Settings, settings);
  return seal(settings);
}

/** The only value that may change a route. Only `locked` hands it out. */
export type LockedRoute = Route & { readonly isLocked: true };

export function routesOf(state: StateDirectory): Route[] {
  return state.routeNames().map((name) => new Route(state, name));
}

export class Route {
  readonly seams: Seams;
  readonly state: StateDirectory;
  readonly name: string;
  readonly path: string;
  readonly cursorPath: string;
  readonly settingsPath: string;
  readonly restsPath: string;
  /** A finished batch's file. Writing over it makes a long drain to a file about 8% faster. */
  readonly sparePath: string;
  #isLocked = false;
  #drainLock: Lock | null = null;
  /** Null until it has been looked at. */
  #isOlderFormat: boolean | null = null;
  #progress: StoredProgress | null = null;

  constructor(state: StateDirectory, name: string) {
    if (!/^\w[\w.-]{0,63}$/.test(name)) {
      throw usageError(`${name} cannot name a route. Use up to 64 letters, digits, - _ and dots.`);
    }
    this.seams = state.seams;
    this.state = state;
    this.name = name;
    this.path = `${state.path}/routes/${name}`;
    this.cursorPath = `${this.path}/cursor.json`;
    this.settingsPath = `${this.path}/route.json`;
    this.restsPath = `${this.path}/partitions.json`;
    this.sparePath = `${this.path}/batches/spare`;
  }

  get isLocked(): boolean {
    return this.#isLocked;
  }

  directory(name: typeof ROUTE_DIRECTORIES[number] | "files" | "damaged" | "lines"): string {
    return `${this.path}/${name}`;
  }

  pathOf(batch: number, part: Part): string {
    return `${this.directory(part === "claim" ? "claims" : "batches")}/${batch}.${part}`;
  }

  remove(this: LockedRoute, batch: number, part: Part): void {
    removeIfThere(this.seams.files, this.pathOf(batch, part));
  }

  /** The numbers of the batches that have this part, ascending. */
  numbersOf(part: Part): number[] {
    const pattern = new RegExp(`^[1-9]\\d{0,14}\\.${part}$`);
    return this.seams.files.names(this.directory(part === "claim" ? "claims" : "batches"))
      .filter((name) => pattern.test(name)).map((name) => parseInt(name)).sort((a, b) => a - b);
  }

  exists(): boolean {
    return this.state.exists() && this.seams.files.stat(this.path) !== null;
  }

  /** The directories and lock files that are not there. */
  missingParts(): string[] {
    const names = new Set(this.seams.files.names(this.path));
    return [...ROUTE_DIRECTORIES, ...ROUTE_LOCKS].filter((name) => !names.has(name));
  }

  /** Whether it exists. If it does, throws unless it has a known format and all its parts. */
  check(): boolean {
    if (!this.exists()) return false;
    this.#isOlderFormat = this.state.checkFormat().isOlder;
    const [missing] = this.missingParts();
    if (missing) throw damaged(`${this.path}/${missing}`, "It is missing");
    return true;
  }

  /** How a command gets at a route: checked, and then locked. Null if it does not exist. */
  async open<T>(action: (route: LockedRoute) => T | Promise<T>): Promise<T | null> {
    return this.check() ? await this.locked(action) : null;
  }

  /** Held for each change of state. Nothing waits for a send while it holds this. */
  locked<T>(action: (route: LockedRoute) => T | Promise<T>): Promise<T> {
    return withLock(this.seams, `${this.path}/lock`, async () => {
      this.#isLocked = true;
      try {
        return await action(this as LockedRoute);
      } finally {
        this.#isLocked = false;
      }
    });
  }

  /** It comes before any other change, so that a spoolbox of format 1 refuses the state. */
  upgradeFormat(this: LockedRoute): void {
    if (this.#isOlderFormat ?? this.state.checkFormat().isOlder) this.state.writeFormat(this.path);
    this.#isOlderFormat = false;
  }

  /** `inspect` takes it for a moment too. Unlocked, a drain could take that for another drain. */
  takeDrainLock(this: LockedRoute): boolean {
    this.#drainLock = this.seams.files.tryLock(`${this.path}/drain.lock`);
    return this.#drainLock !== null;
  }

  releaseDrainLock(): void {
    this.#drainLock?.release();
    this.#drainLock = null;
  }

  anotherDrainRuns(this: LockedRoute): boolean {
    if (this.#drainLock) return false;
    const isFree = this.takeDrainLock();
    this.releaseDrainLock();
    return !isFree;
  }

  /** Gives the same object for as long as the file stays the same. */
  readProgress(): Progress {
    const bytes = readState(this.seams.files, this.cursorPath);
    if (this.#progress && equals(this.#progress.bytes, bytes)) return this.#progress.value;
    const value = unseal(this.cursorPath, bytes, Progress);
    this.#checkSpool(value.places);
    this.#progress = { bytes, value };
    return value;
  }

  /** Makes the file that is to become the cursor, and gives what to write to it. */
  draftProgress(path: string, progress: Omit<Progress, "places">): StoredProgress {
    const file = withFile(this.seams.files, path, "create", (draft) => draft.stat().id);
    const value = { ...progress, places: this.places(), file };
    return { bytes: seal(value), value };
  }

  /** For a route just made with these bytes, so that reading them back gives this very object. */
  expectProgress(stored: StoredProgress): void {
    this.#progress = stored;
  }

  writeProgress(this: LockedRoute, progress: Omit<Progress, "places">): Progress {
    assert(this.#isLocked, "the lock is still held at a commit");
    this.upgradeFormat();
    const { bytes, value } = this.draftProgress(this.cursorPath + TEMPORARY, progress);
    // The route's maker may have been killed before it made the route itself durable.
    if (value.batch === 1) this.syncName();
    writeDurably(this.seams.files, this.cursorPath, [bytes]);
    this.#progress = { bytes, value };
    return value;
  }

  syncName(): void {
    syncPath(this.seams.files, `${this.state.path}/routes`);
  }

  places(): Progress["places"] {
    return { spool: spoolPath(this.state.spool), state: this.state.path };
  }

  readSettings(): Settings {
    return readSealed(this.seams.files, this.settingsPath, Settings);
  }

  writeSettings(this: LockedRoute, settings: Settings): void {
    this.upgradeFormat();
    writeDurably(this.seams.files, this.settingsPath, [sealSettings(settings)]);
  }

  /** It writes only if that changes something. */
  updateSettings(this: LockedRoute, changes: Partial<Settings>): Settings {
    const last = this.readSettings();
    const next = { ...last, ...changes };
    // The destination's answer may quote a record, with a value that is now to be dropped.
    const option = newRemoval(last.reading, next.reading);
    if (option) removeIfThere(this.seams.files, this.restsPath);
    if (next.backoff && option) {
      next.backoff = { ...next.backoff, detail: `Its answer was erased when ${option} was added` };
    }
    if (JSON.stringify(next) !== JSON.stringify(last)) this.writeSettings(next);
    return next;
  }

  /** Two spools on one cursor would each wipe out the other's place. A move is fine. */
  #checkSpool(last: Progress["places"]): void {
    const { spool, state } = this.places();
    if (last.state !== state || last.spool === spool) return;
    const other = this.seams.files.stat(last.spool);
    if (other === null || other.kind === "symlink") return;
    if (other.id === this.seams.files.stat(spool)?.id) return;
    throw new SpoolboxError(
      "other_spool",
      `${state} is the state of ${last.spool}. Give each spool its own --state; ` +
        "if this is that spool, moved, take the old one away first.",
    );
  }
}
