import { escapeControls } from "../../core/base/text.ts";
import { claim } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";
import { problemLines } from "../output/lines.ts";

export const claimCommand: Command<"claim"> = {
  name: "claim",
  summary: "Take records that you will send yourself",
  operands: ["SPOOL"],
  usage: "--owner-pid PID [--max-records N] [--idempotent]",
  notes: `The lease lasts as long as process PID, and no timer ends it. Beware that $$ is often a
short-lived shell: an agent's tool call gets a new one each time. Pass the agent's own pid.
Without --json it prints the token, then a key, a tab and a record on each line.`,
  examples: ['spoolbox claim ./spool --owner-pid "$AGENT_PID" --json'],
  async run(call) {
    const report = await claim(call.operands[0]!, call.options);
    const { token, records, problems } = report;
    // In a record, a raw control character is white space or is inside a string.
    const lines = records.map(({ key, body }) =>
      `${escapeControls(key)}\t${escapeControls(body.replace(/[\t\r]/g, " "))}`
    );
    return {
      report,
      stdout: token === null ? [] : [token, ...lines],
      stderr: problemLines(problems),
      // A caller that stopped at a failure would leave the lease that it was given unused.
      exitStatus: token === null && problems.length > 0 ? 1 : 0,
    };
  },
};
