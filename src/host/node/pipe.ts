/**
 * A real pipe to or from a child. Node's own are sockets, on which `cat /dev/stdin` and
 * `echo >/dev/stderr` fail. Bun has no stream that waits on a pipe, so our end is polled.
 */
import fs from "node:fs";
import { setImmediate } from "node:timers/promises";
import { unless } from "../../core/base/errors.ts";
import { KiB } from "../../core/base/limits.ts";
import { libc } from "./libc.ts";

const F_SETFD = 2;
const F_SETFL = 4;
const FD_CLOEXEC = 1;
const MAX_PAUSE_MS = 16;

export class Pipe {
  /** The descriptor to give the child. Close it once the child has started. */
  readonly theirs: number;
  #ours: number | null;
  #wake = (): void => {};

  constructor(childDoes: "read" | "write") {
    const ends = new Int32Array(2);
    libc("pipe", ends);
    for (const fd of ends) libc("fcntl", fd, F_SETFD, "int", FD_CLOEXEC);
    this.theirs = ends[childDoes === "read" ? 0 : 1]!;
    this.#ours = ends[childDoes === "read" ? 1 : 0]!;
    libc("fcntl", this.#ours, F_SETFL, "int", fs.constants.O_NONBLOCK);
  }

  readable(): ReadableStream<Uint8Array> {
    const buffer = new Uint8Array(64 * KiB);
    return new ReadableStream({
      pull: async (controller) => {
        const length = await this.#whenReady((fd) => fs.readSync(fd, buffer));
        if (length > 0) return controller.enqueue(buffer.slice(0, length));
        this.close();
        controller.close();
      },
      cancel: () => this.close(),
    });
  }

  writable(): WritableStream<Uint8Array> {
    return new WritableStream({
      write: async (chunk) => {
        for (let done = 0; done < chunk.length;) {
          done += await this.#whenReady((fd) => fs.writeSync(fd, chunk, done));
        }
      },
      close: () => this.close(),
      abort: () => this.close(),
    });
  }

  /** Tries again at once, as when the child has ended. */
  wake(): void {
    this.#wake();
  }

  close(): void {
    if (this.#ours !== null) fs.closeSync(this.#ours);
    this.#ours = null;
    this.#wake();
  }

  async #whenReady(transfer: (fd: number) => number): Promise<number> {
    // A child that never stops writing must not keep timers from firing.
    await setImmediate();
    for (let pauseMs = 1;; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      const fd = this.#ours;
      if (fd === null) throw new Error("The pipe is closed");
      const length = unless("EAGAIN", () => transfer(fd));
      if (length !== null) return length;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pauseMs);
        this.#wake = () => resolve(clearTimeout(timer));
      });
    }
  }
}
