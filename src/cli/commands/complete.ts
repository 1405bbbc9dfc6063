import { complete } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";

export const completeCommand: Command<"complete"> = {
  name: "complete",
  summary: "Say what became of claimed records",
  operands: ["SPOOL", "TOKEN"],
  usage: "--as delivered|retry|rejected|unknown",
  notes: "It is durable when it returns, and may be repeated. A stale token exits 1.",
  examples: ['spoolbox complete ./spool "$TOKEN" --as delivered'],
  async run(call) {
    return { report: await complete(call.operands[0]!, call.operands[1]!, call.options) };
  },
};
