/** One of Node's sockets as a `Socket`. */
import type { Socket as Stream } from "node:net";
import type { Socket } from "../../core/base/seams.ts";

const MAX_WAITING_CHUNKS = 16;

export class NodeSocket implements Socket {
  readonly #stream: Stream;
  /** Kept here, since a stream that fails drops what it holds, such as a 413 before a reset. */
  readonly #chunks: Uint8Array[] = [];
  #end: "open" | "ended" | Error = "open";
  #wake = (): void => {};

  constructor(stream: Stream) {
    this.#stream = stream;
    const end = (how: "ended" | Error): void => {
      if (this.#end === "open") this.#end = how;
      this.#wake();
    };
    stream.on("data", this.#take).on("error", end).on("end", () => end("ended"));
    stream.on("close", () => end(new Error("The connection was closed")));
  }

  readonly #take = (chunk: Uint8Array): void => {
    if (this.#chunks.push(chunk) >= MAX_WAITING_CHUNKS) this.#stream.pause();
    this.#wake();
  };

  async read(into: Uint8Array): Promise<number | null> {
    while (this.#chunks.length === 0) {
      if (this.#end === "ended") return null;
      if (this.#end !== "open") throw this.#end;
      this.#stream.resume();
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    const chunk = this.#chunks.shift()!;
    if (chunk.length > into.length) this.#chunks.unshift(chunk.subarray(into.length));
    into.set(chunk.subarray(0, into.length));
    return Math.min(chunk.length, into.length);
  }

  write(bytes: Uint8Array): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#stream.write(bytes, (error) => {
        // A write that was cut short by a close is called back with no error.
        if (error || this.#stream.destroyed) {
          reject(error ?? new Error("The connection was closed"));
        } else resolve(bytes.length);
      });
    });
  }

  close(): void {
    this.#stream.destroy();
  }

  /** Stops reading, so that TLS can take the stream over. */
  handOver(): Stream {
    return this.#stream.off("data", this.#take);
  }
}
