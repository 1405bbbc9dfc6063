import { release } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";

export const releaseCommand: Command<"release"> = {
  name: "release",
  summary: "Clear a claim that never ages out",
  operands: ["SPOOL"],
  usage: "--claim INSTANCE [--as parked|retry|delivered] [--force]",
  notes: `It refuses if the claim has changed since inspect showed it, or if its drain or command
still runs. Without --force it also refuses while the pid that the claim names is alive.
Every release is logged in the route's audit/ directory.`,
  examples: ["spoolbox release ./spool --claim 3f9a1c0b7e2d4a68"],
  async run(call) {
    const report = await release(call.operands[0]!, call.options);
    const { released, delivered, parked } = report;
    return { report, stdout: [`Released ${released}: ${parked} parked, ${delivered} delivered.`] };
  },
};
