/** A stream drops a message whose id it has seen recently. These rules say when to rely on that. */
import { equals } from "@std/bytes";
import { DELIVERED, type Outcome, type Request } from "../../core/base/destination.ts";
import { splitKey } from "../../core/store/batches/batch.ts";
import type { Duplicate } from "./acks.ts";
import type { DuplicateWindow, Lookup } from "./streams.ts";

/** A cluster that elects a leader answers nothing. A retry waits this long to learn the window. */
const MAX_WAIT_FOR_WINDOW_MS = 10 * 60_000;
/** A retry needs time to arrive: a time-out, but at most 30 s of a duplicate window of 120 s. */
const MAX_SPARE_PART = 0.25;

export interface RetryTimes {
  /** When the first attempt that may have arrived began. */
  sinceMs: number;
  nowMs: number;
  timeoutMs: number;
}

/** Null if the stream would drop this retry, had the earlier attempt arrived. */
export function holdRetry(
  window: Lookup<DuplicateWindow>,
  { sinceMs, nowMs, timeoutMs }: RetryTimes,
): Outcome | null {
  const ageMs = nowMs - sinceMs;
  if (ageMs < 0) return park("the clock has since been set back");
  if (window.kind !== "found") {
    const cause = `duplicate window cannot be read: ${window.detail}`;
    return window.kind === "unanswered" && ageMs < MAX_WAIT_FOR_WINDOW_MS
      ? { kind: "unavailable", detail: `The stream's ${cause}` }
      : park(`the stream's ${cause}`);
  }
  const { stream, lengthMs, createdMs } = window.value;
  if (createdMs > sinceMs) return park(`stream ${stream} has been created since`);
  const spareMs = Math.min(timeoutMs, lengthMs * MAX_SPARE_PART);
  return ageMs + spareMs < lengthMs ? null : park(
    `the duplicate window of stream ${stream}, ${lengthMs / 1000} s, no longer covers a retry`,
  );
}

/** `stored` is the message that has the id, and `body` is ours as it was published. */
export function judgeDuplicate(
  { stream, seq }: Duplicate,
  stored: Lookup<Uint8Array>,
  { key, body, attempt }: Pick<Request, "key" | "body" | "attempt">,
): Outcome {
  const cause = `Message ${seq} of stream ${stream} has this id`;
  const conflict = (more: string): Outcome => ({
    kind: "conflict",
    detail: `${cause}, ${more}. If hosts share ids on purpose, pass --accept-duplicate-ids`,
  });
  switch (stored.kind) {
    case "found":
      return equals(stored.value, body) ? DELIVERED : conflict("and other bytes");
    case "unanswered":
      return { kind: "unavailable", detail: `${cause}, and cannot be read yet: ${stored.detail}` };
    case "refused":
      // A work queue removes what has been consumed, and a user may lack the right to read.
      if (attempt === 1) return conflict(`and cannot be compared: ${stored.detail}`);
      // A key that we made is random, so only our own attempt explains it. An id may be another's.
      return splitKey(key) ? DELIVERED : park(
        `message ${seq} of stream ${stream} has this id, but cannot be compared: ${stored.detail}`,
      );
  }
}

function park(cause: string): Outcome {
  const detail = `An earlier attempt may have arrived, and ${cause}`;
  return { kind: "unknown", detail, isFinal: true };
}
