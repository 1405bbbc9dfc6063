/** The few calls that differ between runtimes, on which the seams are written once. */
import type { Files, Probe } from "../../core/base/seams.ts";

/** What `stat` says. Times are in whole milliseconds, and a birth that is not known is 0. */
export interface Status {
  dev: number;
  ino: number;
  mode: number;
  nlink: number;
  uid: number;
  gid: number;
  size: number;
  mtimeMs: number;
  birthMs: number;
}

/** One of our own standard streams. A write may be short. */
export interface Output {
  write(bytes: Uint8Array): Promise<number>;
  writeSync(bytes: Uint8Array): number;
}

type PathCalls = Omit<Files, "stat" | "open" | "gunzip" | "unpack" | "watch">;

export interface System {
  paths: PathCalls;
  lstat(path: string): Status;
  stat(path: string): Status;
  /** `fstat` of a descriptor from `node:fs`. */
  fstat(fd: number): Status;
  readLink(path: string): string;
  readText(path: string): string;
  /** What signal 0 tells of a process or, given a negative number, of a group. */
  stateOf(pid: number): Probe["state"];
  pid: number;
  uid(): number;
  hostname(): string;
  /** A variable of the environment, such as PGHOST. An empty one counts as not set. */
  variable(name: string): string | undefined;
  stdout: Output;
  stderr: Output;
  /** Whether the runtime, and not the kernel, refused the call. */
  isForbidden(error: unknown): boolean;
}
