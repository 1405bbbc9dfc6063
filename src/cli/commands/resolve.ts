import { concat } from "@std/bytes";
import { usageError } from "../../core/base/errors.ts";
import { DEFAULT_READ_LIMITS, MiB } from "../../core/base/limits.ts";
import { escapeControls, plural } from "../../core/base/text.ts";
import { chunksFromStdin } from "../../host/streams.ts";
import { resolve } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";

const DONE = {
  retry: "queued for the next drain",
  delivered: "counted as delivered",
  discarded: "discarded",
};

export const resolveCommand: Command<"resolve"> = {
  name: "resolve",
  summary: "Take records out of parking",
  operands: ["SPOOL"],
  usage:
    "(--key KEY... | --reason REASON | --all) (--as retry|delivered|discarded | --replace JSON)",
  notes: `A record parked as unknown may have arrived: ask the destination before you retry it.
KEY is a record's or a request's. A record that waits can only be discarded, and a bad line
discarded, replaced, or retried once its route reads text. A replacement goes on this route alone,
and under the same key unless the record may have arrived or is a conflict: that takes --new-key.
Every resolve is logged in the route's audit/ directory.`,
  examples: [
    "spoolbox resolve ./spool --reason rejected --as retry",
    "spoolbox resolve ./spool --key order-17 --as delivered",
    "spoolbox resolve ./spool --reason invalid --as discarded",
    `spoolbox resolve ./spool --key order-18 --replace '{"order":18}'`,
  ],
  async run({ operands, options }) {
    const replace = options.replace === "-" ? await recordFromStdin() : options.replace;
    const report = await resolve(operands[0]!, { ...options, replace });
    const { resolved, skipped, replaced } = report;
    if (replaced) {
      const line = replaced.isDuplicate
        ? `1 record taken out. Nothing is queued: the route already has that one as ${replaced.key}.`
        : `1 record replaced, and ${DONE.retry} as ${replaced.key}.`;
      return { report, stdout: [escapeControls(line)] };
    }
    const left = skipped > 0
      ? [`${plural(skipped, "bad line")} left: those can only be replaced or discarded.`]
      : [];
    return { report, stdout: [`${plural(resolved, "record")} ${DONE[options.as!]}.`, ...left] };
  },
};

async function recordFromStdin(): Promise<Uint8Array> {
  if (Deno.stdin.isTerminal()) throw usageError("--replace - reads stdin. Pipe the record in.");
  // Pretty-printing may add as much again.
  const most = 2 * DEFAULT_READ_LIMITS.maxLineBytes;
  const parts: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of chunksFromStdin(MiB)) {
    if ((bytes += chunk.length) > most) {
      throw usageError(`There are over ${most} bytes on stdin. Give one record, or a smaller one.`);
    }
    parts.push(chunk.slice());
  }
  return concat(parts);
}
