/** Counts parked records by why they are parked. */
import * as z from "zod/mini";
import type { ParkReason } from "../base/problems.ts";
import { Count } from "../base/sealed.ts";
import { clip } from "../base/text.ts";
import { ParkReasonSchema } from "../records/record.ts";

/** Parked records that have one reason, and causes that differ only in numbers, ids or values. */
export interface ParkedCause {
  /** Why they are parked. */
  reason: ParkReason;
  /** How many they are. */
  count: number;
  /** The start of the oldest one's `detail`. */
  cause: string;
  /** The oldest one's key. */
  key: string;
}

export const CauseSchema: z.ZodMiniType<ParkedCause> = z.object({
  reason: ParkReasonSchema,
  count: Count,
  cause: z.string(),
  key: z.string(),
});

/** What follows is seldom more than the record, quoted. */
const CAUSE_BYTES = 300;

/** In an answer that is JSON, these members say what went wrong. Any other holds a value. */
const SAYS_WHY = /err|message|msg|reason|type|code|detail|title|description|status/i;
const MEMBER = /"([\w.-]+)"\s*:\s*(?:"((?:[^"\\]|\\.)*)(?:"|\\?$))?/gs;
/** The apostrophe of `field's` opens nothing. A value may have been cut before its end. */
const QUOTED =
  /"(?:[^"\\]|\\.)*(?:"|\\?$)|(?<!\w)'.*?(?:'(?!\w)|$)|`[^`]*`?|“[^”]*”?|\[[^\]]*\]?|\([^)]*\)?/gs;
const WORD = /[\w@./+=:-]+/g;

/** `It is not JSON, 12 bytes in` and `It is not JSON, 7 bytes in` have the same pattern. */
export function patternOf(cause: string): string {
  const members: string[] = [];
  const isJson = /[{,]\s*"[\w.-]+"\s*:/.test(cause);
  const prose = isJson ? cause.slice(0, cause.search(/[[{,]\s*["{]/)) : cause;
  for (const [, name, value] of isJson ? cause.matchAll(MEMBER) : []) {
    if (value && SAYS_WHY.test(name!)) members.push(value.replace(/\\(.)/gs, "$1"));
  }
  const pattern = [prose, ...members].map((text) =>
    text.replace(QUOTED, "…").replace(WORD, (word) => /[\d@]/.test(word) ? "…" : word)
  ).join("\n");
  return pattern.replace(/…(?:\W*…)+/g, "…");
}

export class Causes {
  readonly #groups = new Map<string, ParkedCause>();
  #last: { detail: string; group: ParkedCause } | null = null;

  /** Oldest first. */
  add(reason: ParkReason, detail: string, key: string, count = 1): void {
    if (this.#last?.detail !== detail || this.#last.group.reason !== reason) {
      const name = `${reason} ${patternOf(detail)}`;
      const group = this.#groups.get(name) ?? { reason, count: 0, cause: detail, key };
      this.#groups.set(name, group);
      this.#last = { detail, group };
    }
    this.#last.group.count += count;
  }

  /** The largest groups, with their causes whole. */
  worst(most: number): ParkedCause[] {
    return [...this.#groups.values()].sort((a, b) => b.count - a.count).slice(0, most);
  }

  /** The same, to be shown. */
  shown(most: number): ParkedCause[] {
    return this.worst(most).map((group) => ({ ...group, cause: clip(group.cause, CAUSE_BYTES) }));
  }
}
