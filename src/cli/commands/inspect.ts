import { resolve } from "@std/path";
import { usageError } from "../../core/base/errors.ts";
import { clip, escapeControls, plural, toJson } from "../../core/base/text.ts";
import {
  awaitingTtl,
  type BackoffReport,
  type InspectReport,
  type PartitionReport,
} from "../../core/commands/inspect/inspect_report.ts";
import type { ParkedOptions, ParkedRecord } from "../../core/commands/inspect/look_up.ts";
import { PARK_REASONS } from "../../core/records/record.ts";
import { inspect, inspectKey, inspectParked, streamParked } from "../../library/commands.ts";
import type { Call, Command, Result } from "../input/command.ts";
import { printJsonLines } from "../output/json_lines.ts";
import { duration, problemLines, size, table } from "../output/lines.ts";
import { prometheusLines } from "../output/prometheus.ts";
import { runEach } from "../output/routes.ts";

export const inspectCommand: Command<"inspect"> = {
  name: "inspect",
  summary: "Show how a route stands; write nothing",
  operands: ["SPOOL"],
  usage: "[--check] [--max-lag AGE] [--parked [--reason REASON]] [--key KEY] [--format FORMAT]",
  notes: `It exits 0 whatever it finds, unless --check or --max-lag is given. Those print one line,
OK or WARNING, and then the problems, for cron and Nagios-style monitors.`,
  examples: [
    "spoolbox inspect ./spool",
    "spoolbox inspect ./spool --parked",
    "spoolbox inspect ./spool --parked --reason rejected --format jsonl",
    "spoolbox inspect ./spool --check --max-lag 15m",
    "spoolbox inspect ./spool --format prometheus",
  ],
  async run(call) {
    const { parked, key, check, maxLagSeconds, format } = call.values;
    checkListing(call);
    if (!parked && key === undefined) {
      return await (format === "prometheus" ? metricsOf([call]) : summaryOf(call));
    }
    if (check || maxLagSeconds !== undefined || format === "prometheus") {
      throw usageError("--parked and --key go with neither --check nor metrics. Ask twice.");
    }
    if (typeof key === "string") return await showKey(call, key);
    return await (format === "jsonl" ? printParked(call) : showParked(call));
  },
  runRoutes(calls) {
    const { parked, key, format } = calls[0]!.values;
    checkListing(calls[0]!);
    if (parked || key) throw usageError("That needs --route NAME.");
    return format === "prometheus" ? metricsOf(calls) : runEach(calls, summaryOf);
  },
};

function checkListing({ values: { parked, key, reason, format }, json }: Call<"inspect">): void {
  const option = format === "jsonl" ? "--format jsonl" : reason === undefined ? null : "--reason";
  if (option && (!parked || key !== undefined)) {
    throw usageError(`${option} is for listing parked records. Give --parked, and no --key.`);
  }
  if (format === "jsonl" && json) throw usageError("Give --json or --format jsonl, not both.");
}

/** A metric's samples must stand together, so the routes' metrics are written at once. */
async function metricsOf(calls: Call<"inspect">[]): Promise<Result> {
  const results = await Promise.all(calls.map(summaryOf));
  const routes = results.map(({ report }, i) => ({
    spool: resolve(calls[i]!.operands[0]!),
    report,
  }));
  const exitStatus = Math.max(...results.map((result) => result.exitStatus ?? 0));
  return { report: results[0]!.report, stdout: prometheusLines(routes), exitStatus };
}

async function summaryOf(call: Call<"inspect">): Promise<Result & { report: InspectReport }> {
  const options = call.options;
  const report = await inspect(call.operands[0]!, options);
  const { problems, problemCount, next, route } = report;
  const more = next === null ? [] : [`More: --next ${next}`];
  if (!options.check && options.maxLagSeconds === undefined) {
    return { report, stdout: [...table(rowsOf(report)), ...problemLines(problems, "! "), ...more] };
  }
  const verdict = problemCount === 0 ? "OK" : "WARNING";
  const facts = rowsOf(report).filter(([name]) =>
    !/^(route|destination|delivered|skipped|first in line|partition|cause|waiting|claim)$/.test(
      name,
    )
  );
  const line = escapeControls(
    `${verdict}: ${route}: ${facts.map((row) => row.join(" ")).join(", ")}`,
  );
  return {
    report,
    stdout: [line, ...problemLines(problems, "")],
    exitStatus: problemCount > 0 ? 1 : 0,
  };
}

