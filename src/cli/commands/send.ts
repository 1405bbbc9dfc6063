import { unless, usageError } from "../../core/base/errors.ts";
import { MiB } from "../../core/base/limits.ts";
import { encode } from "../../core/base/text.ts";
import { Sender, sendLines } from "../../core/commands/send.ts";
import { oneLine } from "../../core/records/split_records.ts";
import { host } from "../../host/mod.ts";
import { chunksFromStdin, print } from "../../host/streams.ts";
import type { Command } from "../input/command.ts";

export const sendCommand: Command<"send"> = {
  name: "send",
  summary: "Queue a record, or the lines on stdin, and print the keys",
  operands: ["SPOOL", "[JSON]"],
  usage: "[--id ID] [--scope NAME] [--attach PATH]...",
  notes: `It makes the spool if need be, and is safe from many processes at once. A key is printed
once its record is durable. A bad line stops it; the lines before that one are queued.`,
  examples: [
    `spoolbox send ./spool '{"text":"hello"}'`,
    `spoolbox send ./spool --id reply-17 --attach report.pdf '{"text":"see the report"}'`,
    "jq -c '.[]' orders.json | spoolbox send ./spool",
  ],
  async run(call) {
    const [spool, json] = call.operands;
    if (json === undefined && Deno.stdin.isTerminal()) {
      throw usageError("send needs a record. Give it as an argument, or pipe lines in.");
    }
    const chunks = json === undefined ? chunksFromStdin(8 * MiB) : [encode(`${oneLine(json)}\n`)];
    const sender = new Sender(host, spool!, call.options);
    await sendLines(sender, chunks, (from, to) => {
      if (!call.json) unless("EPIPE", () => print(Deno.stdout, sender.keyLines(from, to)));
    });
    const all = call.json ? sender.keys() : [];
    return { report: { sent: sender.sent, key: all[0] ?? null, keys: all } };
  },
};
