/**
 * `deno task teeth [MAX_SEEDS] [PATTERN]`: shows that the simulator can fail. It finds every place
 * where the protocol syncs, leaves each out in turn, and looks for a schedule that breaks.
 */
import { noticingSyncs, POLICY_MUTANTS, withoutSync } from "./mutants.ts";
import { simulate } from "./simulate.ts";

const [maxSeeds = "20000", pattern = ""] = Deno.args;
const sites = new Map();
for (let seed = 0; seed < 300; seed++) await simulate(seed, noticingSyncs(sites));
const mutants = [
  ...Object.entries(POLICY_MUTANTS),
  ...[...sites].sort().map((
    [site, shapes],
  ) => [`no sync at ${site}`, withoutSync(site, shapes), withoutSync(site, shapes, true)]),
].filter(([name]) => new RegExp(pattern).test(name));

let survivors = 0;
for (const [name, mutant, control] of mutants) {
  let caught = null;
  for (let seed = 0; seed < Number(maxSeeds) && !caught; seed++) {
    const error = await simulate(seed, mutant).then(() => null, (error) => error);
    // If the schedule breaks with nothing spoilt, that is a fault of ours, and it ends the run.
    if (error) await simulate(seed, control);
    caught = error && `seed ${seed}: ${error.message.slice(0, 70)}`;
  }
  if (!caught) survivors++;
  console.log(`${caught ? "caught  " : "SURVIVED"} ${name}${caught ? `, ${caught}` : ""}`);
}
console.log(`${mutants.length - survivors} of ${mutants.length} mutants caught`);
Deno.exit(survivors > 0 ? 1 : 0);
