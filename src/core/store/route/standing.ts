/** How a route stands with its destination. Times are in seconds since the epoch. */
import * as z from "zod/mini";
import { Count } from "../../base/sealed.ts";

/** Why the next pass starts with care. */
export interface Wariness {
  /** When an outage behind a gateway last parked a record. */
  outageAt?: number | undefined;
  /** It rejected many requests in a row, and has taken none since. */
  isRejecting?: boolean | undefined;
}

export interface Backoff extends Wariness {
  /** The salted hash of the destination that failed. */
  destination: string;
  failures: number;
  since: number;
  until: number;
  exitStatus: 1 | 75;
  reason: "unavailable" | "misconfigured" | "rejecting" | "unknown";
  detail: string;
}

export interface Standing {
  bound: { label: string; hash: string } | null;
  backoff: Backoff | null;
  noReuseUntil: number;
  /** When `--rate` allows the next request. */
  nextSendAt: number;
}

export const standingShape = {
  bound: z.nullable(z.object({ label: z.string(), hash: z.string() })),
  backoff: z.nullable(z.object({
    destination: z.string(),
    failures: Count,
    since: z.number(),
    until: z.number(),
    exitStatus: z.literal([1, 75]),
    reason: z.enum(["unavailable", "misconfigured", "rejecting", "unknown"]),
    detail: z.string(),
    outageAt: z.optional(z.number()),
    isRejecting: z.optional(z.boolean()),
  })),
  noReuseUntil: z.number(),
  nextSendAt: z.number(),
};

export const NO_STANDING: Standing = { bound: null, backoff: null, noReuseUntil: 0, nextSendAt: 0 };
