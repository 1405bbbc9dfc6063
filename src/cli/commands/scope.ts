import { scope } from "../../library/commands.ts";
import { type Command, optionsFrom } from "../command.ts";
import { table } from "../output.ts";

export const scopeCommand: Command = {
  name: "scope",
  summary: "Give a task its own part of the spool, and print its directories",
  operands: ["SPOOL", "NAME"],
  usage: "[--grant DIR]... [--max-file-bytes SIZE]",
  notes: `a/b is a child of a, and can only narrow what a may read. Running it again replaces the
grants. The name . stands for records outside any scope. A scope confines what spoolbox
reads for a task; it is no sandbox for a task that has a shell as the same user.`,
  examples: [
    "spoolbox scope ./spool research --grant ./papers",
    "spoolbox scope ./spool research/summary --max-file-bytes 1MiB --json",
  ],
  async run(call) {
    const report = await scope(call.operands[0]!, call.operands[1]!, optionsFrom(call));
    return { report, stdout: table([["records", report.records], ["files", report.files]]) };
  },
};
