/** What an error says of the records: whose fault it is, by its SQLSTATE. */
import type { Outcome, Refusal } from "../../core/base/destination.ts";
import { messageOf } from "../../core/base/errors.ts";

/** The server's own report. `routine` is the C function, which unlike the words is not translated. */
interface ServerError extends Error {
  code: string;
  severity: string;
  detail?: string;
  routine?: string;
  /** The functions that it came out of. */
  where?: string;
}

export type Failure = Extract<Outcome, { detail: string }> & {
  /** A trigger gave a code of the set-up's faults, by its own RAISE or by a statement that failed. */
  inTrigger?: "raised" | "failed";
};

/** The first that fits "CODE routine" decides. Any other code is one that a trigger chose. */
const KINDS: [pattern: RegExp, kind: "rejected" | Refusal["kind"]][] = [
  // A row-level policy, and a \u escape in a SQL_ASCII database, use codes of the set-up's faults.
  [/^(42501 ExecWithCheckOptions|0A000 pg_unicode_to_server)/, "rejected"],
  // A sequence, or the server's transaction ids, ran out: codes of bad data, which meet every record.
  [/^(2200H|54000 GetNew)/, "misconfigured"],
  // A connection, a deadlock, a full disk, a lock, a time-out, a shutdown or an I/O error.
  [/^(08|40|53|55P03|55006|57|58)/, "unavailable"],
  [/^(0[ABLP]|2[4568BDF]|3[49BDF]|42|55|72|F0|HV|XX)/, "misconfigured"],
];

/** These may come from a server that is going down, or from a pooler that has lost it. */
const MAY_FOLLOW_A_COMMIT = /^(08|40003|53|57|58|XX)/;

/** A missing table or right, say. A sequence that ran out, or corruption, is never a record's doing. */
const MAY_DEPEND_ON_THE_ROW = /^(?!2200H|54000|XX)/;

const REMEDIES: Record<string, string> = {
  "25006": "Name the primary, and a user who may write",
  "28P01": "Correct it in the first of these that has one: --creds-file, the URL, PGPASSWORD",
  "42501": "The user needs INSERT and SELECT (key) on the table, and USAGE on its schema",
  "42P10": "Make the column key the table's primary key, or give it a unique index",
  "57014": "If no lock explains that, lower --batch or raise --timeout",
};

function isFromServer(error: unknown): error is ServerError {
  return error instanceof Error && "severity" in error;
}

function wordsOf(error: unknown): string {
  if (!isFromServer(error)) {
    // A name with several addresses fails with an error for each, and no message of its own.
    return messageOf(error instanceof AggregateError ? error.errors[0] : error);
  }
  const { message, code, detail } = error;
  return `${message} (SQLSTATE ${code})${detail ? `: ${detail.replace(/\.$/, "")}` : ""}`;
}

function judge(error: ServerError, firesTriggers = false): Failure {
  const { code, routine, where } = error;
  const kind = KINDS.find(([pattern]) => pattern.test(`${code} ${routine}`))?.[1] ?? "rejected";
  if (kind === "misconfigured" && firesTriggers && where && MAY_DEPEND_ON_THE_ROW.test(code)) {
    const inTrigger = routine === "exec_stmt_raise" ? "raised" : "failed";
    return { kind: "rejected", detail: wordsOf(error), inTrigger };
  }
  const remedy = kind === "rejected" ? undefined : REMEDIES[code];
  return { kind, detail: wordsOf(error) + (remedy ? `. ${remedy}` : "") };
}

/** @param isRolledBack If not, its COMMIT was sent. */
export function judgeTransaction(
  error: unknown,
  isRolledBack: boolean,
  firesTriggers: boolean,
): Failure {
  return isFromServer(error) && (isRolledBack || !MAY_FOLLOW_A_COMMIT.test(error.code))
    ? judge(error, firesTriggers)
    : { kind: "unknown", detail: wordsOf(error) };
}

export function judgeLogin(error: unknown): Refusal {
  const detail = wordsOf(error);
  const needsPerson = (remedy: string): Refusal => ({
    kind: "misconfigured",
    detail: `${detail}. ${remedy}`,
  });
  if (isFromServer(error)) {
    // PgBouncer has one code for everything.
    const isPoolersRefusal = error.code === "08P01" &&
      /authentication|no such|not allowed|SSL required|config error/i.test(detail);
    return isPoolersRefusal ? { kind: "misconfigured", detail } : asRefusal(judge(error));
  }
  if (/does not support SSL/.test(detail)) {
    return needsPerson("Turn TLS on there, or add ?sslmode=disable to send in plain text");
  }
  if (/certificate|UnknownIssuer|UnknownCA|unknown ca/i.test(detail)) {
    return needsPerson("Check the host's name, --ca-file and any --cert-file");
  }
  return { kind: /password|SASL/.test(detail) ? "misconfigured" : "unavailable", detail };
}

/** For a step that writes no record, so that whatever went wrong, they go on waiting. */
export function asRefusal({ kind, detail }: Failure): Refusal {
  return {
    kind: kind === "unavailable" || kind === "unknown" ? "unavailable" : "misconfigured",
    detail,
  };
}
