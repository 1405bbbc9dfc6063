import { escapeControls } from "../../core/base/text.ts";
import { recover } from "../../library/commands.ts";
import type { Call, Command, Result } from "../input/command.ts";
import { passLines } from "../output/lines.ts";
import { runEach } from "../output/routes.ts";

export const recoverCommand: Command<"recover"> = {
  name: "recover",
  summary: "Settle what dead processes left, and check the state; send nothing",
  operands: ["SPOOL"],
  usage: "[--accept-damage] [--acknowledge] [--state-was moved|restored]",
  notes: `Every drain recovers first, so this is for when you want only that. With --accept-damage
a damaged file is copied to damaged/ and replaced; a damaged cursor also needs --from.
--acknowledge ends the warnings of inspect about past gaps and refused drains.`,
  examples: ["spoolbox recover ./spool", "spoolbox recover ./spool --accept-damage --from end"],
  run,
  runRoutes: (calls) => runEach(calls, run),
};

async function run(call: Call<"recover">): Promise<Result> {
  const report = await recover(call.operands[0]!, call.options);
  const stdout = report.repairs.map(({ path, result }) => escapeControls(`${path}: ${result}.`));
  return { report, stdout, stderr: passLines(report), exitStatus: report.exitStatus };
}
