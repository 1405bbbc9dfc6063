/** spoolbox and its peers, side by side in one run. */
import { ROOT, run, SPOOLBOX } from "../../run.ts";
import { drawChart } from "../chart.ts";
import { makeSpool, writeLines } from "../data.ts";
import {
  check,
  fresh,
  measure,
  type Measurement,
  medians,
  remove,
  shell,
  sleep,
  table,
  WORK,
} from "../measure.ts";
import { counted, drainAfresh, library } from "../ours.ts";
import { nodePeer, syslogHttp, syslogNg, withRedis } from "../peers.ts";
import { cells, type Contender, races, spoolboxToFile, syslogToFile } from "../race.ts";
import { Receiver } from "../receiver.ts";

const MILLION = 1_000_000;

/** @param only Runs just the workloads whose names match, and draws no chart. */
export async function compare(only = ""): Promise<void> {
  const { race, bars } = races(only);
  const receiver = new Receiver();
  const big = makeSpool("big", MILLION);
  const small = makeSpool("small", 100_000);
  const overHttp = (
    label: string,
    spool: string,
    count: number,
    batch: number,
    lanes: number,
  ): Promise<void> => {
    receiver.expect(`${spool}/a.jsonl`);
    const verified = (start: () => Promise<Measurement>) => async (): Promise<Measurement> => {
      receiver.reset();
      const result = await start();
      check(receiver.isExact, `${label}: ${JSON.stringify(receiver.counts)} ${result.output}`);
      return result;
    };
    const flags = ["--to", receiver.url, "--batch", String(batch), "--concurrency", String(lanes)];
    const peer = (): string[] =>
      syslogNg(`${spool}/a.jsonl`, syslogHttp(receiver.url, batch, lanes));
    return race(
      label,
      { count, run: verified(() => drainAfresh(spool, count, ...flags)) },
      { name: "syslog-ng", count, run: verified(() => measure(peer(), () => receiver.hasAll)) },
    );
  };
  await overHttp("HTTP, 1,000 a request", big, MILLION, 1000, 1);
  await overHttp("HTTP, one a request, 16 at once", small, 100_000, 1, 16);
  const tiny = makeSpool("tiny", 50_000);
  await overHttp("HTTP, one a request, in order", tiny, 50_000, 1, 1);
  // In order, each request waits for two idle cores to wake. On one core that noise is gone.
  const cores = (await run(["taskset", "-cp", String(Deno.pid)])).trim().split(" ").at(-1)!;
  await run(["taskset", "-acp", String(parseInt(cores)), String(Deno.pid)]);
  await overHttp("The same, sharing one core with the receiver", small, 100_000, 1, 1);
  await run(["taskset", "-acp", cores, String(Deno.pid)]);
  receiver.close();

  const copy = { spool: big, count: MILLION, expected: `${big}/a.jsonl`, kept: MILLION };
  await race(
    "File to file",
    spoolboxToFile(copy),
    syslogToFile(copy, "syslog-ng", 'template("$MESSAGE\\n")'),
  );

  const database = (): string => `${fresh("plainjob")}/db`;
  const worker = (name: "plainjob" | "bullmq", store: () => string): Contender => ({
    name: name === "bullmq" ? "BullMQ" : name,
    count: 50_000,
    async run() {
      const path = store();
      await run(nodePeer(name, path, "fill", `${tiny}/a.jsonl`));
      const result = await measure(nodePeer(name, path, "work"));
      check(result.output === "0\n", `${name}: ${result.output}`);
      return result;
    },
  });
  await withRedis((socket) =>
    race(
      "Library, a no-op for each record",
      {
        count: MILLION,
        run: () => (remove(`${big}/.spoolbox`), counted(library("drain", big), MILLION)),
      },
      worker("bullmq", () => socket),
      worker("plainjob", database),
    )
  );
  if (only === "") Deno.writeTextFileSync(`${ROOT}/docs/performance.svg`, drawChart(bars));
}

export async function queue(): Promise<void> {
  const [source, keys] = [`${makeSpool("big", MILLION)}/a.jsonl`, `${WORK}/keys`];
  const [ours, peer] = await medians([
    () => measure(shell(`"$@" < ${source} > ${keys}`, [...SPOOLBOX, "send", fresh("sent")])),
    () => measure(nodePeer("plainjob", `${fresh("plainjob")}/db`, "fill", source)),
  ]);
  check((await run(["wc", "-l", keys])).startsWith(`${MILLION} `), "send printed too few keys");
  const row = table("Queueing a million lines", "Rate", "CPU, s", "Peak, MiB", "spoolbox is");
  row("`spoolbox send`, synced", ...cells(MILLION, ours!), "");
  row(
    "plainjob's `addMany`",
    ...cells(MILLION, peer!),
    `${(peer!.seconds / ours!.seconds).toFixed(2)}×`,
  );
}

export async function idle(): Promise<void> {
  const ticks = 40;
  const spool = fresh("idle");
  for (let n = 0; n < 200; n++) writeLines(`${spool}/${n}.jsonl`, 10);
  const tick = [...SPOOLBOX, "drain", spool, "--to", `file:${fresh("idle-out")}/out`];
  await sleep(100);
  await measure(tick);
  Deno.writeTextFileSync(`${WORK}/empty.js`, "");
  const contenders = {
    "An empty Deno script": [...SPOOLBOX.slice(0, -1), `${WORK}/empty.js`],
    "spoolbox": tick,
    "spoolbox, with no note of the last pass": [...tick, "--timeout", "31"],
  };
  const loop = (argv: string[]) => () =>
    measure(shell(`for i in $(seq ${ticks}); do "$@"; done`, argv));
  const results = await medians(Object.values(contenders).map(loop));
  const row = table(
    "Idle tick over 200 finished files",
    "CPU, ms",
    "Peak, MiB",
    "Against the empty script",
  );
  Object.keys(contenders).forEach((name, i) => {
    const { cpuSeconds, peakMiB } = results[i]!;
    row(
      name,
      (cpuSeconds * 1000 / ticks).toFixed(1),
      peakMiB.toFixed(0),
      `${(cpuSeconds / results[0]!.cpuSeconds).toFixed(2)}×`,
    );
  });
}
