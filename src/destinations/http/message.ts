/** The bytes of a request. */
import type { Request } from "../../core/base/destination.ts";
import { KiB } from "../../core/base/limits.ts";
import { encode } from "../../core/base/text.ts";
import { nodeZlib } from "../../host/deno/builtins.ts";
import { headerSafe } from "../common/secrets.ts";
import { fixedHeaders } from "./headers.ts";
import { multipart } from "./multipart.ts";
import type { HttpOptions } from "./options.ts";
import { type Signer, signerFrom } from "./signature.ts";

/** A body up to this size is copied behind its head, to go out in one write. */
const SMALL_BODY_BYTES = 512 * KiB;
/** JSON shrinks nearly as well at this level as at 6, in much less time. */
const GZIP_LEVEL = 2;

export class Messages {
  readonly secrets: string[];

  /** What follows the method, up to the headers that differ between requests. */
  readonly #start: string;
  readonly #contentType: string | undefined;
  readonly #signer: Signer | null;
  readonly #gzip: boolean;
  readonly #isBatched: boolean;
  readonly #buffers: Uint8Array[] = [];
  readonly #encoder = new TextEncoder();

  constructor(url: URL, options: HttpOptions & { batch?: number | undefined }) {
    const { text, contentType, secrets } = fixedHeaders(url, options);
    this.#start = `${url.pathname}${url.search} HTTP/1.1\r\n${text}`;
    this.#contentType = contentType;
    this.#signer = options.signSecretFile === undefined ? null : signerFrom(options.signSecretFile);
    this.#gzip = options.gzip ?? false;
    this.#isBatched = (options.batch ?? 1) > 1;
    this.secrets = [...secrets, this.#signer?.secret ?? ""];
  }

  /** Asks about the same URL, with no record and no key. */
  head(): Uint8Array {
    return encode(`HEAD ${this.#start}Connection: close\r\n\r\n`);
  }

  /** The lane's next request writes over these bytes. */
  build(request: Request, isLast: boolean): Iterable<Uint8Array> {
    const key = headerSafe(request.key);
    let head = `POST ${this.#start}Idempotency-Key: ${key}\r\n`;
    if (request.scope !== null) head += `Spoolbox-Scope: ${headerSafe(request.scope)}\r\n`;
    if (isLast) head += "Connection: close\r\n";

    if (request.files.length > 0) {
      const { type, length, parts } = multipart(request.body.subarray(0, -1), request.files);
      head += `${this.#signer?.sign(key, parts()) ?? ""}Content-Type: ${type}\r\n`;
      return chain(encode(`${head}Content-Length: ${length}\r\n\r\n`), parts());
    }

    const isLines = this.#isBatched || request.count > 1;
    let body = isLines ? request.body : request.body.subarray(0, -1);
    if (this.#signer) head += this.#signer.sign(key, [body]);
    if (this.#gzip) {
      body = nodeZlib().gzipSync(body, { level: GZIP_LEVEL });
      head += "Content-Encoding: gzip\r\n";
    }
    const type = this.#contentType ?? (isLines ? "application/x-ndjson" : "application/json");
    head += `Content-Type: ${type}\r\nContent-Length: ${body.length}\r\n\r\n`;
    if (body.length > SMALL_BODY_BYTES) return [encode(head), body];
    const needed = body.length + 3 * head.length;
    let buffer = this.#buffers[request.lane];
    if (!buffer || buffer.length < needed) {
      buffer = this.#buffers[request.lane] = new Uint8Array(2 * needed);
    }
    const { written } = this.#encoder.encodeInto(head, buffer);
    buffer.set(body, written);
    return [buffer.subarray(0, written + body.length)];
  }
}

function* chain(first: Uint8Array, rest: Iterable<Uint8Array>): Generator<Uint8Array> {
  yield first;
  yield* rest;
}
