/** Running every route of a config file, and making one answer of theirs. */
import { asSpoolboxError } from "../../core/base/problems.ts";
import { escapeControls } from "../../core/base/text.ts";
import type { Call, Result } from "../input/command.ts";

const STATUS_WORST_FIRST = ["attention", "waiting", "more", "busy", "done", "idle"];
const EXIT_WORST_FIRST = [2, 1, 75, 0];

/** All at once, so that one that is stuck or wrong holds up no other. */
export async function runEach<C extends Call>(
  calls: C[],
  run: (call: C) => Promise<Result>,
): Promise<Result> {
  const settled = await Promise.allSettled(calls.map(run));
  const results = settled.map((outcome, i): Result => {
    if (outcome.status === "fulfilled") return outcome.value;
    const { code, message, exitStatus } = asSpoolboxError(outcome.reason);
    const path = String(calls[i]!.values.route);
    return {
      report: {
        status: "attention",
        problems: [{ path, reason: code, message }],
        error: { code, message },
      },
      stderr: [escapeControls(`spoolbox: ${path}: ${message}`)],
      exitStatus,
    };
  });

  // Numbers add up, lists are joined, and the worst status stands for all.
  const total: Record<string, unknown> = {};
  for (const [field, value] of results.flatMap(({ report }) => Object.entries(report))) {
    const sofar = total[field];
    if (field === "status") {
      total.status = STATUS_WORST_FIRST.find((s) => s === value || s === sofar);
    } else if (/^(problems|claims|waiting|repairs)$/.test(field)) {
      total[field] = [sofar ?? [], value].flat();
    } else if (typeof value === "number" && !/Seconds$|^exitStatus$/.test(field)) {
      total[field] = Number(sofar ?? 0) + value;
    }
  }
  const routes = Object.fromEntries(
    results.map(({ report }, i) => [calls[i]!.values.route, report]),
  );
  return {
    report: { ...total, routes },
    stdout: results.flatMap(({ stdout = [] }) => stdout),
    stderr: results.flatMap(({ stderr = [] }) => stderr),
    exitStatus: EXIT_WORST_FIRST.find((status) =>
      results.some((r) => (r.exitStatus ?? 0) === status)
    )!,
  };
}
