/** Step 3: say who is working on a batch, and open its marks for them. Also, the end of a claim. */
import { equals } from "@std/bytes";
import { assert, unless } from "../base/errors.ts";
import { removeIfThere, removeTree, TEMPORARY, withFile, writeFully } from "../base/io.ts";
import { FORMAT_VERSION } from "../base/sealed.ts";
import { encode } from "../base/text.ts";
import type { Mark } from "../store/batches/marks.ts";
import { MarksWriter } from "../store/batches/marks_file.ts";
import type { OpenBatch } from "../store/batches/open_batches.ts";
import type { LockedRoute } from "../store/route/route.ts";

interface Owner {
  pid: number;
  backing: "lock" | "pid";
  drainerId: string;
}

/** Gives the claim's bytes, and the marks, in which `first` is durable. The caller closes them. */
export function claimBatch(
  route: LockedRoute,
  { number, marks }: OpenBatch,
  owner: Owner,
  first: readonly Mark[] = [],
): { published: Uint8Array; marks: MarksWriter } {
  assert(marks.ledger.phase === "resting", "a batch is recovered before it is claimed");
  const published = publishClaim(route, number, owner);
  try {
    return { published, marks: MarksWriter.open(route, marks, first) };
  } catch (error) {
    // An agent would get no token, and would keep the claim for as long as it lived.
    route.remove(number, "claim");
    throw error;
  }
}

/** Publishes by rename, unsynced: recovery does not rely on finding it. Gives its bytes. */
function publishClaim(route: LockedRoute, batch: number, owner: Owner): Uint8Array {
  const { files, processes, clock } = route.seams;
  const rest = JSON.stringify({
    format: FORMAT_VERSION,
    item_id: String(batch),
    drainer_id: owner.drainerId,
    pid: owner.pid,
    claimed_at: clock.nowMs() / 1000,
    boot: processes.bootId(),
    namespace: processes.namespace(),
    backing: owner.backing,
  });
  const bytes = encode(
    `${rest.slice(0, -1)},"start_usec":${processes.probe(owner.pid).startUsec}}\n`,
  );
  const path = route.pathOf(batch, "claim");
  withFile(files, path + TEMPORARY, "create", (file) => writeFully(file, bytes, null));
  files.rename(path + TEMPORARY, path);
  return bytes;
}

/** An owner removes only the very claim that it published. */
export function withdrawClaim(route: LockedRoute, batch: number, published: Uint8Array): void {
  const { files } = route.seams;
  const path = route.pathOf(batch, "claim");
  const bytes = unless("ENOENT", () => files.readAll(path));
  if (bytes && equals(bytes, published)) removeIfThere(files, path);
}

/** Clears away what the last owner of a batch left. */
export function retireClaim(route: LockedRoute, number: number): void {
  removeTree(route.seams.files, `${route.directory("files")}/${number}`);
  route.remove(number, "claim");
}
