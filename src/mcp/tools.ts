/** What each tool does. */
import type { CallToolResult } from "@modelcontextprotocol/server";
import { AttachError, listSources } from "../core/attach/sources.ts";
import { usageError } from "../core/base/errors.ts";
import { Field } from "../core/base/json/field.ts";
import { JsonScanner } from "../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../core/base/limits.ts";
import { encode, toJson } from "../core/base/text.ts";
import type { ParkedRecord } from "../core/commands/inspect/look_up.ts";
import type { InspectReport } from "../core/commands/inspect/inspect_report.ts";
import type { GuardedReadOptions } from "../core/commands/read/position.ts";
import { readPage } from "../core/commands/read/read_page.ts";
import { attachedPaths, notPaths } from "../core/records/admission.ts";
import { routesOf } from "../core/store/route/route.ts";
import { host } from "../host/mod.ts";
import { complete, inspect, inspectKey, inspectParked } from "../library/commands.ts";
import { recordText } from "../library/record_text.ts";
import { readRowsPage } from "../library/rows.ts";
import { absolute, sendQueue, withAbsoluteState } from "../library/send.ts";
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
    const { code, message } = describeError(thrown, session.place.scope);
    const error = { code, message: isTool(name) ? withArgumentNames(name, message) : message };
    return { content: [{ type: "text", text: toJson({ error }) }], isError: true };
  }
}

async function sendTool(session: Session, given: Arguments["send"]): Promise<object> {
  const { state, otherRoutes, scope, maxStoreBytes, attachField } = session.options;
  const record = recordText(given.record);
  const files = session.files();
  // A route with an attach field of its own would park the record, long after the agent has gone.
  const directory = session.route().state;
  const fields = routesOf(directory).map((route) => route.readSettings().reading.attachField);
  listSources(directory, files, fields.flatMap((field) => pathsIn(record, field)));
  const { id, attach } = given;
  const options = { id, attach, attachField, state, otherRoutes, scope, maxStoreBytes };
  return {
    key: await sendQueue.send(absolute(session.spool), record, withAbsoluteState(options), files),
  };
}

/** None if the record is not JSON, which `send` will say. */
function pathsIn(record: string, field: string | undefined): string[] {
  if (field === undefined) return [];
  const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  const line = encode(`${record}\n`);
  const value = scanner.scan(line, 0) < 0 ? null : new Field(field).find(scanner, line);
  const paths = value ? attachedPaths(value) : [];
  if (!paths) throw new AttachError("unattachable", notPaths(field));
  return paths;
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
