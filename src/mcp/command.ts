/** The entry in the list of commands. It is all of this folder that another command loads. */
import type { Command } from "../cli/input/command.ts";

export const mcpCommand: Command<"mcp"> = {
  name: "mcp",
  summary: "Serve send, claim, complete, read and inspect to an MCP client",
  operands: ["SPOOL"],
  usage: "[--scope NAME] [--route NAME] [--idempotent]",
  notes: `It speaks MCP on stdin and stdout, and exits when stdin closes. Leases last as long as it
runs. No tool can change these options. Those that you leave out stay as the route has them.`,
  examples: ["spoolbox mcp ./spool", "spoolbox mcp ./spool --scope research --idempotent"],
  async run(call) {
    const { serve } = await import("./server.ts");
    await serve(call.operands[0]!, call.options, call.values.config?.toString());
    return { report: {} };
  },
};
