/**
 * Everything the core needs from outside. `src/host` answers with the operating system; the
 * simulator answers with a fake one.
 *
 * A failing call throws an `Error` whose `code` is the errno name, such as `ENOSPC`.
 */

/** What `lstat` or `fstat` says. */
export interface Stat {
  /** The type of the entry. */
  kind: "file" | "directory" | "symlink" | "other";
  /** Survives a rename and a reboot: the inode, with the birth time where there is one. */
  id: string;
  /** The device that holds it, which may change at a reboot. */
  device: number;
  /** Length in bytes. */
  size: number;
  /** Last write, in whole milliseconds since the epoch. */
  mtimeMs: number;
  /** Creation, or null where the file system does not say. */
  birthMs: number | null;
  /** Owner. */
  uid: number;
  /** Group. */
  gid: number;
  /** Permission bits, the sticky bit included. */
  mode: number;
  /** Number of hard links. */
  links: number;
}

/** An open file or directory. Reads and writes may be short. */
export interface OpenFile {
  /** `fstat`. */
  stat(): Stat;
  /** `pread`; 0 at the end. */
  read(into: Uint8Array, position: number): number;
  /** `pwrite` of `bytes[start, end)`; at the end of the file when `position` is null. */
  write(bytes: Uint8Array, start: number, end: number, position: number | null): number;
  /** `ftruncate`. */
  truncate(size: number): void;
  /** Makes a file's bytes, or a directory's entries, survive a power cut. */
  sync(): void;
  /** `sync` on another thread. The file stays open until it settles. */
  syncAsync?(): Promise<void>;
  /** `read` on another thread, so that the event loop turns during a long copy. */
  readAsync?(into: Uint8Array, position: number): Promise<number>;
  /** A path to `name` in this very directory, whatever has been renamed since it was opened. */
  pathBelow(name: string): string;
  /** Releases the descriptor. */
  close(): void;
}

/**
 * No mode follows a symlink in the last component or blocks on a FIFO. `create` empties or makes
 * the file, `append` makes it if need be, and new files are private to the user.
 */
export type OpenMode = "read" | "update" | "create" | "append";

/** An exclusive lock that ends with its process. */
export interface Lock {
  /** Gives it up. */
  release(): void;
}

/** A watch on a directory. It keeps the process alive until it is closed. */
export interface Watch {
  /** Ends it. Nothing is reported afterwards. */
  close(): void;
}

/** The ways in which a spool's file may be compressed. */
export type Compression = "gzip" | "zstd" | "xz" | "bzip2";

/** The file system. */
export interface Files {
  /** `lstat`; null if there is nothing. */
  stat(path: string): Stat | null;
  /** The absolute path with no symlink in it. */
  realPath(path: string): string;
  /** The entries of a directory that may be huge, lazily. */
  list(path: string): AsyncIterable<{ name: string; kind: Stat["kind"] }>;
  /** The names in one of our own directories. */
  names(path: string): string[];
  /** The whole of one of our own files. */
  readAll(path: string): Uint8Array;
  /** Opens a file, or with `read` a directory. */
  open(path: string, mode: OpenMode): OpenFile;
  /** Replaces `to` atomically. */
  rename(from: string, to: string): void;
  /** Removes a file or an empty directory. */
  remove(path: string): void;
  /** Makes one directory, mode 0700. */
  makeDirectory(path: string): void;
  /** `chmod`. */
  setMode(path: string, mode: number): void;
  /** `flock` on an existing file or directory; null if someone holds it. */
  tryLock(path: string): Lock | null;
  /** Inflates a gzip whose pieces share a buffer; throws if it is cut short or corrupt. */
  gunzip(chunks: Iterable<Uint8Array>): AsyncIterable<Uint8Array>;
  /** The same for the other formats; null if this machine cannot read that one. */
  unpack?(
    compression: Exclude<Compression, "gzip">,
    chunks: Iterable<Uint8Array>,
  ): AsyncIterable<Uint8Array> | null;
  /**
   * Reports each entry of one directory that is made, written, renamed or removed, and none that
   * is only read. The name is null if it is not known. It may miss changes, and report too many.
   * Gives null if the directory cannot be watched, as when it has gone or the kernel's limit is met.
   */
  watch?(directory: string, changed: (name: string | null) => void): Watch | null;
}

/** What can be told about a pid. */
export interface Probe {
  /** A zombie is dead; a process that we may not look at is unknown. */
  state: "alive" | "dead" | "unknown";
  /** When it started, counted from boot; null if that cannot be told. */
  startUsec: bigint | null;
}

