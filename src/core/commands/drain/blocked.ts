/** What a pass says of the partitions that it leaves blocked. */
import { PARKED_NAMED_PER_PASS } from "../../base/limits.ts";
import { type Problem, problem } from "../../base/problems.ts";
import { clip, plural } from "../../base/text.ts";
import { haltProblem } from "../../delivery/binding.ts";
import type { Halt } from "../../delivery/outcomes.ts";
import { nameOf, type PartitionId } from "../../store/batches/partitions.ts";
import type { Dispatch } from "./dispatch.ts";

export interface Blocked {
  problems: Problem[];
  /** The worst of their back-offs'; 0 if none is in one. */
  exitStatus: 0 | 1 | 75;
  /** Until the first of those ends. */
  seconds: number;
}

export function describe(id: PartitionId): string {
  return nameOf(id) === "" ? "the default partition" : `partition ${clip(nameOf(id), 100)}`;
}

/** An unknown that was parked has been named already. */
export function isNews({ reason, exitStatus }: Halt): boolean {
  return reason !== "unknown" || exitStatus === 75;
}

export function heldProblem(path: string, id: PartitionId, key: string): Problem {
  return problem(path, "held", `Records of ${describe(id)} wait behind ${key}, which is parked`);
}

/** @param waiting The partitions that still have records. */
export function blockedOf(
  { partitions, queue }: Dispatch,
  waiting: ReadonlySet<PartitionId>,
  spool: string,
  label: string,
): Blocked {
  const blocked: Blocked = { problems: [], exitStatus: 0, seconds: Infinity };
  const failed = [...partitions.failed].filter(([, halt]) => isNews(halt))
    .sort(([, a], [, b]) => a.exitStatus - b.exitStatus);
  for (const [id, halt] of failed) {
    const found = haltProblem(label, halt);
    blocked.problems.push({
      ...found,
      message: `Sending ${describe(id)} from ${spool}: ${found.message}`,
    });
  }
  for (const id of waiting) {
    const key = queue.holds.keyOf(id);
    const seconds = partitions.secondsLeft(id);
    if (key !== undefined) blocked.problems.push(heldProblem(spool, id, key));
    else if (seconds > 0 || partitions.failed.has(id)) {
      blocked.seconds = Math.min(blocked.seconds, seconds);
      if (blocked.exitStatus !== 1) blocked.exitStatus = partitions.backoffOf(id)?.exitStatus ?? 75;
    }
  }
  const [unnamed, ...more] = blocked.problems.splice(PARKED_NAMED_PER_PASS);
  if (unnamed) {
    const reason = [unnamed, ...more].find((each) => each.reason !== "unavailable")?.reason ??
      "unavailable";
    const cause = `${plural(more.length + 1, "more partition")} from ${spool} cannot go on`;
    blocked.problems.push(problem(label, reason, cause, "See them with `spoolbox inspect`."));
  }
  return blocked;
}
