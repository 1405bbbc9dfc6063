import { basename, dirname, resolve } from "@std/path";
import { escapeControls, toJson } from "../../core/base/text.ts";
import type { PagePlace } from "../../core/commands/read/position.ts";
import { SCOPES_DIRECTORY } from "../../core/files/names.ts";
import { read, readRows } from "../../library/commands.ts";
import type { Command } from "../input/command.ts";

export const readCommand: Command<"read"> = {
  name: "read",
  summary: "Print a bounded page of a file",
  operands: ["FILE"],
  usage: "[--offset N | --next TOKEN] [--max-bytes SIZE] [--rows]",
  notes: `The whole output fits --max-bytes. Its last line says where the page stopped and how to
go on. --next goes on after an append, and is refused if the file was replaced or rewritten.`,
  examples: [
    "spoolbox read build.log --max-bytes 4KiB",
    "spoolbox read results.json --rows --json",
  ],
  async run(call) {
    const file = call.operands[0]!;
    const given = call.options;
    const options = { ...given, spool: given.spool ?? impliedSpool(file, given.state) };
    if (call.values.rows) {
      const report = await readRows(file, options);
      return { report, stdout: [...report.rows.map(toJson), footer(report)] };
    }
    const report = read(file, options);
    const lines = report.text.replace(/\r?\n$/, "").split(/\r?\n/)
      .map((line) =>
        line.split("\t").map((part) => escapeControls(part.replace(/[\r\f\b]/g, " "))).join("\t")
      );
    return { report, stdout: [...report.text === "" ? [] : lines, footer(report)] };
  },
};

/** A scope's spool need not be named if the state, or the file's own path, shows it. */
function impliedSpool(file: string, state: string | undefined): string | undefined {
  if (state !== undefined && basename(state) === ".spoolbox") return dirname(state);
  const [spool, below] = resolve(file).split(`/${SCOPES_DIRECTORY}/`);
  return below === undefined ? undefined : spool;
}

function footer({ offset, nextOffset, size, next }: PagePlace): string {
  return `[bytes ${offset}-${nextOffset} of ${size}; ${next ? `more: --next ${next}` : "the end"}]`;
}
