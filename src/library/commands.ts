/** The commands as functions, on the real machine. */
import { registerScope, type ScopeOptions, type ScopeReport } from "../core/attach/scopes.ts";
import { usageError } from "../core/base/errors.ts";
import { claim as claimOn, type ClaimSettings, type Lease } from "../core/commands/claim/claim.ts";
import * as completing from "../core/commands/claim/complete.ts";
import { inspect as inspectOn, type InspectOptions } from "../core/commands/inspect/inspect.ts";
import type { InspectReport } from "../core/commands/inspect/inspect_report.ts";
import * as lookUp from "../core/commands/inspect/look_up.ts";
import type { PagePlace, ReadOptions } from "../core/commands/read/position.ts";
import { readPage, type TextPage } from "../core/commands/read/read_page.ts";
import * as recovering from "../core/commands/recover/recover.ts";
import * as releasing from "../core/commands/release.ts";
import * as resolving from "../core/commands/resolve/resolve.ts";
import * as routes from "../core/commands/route.ts";
import type { ListOptions, RemoveOptions } from "../core/commands/route.ts";
import * as scopes from "../core/commands/scope.ts";
import type { PassReport } from "../core/protocol/tally.ts";
import { host } from "../host/mod.ts";
import { type DrainOptions, drainWith } from "./drain.ts";
import { checkCall, PARKED_RULES } from "./options.ts";
import { jsonText, type Sendable } from "./record_text.ts";

export { send, sendAll, type SendAllOptions } from "./send.ts";

/** Options of {@linkcode claim}. */
export type ClaimOptions = Omit<ClaimSettings, "check">;

/** Options of {@linkcode resolve}. Give one of `keys`, `reason` and `all`. */
export interface ResolveOptions extends Omit<resolving.ResolveOptions, "replace"> {
  /** A mended record, to be sent on this route in place of the one that `keys` names. */
  replace?: Sendable | undefined;
}

/** A page of rows. */
export interface RowsPage extends PagePlace {
  /** A number that a double cannot hold is a `JSON.rawJSON`. */
  rows: unknown[];
}

/**
 * One bounded pass: sends what waits in the spool, and says what happened. Trouble with the
 * destination, a file or the disk is in the report; only a wrong call throws.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { drain } from "@spoolbox/spoolbox";
 *
 * const spool = Deno.makeTempDirSync();
 * Deno.writeTextFileSync(`${spool}/events.jsonl`, '{"n":1}\n{"n":2}\n');
 *
 * const seen: string[] = [];
 * const report = await drain(spool, { to: ({ body }) => void seen.push(body) });
 *
 * assertEquals([report.status, report.delivered], ["done", 2]);
 * assertEquals(seen, ['{"n":1}', '{"n":2}']);
 * ```
 */
export async function drain(spool: string, options: DrainOptions): Promise<PassReport> {
  checkCall("drain", { spool }, {});
  return await drainWith(host, spool, options ?? {});
}

/** Settles what dead processes left, checks all the state, and sends nothing. */
export async function recover(
  spool: string,
  options: recovering.RecoverOptions = {},
): Promise<recovering.RecoverReport> {
  return await recovering.recover(host, spool, checkCall("recover", { spool }, options));
}

/** How a route stands. It never writes. */
export async function inspect(spool: string, options: InspectOptions = {}): Promise<InspectReport> {
  return await inspectOn(host, spool, checkCall("inspect", { spool }, options));
}

/** A page of the parked records. */
export async function inspectParked(
  spool: string,
  options: lookUp.ParkedOptions = {},
): Promise<lookUp.ParkedPage> {
  return await lookUp.listParked(
    host,
    spool,
    checkLookUp("inspectParked", { spool }, options, PARKED_RULES),
  );
}

/**
 * Every parked record, oldest first and never cut, in bounded memory. No lock is held between
 * records, so the loop may call `resolve`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { drain, send, streamParked } from "@spoolbox/spoolbox";
 *
 * const spool = Deno.makeTempDirSync();
 * await send(spool, { n: 1 });
 * await drain(spool, { to: () => "rejected" });
 *
 * const records = await Array.fromAsync(streamParked(spool, { reason: "rejected" }));
 * assertEquals(records.map(({ body }) => body), ['{"n":1}']);
 * ```
 */
export function streamParked(
  spool: string,
  options: lookUp.StreamOptions = {},
): AsyncGenerator<lookUp.ParkedRecord> {
  const { next, maxBytes } = checkLookUp("streamParked", { spool }, options, PARKED_RULES);
  if (next !== undefined || maxBytes !== undefined) {
    throw usageError("A stream of parked records has no pages. Leave out --next and --max-bytes.");
  }
  return lookUp.streamParked(host, spool, options);
}

