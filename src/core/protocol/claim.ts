/** Step 3: say who is working on a batch, and open its marks for them. */
import { assert } from "../base/errors.ts";
import { removeIfThere } from "../base/io.ts";
import { type Owner, publishClaim } from "../store/batches/claims.ts";
import type { Mark } from "../store/batches/marks.ts";
import { MarksWriter } from "../store/batches/marks_file.ts";
import type { OpenBatch } from "../store/batches/open_batches.ts";
import type { LockedRoute } from "../store/route/route.ts";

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
    removeIfThere(route.seams.files, route.pathOf(number, "claim"));
    throw error;
  }
}
