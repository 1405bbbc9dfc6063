/**
 * `partitions.json`: the partitions that are not to be tried yet. Were it lost they would only be
 * tried sooner, so it is not synced, and damage to it is ignored.
 */
import * as z from "zod/mini";
import { removeIfThere, TEMPORARY, withFile, writeFully } from "../../base/io.ts";
import { ProblemError } from "../../base/problems.ts";
import { Count, readSealed, seal } from "../../base/sealed.ts";
import { type Backoff, BackoffSchema, type LockedRoute, type Route } from "./route.ts";

/** What a back-off has for its destination if it was an agent that asked for it. */
export const AGENT = "agent";

const RestSchema = z.object({
  backoff: z.optional(BackoffSchema),
  /** When `--rate` allows its next request. */
  nextSendAt: z.optional(z.number()),
  /** In a row, and when the last of them was. */
  rejections: z.optional(z.object({ count: Count, at: z.number() })),
});
export type Rest = z.infer<typeof RestSchema>;

const Rests = z.object({ rests: z.array(z.tuple([z.string(), RestSchema])) });

/** By partition. */
export function readRests({ seams: { files }, restsPath }: Route): Map<string, Rest> {
  try {
    return new Map(files.stat(restsPath) && readSealed(files, restsPath, Rests).rests);
  } catch (error) {
    if (error instanceof ProblemError) return new Map();
    throw error;
  }
}

export function writeRests(route: LockedRoute, rests: ReadonlyMap<string, Rest>): void {
  const { seams: { files }, restsPath } = route;
  if (rests.size === 0) return removeIfThere(files, restsPath);
  const bytes = seal({ rests: [...rests] });
  withFile(files, restsPath + TEMPORARY, "create", (file) => writeFully(file, bytes, null));
  files.rename(restsPath + TEMPORARY, restsPath);
}

/** Until the back-off ends; 0 if it has, or if the clock has been set back past any limit. */
export function secondsLeft(backoff: Backoff | null | undefined, nowSeconds: number): number {
  return backoff && nowSeconds >= backoff.since ? Math.max(0, backoff.until - nowSeconds) : 0;
}
