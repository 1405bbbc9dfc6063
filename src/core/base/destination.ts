/** The seam through which records leave. */

/** What became of a request. Only `unavailable` and `misconfigured` say that it did not arrive. */
export type Outcome =
  | {
    kind: "delivered";
    /** For its receipt: JSON, or else any text, free of secrets. Only its start is kept. */
    result?: string | undefined;
  }
  | Refusal
  | { kind: "rejected"; detail: string; tooLarge?: boolean | undefined }
  /** It was not stored, because the destination has another record under its key. */
  | { kind: "conflict"; detail: string }
  | {
    kind: "unknown";
    detail: string;
    onReusedConnection?: boolean | undefined;
    /** Sending it again would settle nothing, so it parks even where repeats are safe. */
    isFinal?: boolean | undefined;
    /** It turned some of the records down, and did not say which. That counts as a rejection. */
    isPartlyRejected?: boolean | undefined;
    /** A gateway answered for it, as with a 502, so the next request would probably fail too. */
    isOutage?: boolean | undefined;
  };

/** The destination provably took nothing, so the records go on waiting. */
export interface Refusal {
  /** `misconfigured` needs a person; `unavailable` only needs time. */
  kind: "unavailable" | "misconfigured";
  /** The cause, free of secrets. */
  detail: string;
  /** Replaces the usual back-off. */
  retryAfterSeconds?: number | undefined;
  /** It is still working on an earlier attempt. If that lasts, the request parks as unknown. */
  isInProgress?: boolean | undefined;
}

/**
 * One outcome for a whole request, or one for each of its records, in order. A list of any other
 * length, or with anything else in it, counts as unknown. What a list leaves waiting goes again in
 * a new request, under the same record keys.
 */
export type Result = Outcome | readonly Outcome[];

export const OUTCOME_KINDS: readonly Outcome["kind"][] = [
  "delivered",
  "unavailable",
  "misconfigured",
  "rejected",
  "conflict",
  "unknown",
];

export const DELIVERED: Outcome = { kind: "delivered" };

/** A file attached to a record. */
export interface Attachment {
  /** A relative path, which says nothing of where it came from. */
  path: string;
  /** Its length in bytes. */
  size: number;
  /** Its SHA-256, in hex. */
  sha256: string;
  /** Its bytes, in pieces that share a buffer: each is good until the next. */
  chunks(): Iterable<Uint8Array>;
}

/** One or more records, to be sent as one. */
export interface Request {
  /** The idempotency key, the same on every attempt. */
  readonly key: string;
  /** The records, each ended by a newline. Good only until the outcome is given. */
  readonly body: Uint8Array;
  /** How many records. */
  readonly count: number;
  /**
   * 1, plus the earlier attempts that may have arrived. It is the same for all its records.
   * Under `dropsRepeatsOf: "records"` it is 1 for a known conflict, and if the last attempt went to
   * another destination.
   */
  readonly attempt: number;
  /**
   * When the first of those attempts began, or a little before, in milliseconds since the epoch.
   * Null if there is none, or if a person has allowed a repeat since.
   */
  readonly doubtedSinceMs: number | null;
  /** The scope that the records were read from. */
  readonly scope: string | null;
  /** The value of `partitionField` that its records share, or with no such option their scope; null if they have none. */
  readonly partition: string | null;
  /** Whether it is one record with an id, so that someone may ask what became of it. */
  readonly hasId: boolean;
  /** A request with files has one record. */
  readonly files: readonly Attachment[];
  /** Which of the requests in flight this is: 0 to 3 with a concurrency of 4. */
  readonly lane: number;
  /** Where it was first cut from, which is the same on every attempt that may be a repeat. */
  origin(): Origin;
  /** The key of one of the records. */
  keyOf(index: number): string;
  /** One of the records as text, with no newline. */
  textOf(index: number): string;
  /** Writes the files out, and gives the directory. It is removed once the outcome is in. */
  writeFiles(): string;
  /**
   * A new start for the names of scratch files, in a directory that only this user can enter.
   * Whoever makes them removes them; recovery removes what a kill leaves.
   */
  scratchPath(): string;
  /** Records a process group that sends on our behalf, before it is given the records. */
  startedCommand(group: number): void;
}

/** Names a request as no other is named, even on a host whose records have the same ids. */
export interface Origin {
  /** When its batch was written, in seconds since the epoch. */
  writtenAt: number;
  /** That batch's random id. */
  batch: string;
  /** Its first record's place in that batch. */
  from: number;
}

/** Where in a file a request is about to be appended. */
export interface FilePosition {
  /** The file. */
  path: string;
  /** Its `Stat.id`. */
  id: string;
  /** Its size. */
  offset: number;
  /** Its mtime. */
  mtimeMs: number;
  /** A checksum of the bytes just before the offset. */
  before: number;
}

/** Where records go. It never sends a request twice by itself. */
export interface Destination {
  /** Tells it from any other. It may hold secrets, so only a salted hash is kept. */
  readonly identity: string;
  /** What to call it in state and messages. Holds no secret. */
  readonly label: string;
  /** Records in a request when `batch` is not given; 1 by default. */
  readonly defaultBatch?: number;
  /** Requests at once when `concurrency` is not given; 1 by default, which keeps the order. */
  readonly defaultConcurrency?: number;
  /** Bytes in a request when `batchBytes` is not given; no limit by default. */
  readonly defaultBatchBytes?: number;
  /**
   * It stores a repeat only once, so `idempotent` goes without saying. It knows a repeat by each
   * record's key, however requests are cut, or by a whole request.
   */
  readonly dropsRepeatsOf?: "records" | "requests";
  /** Each partition may be at another host, so a refusal from `prepare` is that partition's alone. */
  readonly hasHostPerPartition?: boolean;
  /** Whether it takes attached files. */
  readonly carriesFiles?: boolean;
  /**
   * Gets a lane ready for a request of that partition, sending nothing. Gives null if it is ready
   * now; after a promise it is asked again. With `reuse` false, no connection may carry a second request.
   */
  prepare?(lane: number, reuse: boolean, partition: string | null): Promise<Refusal | null> | null;
  /** After an outage: asks, with no record, whether it is over. Gives null if it may be. */
  probe?(partition: string | null): Promise<Refusal | null>;
  /** For a file: where the next request will go. This is synced before it is sent. */
  position?(): FilePosition;
  /** Sends once. */
  send(request: Request): Result | Promise<Result>;
  /** Whether it has a receipt for this key. Only true turns unknown into delivered. */
  reconcile?(key: string): Promise<boolean>;
  /** Called when the pass ends. */
  close?(): void | Promise<void>;
}
