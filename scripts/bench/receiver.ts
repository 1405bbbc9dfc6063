/** The one receiver that every contender sends to. It compares each record with the source's. */
import { Buffer } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { indexLines } from "../../src/core/base/lines_buffer.ts";
import { encode } from "../../src/core/base/text.ts";

const REPLY = encode("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");

export class Receiver {
  readonly url: string;
  /** Records that have arrived, arrivals after the first, and lines that are not the source's. */
  counts = { arrived: 0, repeated: 0, wrong: 0 };
  #source: Uint8Array = new Uint8Array();
  #starts: ArrayLike<number> = [0];
  #seen = new Uint8Array();
  readonly #listener: Deno.Listener;

  constructor(tls?: Deno.TlsCertifiedKeyPem) {
    const address = { hostname: "127.0.0.1", port: 0 };
    const listener = this.#listener = tls
      ? Deno.listenTls({ ...address, ...tls })
      : Deno.listen(address);
    this.url = `${tls ? "https" : "http"}://127.0.0.1:${listener.addr.port}/`;
    (async () => {
      for await (const socket of listener) {
        this.#serve(socket).catch(() => {}).finally(() => socket.close());
      }
    })();
  }

  /** With no file, bodies are taken and not checked. */
  expect(file: string | null): void {
    this.#source = file === null ? new Uint8Array() : Deno.readFileSync(file);
    this.#starts = indexLines(this.#source).starts;
    this.reset();
  }

  reset(): void {
    this.#seen = new Uint8Array(this.#starts.length - 1);
    this.counts = { arrived: 0, repeated: 0, wrong: 0 };
  }

  get hasAll(): boolean {
    return this.counts.arrived === this.#seen.length;
  }

  get isExact(): boolean {
    return this.hasAll && this.counts.repeated + this.counts.wrong === 0;
  }

  close(): void {
    this.#listener.close();
  }

  async #serve(socket: Deno.Conn): Promise<void> {
    let buffer = Buffer.alloc(2 ** 20);
    let request: { start: number; end: number; isGzip: boolean } | null = null;
    for (let filled = 0, count; (count = await socket.read(buffer.subarray(filled))) !== null;) {
      filled += count;
      if (!request) {
        const head = buffer.toString("latin1", 0, Math.min(filled, 1024));
        const start = head.indexOf("\r\n\r\n") + 4;
        if (start < 4) continue;
        const end = start + Number(/content-length: (\d+)/i.exec(head)?.[1]);
        request = { start, end, isGzip: head.includes("Content-Encoding: gzip") };
        if (end > buffer.length) buffer = Buffer.concat([buffer], end);
      }
      if (filled < request.end) continue;
      const body = buffer.subarray(request.start, request.end);
      if (this.#seen.length > 0) this.#check(request.isGzip ? gunzipSync(body) : body);
      [filled, request] = [0, null];
      await socket.write(REPLY);
    }
  }

  #check(body: Buffer): void {
    const starts = this.#starts;
    for (let at = 0; at < body.length;) {
      let first = 0;
      for (let i = at + '{"n":'.length; body[i]! >= 0x30 && body[i]! <= 0x39; i++) {
        first = first * 10 + body[i]! - 0x30;
      }
      const from = starts[first] ?? 0;
      const matches = (end: number): boolean =>
        Buffer.compare(
          body.subarray(at, at + starts[end]! - from - 1),
          this.#source.subarray(from, starts[end]! - 1),
        ) === 0;
      // Records mostly come in order, so the whole rest of the body is tried at once.
      let end = first + 1;
      while (starts[end + 1]! - from - 1 <= body.length - at) end++;
      if (!matches(end) && !matches(end = first + 1) || end >= starts.length) {
        this.counts.wrong++;
        return;
      }
      for (let n = first; n < end; this.#seen[n++] = 1) {
        this.counts[this.#seen[n] ? "repeated" : "arrived"]++;
      }
      at += starts[end]! - from;
    }
  }
}