function rowsOf(report: InspectReport): [string, string][] {
  const { backoff, gaps, partitions, partitionsBehind, backlogAgeSeconds: age } = report;
  const worst = partitions.slice(0, 3).map(partitionName);
  if (partitionsBehind > worst.length) worst.push("...");
  const others = report.routes.filter((name) => name !== report.route);
  const reasons = Object.entries(report.parkedByReason).map(([reason, count]) =>
    `${count} ${reason}`
  );
  const rows: [string, string | false][] = [
    ["route", report.route + (others.length > 0 ? ` (also: ${others.join(", ")})` : "")],
    [
      "destination",
      (report.destination ?? "none yet") + (report.draining ? " (draining now)" : ""),
    ],
    ["state", report.state === null && "none here: never drained, or it needs --state"],
    ["backlog", `${size(report.backlogBytes)} unread`],
    ["pending", String(report.pending)],
    ["first in line", report.firstPending ?? false],
    ["oldest", age > 0 && duration(age)],
    ["in flight", String(report.inFlight)],
    ["parked", report.parked + (reasons.length > 0 ? ` (${reasons.join(", ")})` : "")],
    ["delivered", String(report.delivered)],
    ["skipped", report.skipped > 0 && String(report.skipped)],
    ["gaps", gaps.count > 0 && `${gaps.count}, ${size(gaps.bytes)} in all`],
    ["back-off", backoff !== null && describeBackoff(backoff)],
    [
      "behind",
      partitionsBehind > 0 && `${plural(partitionsBehind, "partition")} (${worst.join(", ")})`,
    ],
    ...partitions.map((partition): [string, string] => ["partition", describePartition(partition)]),
    ...causeRows(report),
    ...report.waiting.slice(0, 10).map(({ path, reason, bytes, ageSeconds }): [string, string] => [
      "waiting",
      `${path}: ${reason.replace("_", " ")}, ${size(bytes)}, ${duration(ageSeconds)} old`,
    ]),
    ...report.claims.map((claim): [string, string] => ["claim", describeClaim(claim)]),
  ];
  return rows.filter((row): row is [string, string] => row[1] !== false);
}

function describeBackoff({ secondsLeft, failures, detail }: BackoffReport): string {
  return `${duration(secondsLeft)} left, after ${plural(failures, "failure")}: ${
    detail.slice(0, 200)
  }`;
}

function partitionName({ name }: PartitionReport): string {
  return clip(name, 100) || "(default)";
}

function describePartition(partition: PartitionReport): string {
  const { pending, ageSeconds, firstPending, heldBy, backoff } = partition;
  return `${partitionName(partition)}: ${pending} pending, ${
    duration(ageSeconds)
  } old, first ${firstPending}` +
    (heldBy ? `; held by ${heldBy}` : "") + (backoff ? `; ${describeBackoff(backoff)}` : "");
}

function causeRows({ parked, parkedByCause }: InspectReport): [string, string][] {
  const rows = parkedByCause.map(({ count, reason, cause, key }) =>
    `${count} ${reason}, such as ${key}: ${cause.replace(/\s+/g, " ")}`
  );
  const rest = parkedByCause.reduce((left, { count }) => left - count, parked);
  if (rows.length > 0 && rest > 0) rows.push(`${rest} with other causes`);
  return rows.map((row) => ["cause", row]);
}

function describeClaim(claim: InspectReport["claims"][number]): string {
  const { instance, kind, owner, pid, ageSeconds, reclaimable, reason, token, keys } = claim;
  return `${instance}: ${kind}, ${owner ?? "owner"} pid ${pid ?? "unknown"}, ` +
    `${duration(ageSeconds)} old; ${reclaimable ? "reclaimable" : "held"}: ${reason}` +
    (token ? `; token ${token}` : "") +
    (keys.length > 0 ? `; in flight: ${keys.join(" ")}` : "") +
    (awaitingTtl.has(claim) ? "; `recover --ttl 0` takes it now" : "");
}

function parkedOptions({ options, values }: Call<"inspect">): ParkedOptions {
  return { ...options, reason: PARK_REASONS.find((reason) => reason === values.reason) };
}

async function printParked(call: Call<"inspect">): Promise<Result> {
  await printJsonLines(streamParked(call.operands[0]!, parkedOptions(call)));
  return { report: {} };
}

async function showParked(call: Call<"inspect">): Promise<Result> {
  const options = parkedOptions(call);
  const report = await inspectParked(call.operands[0]!, options);
  const none = `Nothing is parked${options.reason ? ` as ${options.reason}` : ""}.`;
  const stdout = report.records.flatMap(recordLines);
  if (report.next) stdout.push(`More: --next ${report.next}`);
  return { report, stdout: stdout.length > 0 ? stdout : [none] };
}

async function showKey(call: Call<"inspect">, key: string): Promise<Result> {
  const report = await inspectKey(call.operands[0]!, key, call.options);
  const { state, record, counts } = report;
  const each = Object.entries(counts ?? {}).map(([state, count]) => `${count} ${state}`);
  const head = escapeControls(`${key}  ${state}${counts ? ` (${each.join(", ")})` : ""}`);
  if (record) return { report, stdout: [...counts ? [head] : [], ...recordLines(record)] };
  const { destination, result } = report;
  const stdout = [
    head,
    ...destination === undefined ? [] : [escapeControls(`  destination ${destination}`)],
    ...result === undefined ? [] : [`  result ${toJson(result)}`],
  ];
  return { report, stdout };
}

/** Never longer than the record's JSON, which is what the budget was kept for. */
function recordLines(record: ParkedRecord): string[] {
  const { key, reason, parkedAt, request, detail, file, offset, body, size, readAt } = record;
  return [
    `${key}  parked as ${reason}  ${parkedAt}` + (request ? `  request ${request}` : "") +
    (record.mayHaveArrived ? "  may have arrived" : ""),
    `  ${file === undefined ? "" : `${file}, byte ${offset}: `}${detail.replace(/[\t\n\r]/g, " ")}`,
    ...body === null ? [] : [`  ${body.replace(/[\t\n\r\f\b]/g, " ")}`],
    ...size === undefined ? [] : [
      `  (cut from ${size} bytes${
        readAt ? `: read ${readAt.file} --offset ${readAt.offset}` : ""
      })`,
    ],
  ].map(escapeControls);
}
