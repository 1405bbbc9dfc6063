/** Takes a mutant, and answers with the first schedule that it breaks, or with null. */
import { POLICY_MUTANTS, withoutSync } from "./mutants.ts";
import { simulate } from "./simulate.ts";

async function firstBreak({ name, site, shapes, maxSeeds }) {
  const mutant = site ? withoutSync(site, shapes) : POLICY_MUTANTS[name];
  const control = site ? withoutSync(site, shapes, true) : {};
  for (let seed = 0; seed < maxSeeds; seed++) {
    const error = await simulate(seed, mutant).then(() => null, (error) => error);
    if (!error) continue;
    // If the schedule breaks with nothing spoilt, that is a fault of ours, and it ends the run.
    await simulate(seed, control).catch((cause) => {
      throw new Error(`The control of "${name}" breaks at seed ${seed}: ${cause.message}`);
    });
    return `seed ${seed}: ${error.message.slice(0, 70)}`;
  }
  return null;
}

self.onmessage = async ({ data }) => self.postMessage(await firstBreak(data));
