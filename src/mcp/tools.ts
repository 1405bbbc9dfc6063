/** What each tool does. */
import type { CallToolResult } from "@modelcontextprotocol/server";
import { AttachError } from "../core/attach/sources.ts";
import { usageError } from "../core/base/errors.ts";
import { toJson } from "../core/base/text.ts";
import type { ParkedRecord } from "../core/commands/inspect/look_up.ts";
import type { InspectReport } from "../core/commands/inspect/inspect_report.ts";
import type { GuardedReadOptions } from "../core/commands/read/position.ts";
import { readPage } from "../core/commands/read/read_page.ts";
import { host } from "../host/mod.ts";
import { complete, inspect, inspectKey, inspectParked } from "../library/commands.ts";
import { readRowsPage } from "../library/rows.ts";
import {
  type Arguments,
  checkArguments,
  isTool,
  type ToolName,
  unknownTool,
  withArgumentNames,
} from "./arguments.ts";
import { claimTool } from "./claim.ts";
import { describeError } from "./errors.ts";
import { sendTool } from "./send.ts";
import type { Session } from "./session.ts";

type Run<N extends ToolName> = (
  session: Session,
  given: Arguments[N],
  signal: AbortSignal,
) => Promise<object>;

const TOOLS: { [N in ToolName]: Run<N> } = {
  send: sendTool,
  claim: claimTool,
  complete: completeTool,
  read: readTool,
  inspect: inspectTool,
};

/** The rest of a report is about the route, which is its operator's. So is a field that is new. */
const OF_A_SCOPE: readonly (keyof InspectReport)[] = [
  "route",
  "backlogBytes",
  "backlogAgeSeconds",
  "pending",
  "firstPending",
  "inFlight",
  "parked",
  "parkedByReason",
  "parkedByCause",
  "delivered",
  "partitions",
  "partitionsBehind",
  "waiting",
  "problems",
  "claims",
  "problemCount",
  "stuckClaims",
  "next",
];

/** It never throws. A result is text alone, since a client would round the numbers of any other. */
export async function callTool(
  session: Session,
  name: string,
  given: Record<string, unknown> | undefined,
  signal: AbortSignal,
): Promise<CallToolResult> {
  const run = <N extends ToolName>(tool: N): Promise<object> =>
    TOOLS[tool](session, checkArguments(tool, given ?? {}, session.maxBytes), signal);
  if (signal.aborted) return { content: [] };
  try {
    if (!isTool(name)) throw unknownTool(name);
    return { content: [{ type: "text", text: toJson(await run(name)) }] };
  } catch (thrown) {
    const error = describeError(thrown, session.place.scope);
    if (isTool(name)) error.message = withArgumentNames(name, error.message);
    const isAtMost = (given?.maxBytes ?? session.budget(undefined)) === session.maxBytes;
    if (error.code === "budget_too_small" && isAtMost) {
      const ask = "That is at its most, so ask whoever starts the server to raise --max-bytes";
      error.message = error.message.replace("Raise it", ask);
    }
    return { content: [{ type: "text", text: toJson({ error }) }], isError: true };
  }
}

async function completeTool(session: Session, given: Arguments["complete"]): Promise<object> {
  const { token, ...outcome } = given;
  const report = await complete(session.spool, token, { ...outcome, ...session.place });
  session.claimedFiles.delete(token);
  return report;
}

async function readTool(session: Session, given: Arguments["read"]): Promise<object> {
  const { file, rows, ...page } = given;
  const isClaimed = [...session.claimedFiles.values()].some((paths) => paths.includes(file));
  // The neighbours of /var/log/app.log are no part of that spool.
  if (!isClaimed && session.route().state.spool.file !== null) {
    const detail = `An agent may not read ${file}: the spool is a single file`;
    throw new AttachError("unauthorized", detail);
  }
  const own = isClaimed ? null : session.files();
  const options: GuardedReadOptions = {
    ...page,
    maxBytes: session.budget(given.maxBytes),
    open: (path) => own ? own.open(path) : host.files.open(path, "read"),
  };
  return await (rows ? readRowsPage : readPage)(host, file, options);
}

async function inspectTool(session: Session, given: Arguments["inspect"]): Promise<object> {
  const { spool, place } = session;
  const { key, parked, reason, next } = given;
  const options = { ...place, next, maxBytes: session.budget(given.maxBytes) };
  if (key !== undefined && parked) throw usageError("Give key or parked, not both.");
  if (reason !== undefined && !parked) throw usageError("reason is for a list. Give parked too.");
  // That place is in the state, which `read` refuses.
  const listed = (record: ParkedRecord): ParkedRecord => ({ ...record, readAt: undefined });
  if (key !== undefined) {
    const report = await inspectKey(spool, key, options);
    return { ...report, record: report.record && listed(report.record) };
  }
  if (parked) {
    const page = await inspectParked(spool, { ...options, reason });
    return { ...page, records: page.records.map(listed) };
  }
  const { scope, include, strict, trustGroups, trustUsers, onRewrite } = session.options;
  const all = { ...options, include, strict, trustGroups, trustUsers, onRewrite };
  const report = await inspect(spool, all);
  if (scope === undefined) return report;
  return Object.fromEntries(OF_A_SCOPE.map((name) => [name, report[name]]));
}
