import { usageError } from "../../core/base/errors.ts";
import { listRoutes, removeRoute } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";
import { duration, size, table } from "../output/lines.ts";

export const routeCommand: Command<"route"> = {
  name: "route",
  summary: "List the spool's routes, or remove one",
  operands: ["SPOOL", "[NAME]"],
  usage: "[--remove]",
  notes: `A file is deleted only once every route has finished it, so remove a route that is no
longer drained. If it is drained again after that, it starts anew.`,
  examples: ["spoolbox route ./spool", "spoolbox route ./spool trial --remove"],
  async run(call) {
    const [spool = "", name] = call.operands;
    if ((name !== undefined) !== (call.values.remove === true)) {
      throw usageError("Give NAME and --remove together, or neither to list the routes.");
    }
    if (name !== undefined) {
      await removeRoute(spool, name, call.options);
      return { report: { removed: name } };
    }
    const routes = await listRoutes(spool, call.options);
    const rows = routes.map(({ name, delivered, pending, parked, backlogBytes, idleSeconds }) =>
      [
        name,
        `${delivered} delivered, ${pending} pending, ${parked} parked, ${
          size(backlogBytes)
        } unread, idle for ${duration(idleSeconds)}`,
      ] as const
    );
    return { report: { routes }, stdout: table(rows) };
  },
};
