/**
 * What `inspect` warns of after the pass that met it has gone: drains that were refused, and gaps.
 * Each has a small file, which may be absent.
 */
import { dirname } from "@std/path";
import * as z from "zod/mini";
import { unless } from "../base/errors.ts";
import { removeIfThere, syncPath, withLock, writeDurably } from "../base/io.ts";
import { type Problem, problem } from "../base/problems.ts";
import { Count, seal, unseal } from "../base/sealed.ts";
import { plural } from "../base/text.ts";
import type { StateDirectory } from "./route/directory.ts";
import type { LockedRoute, Route } from "./route/route.ts";

const REFUSED = "refused.json";

/** The message is not kept, since it may quote a header or a URL. */
const Refusal = z.object({ code: z.string(), since: z.string() });
const Acknowledged = z.object({ gaps: Count });

/** A drain with a mistyped `--route` has no route to tell, so it tells the whole state. */
function refusalPaths({ path, state }: Route): string[] {
  return [`${path}/${REFUSED}`, `${state.path}/${REFUSED}`];
}

function acknowledgedPath(route: Route): string {
  return `${route.path}/acknowledged.json`;
}

export function isWarningPath(route: Route, path: string): boolean {
  return [...refusalPaths(route), acknowledgedPath(route)].includes(path);
}

function readIfThere<T>({ seams }: Route, path: string, schema: z.ZodMiniType<T>): T | null {
  // A drain may remove it at any moment, so it is read without a look first.
  const bytes = unless("ENOENT", () => seams.files.readAll(path));
  return bytes && unseal(path, bytes, schema);
}

/** The state must exist, and the route unless it is null. A second refusal writes nothing. */
export async function noteRefusal(
  state: StateDirectory,
  route: Route | null,
  code: string,
): Promise<void> {
  const { seams } = state;
  state.checkFormat();
  const path = `${(route ?? state).path}/${REFUSED}`;
  await withLock(seams, state.path, () => {
    if (seams.files.stat(path) !== null) return;
    const since = new Date(seams.clock.nowMs()).toISOString();
    writeDurably(seams.files, path, [seal({ code, since })]);
  });
}

/** With nothing to end it only looks, so that an idle pass can still be cached. */
export async function endRefusals(route: Route): Promise<void> {
  const { seams, state } = route;
  const paths = refusalPaths(route).filter((path) => seams.files.stat(path) !== null);
  if (paths.length === 0) return;
  state.checkFormat();
  await withLock(seams, state.path, () => {
    for (const path of paths) removeIfThere(seams.files, path);
  });
}

export function acknowledgeGaps(route: LockedRoute, gaps: number): void {
  if (gaps > 0) writeDurably(route.seams.files, acknowledgedPath(route), [seal({ gaps })]);
}

/** For a count of gaps that starts again. */
export function forgetAcknowledged(route: LockedRoute): void {
  removeIfThere(route.seams.files, acknowledgedPath(route));
  syncPath(route.seams.files, route.path);
}

export function refusalProblems(route: Route): Problem[] {
  return refusalPaths(route).flatMap((path) => {
    const refusal = readIfThere(route, path, Refusal);
    if (!refusal) return [];
    const cause =
      `A drain was refused (${refusal.code}) at ${refusal.since}, and no pass has run since`;
    return [
      problem(dirname(path), "refused", `${cause}; to see why, read its log or run it by hand`),
    ];
  });
}

export function pastGapProblems(route: Route, gaps: number): Problem[] {
  const count = gaps - (readIfThere(route, acknowledgedPath(route), Acknowledged)?.gaps ?? 0);
  const cause = `Bytes were removed before they were read, in ${plural(count, "gap")}`;
  return count > 0 ? [problem(route.path, "past_gaps", cause)] : [];
}