/** What has become of one key. */
export async function inspectKey(
  spool: string,
  key: string,
  options: lookUp.LookUpOptions = {},
): Promise<lookUp.KeyReport> {
  return await lookUp.lookUpKey(
    host,
    spool,
    key,
    checkLookUp("inspectKey", { spool, key }, options),
  );
}

/**
 * Takes records out of parking, and logs who did.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { drain, inspectParked, resolve, send } from "@spoolbox/spoolbox";
 *
 * const spool = Deno.makeTempDirSync();
 * const key = await send(spool, { n: 1 });
 * await drain(spool, { to: () => "rejected" });
 * assertEquals((await inspectParked(spool)).records[0]?.key, key);
 *
 * await resolve(spool, { keys: [key], as: "retry" });
 * assertEquals((await drain(spool, { to: () => "delivered" })).delivered, 1);
 * ```
 */
export async function resolve(
  spool: string,
  options: ResolveOptions,
): Promise<resolving.ResolveReport> {
  const given = checkCall("resolve", { spool }, options);
  const replace = given.replace === undefined ? undefined : jsonText(given.replace);
  return await resolving.resolve(host, spool, { ...given, replace });
}

/** Clears a claim that never ages out, and logs who did. While its pid is alive, that takes `force`. */
export async function release(
  spool: string,
  options: releasing.ReleaseOptions,
): Promise<releasing.ReleaseReport> {
  return await releasing.release(host, spool, checkCall("release", { spool }, options));
}

/**
 * Hands records to an agent that sends them itself. From now on they count as maybe sent.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { claim, complete, inspect, send } from "@spoolbox/spoolbox";
 *
 * const spool = Deno.makeTempDirSync();
 * await send(spool, { text: "hello" });
 *
 * const { token, records } = await claim(spool, { ownerPid: Deno.pid });
 * assertEquals(records[0]?.body, '{"text":"hello"}');
 * await complete(spool, token!, { as: "delivered" });
 *
 * assertEquals((await inspect(spool)).delivered, 1);
 * ```
 */
export async function claim(spool: string, options: ClaimOptions): Promise<Lease> {
  return await claimOn(host, spool, checkCall("claim", { spool }, options));
}

/** Says what became of claimed records. It is durable when it returns, and may be repeated. */
export async function complete(
  spool: string,
  token: string,
  options: completing.CompleteOptions,
): Promise<completing.CompleteReport> {
  const checked = checkCall("complete", { spool, token }, options);
  return await completing.complete(host, spool, token, checked);
}

/** A page of a text file, which as a line of JSON fits in `maxBytes`. */
export function read(file: string, options: ReadOptions = {}): TextPage {
  return readPage(host, file, checkCall("read", { file }, options));
}

/** A page of a JSON or JSON Lines file of any size, as rows. */
export async function readRows(file: string, options: ReadOptions = {}): Promise<RowsPage> {
  const checked = checkCall("read", { file }, options, {}, "readRows");
  return (await import("./rows.ts")).readRowsPage(host, file, checked);
}

/** Registers a scope, or replaces its grants, and gives its directories. */
export async function scope(
  spool: string,
  name: string,
  options: ScopeOptions = {},
): Promise<ScopeReport> {
  return await registerScope(host, spool, name, checkCall("scope", { spool, name }, options));
}

/** The scopes that are registered. */
export function listScopes(spool: string, options: ListOptions = {}): scopes.ScopeSummary[] {
  return scopes.listScopes(host, spool, checkCall("route", { spool }, options, {}, "listScopes"));
}

/** Removes a scope with its directories, unless a route has not finished its records. */
export async function removeScope(
  spool: string,
  name: string,
  options: RemoveOptions = {},
): Promise<void> {
  checkCall("route", { spool, name }, options, {}, "removeScope");
  await scopes.removeScope(host, spool, name, options);
}

/** The spool's routes. Files are deleted only once each of these has finished them. */
export async function listRoutes(
  spool: string,
  options: ListOptions = {},
): Promise<routes.RouteSummary[]> {
  return await routes.listRoutes(
    host,
    spool,
    checkCall("route", { spool }, options, {}, "listRoutes"),
  );
}

/** Removes a route and its state, unless that holds the only copy of some records. */
export async function removeRoute(
  spool: string,
  name: string,
  options: RemoveOptions = {},
): Promise<void> {
  checkCall("route", { spool, name }, options, {}, "removeRoute");
  await routes.removeRoute(host, spool, name, options);
}

function checkLookUp(
  caller: string,
  operands: object,
  options: lookUp.ParkedOptions,
  more = {},
): lookUp.ParkedOptions {
  const { check, maxLagSeconds } = checkCall("inspect", operands, options, more, caller);
  if (!check && maxLagSeconds === undefined) return options;
  throw usageError("check and maxLagSeconds are about a whole route. Call inspect for them.");
}
