import { unless, usageError } from "../../core/errors.ts";
import { MiB } from "../../core/limits.ts";
import { Sender, sendLines } from "../../core/passes/send.ts";
import { oneLine } from "../../core/spool/split_records.ts";
import { encode, escapeControls } from "../../core/text.ts";
import { host } from "../../host/mod.ts";
import { chunksFromStdin, print } from "../../host/streams.ts";
import { type Command, optionsFrom } from "../command.ts";

export const sendCommand: Command = {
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
    const chunks = json === undefined ? chunksFromStdin(2 * MiB) : [encode(`${oneLine(json)}\n`)];
    const sender = new Sender(host, spool!, optionsFrom(call));
    await sendLines(sender, chunks, (from, to) => {
      if (call.json) return;
      // A series is plain hex; only an id, which is alone, can hold anything odd.
      let text = from === 0 && to > 0 ? `${escapeControls(sender.keyOf(from++))}\n` : "";
      for (let index = from; index < to; index++) text += `${sender.keyOf(index)}\n`;
      unless("EPIPE", () => print(Deno.stdout, text));
    });
    const all = call.json ? sender.keys() : [];
    return { report: { sent: sender.sent, key: all[0] ?? null, keys: all } };
  },
};
