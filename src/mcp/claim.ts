/** The tool `claim`. */
import { AttachError } from "../core/attach/sources.ts";
import { encode, toJson } from "../core/base/text.ts";
import type { ClaimedRecord, Lease } from "../core/commands/claim/claim.ts";
import { PageList } from "../core/commands/common/budget.ts";
import { problemsOfScope } from "../core/commands/inspect/scoped.ts";
import type { Problem } from "../core/base/problems.ts";
import { keyOf } from "../core/store/batches/batch.ts";
import { contentOf, findOpenBatch } from "../core/store/batches/open_batches.ts";
import { host } from "../host/deno/mod.ts";
import { claim, type ClaimOptions, complete } from "../library/commands.ts";
import { AgentFiles } from "./agent_files.ts";
import type { Arguments } from "./arguments.ts";
import type { Session } from "./session.ts";

export async function claimTool(
  session: Session,
  given: Arguments["claim"],
  signal: AbortSignal,
): Promise<object> {
  const maxBytes = session.budget(given.maxBytes);
  const lease = await claimAllowed(session, given.maxRecords ?? 1, maxBytes);
  const { token, records } = lease;
  // The answer to a call that was cancelled is never sent, so nothing can have arrived.
  if (token !== null && signal.aborted) {
    await complete(session.spool, token, { ...session.place, as: "retry" });
  } else if (token !== null) session.claimedFiles.set(token, records.flatMap(({ files }) => files));

  const { scope } = session.place;
  // What was parked or skipped on the way is counted over all scopes.
  const shown = { ...scope === undefined ? lease : { token, records }, problems: [] };
  const problems = scope === undefined
    ? lease.problems
    : problemsOfScope(session.route().state, scope, lease.problems);
  const page = new PageList<Problem>(maxBytes - encode(toJson(shown)).length);
  return { ...shown, problems: problems.filter((problem) => page.addWhole(problem)) };
}

/** Parks each record whose attach field names a file that no agent may have, such as a record file. */
async function claimAllowed(session: Session, wanted: number, maxBytes: number): Promise<Lease> {
  const { spool, place } = session;
  const problems: Problem[] = [];
  for (let maxRecords = wanted, parked = 0;;) {
    const lease = await claim(spool, { ...claimOptions(session), maxRecords, maxBytes });
    const { token, records } = lease;
    parked += lease.parked;
    problems.push(...lease.problems);
    const refused = await firstRefused(session, records).catch(async (error) => {
      await complete(spool, token!, { ...place, as: "retry" });
      throw error;
    });
    if (!refused) return { ...lease, parked, problems };
    // A lease has one outcome, so it is handed back until that record is alone in one.
    if (records.length > 1) {
      await complete(spool, token!, { ...place, as: "retry" });
      maxRecords = Math.max(refused.at, 1);
    } else {
      await complete(spool, token!, { ...place, as: "rejected", detail: refused.detail });
      parked++;
      maxRecords = wanted;
    }
  }
}

/** A pass stores the options that it is given, so it is given those that the route has stored. */
function claimOptions(session: Session): ClaimOptions {
  const { maxStoreBytes: _, ...given } = session.options;
  const route = session.route();
  const stored = route.check() ? route.readSettings().reading : {};
  return { ...stored, ...given, ownerPid: host.processes.pid };
}

async function firstRefused(
  session: Session,
  records: readonly ClaimedRecord[],
): Promise<{ at: number; detail: string } | null> {
  const named = namedFiles(session, records);
  const readers = new Map<string | null, AgentFiles>();
  for (const [at, { key, scope }] of records.entries()) {
    const paths = named.get(key);
    if (!paths) continue;
    if (!readers.has(scope)) readers.set(scope, await AgentFiles.for(session, scope ?? undefined));
    try {
      readers.get(scope)!.check(paths);
    } catch (error) {
      if (error instanceof AttachError) return { at, detail: error.detail };
      throw error;
    }
  }
  return null;
}

/** The paths in attach fields, by key. Only the batch knows which field it was taken in with. */
function namedFiles(session: Session, records: readonly ClaimedRecord[]): Map<string, string[]> {
  const route = session.route();
  const start = `${route.directory("files")}/`.length;
  const numbers = new Set(
    records.flatMap(({ files }) => files.map((f) => parseInt(f.slice(start)))),
  );
  const named = new Map<string, string[]>();
  for (const number of numbers) {
    const batch = contentOf(route, findOpenBatch(route, number)!);
    batch.notes.forEach((note, index) =>
      note?.attach && named.set(keyOf(batch, index), note.attach)
    );
  }
  return named;
}
