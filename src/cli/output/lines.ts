/** Words for people. Whatever came from a user or a server is escaped here. */
import { format } from "@std/fmt/bytes";
import { MAX_PROBLEMS_SHOWN } from "../../core/base/limits.ts";
import type { Problem } from "../../core/base/problems.ts";
import { escapeControls, plural } from "../../core/base/text.ts";
import type { PassReport } from "../../core/protocol/tally.ts";

export function problemLines(problems: readonly Problem[], prefix = "spoolbox: "): string[] {
  const lines = problems.slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ path, reason, message }) =>
      escapeControls(`${prefix}${path}: ${reason}: ${message.replace(/\s*\n\s*/g, " ")}`)
    );
  const rest = problems.length - lines.length;
  return rest > 0 ? [...lines, `${prefix}and ${rest} more; --json lists them all`] : lines;
}

/** A pass that went well says nothing unless a person is watching, so that cron sends no mail. */
export function passLines(report: PassReport, route?: string): string[] {
  const { status, delivered, parked, duplicates, retryInSeconds, created, problems } = report;
  const prefix = route === undefined ? "spoolbox: " : `spoolbox: ${route}: `;
  const counts = [
    `${plural(delivered, "record")} delivered`,
    ...parked > 0 ? [`${parked} parked`] : [],
    ...duplicates > 0 ? [`${duplicates} dropped as repeats`] : [],
    ...report.skipped ? [`${report.skipped} skipped`] : [],
    ...retryInSeconds === undefined ? [] : [`next try in ${duration(retryInSeconds)}`],
  ];
  const isWorthSaying = problems.length > 0 || Deno.stderr.isTerminal();
  return [
    ...created === undefined ? [] : [escapeControls(`${prefix}created ${created}`)],
    ...problemLines(problems, prefix),
    ...isWorthSaying && report.wouldSend === undefined
      ? [`${prefix}${status}: ${counts.join(", ")}`]
      : [],
  ];
}

export function size(bytes: number): string {
  return format(bytes, { binary: true });
}

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}

/** Two columns. */
export function table(rows: readonly (readonly [string, string])[]): string[] {
  const width = rows.reduce((most, [name]) => Math.max(most, name.length), 0);
  return rows.map(([name, value]) => escapeControls(`${name.padEnd(width)}  ${value}`));
}
