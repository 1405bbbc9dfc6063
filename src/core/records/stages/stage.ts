/** The Stage seam: a record goes in, and is kept, perhaps edited, or skipped, or parked. */

/** A record on its way through the stages. Both are sound JSON. */
export interface Passing {
  /** As its producer wrote it. */
  readonly written: Uint8Array;
  /** As it is to be stored. To edit it, a stage puts other bytes here, good until its next call. */
  line: Uint8Array;
}

export type Verdict = "keep" | "skip" | { reason: "schema" | "no_field"; detail: string };

/** It depends on the record and the route's options alone, so reading again gives the same. */
export type Stage = (record: Passing) => Verdict;

/** The first verdict that is not `keep` ends it. */
export function runStages(stages: readonly Stage[], record: Passing): Verdict {
  for (const stage of stages) {
    const verdict = stage(record);
    if (verdict !== "keep") return verdict;
  }
  return "keep";
}
