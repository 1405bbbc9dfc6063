/** The SDK parses messages with `JSON.parse`, which would round 2^53 + 1 in a record. */
import { concat } from "@std/bytes";
import { Field } from "../core/base/json/field.ts";
import { isOpener, JsonScanner } from "../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, MiB } from "../core/base/limits.ts";
import { decode, encode, NEWLINE } from "../core/base/text.ts";
import { JSON_ARGUMENTS } from "./arguments.ts";

/** Room for the longest record, with its escapes. Past it, the SDK closes the connection. */
export const MAX_MESSAGE_BYTES = 64 * MiB;

const FIELDS = JSON_ARGUMENTS.map((name) => new Field(`params.arguments.${name}`));
// Deeper than a record may be, so that it is `send` that refuses one, with its own reason.
const scanner = new JsonScanner({
  maxDepth: 2 * DEFAULT_READ_LIMITS.maxDepth,
  maxValues: Infinity,
});

/** Gives each line with its JSON arguments turned into strings of their own text. */
export async function* exactMessages(
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  let parts: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      parts.push(chunk.subarray(start, end));
      length += end - start;
      start = end;
      if (chunk[end - 1] !== NEWLINE && length <= MAX_MESSAGE_BYTES) continue;
      yield quoted(concat(parts));
      [parts, length] = [[], 0];
    }
  }
}

function quoted(line: Uint8Array): Uint8Array {
  if (scanner.scan(line, 0) < 0) return line;
  return FIELDS.reduce((message, field) => {
    const value = field.find(scanner, message.subarray(scanner.skipSpace(message, 0)));
    if (!value || !isOpener(value[0])) return message;
    const start = value.byteOffset - message.byteOffset;
    const text = encode(JSON.stringify(decode(value)));
    return concat([message.subarray(0, start), text, message.subarray(start + value.length)]);
  }, line);
}
