import { usageError } from "../../core/base/errors.ts";
import { listScopes, removeScope, scope } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";
import { table } from "../output/lines.ts";

export const scopeCommand: Command<"scope"> = {
  name: "scope",
  summary: "Give a task its own part of the spool; list or remove scopes",
  operands: ["SPOOL", "[NAME]"],
  usage: "[--grant DIR]... [--max-file-bytes SIZE] [--remove]",
  notes: `a/b is a child of a, and can only narrow what a may read. Running it again replaces the
grants. The name . stands for records outside any scope. A scope confines what spoolbox
reads for a task; it is no sandbox for a task that has a shell as the same user. With no NAME
it lists the scopes. --remove deletes a finished scope with all that is in its directories.`,
  examples: [
    "spoolbox scope ./spool research --grant ./papers",
    "spoolbox scope ./spool research/summary --max-file-bytes 1MiB --json",
  ],
  async run(call) {
    const [spool = "", name] = call.operands;
    const { remove } = call.values;
    const { grants, maxFileBytes, ...others } = call.options;
    if (name === undefined) {
      if (remove || grants || maxFileBytes !== undefined) throw usageError("scope needs NAME.");
      const scopes = listScopes(spool, others);
      return { report: { scopes }, stdout: table(scopes.map((s) => [s.name, s.records])) };
    }
    if (remove) {
      await removeScope(spool, name, others);
      return { report: { removed: name } };
    }
    const report = await scope(spool, name, call.options);
    return { report, stdout: table([["records", report.records], ["files", report.files]]) };
  },
};
