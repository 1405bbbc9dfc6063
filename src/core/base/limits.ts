/** Every limit and default, in one place. */

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

/** What a read of the spool accepts. */
export interface ReadLimits {
  maxLineBytes: number;
  maxDepth: number;
  maxValues: number;
  /** One read takes this much, or one longer line. */
  maxReadBytes: number;
  maxReadLines: number;
  maxFileBytes: number;
  maxFiles: number;
  maxDirectoryEntries: number;
}

export const DEFAULT_READ_LIMITS: ReadLimits = {
  maxLineBytes: 16 * MiB,
  maxDepth: 512,
  maxValues: Infinity,
  maxReadBytes: 8 * MiB,
  maxReadLines: 65_536,
  maxFileBytes: Infinity,
  maxFiles: 16_384,
  maxDirectoryEntries: 262_144,
};

export const STRICT_READ_LIMITS: ReadLimits = {
  maxLineBytes: 64 * KiB,
  maxDepth: 32,
  maxValues: 4096,
  maxReadBytes: 2 * MiB,
  maxReadLines: 5000,
  maxFileBytes: 64 * MiB,
  maxFiles: 1024,
  maxDirectoryEntries: 16_384,
};

// The spool.
export const FINGERPRINT_BYTES = KiB;
/** Records that have to be copied are read so much at a time, or they would be held twice. */
export const CHUNK_BYTES = 512 * KiB;
export const MAX_BAD_LINES_PER_READ = 5000;
/** Records with a key or a scope of their own take much more memory than plain ones. */
export const MAX_NOTES_PER_READ = 25_000;
export const MAX_SURVEY_TRIES = 3;
export const MAX_DIRECTORY_DEPTH = 32;
export const MAX_ID_BYTES = 512;
/** A write this soon after the last one may leave the mtime as it was. */
export const MTIME_GRAIN_MS = 20;
/** A file untouched for this long is taken to have no writer, where we cannot see. */
export const QUIET_FILE_SECONDS = 300;
/** Half a line at the end of a live file that has been closed this long will never be finished. */
export const ABANDONED_FILE_SECONDS = 24 * 3600;
/** A record at a log's end waits this long for a line that continues it… */
export const MULTILINE_WAIT_SECONDS = 5;
/** …and this long for the rest of a line. */
export const PART_WAIT_SECONDS = 60;
/** So much of each end of a file says whether it is of another format than was named. */
export const SAMPLE_BYTES = 256 * KiB;
/** A file that is named `*.jsonl` is taken for text only once it has this many lines of it. */
export const MIN_TEXT_LINES = 20;
/** A file with more lines of text than this for each record is text. */
export const STRAY_LINES_PER_RECORD = 100;
/** A compressor may round the mtime that it copies down to a second, and FAT to two. */
export const MTIME_SLACK_MS = 2000;
/** Files that were last written within this of each other keep the order of their names. */
export const SAME_TIME_MS = 10;

// The memory of lines.
export interface MemoryBound {
  /** Past this many hashes for one log, the oldest are folded into blocks… */
  maxLines: number;
  /** …all but this many. */
  keptLines: number;
  maxBlocks: number;
}
export const MEMORY_ON_DISK: MemoryBound = {
  maxLines: 1_600_000,
  keptLines: 1_050_000,
  maxBlocks: 200_000,
};
export const MEMORY_IN_CURSOR: MemoryBound = { maxLines: 6000, keptLines: 2000, maxBlocks: 1500 };
/** So few stay in the cursor, which spares a small file or a small tick a sync. */
export const MAX_RECENT_LINES = 16;
export const OPENING_LINES = 64;
export const PROOF_LINES = 8;
export const REMEMBERED_BAD_LINES = 16;
export const COMPARED_PARKED_RECORDS = 1000;
/** A file is compared for this many lines more than were read. */
export const MAX_APPENDED_LINES = 500_000;
/** One file is compared with this many logs at most. */
export const MAX_COMPARED_LOGS = 8;
/** Of the logs that open as a file does, so many lengths are tried against it. */
export const MAX_FINGERPRINTS = 256;
export const RETIRED_SECONDS = 30 * 24 * 3600;
export const MAX_RETIRED = 4096;
export const MAX_RETIRED_PER_NAME = 32;

// Deleting files.
/** So many scopes keep the finished file that `send` last wrote for them. */
export const KEPT_SCOPE_FILES = 8;
/** A route that has kept one of `send`'s files from going for this long is named. */
export const LEFT_ROUTE_SECONDS = 24 * 3600;

// Claims and locks.
export const DEFAULT_TTL_SECONDS = 300;
export const TORN_CLAIM_SECONDS = 30;
export const STUCK_CLAIM_TTLS = 3;
export const LOCK_WAIT_MS = 10_000;

