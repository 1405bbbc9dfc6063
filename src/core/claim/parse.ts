import { findMember, MemberName } from "../base/json/members.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { decode, encode } from "../base/text.ts";
import { candidatePid, MAX_PID } from "./candidate_pid.ts";

/** What can be read from any claim that is JSON. A field that is absent or bad is null. */
export interface ClaimFields {
  /** The batch. */
  itemId: string | null;
  /** The owner's own random name for this claim. */
  drainerId: string | null;
  /** The pid, if it is written exactly as one. */
  pid: number | null;
  /** The pid, read generously. It can only block a takeover. */
  candidatePid: number | null;
  /** The owner's birth, counted from boot. */
  startUsec: bigint | null;
  /** What proves the owner alive: the drain lock, or its pid. */
  backing: "lock" | "pid" | null;
  /** The boot that the owner ran in. */
  boot: string | null;
  /** The owner's pid namespace. */
  namespace: string | null;
}

/** A claim file, parsed. */
export type Claim =
  | { kind: "torn" }
  | ClaimFields & { kind: "malformed"; claimedAt: null }
  | ClaimFields & { kind: "valid"; pid: number; claimedAt: number };

/**
 * Parses the text of a claim file. Coerces nothing and never throws.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 *
 * assertEquals(parseClaim('{"pid": 12, "claimed_at": 1800000000}').kind, "valid");
 * assertEquals(parseClaim('{"pid": 12.0, "claimed_at": 1800000000}').kind, "malformed");
 * assertEquals(parseClaim('{"pid": 12, "clai').kind, "torn");
 * ```
 */
export function parseClaim(text: string): Claim {
  const json = withoutBareWords(text);
  let fields: Record<string, unknown>;
  try {
    fields = Object(JSON.parse(json));
  } catch {
    return { kind: "torn" };
  }

  // JSON.parse cannot tell 12 from 12.0, nor 2^53 from 2^53+1, so numbers are read as written.
  const bytes = encode(json);
  const scanner = new JsonScanner({ maxDepth: bytes.length, maxValues: Infinity }, true);
  const literal = (name: string): string =>
    decode(findMember(scanner, bytes, new MemberName(name)) ?? encode("null"));
  const string = (value: unknown): string | null => typeof value === "string" ? value : null;

  const strictPid = positiveInteger(literal("pid"), BigInt(MAX_PID));
  const pid = strictPid === null ? null : Number(strictPid);
  const startUsec = positiveInteger(literal("start_usec"), 2n ** 63n - 1n);
  const claimedAt = timestamp(literal("claimed_at"));
  const read: ClaimFields = {
    itemId: string(fields.item_id),
    drainerId: string(fields.drainer_id),
    pid,
    candidatePid: candidatePid(fields.pid),
    startUsec,
    backing: fields.backing === "lock" || fields.backing === "pid" ? fields.backing : null,
    boot: string(fields.boot),
    namespace: string(fields.namespace),
  };
  const birthIsBad = startUsec === null && (fields.start_usec ?? null) !== null;
  return pid === null || claimedAt === null || birthIsBad
    ? { ...read, kind: "malformed", claimedAt: null }
    : { ...read, kind: "valid", pid, claimedAt };
}

/** Python writes NaN and Infinity bare. They become a number that is just as unusable. */
function withoutBareWords(text: string): string {
  let inString = false;
  return text.replace(/\\.|"|-?Infinity|NaN/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || token[0] === "\\" ? token : " 1e999 ";
  });
}

function positiveInteger(literal: string, max: bigint): bigint | null {
  return /^[1-9]\d{0,18}$/.test(literal) && BigInt(literal) <= max ? BigInt(literal) : null;
}

function timestamp(literal: string): number | null {
  const value = Number(literal);
  if (Math.abs(value) !== 2 ** 53) return Math.abs(value) < 2 ** 53 ? value : null;
  // It may have been rounded down to the limit. The magnitudes are equal, so compare the digits.
  const digits = literal.replace(/[eE].*|[-.]/g, "").replace(/^0+/, "");
  return digits <= String(2 ** 53).padEnd(digits.length, "0") ? value : null;
}
