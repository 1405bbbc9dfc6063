/** Time and memory at the edges: long histories, huge files and hostile ones. */
import { run, SPOOLBOX } from "../../run.ts";
import { makeSpool, writeLines } from "../data.ts";
import { check, fresh, measure, type Measurement, medians, table } from "../measure.ts";
import { counted, drainAfresh } from "../ours.ts";
import { Receiver } from "../receiver.ts";

const toFile = (): string[] => ["--to", `file:${fresh("limits-out")}/out`];

export async function limits(): Promise<void> {
  const row = table("Input", "Seconds", "Peak, MiB", "Report");
  const show = (name: string, { seconds, peakMiB }: Measurement, report: string): void =>
    row(name, seconds.toFixed(2), peakMiB.toFixed(0), report);
  const sh = (directory: string, script: string): Promise<string> =>
    run(["sh", "-c", script], { cwd: directory });
  const repeated = (bytes: string, character: string): string =>
    `head -c ${bytes} /dev/zero | tr '\\0' '${character}'`;

  // Beside each stands a sound file, which must still flow. It is known before the trouble starts.
  for (
    const [name, script, delivered, reason] of [
      [
        "A line of 1 GiB",
        `{ printf '["'; ${repeated("1G", "x")}; printf '"]\\n{}\\n'; } > 0.jsonl`,
        1,
        "line_too_large",
      ],
      [
        "A line of a million `[`",
        `{ ${repeated("1000000", "[")}; printf '\\n{}\\n'; } > 0.jsonl`,
        1,
        "too_complex",
      ],
      ["A hole of 10 GiB", "truncate -s 10G 0.jsonl; echo {} >> 0.jsonl", 1, undefined],
      [
        "A gzip of 1 MiB that holds 1 GiB",
        `{ ${repeated("1G", "x")}; printf '\\n{}\\n'; } | gzip > 0.jsonl.1.gz`,
        1,
        "line_too_large",
      ],
      ["300,000 other names", "seq 300000 | xargs touch", 0, "too_many_files"],
    ] as const
  ) {
    const spool = makeSpool("limits", 1);
    const drain = [...SPOOLBOX, "drain", spool, "--json", ...toFile()];
    await counted(drain, 1);
    await sh(spool, `${script}; echo {} >> a.jsonl`);
    const result = await counted(drain, delivered + 1);
    check(JSON.parse(result.output).problems[0]?.reason === reason, result.output);
    show(name, result, reason ? `\`${reason}\`` : "none");
  }

  const directory = fresh("limits");
  const receiver = new Receiver();
  await sh(directory, "head -c 200M /dev/urandom > file");
  const spool = `${directory}/spool`;
  show(
    "`send` with a 200 MiB file",
    await measure([...SPOOLBOX, "send", spool, "--attach", `${directory}/file`, "{}"]),
    "",
  );
  show(
    "Delivering it over HTTP",
    await counted([...SPOOLBOX, "drain", spool, "--json", "--to", receiver.url], 1),
    "",
  );
  receiver.close();

  const read = (name: string, ...flags: string[]) => () =>
    measure([...SPOOLBOX, "read", `${directory}/${name}`, ...flags]);
  await sh(directory, "seq 100000 > small; cp small huge; truncate -s 20G huge; cat small >> huge");
  const pages = await medians([
    read("small", "--offset", "9999"),
    read("huge", "--offset", String(20 * 2 ** 30 + 9999)),
  ]);
  show("`read`, a page of a 0.6 MB file", pages[0]!, "");
  show("`read`, a page of a 20 GiB file", pages[1]!, "");
  await sh(directory, `printf '{"skipped":{"list":[' > big.json`);
  writeLines(
    `${directory}/big.json`,
    5_400_000,
    (n) => `{"n":${n},"text":"${"x".repeat(150)}","tags":["a","b"],"ok":true},`,
  );
  await sh(directory, `printf '0]},"rows":[1,2,3]}' >> big.json`);
  const rows = await read("big.json", "--rows", "--json")();
  check(JSON.parse(rows.output).rows.length === 4, rows.output);
  show("`read --rows`, through all of a 1 GiB document", rows, "");
  fresh("limits");
}

export async function history(): Promise<void> {
  const row = table(
    "A tick with one new record, after",
    "Wall, ms",
    "CPU, ms",
    "Draining that history",
  );
  const cases = [[1e4, []], [1e7, []], [1e4, ["--id-field", "n"]], [1.2e6, [
    "--id-field",
    "n",
  ]]] as const;
  const ticks: (() => Promise<Measurement>)[] = [];
  const built: Measurement[] = [];
  for (const [i, [count, more]] of cases.entries()) {
    const spool = makeSpool(`history${i}`, count);
    const flags = ["--to", `file:${fresh(`history-out${i}`)}/out`, ...more];
    built.push(await drainAfresh(spool, count, ...flags));
    let next: number = count;
    ticks.push(() => {
      writeLines(`${spool}/a.jsonl`, 1, undefined, next++);
      return counted([...SPOOLBOX, "drain", spool, "--json", ...flags], 1);
    });
  }
  (await medians(ticks, 21)).forEach(({ seconds, cpuSeconds }, i) => {
    const [count, more] = cases[i]!;
    const name = `${count.toLocaleString("en")} records${
      more.length > 0 ? " with `--id-field`" : ""
    }`;
    const whole = `${built[i]!.seconds.toFixed(1)} s, ${built[i]!.peakMiB.toFixed(0)} MiB`;
    row(name, (seconds * 1000).toFixed(0), (cpuSeconds * 1000).toFixed(0), whole);
    fresh(`history${i}`);
    fresh(`history-out${i}`);
  });
}
