/** The bytes of a request. */
import type { Request } from "../../core/base/destination.ts";
import { KiB } from "../../core/base/limits.ts";
import { encode } from "../../core/base/text.ts";
import { nodeZlib } from "../../host/base/builtins.ts";
import { headerSafe } from "../common/secrets.ts";
import type { Site } from "./site.ts";
import { multipart } from "./formats/multipart.ts";
import type { HttpOptions } from "./options.ts";
import { LaneBuffers } from "./protocols/buffers.ts";
import type { Content, Conversation, Protocol } from "./protocols/protocol.ts";

/** A body up to this size is copied behind its head, to go out in one write. */
const SMALL_BODY_BYTES = 512 * KiB;
/** JSON shrinks nearly as well at this level as at 6, in much less time. */
const GZIP_LEVEL = 2;
/** A protocol that signs a request names these too. */
const WRITTEN_ANYWAY = /^(host|content-length|content-encoding)$/i;

/** Good until the lane's next one. */
export function gzipped(body: Uint8Array, buffers: LaneBuffers, lane: number): Uint8Array {
  if (body.length <= SMALL_BODY_BYTES) return nodeZlib().gzipSync(body, { level: GZIP_LEVEL });
  // In one chunk of its own, which is freed at once: the collector would let 30 MiB pile up.
  const packed = nodeZlib().gzipSync(body, { level: GZIP_LEVEL, chunkSize: body.length });
  const kept = buffers.take(lane, packed.length).subarray(0, packed.length);
  kept.set(packed);
  packed.buffer.transfer(0);
  return kept;
}

/** Asks about the URL, with no record and no key. */
export function probeMessage({ target, head }: Site, partition: string | null): Uint8Array {
  return encode(`HEAD ${target.withoutKey(partition)}${head}Connection: close\r\n\r\n`);
}

export class Messages {
  readonly #protocol: Protocol | Conversation;
  readonly #gzip: boolean;
  readonly #buffers = new LaneBuffers();
  readonly #packed = new LaneBuffers();
  readonly #encoder = new TextEncoder();

  constructor(protocol: Protocol | Conversation, options: HttpOptions) {
    this.#protocol = protocol;
    this.#gzip = options.gzip ?? false;
  }

  /** The lane's next request writes over these bytes. */
  build(site: Site, request: Request, content: Content, isLast: boolean): Iterable<Uint8Array> {
    const protocol = this.#protocol;
    const { signer, contentType } = site;
    const key = headerSafe(request.key);
    const target = content.target ?? protocol.targetOf?.(request) ?? site.target.filled(request);
    let head = `${protocol.method ?? "POST"} ${target}${site.head}Idempotency-Key: ${key}\r\n`;
    if (request.scope !== null) head += `Spoolbox-Scope: ${headerSafe(request.scope)}\r\n`;
    if (isLast) head += "Connection: close\r\n";

    if (request.files.length > 0) {
      const { type, length, parts } = multipart(request.body.subarray(0, -1), request.files);
      head += `${signer?.sign(key, parts()) ?? ""}Content-Type: ${type}\r\n`;
      return chain(encode(`${head}Content-Length: ${length}\r\n\r\n`), parts());
    }

    let { type, body } = content;
    if (signer) head += signer.sign(key, [body]);
    if (this.#gzip) {
      body = gzipped(body, this.#packed, request.lane);
      head += "Content-Encoding: gzip\r\n";
    }
    if (protocol.headersOf) {
      for (const [name, value] of Object.entries(protocol.headersOf(target, body, request))) {
        if (name.toLowerCase() === "content-type") type = value;
        else if (!WRITTEN_ANYWAY.test(name)) head += `${name}: ${value}\r\n`;
      }
    }
    head += `Content-Type: ${contentType ?? type}\r\nContent-Length: ${body.length}\r\n\r\n`;
    if (body.length > SMALL_BODY_BYTES) return [encode(head), body];
    const buffer = this.#buffers.take(request.lane, body.length + 3 * head.length);
    const { written } = this.#encoder.encodeInto(head, buffer);
    buffer.set(body, written);
    return [buffer.subarray(0, written + body.length)];
  }
}

function* chain(first: Uint8Array, rest: Iterable<Uint8Array>): Generator<Uint8Array> {
  yield first;
  yield* rest;
}
