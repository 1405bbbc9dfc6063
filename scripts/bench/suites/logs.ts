/** Text, and choosing and adding, against syslog-ng. Both must write the same bytes. */
import { ACCESS_LINE, LOG_LINE, makeSpool, type Shape } from "../data.ts";
import { races, spoolboxToFile, syslogToFile } from "../race.ts";

const COUNT = 1_000_000;

const expected = (count: number, shape: Shape): string =>
  `${makeSpool("expected", count, shape)}/a.jsonl`;

export async function logs(only = ""): Promise<void> {
  const { race } = races(only);
  const text = {
    spool: makeSpool("logs", COUNT, ACCESS_LINE),
    count: COUNT,
    expected: expected(COUNT, (n) => JSON.stringify({ message: ACCESS_LINE(n) })),
    kept: COUNT,
  };
  await race(
    "Text to file",
    spoolboxToFile(text, "--input", "text"),
    syslogToFile(text, "syslog-ng", String.raw`template("$(format-json message=$MESSAGE)\n")`),
    // This is faster, and is JSON only while no line has a `'` or a control character.
    syslogToFile(
      text,
      "syslog-ng, escaping only",
      String.raw`template("{\"message\":\"$MESSAGE\"}\n") template-escape(yes)`,
    ),
  );

  // Of each five records, the last two have a status of 203 or more.
  const kept = COUNT * 2 / 5;
  const added = `,"shipper":"${Deno.hostname()}"}`;
  const chosen = {
    spool: makeSpool("logs", COUNT),
    count: COUNT,
    expected: expected(kept, (n) => LOG_LINE((n >> 1) * 5 + 3 + n % 2).slice(0, -1) + added),
    kept,
  };
  await race(
    "`--where` with `--add`",
    spoolboxToFile(chosen, "--where", "status>=203", "--add", "shipper={hostname}"),
    // Splicing is faster than `format-json`, which would also turn numbers into strings.
    syslogToFile(
      chosen,
      "syslog-ng",
      `template(${JSON.stringify(`$(substr $MESSAGE 0 -1)${added}\n`)})`,
      'parser { json-parser(prefix("j.")); }; filter { "${j.status}" >= "203" };',
    ),
  );
}
