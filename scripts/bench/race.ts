/** One workload, done by spoolbox and its peers in turn. */
import { existsSync } from "@std/fs";
import { run } from "../run.ts";
import { measure, type Measurement, medians, perSecond, remove, table, WORK } from "./measure.ts";
import { drainAfresh } from "./ours.ts";
import { syslogNg } from "./peers.ts";

export interface Contender {
  name: string;
  count: number;
  run(): Promise<Measurement>;
}

interface Races {
  race(label: string, ours: Omit<Contender, "name">, ...peers: Contender[]): Promise<void>;
  /** For each race so far, spoolbox's rate as a multiple of the fastest peer's. */
  bars: { label: string; ratio: number }[];
}

export function cells(count: number, result: Measurement): string[] {
  return [perSecond(count, result), result.cpuSeconds.toFixed(2), result.peakMiB.toFixed(0)];
}

/** Starts a table. A race whose label does not match `only` is left out. */
export function races(only: string): Races {
  const row = table("Workload", "Contender", "Rate", "CPU, s", "Peak, MiB", "spoolbox is");
  const bars: Races["bars"] = [];
  const race: Races["race"] = async (label, ours, ...peers) => {
    if (!new RegExp(only, "i").test(label)) return;
    const all = [{ name: "spoolbox", ...ours }, ...peers];
    const results = await medians(all.map((contender) => contender.run));
    const rates = results.map(({ seconds }, i) => all[i]!.count / seconds);
    results.forEach((result, i) => {
      const { name, count } = all[i]!;
      const ratio = i === 0 ? "" : `${(rates[0]! / rates[i]!).toFixed(2)}×`;
      row(i === 0 ? label : "", name, ...cells(count, result), ratio);
    });
    const fastest = rates.indexOf(Math.max(...rates.slice(1)), 1);
    bars.push({
      label: `${label}, against ${all[fastest]!.name}`,
      ratio: rates[0]! / rates[fastest]!,
    });
  };
  return { race, bars };
}

/** The `count` lines of a spool must become the `kept` lines of the file `expected`. */
export interface FileJob {
  spool: string;
  count: number;
  expected: string;
  kept: number;
}

const OUT = `${WORK}/out`;

function verified(job: FileJob, name: string, start: () => Promise<Measurement>): Contender {
  return {
    name,
    count: job.count,
    async run() {
      remove(OUT);
      const result = await start();
      await run(["cmp", job.expected, OUT]);
      return result;
    },
  };
}

export function spoolboxToFile(job: FileJob, ...flags: string[]): Contender {
  const start = (): Promise<Measurement> =>
    drainAfresh(job.spool, job.kept, "--to", `file:${OUT}`, ...flags);
  return verified(job, "spoolbox", start);
}

/** @param format The options of its `file` destination. */
export function syslogToFile(job: FileJob, name: string, format: string, steps = ""): Contender {
  const isWhole = (): boolean =>
    existsSync(OUT) && Deno.statSync(OUT).size >= Deno.statSync(job.expected).size;
  const start = (): Promise<Measurement> =>
    measure(syslogNg(`${job.spool}/a.jsonl`, `file("${OUT}" ${format})`, steps), isWhole);
  return verified(job, name, start);
}