// Sending.
export const DEFAULT_TIMEOUT_SECONDS = 30;
export const MAX_CONCURRENCY = 1024;
export const WINDOW_SYNCS = 20;
export const MAX_WINDOW_MS = 250;
/** Signal handlers run only when the event loop turns, so busy work pauses this often. */
export const BREATH_MS = 200;
/** Timers are coarse, so this much lateness may be made up for. */
export const RATE_SLACK_MS = 50;
export const LONGEST_NAP_MS = 100;
/** A pass waits no longer than this when asked to, nor again after this long with no progress. */
export const MAX_HOLD_MS = 5000;
/** Doubled for each hold in a row. */
export const FIRST_HOLD_MS = 50;
export const MAX_HOLDS_IN_A_ROW = 6;
export const MIN_BACKOFF_SECONDS = 2;
export const MAX_BACKOFF_SECONDS = 15 * 60;
export const MAX_RETRY_AFTER_SECONDS = 3600;
export const NO_REUSE_SECONDS = 3600;
export const MAX_REJECTIONS_IN_A_ROW = 10;
/** Records that were each rejected by name, which says more than a request's rejection does. */
export const MAX_REJECTED_RECORDS_IN_A_ROW = 2000;
/** Of the file in which a command gives its outcomes. */
export const MAX_OUTCOMES_BYTES = 32 * MiB;
/** How long the destination may go on saying that it is busy with an earlier attempt. */
export const MAX_IN_PROGRESS_MINUTES = 10;
/** A gateway may fail every HEAD and still take records, so one is risked this often. */
export const PROBE_ALONE_SECONDS = 3600;
export const UNKNOWNS_BEFORE_PASSING_OVER = 5;
/** In a row, since a pool that takes turns would give every other try to its one broken server. */
export const TRIES_A_ROUND = 6;
/** The success that starts the second round shows that the first was no outage. */
export const ROUNDS_BEFORE_EXHAUSTED = 2;

// Partitions.
/** Several such batches are in hand at once, and each has a queue for each of its partitions. */
export const PARTITIONED_READ_LINES = 1024;
/** A partition at work takes a KiB, so those of a batch are let in only while fewer than this are ready. */
export const READY_PARTITIONS = 128;
/** A pass takes no further batch while it holds this many, or a whole read's bytes of them. */
export const MAX_BATCHES_IN_HAND = 64;
/** Batches of records that were left waiting are merged up to these sizes. */
export const MAX_GATHERED_RECORDS = 1024;
export const MAX_GATHERED_BYTES = 2 * MiB;
/** After so many partitions fail in a row, as many again are tried at random. */
export const FAILURES_BEFORE_SAMPLING = 8;
export const MAX_SAMPLES = 64;
/** There may be thousands of back-offs, so each keeps little of its cause. */
export const MAX_PARTITION_DETAIL_BYTES = 300;
/** For how long after its end the back-off of a partition with no waiting records is remembered. */
export const KEPT_REST_SECONDS = 3600;
export const PARTITIONS_SHOWN = 10;
/** While a slow partition keeps a pass going, it looks this often for the others' new records. */
export const LOOK_AGAIN_MS = 250;
export const MAX_LOOK_AGAIN_MS = 5000;

// What is kept.
export const MAX_DETAIL_BYTES = 2 * KiB;
export const MAX_RESULT_BYTES = KiB;
/** Of all that a route keeps; the oldest go first. */
export const MAX_RESULTS_BYTES = 64 * MiB;
export const RESULTS_FILE_BYTES = MiB;
export const MAX_RECENT_RESULT_BYTES = 16 * KiB;
/** The destinations that a route's receipts can name at one time. */
export const MAX_RECEIPT_LABELS = 256;
export const MAX_PARKED_BYTES = GiB;
export const RECEIPT_SECONDS = 7 * 24 * 3600;
export const RECEIPT_IDS = 1_000_000;
export const MAX_RECENT_RECEIPTS = 128;
/** Bounds the cost of a merge, and lets whole runs expire. */
export const MAX_MERGED_RECEIPTS = 100_000;
export const AUDIT_FILE_BYTES = MiB;

// Attached files, and what `send` writes.
export const MAX_REQUEST_BYTES = 256 * MiB;
export const MAX_REQUEST_FILES = 1024;
export const MAX_BUNDLE_STORE_BYTES = GiB;
export const MAX_PIN_SEARCHES = 20;
export const COPY_CHUNK_BYTES = 256 * KiB;
export const SEND_FILE_BYTES = 16 * MiB;
/** So much shares one write and one sync. More would hold up the event loop while it is made ready. */
export const SEND_GROUP_BYTES = MiB;
export const MAX_SENDS_AT_ONCE = 16;

// Following.
/** Watches miss things, so a follower also looks this often… */
export const MIN_LOOK_MS = 1000;
/** …or, where a look is slow, after this many times its length… */
export const RESTS_PER_LOOK = 500;
/** …up to this. */
export const MAX_LOOK_MS = 10_000;
/** The least pause after a pass that could send nothing, however fast records come. */
export const STALLED_PAUSE_MS = 50;
export const MAX_WATCHES = 1024;
/** A destination is kept for a pass that follows this soon after a delivery… */
export const KEPT_IDLE_MS = 50;
/** …and in any case no longer than this. */
export const KEPT_DESTINATION_MS = 5000;

// What is shown.
export const PARKED_NAMED_PER_PASS = 5;
export const MAX_PROBLEMS_SHOWN = 20;
export const MAX_ISSUES_SHOWN = 3;
export const MAX_ISSUE_BYTES = 300;
export const KEYS_SHOWN = 5;
/** How long records may wait for a spool's first pass before `--check` asks where it is. */
export const FIRST_PASS_SECONDS = 15 * 60;
export const DEFAULT_PAGE_BYTES = 16 * KiB;
export const PAGE_TOKEN_HASHED_BYTES = MiB;
