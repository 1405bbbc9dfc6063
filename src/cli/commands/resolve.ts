import { plural } from "../../core/base/text.ts";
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
  usage: "(--key KEY... | --reason REASON | --all) --as retry|delivered|discarded",
  notes: `A record parked as unknown may have arrived: ask the destination before you retry it.
KEY is a record's or a request's. A bad line, or a record that waits, can only be discarded.
Every resolve is logged in the route's audit/ directory.`,
  examples: [
    "spoolbox resolve ./spool --reason rejected --as retry",
    "spoolbox resolve ./spool --key order-17 --as delivered",
    "spoolbox resolve ./spool --reason invalid --as discarded",
  ],
  async run({ operands, options }) {
    const report = await resolve(operands[0]!, options);
    const { resolved, skipped } = report;
    const left = skipped > 0
      ? [`${plural(skipped, "bad line")} left: those can only be discarded.`]
      : [];
    return { report, stdout: [`${plural(resolved, "record")} ${DONE[options.as]}.`, ...left] };
  },
};
