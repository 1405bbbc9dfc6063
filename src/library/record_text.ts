/** From what a program gives `send` to a line of JSON. */
import { messageOf, usageError } from "../core/base/errors.ts";
import { hasMethod } from "../core/commands/common/option_rules.ts";
import { oneLine } from "../core/records/split_records.ts";

/** A record: JSON as text or as UTF-8 bytes, or an object or array to be written as JSON. */
export type Sendable = string | Uint8Array | ArrayBuffer | object;

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });

export function isBytes(value: unknown): value is ArrayBuffer | ArrayBufferView {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value);
}

export function recordText(record: unknown): string {
  const text = jsonText(record);
  return typeof record === "string" || isBytes(record) ? oneLine(text) : text;
}

/** Text and bytes keep their line breaks. */
export function jsonText(record: unknown): string {
  if (typeof record === "string") return record;
  if (isBytes(record)) return textIn(record);
  // JSON.stringify makes {} of a Map, an Error, a Blob, and a Promise that nobody awaited.
  const kind = Object.prototype.toString.call(record).slice("[object ".length, -1);
  if (kind !== "Object" && kind !== "Array" && !hasMethod(record, "toJSON")) {
    throw usageError(`The record is of type ${kind}. Give an object, an array, or JSON.`);
  }
  try {
    return JSON.stringify(record);
  } catch (error) {
    const [cause] = messageOf(error).split("\n");
    throw usageError(`The record cannot be written as JSON: ${cause}. Give it as JSON text.`);
  }
}

function textIn(bytes: ArrayBuffer | ArrayBufferView): string {
  try {
    return strictUtf8.decode(bytes);
  } catch {
    throw usageError("The record's bytes are not UTF-8. Give JSON in UTF-8.");
  }
}
