/** It stands apart from errors.ts since its library takes 4 MiB as it loads, which an idle tick must not pay. */
import { levenshteinDistance } from "@std/text/levenshtein-distance";

/** " Did you mean X?", or nothing: a wild guess is worse than none. */
export function suggestion(word: string, candidates: readonly string[], prefix = ""): string {
  let best = { candidate: "", distance: Math.max(2, word.length / 3) + 1 };
  for (const candidate of candidates) {
    const distance = levenshteinDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance + 1 <= best.distance) best = { candidate, distance };
  }
  return best.candidate && ` Did you mean ${prefix}${best.candidate}?`;
}
