/**
 * `deno task teeth [MAX_SEEDS] [PATTERN]`: shows that the simulator can fail. It finds every place
 * where the protocol syncs, leaves each out in turn, and looks for a schedule that breaks.
 */
import { noticingSyncs, POLICY_MUTANTS } from "./mutants.ts";
import { simulate } from "./simulate.ts";

const [maxSeeds = "20000", pattern = ""] = Deno.args;
const sites = new Map();
for (let seed = 0; seed < 300; seed++) await simulate(seed, noticingSyncs(sites));
const mutants = [
  ...Object.keys(POLICY_MUTANTS).map((name) => ({ name })),
  ...[...sites].sort().map(([site, shapes]) => ({ name: `no sync at ${site}`, site, shapes })),
].filter(({ name }) => new RegExp(pattern).test(name));

const queue = [...mutants];
let survivors = 0;

/** One core's share. An error in the worker ends the run. */
async function work() {
  const worker = new Worker(import.meta.resolve("./teeth_worker.ts"), { type: "module" });
  for (let mutant; (mutant = queue.shift());) {
    worker.postMessage({ ...mutant, maxSeeds: Number(maxSeeds) });
    const { data: caught } = await new Promise((resolve) => worker.onmessage = resolve);
    if (!caught) survivors++;
    console.log(caught ? `caught   ${mutant.name}, ${caught}` : `SURVIVED ${mutant.name}`);
  }
  worker.terminate();
}

await Promise.all(Array.from({ length: Math.min(navigator.hardwareConcurrency, 8) }, work));
console.log(`${mutants.length - survivors} of ${mutants.length} mutants caught`);
Deno.exit(survivors > 0 ? 1 : 0);
