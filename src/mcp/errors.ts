/** What an agent is told of a failure, and what goes to the operator's log instead. */
import { errnoOf, SpoolboxError } from "../core/base/errors.ts";
import { KiB } from "../core/base/limits.ts";
import { asSpoolboxError } from "../core/base/problems.ts";
import { escapeControls } from "../core/base/text.ts";
import { print } from "../host/streams.ts";

const MAX_MESSAGE_LENGTH = KiB;
/** The refusals that exit 1 and are about nothing but the call. */
const OF_THE_CALL = ["stale_token", "changed"];
const ASK = "Ask whoever runs the server to look at its log.";

export function log(message: string): void {
  print(Deno.stderr, `spoolbox: ${escapeControls(shortened(message))}\n`);
}

export function describeError(
  thrown: unknown,
  scope: string | undefined,
): { code: string; message: string } {
  if (!(thrown instanceof SpoolboxError) && errnoOf(thrown) === null) {
    log(thrown instanceof Error && thrown.stack || String(thrown));
    return { code: "bug", message: `That met a bug in spoolbox. ${ASK}` };
  }
  const { code, message, exitStatus } = asSpoolboxError(thrown);
  // A failure of the disk may name any scope's file, and `no_scope` suggests another's name.
  const mayNameOthers = code === "no_scope" || exitStatus === 1 && !OF_THE_CALL.includes(code);
  if (scope === undefined || !mayNameOthers) return { code, message: shortened(message) };
  log(message);
  return { code, message: `The spool has a problem (${code}). ${ASK}` };
}

/** It keeps the end, which has the remedy. */
function shortened(message: string): string {
  const half = MAX_MESSAGE_LENGTH / 2;
  if (message.length <= MAX_MESSAGE_LENGTH) return message;
  return `${message.slice(0, half)}…${message.slice(-half)}`.toWellFormed();
}
