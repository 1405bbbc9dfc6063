/** What chat services say in a reply's body that others say with a status or a header. */
import * as z from "zod/mini";
import { parseLine } from "../../../core/base/sealed.ts";

type Kind = "unavailable" | "misconfigured" | "unknown";

/** Slack's words for the failures that are no fault of the record. It sends them with a 200. */
const ERRORS: [Kind, RegExp][] = [
  ["unavailable", /^(rate_?limited|service_unavailable|team_added_to_org|org_login_required)$/],
  ["misconfigured", /^(not_authed|invalid_auth|token_(expired|revoked)|account_inactive)$/],
  ["misconfigured", /^(missing_scope|not_allowed_token_type|accesslimited)$/],
  // Slack says that these two may come after a part of the work is done.
  ["unknown", /^(internal|fatal)_error$/],
  // To Slack it is a body that was cut short, but another server may mean a write that it gave up on.
  ["unknown", /^request_timeout$/],
];

const Failure = z.object({ ok: z.literal(false), error: z.string() });
const Wait = z.object({ retry_after: z.number().check(z.nonnegative()) });
const Waits = z.union([z.object({ parameters: Wait }), Wait]);

/** For a body like `{"ok": false, "error": "invalid_auth"}`. */
export function statedKind(body: string): Kind | undefined {
  const error = parseLine(body, Failure)?.error ?? "";
  return ERRORS.find(([, words]) => words.test(error))?.[0];
}

/** Telegram's `parameters.retry_after`, or the same at the top, in seconds. */
export function statedWait(body: string): number | undefined {
  const said = parseLine(body, Waits);
  return (said && "parameters" in said ? said.parameters : said)?.retry_after;
}
