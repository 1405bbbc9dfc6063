/** `--retry-on`, `--reject-on` and `--stop-on`: what the user says a status or exit code means. */
import { usageError } from "../../core/base/errors.ts";
import type { SharedOptions } from "./options.ts";

export type ListedKind = "unavailable" | "rejected" | "misconfigured";

/** The shorter list is the more exact, so `--retry-on 5xx --stop-on 501` stops on 501. */
export function listedCodes(options: SharedOptions): Map<number, ListedKind> {
  const lists = ([
    ["--retry-on", "unavailable", options.retryOn],
    ["--reject-on", "rejected", options.rejectOn],
    ["--stop-on", "misconfigured", options.stopOn],
  ] as const).map(([flag, kind, codes]) => ({ flag, kind, codes: new Set(codes) }))
    .sort((a, b) => a.codes.size - b.codes.size);
  const kinds = new Map<number, ListedKind>();
  for (const code of lists.flatMap(({ codes }) => [...codes])) {
    const [first, second] = lists.filter(({ codes }) => codes.has(code));
    if (second?.codes.size === first!.codes.size) {
      throw usageError(`${first!.flag} and ${second.flag} both list ${code}. Keep it in one.`);
    }
    kinds.set(code, first!.kind);
  }
  return kinds;
}
