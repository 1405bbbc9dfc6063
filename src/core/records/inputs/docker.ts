/** What Docker's json-file driver writes: `{"log": …, "stream": …, "attrs": …, "time": …}`. */
import { KiB } from "../../base/limits.ts";
import { type LineFormat, STREAMS, TIME } from "./format.ts";

const PART_BYTES = 16 * KiB;
const MIN_RESTART_MS = 100;
const IS_TIME = new RegExp(`^${TIME}$`);
const encoder = new TextEncoder();
/** Docker replaces what is not UTF-8, so a line that has any is not Docker's. */
const decoder = new TextDecoder("utf-8", { fatal: true });

export function docker(): LineFormat {
  let bytes = new Uint8Array();
  return {
    name: "Docker's json-file log",
    unwrap(line) {
      const { log, stream, time, attrs } = parse(line.bytes.subarray(line.first, line.last));
      const place = STREAMS.findIndex((name) => name === stream);
      const isSound = typeof log === "string" && place >= 0 && typeof time === "string" &&
        IS_TIME.test(time) && (attrs === undefined || isFlat(attrs));
      if (!isSound) return null;

      // The text is never longer than it was with its escapes.
      if (bytes.length < line.last - line.first) {
        bytes = new Uint8Array(2 * (line.last - line.first));
      }
      const isPartial = !log.endsWith("\n");
      const end = encoder.encodeInto(log, bytes).written - Number(!isPartial);
      bytes[end] = 0;
      const labels = attrs === undefined ? null : JSON.stringify(attrs);
      return { bytes, start: 0, end, isPartial, stream: place, time, attrs: labels };
    },
    // A short part is the last that a container wrote as it exited. The next is of its next run.
    mayFinish: (length, time, next) =>
      length >= PART_BYTES || Date.parse(next.time!) - Date.parse(time!) < MIN_RESTART_MS,
  };
}

function parse(line: Uint8Array): Record<string, unknown> {
  if (line[0] !== 0x7b) return {};
  try {
    return JSON.parse(decoder.decode(line));
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof TypeError) return {};
    throw error;
  }
}

function isFlat(attrs: unknown): boolean {
  return Object.values(attrs ?? {}).every((value) => typeof value === "string");
}
