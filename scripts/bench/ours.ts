/** Running spoolbox for the benchmark, and checking that it did the job. */
import { bundle } from "../bundle.ts";
import { SPOOLBOX } from "../run.ts";
import { check, measure, type Measurement, remove, WORK } from "./measure.ts";

const LIBRARY = `${WORK}/library`;

/** The library is measured as a bundle, as the executable is. */
export function bundleLibrary(): Promise<void> {
  return bundle(["scripts/bench/library.ts"], LIBRARY);
}

export function library(job: string, spool: string, count = 0): string[] {
  return [...SPOOLBOX.slice(0, -1), `${LIBRARY}/library.js`, job, spool, String(count)];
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
