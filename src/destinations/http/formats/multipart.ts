/** A record and its files as one multipart/form-data body, streamed. */
import type { Attachment } from "../../../core/base/destination.ts";
import { encode } from "../../../core/base/text.ts";
import { nodeCrypto } from "../../../host/base/builtins.ts";

export interface Multipart {
  type: string;
  length: number;
  parts(): Generator<Uint8Array>;
}

/** A hash, since a retry must have the same bytes, and no file can contain its own hash. */
function boundaryOf(record: Uint8Array, files: readonly Attachment[]): string {
  const names = JSON.stringify(files.map(({ path, sha256 }) => [path, sha256]));
  const hash = nodeCrypto().createHash("sha256").update(record).update(names).digest("hex");
  return `spoolbox-${hash.slice(0, 48)}`;
}

export function multipart(record: Uint8Array, files: readonly Attachment[]): Multipart {
  const boundary = boundaryOf(record, files);
  const opening = (disposition: string, type: string): string =>
    `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\nContent-Type: ${type}\r\n\r\n`;
  const pieces = [
    encode(opening('name="record"', "application/json")),
    record,
    ...files.flatMap((file) => {
      const name = file.path.replace(/["\p{Cc}]/gu, encodeURIComponent);
      return [
        encode(`\r\n${opening(`name="file"; filename="${name}"`, "application/octet-stream")}`),
        file,
      ];
    }),
    encode(`\r\n--${boundary}--\r\n`),
  ];
  return {
    type: `multipart/form-data; boundary=${boundary}`,
    length: pieces.reduce((sum, piece) => sum + ("size" in piece ? piece.size : piece.length), 0),
    *parts() {
      for (const piece of pieces) yield* "size" in piece ? piece.chunks() : [piece];
    },
  };
}
