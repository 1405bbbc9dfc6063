/** Running spoolbox for the benchmark, and checking that it did the job. */
import { ROOT, SPOOLBOX } from "../run.ts";
import { check, measure, type Measurement, remove } from "./measure.ts";

export function library(job: string, spool: string, count = 0): string[] {
  const script = `${ROOT}/scripts/bench/library.ts`;
  return [
    Deno.execPath(),
    "run",
    "-A",
    "-c",
    `${ROOT}/deno.json`,
    script,
    job,
    spool,
    String(count),
  ];
}

/** Measures a command whose JSON must say that it did `count` of `field`. */
export async function counted(
  argv: string[],
  count: number,
  field = "delivered",
): Promise<Measurement> {
  const result = await measure(argv);
  check(
    JSON.parse(result.output)[field] === count,
    `${argv.slice(4).join(" ")}: ${result.output.slice(0, 900)}`,
  );
  return result;
}

/** One drain, from no state at all. */
export function drainAfresh(spool: string, count: number, ...args: string[]): Promise<Measurement> {
  remove(`${spool}/.spoolbox`);
  return counted([...SPOOLBOX, "drain", spool, "--json", ...args], count);
}
