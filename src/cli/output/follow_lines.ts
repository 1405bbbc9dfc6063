/** What `drain --follow` says as it goes. A pass that went well says nothing, unless asked for JSON. */
import { unless } from "../../core/base/errors.ts";
import type { Problem } from "../../core/base/problems.ts";
import { escapeControls, toJson } from "../../core/base/text.ts";
import type { PassReport } from "../../core/protocol/tally.ts";
import { print } from "../../host/streams.ts";
import { system } from "../../host/deno/system.ts";
import { problemLines } from "./lines.ts";

type Stream = "stdout" | "stderr";

/** @param jsonGoesTo Null for words, which go to stderr. */
export function teller(
  route: string | undefined,
  jsonGoesTo: Stream | null,
): (report: PassReport, news: Problem[]) => void {
  const prefix = route === undefined ? "spoolbox: " : `spoolbox: ${route}: `;
  let wasDown = false;
  return (report, news) => {
    const { status, delivered, parked, duplicates, skipped, created, retryInSeconds } = report;
    if (jsonGoesTo) {
      const isWorthSaying = status === "done" || created || skipped ||
        delivered + parked + duplicates + news.length > 0;
      if (isWorthSaying) say(jsonGoesTo, [toJson({ route, ...report, problems: news })]);
      return;
    }
    const isBack = wasDown && delivered > 0 && retryInSeconds === undefined;
    wasDown = !isBack && (wasDown || news.length > 0 && retryInSeconds !== undefined);
    say("stderr", [
      ...created === undefined ? [] : [escapeControls(`${prefix}created ${created}`)],
      ...problemLines(news, prefix),
      ...isBack ? [escapeControls(`${prefix}delivering again`)] : [],
    ]);
  };
}

function say(stream: Stream, lines: string[]): void {
  // A log's reader that has gone is no reason to stop delivering.
  if (lines.length > 0) unless("EPIPE", () => print(system[stream], `${lines.join("\n")}\n`));
}
