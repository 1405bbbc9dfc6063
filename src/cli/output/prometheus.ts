/** `inspect --format prometheus`, for node_exporter's textfile collector. */
import { escapeControls } from "../../core/base/text.ts";
import type { InspectReport, PartitionReport } from "../../core/commands/inspect/inspect_report.ts";
import { PARK_REASONS } from "../../core/records/record.ts";

type Sample = number | [labels: Record<string, string>, value: number][];

function byPartition(
  value: (partition: PartitionReport) => number,
): (report: InspectReport) => Sample {
  return ({ partitions }) =>
    partitions.map((each) => [{ partition: each.name, scope: each.scope ?? "" }, value(each)]);
}

const METRICS: [name: string, help: string, sample: (report: InspectReport) => Sample][] = [
  ["backlog_bytes", "Bytes in the spool that are not yet taken in.", (r) => r.backlogBytes],
  [
    "backlog_age_seconds",
    "Age of the oldest record that is not settled.",
    (r) => r.backlogAgeSeconds,
  ],
  ["pending_records", "Records taken in and waiting.", (r) => r.pending],
  ["in_flight_records", "Records being sent, or whose sender died.", (r) => r.inFlight],
  ["delivered_records_total", "Records delivered.", (r) => r.delivered],
  ["skipped_records_total", "Records that --where or --keep-key left out.", (r) => r.skipped],
  [
    "parked_records",
    "Records that wait for a person.",
    (r) => PARK_REASONS.map((reason) => [{ reason }, r.parkedByReason[reason] ?? 0]),
  ],
  ["gaps_total", "Files that were removed with unread bytes.", (r) => r.gaps.count],
  ["gap_bytes_total", "Bytes that were removed before they were read.", (r) => r.gaps.bytes],
  [
    "stuck_claims",
    "Claims held for three TTLs with no progress.",
    (r) => r.stuckClaims,
  ],
  [
    "backoff_seconds",
    "Time until the destination is tried again.",
    (r) => r.backoff?.secondsLeft ?? 0,
  ],
  [
    "backoff_failures",
    "Passes in a row that the destination has failed.",
    (r) => r.backoff?.failures ?? 0,
  ],
  ["partitions_behind", "Partitions that have records waiting.", (r) => r.partitionsBehind],
  [
    "partition_pending_records",
    "Waiting records of each of the ten worst partitions.",
    byPartition((p) => p.pending),
  ],
  ["partition_age_seconds", "Age of the oldest of those.", byPartition((p) => p.ageSeconds)],
  ["problems", "Problems that need a person.", (r) => r.problemCount],
];

export function prometheusLines(
  routes: readonly { spool: string; report: InspectReport }[],
): string[] {
  const quote = (text: string): string => `"${escapeControls(text).replace(/["\\]/g, "\\$&")}"`;
  return METRICS.flatMap(([name, help, sample]) => [
    `# HELP spoolbox_${name} ${help}`,
    `# TYPE spoolbox_${name} ${name.endsWith("_total") ? "counter" : "gauge"}`,
    ...routes.flatMap(({ spool, report }) => {
      const values = sample(report);
      const samples: Sample = typeof values === "number" ? [[{}, values]] : values;
      return samples.map(([more, value]) => {
        const labels = Object.entries({ spool, route: report.route, ...more });
        return `spoolbox_${name}{${
          labels.map(([label, text]) => `${label}=${quote(text)}`)
        }} ${value}`;
      });
    }),
  ]);
}
