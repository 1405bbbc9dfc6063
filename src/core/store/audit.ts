/** The log of what people decided: every `resolve`, `release`, acknowledgement and accepted damage. */
import { basename } from "@std/path";
import * as z from "zod/mini";
import { writeDurably } from "../base/io.ts";
import { AUDIT_FILE_BYTES } from "../base/limits.ts";
import { readWithPayload, sealWithPayload } from "../base/sealed.ts";
import { encode } from "../base/text.ts";
import type { LockedRoute, Route } from "./route/route.ts";

/** Oldest first. */
export function auditPaths(route: Route): string[] {
  const directory = route.directory("audit");
  return route.seams.files.names(directory).filter((name) => /^\d+\.log$/.test(name)).sort()
    .map((name) => `${directory}/${name}`);
}

export function readAudit(route: Route, path: string): Uint8Array {
  return readWithPayload(route.seams, path, z.object({})).payload;
}

/** Log first and act after: a kill in between leaves a line too many, never one too few. */
export function logDecision(route: LockedRoute, action: string, what: object): void {
  const { files, hash, users, processes, clock } = route.seams;
  const at = new Date(clock.nowMs()).toISOString();
  const line = JSON.stringify({ at, user: users.describe(), pid: processes.pid, action, ...what });
  const last = auditPaths(route).at(-1);
  const before = last ? readAudit(route, last) : null;
  const goesOn = before !== null && before.length < AUDIT_FILE_BYTES;
  const number = (last ? parseInt(basename(last)) : 0) + (goesOn ? 0 : 1);
  const path = `${route.directory("audit")}/${String(number).padStart(6, "0")}.log`;
  const payload = [...goesOn ? [before] : [], encode(line + "\n")];
  writeDurably(files, path, sealWithPayload(hash, {}, payload));
}