/** The process table. */
export interface Processes {
  /** This process. */
  pid: number;
  /** Differs after each boot; null if that cannot be told. */
  bootId(): string | null;
  /** The pid namespace that `probe` sees; null if that cannot be told. */
  namespace(): string | null;
  /** Liveness and birth of one process. */
  probe(pid: number): Probe;
  /** Whether any process of this group still runs. */
  groupRuns(group: number): boolean;
  /** The files that visible processes have open, by `Stat.id`; null if that cannot be told. */
  openFiles(): Map<string, "read" | "write"> | null;
  /** The owners of the processes that the last `openFiles` was not allowed to look into. */
  hiddenUsers?(): Set<number>;
}

/** Accounts. */
export interface Users {
  /** The user that we run as. */
  uid: number;
  /** That user, in words, for the audit log. */
  describe(): string;
  /** Whether the group is this user's own, with nobody else in it. */
  isPrivateGroup(uid: number, gid: number): boolean;
  /** The id of a group given by name or number; null if there is none. */
  groupId(name: string): number | null;
  /** The same for a user. */
  userId?(name: string): number | null;
  /** A user's name; null if there is none. */
  userName?(uid: number): string | null;
}

/** Time. */
export interface Clock {
  /** Milliseconds since the epoch. May step either way. */
  nowMs(): number;
  /** Milliseconds that never step. */
  monotonicMs(): number;
  /** Waits, and lets signals and timers run. Once `signal` is aborted, nobody is waiting for it. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** Randomness. */
export interface Random {
  /** That many unguessable bytes, in hex. */
  hex(bytes: number): string;
}

/** Digests. SHA-256 results are in hex. */
export interface Hash {
  /** Of bytes, or of text as UTF-8. */
  sha256(data: Uint8Array | string): string;
  /** The same, for a pass that may turn out idle: it must cost nothing to load. */
  sha256Async(text: string): Promise<string>;
  /** The same, of data that comes in pieces. */
  sha256Stream(): { update(bytes: Uint8Array): void; digest(): string };
  /** CRC-32, continued from `previous`. */
  crc32(bytes: Uint8Array, previous: number): number;
}

/** All the seams but the destination, and `Network` and `Spawn`, which only destinations use. */
export interface Seams {
  /** The file system. */
  files: Files;
  /** The process table. */
  processes: Processes;
  /** Accounts. */
  users: Users;
  /** Time. */
  clock: Clock;
  /** Randomness. */
  random: Random;
  /** Digests. */
  hash: Hash;
  /** The machine's name. Only `{hostname}` asks for it. */
  hostname?(): string;
}

/** A connection. A write may be short, and a read gives null at the end. */
export interface Socket {
  read(into: Uint8Array): Promise<number | null>;
  write(bytes: Uint8Array): Promise<number>;
  close(): void;
}

export interface Address {
  hostname: string;
  port: number;
}

/** Sockets. Aborting `signal` closes the one that it was given for, even while that is opening. */
export interface Network {
  connect(address: Address, signal: AbortSignal): Promise<Socket>;
  /** Includes the handshake. A `tunnel` is from `connect`, and cannot carry our certificate. */
  connectTls(
    to: Address & { caCerts: string[]; cert?: string; key?: string },
    signal: AbortSignal,
    tunnel?: Socket,
  ): Promise<Socket>;
  /** The cause and the remedy, if connecting failed because of TLS; otherwise null. */
  tlsFault(error: unknown): string | null;
  /** Whether a failed read's message says that the server refused our certificate. */
  refusesCertificate(message: string): boolean;
  /** From the environment, where the lower-case name comes first. */
  proxySetting(name: "HTTPS_PROXY" | "NO_PROXY"): string | undefined;
}

/** A process that we started. It leads a process group of its own. */
export interface Child {
  readonly pid: number;
  readonly status: Promise<{ code: number; signal: string | null }>;
  readonly stdin: WritableStream<Uint8Array>;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
}

export interface Spawn {
  /** With no shell. `env` is added to our own environment. */
  start(
    program: string,
    how: { args: string[]; env: Record<string, string>; stdout: "piped" | "inherit" },
  ): Child;
  /** Does nothing if the group has gone, or is not ours to signal. */
  signalGroup(group: number, signal: "SIGTERM" | "SIGKILL"): void;
}
