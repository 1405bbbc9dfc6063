/** Which of a pass's problems have not been told already. */
import { PARK_REMEDIES, type Problem } from "../../core/base/problems.ts";
import type { PassReport } from "../../core/protocol/tally.ts";

export class News {
  #told = new Set<string>();

  among({ problems, parked, status, retryInSeconds }: PassReport): Problem[] {
    // These happen once and are named once. The rest last, and each pass meets them again.
    const isEvent = ({ reason }: Problem): boolean =>
      reason === "gap" || reason === "rewritten" || parked > 0 && reason in PARK_REMEDIES;
    const lasting = problems.filter((found) => !isEvent(found)).map(keyOf);
    const fresh = problems.filter((found) => isEvent(found) || !this.#told.has(keyOf(found)));
    // A pass that is turned away, or is in a back-off, does not show that a problem is over.
    const sawAll = status !== "busy" && retryInSeconds === undefined;
    this.#told = new Set([...sawAll ? [] : this.#told, ...lasting]);
    return fresh;
  }
}

/** "Held for 31 s" and "Held for 32 s" are one problem. */
function keyOf({ path, reason, message }: Problem): string {
  return `${path}\n${reason}\n${message.replace(/\b[\da-f]*\d[\da-f]*\b/g, "")}`;
}
