import { errnoOf, isDiskFull, messageOf, SpoolboxError } from "./errors.ts";

/** Why a file of the spool, or a part of it, is not being read. */
export type FileReason =
  | "symlink"
  | "not_regular"
  | "foreign_owner"
  | "writable_by_others"
  | "unreadable"
  | "not_utf8"
  | "not_json_lines"
  | "file_too_large"
  | "too_many_files"
  | "read_error"
  | "compressed"
  | "no_match"
  | "rewritten"
  | "not_deleted"
  | "gap";

/** Why a record is parked. */
export type ParkReason =
  | "invalid"
  | "too_complex"
  | "line_too_large"
  | "schema"
  | "no_field"
  | "ambiguous"
  | "conflict"
  | "rejected"
  | "unknown"
  | "exhausted"
  | "expired"
  | "lost"
  | "corrupt"
  | "unauthorized"
  | "unattachable"
  | "files_unsupported";

/** What is wrong with a route, its state or its destination. */
export type RouteReason =
  | "unavailable"
  | "misconfigured"
  | "rejecting"
  | "held"
  | "refused"
  | "removed"
  | "past_gaps"
  | "no_field"
  | "retargeted"
  | "restored"
  | "damaged"
  | "disk_full"
  | "io_error"
  | "lock_timeout"
  | "bundles_full"
  | "stuck_claim"
  | "parked"
  | "parked_full"
  | "lag";

/** Something that a person should know. */
export interface Problem {
  /** The file, or the destination, that it is about. */
  path: string;
  /** A stable word for programs. */
  reason: FileReason | ParkReason | RouteReason;
  /** The cause, then the remedy. */
  message: string;
}

const DISCARD =
  "Mend it with `spoolbox resolve --key KEY --replace JSON`, or use `--as discarded`.";
const RETRY = "Mend the cause, then `spoolbox resolve --as retry`, or `--as discarded`.";
const SEND_ANYWAY =
  "Use `spoolbox resolve --as retry` to send it all the same, or `--as discarded`.";
const ASK = "Ask the destination, then `spoolbox resolve --as delivered` or `--as retry`.";

export const PARK_REMEDIES: Record<ParkReason, string> = {
  invalid: DISCARD,
  too_complex: DISCARD,
  line_too_large: DISCARD,
  schema: SEND_ANYWAY,
  no_field: RETRY,
  ambiguous: "Use `spoolbox resolve --as retry` if it is a new record, or `--as discarded` if not.",
  conflict: "Use `spoolbox resolve --as retry --new-key` to send it too, or `--as discarded`.",
  rejected: RETRY,
  unknown: ASK,
  exhausted: ASK,
  expired: SEND_ANYWAY,
  lost: "Use `spoolbox resolve --as discarded` on it, then append it again if it never arrived.",
  corrupt: "Use `spoolbox resolve --as discarded` on it, then send it again with its files.",
  unauthorized: "Grant the directory with `spoolbox scope`, then `spoolbox resolve --as retry`.",
  unattachable: RETRY,
  files_unsupported: "Drain to HTTP or a command, after `spoolbox resolve --as retry`.",
};

export const REMEDIES: Record<Problem["reason"], string> = {
  ...PARK_REMEDIES,
  symlink: "Put the file itself in the spool, or drain the directory that it is in.",
  not_regular: "Move it out of the spool.",
  foreign_owner: "Name its owner in --trust-user, or run as its owner.",
  writable_by_others: "Run `chmod go-w` on it, or name its group in --trust-group.",
  unreadable: "Make it readable, or move it out of the spool.",
  not_utf8: "Save it as UTF-8, for example with `iconv -f UTF-16 -t UTF-8`.",
  not_json_lines: "Put one record on each line, for example with `jq -c .` or `jq -c '.[]'`.",
  file_too_large: "Rotate files sooner, or run without --strict.",
  too_many_files: "Move other files out of the spool, or use --delete-finished.",
  read_error: "The next pass tries again; if it lasts, check the disk.",
  compressed: "Install that program, or unpack the file where it is.",
  rewritten:
    "If it is written afresh each time, and all of it should be sent, pass --on-rewrite new.",
  not_deleted: "Drain that route, or remove it with `spoolbox route SPOOL NAME --remove`.",
  no_match: "Name them *.jsonl or *.ndjson, or pass --include with a pattern that fits.",
  gap: "Drain more often, or keep rotated files for longer.",
  unavailable: "A later pass will try again.",
  misconfigured: "Mend the destination or its options; --ignore-backoff then tries at once.",
  rejecting: "See why with `spoolbox inspect --parked`.",
  held: "See it with `spoolbox inspect --parked`; `spoolbox resolve` lets the rest go.",
  refused:
    "Mend the call, or the file that it names. The next pass that runs ends this, as does `spoolbox recover --acknowledge`.",
  removed:
    "If that was meant, start it again: a new route sends the whole spool, unless it has --from end.",
  past_gaps: "Once you have taken note, run `spoolbox recover --acknowledge`.",
  no_field: "Check its spelling; write a nested field as a.b.c.",
  retargeted: "If that was not meant, pass the option again.",
  restored:
    "If nothing was drained since it was copied, run `spoolbox recover --state-was moved`. If it is an older copy, `--state-was restored` parks all that may have been sent since.",
  damaged: "Run `spoolbox recover --accept-damage`.",
  disk_full: "Make room; the next pass goes on from here.",
  io_error:
    "Check the disk and the permissions; if it is past mending, run `spoolbox recover --accept-damage`.",
  lock_timeout: "Continue or end the stopped spoolbox process that holds it.",
  bundles_full: "Drain or resolve the records that have files attached, then try again.",
  stuck_claim: "End its owner, or use `spoolbox release --claim INSTANCE`.",
  parked: "See them with `spoolbox inspect --parked`, then use `spoolbox resolve`.",
  parked_full: "Use `spoolbox resolve` on the parked records.",
  lag: "Check that drains are running, and that the destination is up.",
};

export function problem(
  path: string,
  reason: Problem["reason"],
  cause: string,
  remedy: string = REMEDIES[reason],
): Problem {
  return { path, reason, message: `${cause.replace(/[.;]$/, "")}. ${remedy}` };
}

/** A problem that stops the work in hand. A pass reports it; other calls let it through. */
export class ProblemError extends SpoolboxError {
  readonly problem: Problem;

  constructor(path: string, reason: Problem["reason"], cause: string, remedy?: string) {
    const found = problem(path, reason, cause, remedy);
    super(reason, `${path}: ${found.message}`, 1);
    this.problem = found;
  }
}

/** Turns an expected failure of work on `path` into a problem, and throws anything else again. */
export function problemFrom(error: unknown, path: string): Problem {
  if (error instanceof ProblemError) return error.problem;
  if (errnoOf(error) === null) throw error;
  return problem(path, isDiskFull(error) ? "disk_full" : "io_error", messageOf(error));
}

/** A refusal as it is, and a failed system call as one. A bug is thrown again, with its stack. */
export function asSpoolboxError(error: unknown): SpoolboxError {
  if (error instanceof SpoolboxError) return error;
  const { reason, message } = problemFrom(error, "");
  return new SpoolboxError(reason, message, 1);
}
