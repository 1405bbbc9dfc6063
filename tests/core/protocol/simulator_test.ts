import { assert, assertEquals, assertRejects } from "@std/assert";
import { POLICY_MUTANTS } from "../../simulator/mutants.ts";
import { Broken } from "../../simulator/oracle.ts";
import { simulate } from "../../simulator/simulate.ts";
import { IS_FULL } from "../../support/sandbox.ts";

const SCHEDULES = IS_FULL ? 2000 : 600;
const options = { sanitizeOps: true, sanitizeResources: true };

Deno.test(
  "seeded schedules of faults lose nothing, repeat nothing and never stick",
  options,
  async () => {
    const totals = {};
    for (let seed = 0; seed < SCHEDULES; seed++) {
      const counts = await simulate(seed).catch((cause) => {
        throw new Error(`Replay it with: deno task simulate 1 ${seed}`, { cause });
      });
      for (const name in counts) totals[name] = (totals[name] ?? 0) + counts[name];
    }
    const leastByThousand = {
      kills: 1000,
      powerCuts: 1000,
      memoryChecks: 1000,
      retriesInAPass: 100,
      ...IS_FULL && { exhausted: 0 },
      mixed: 200,
      skipped: 100,
      sameBytes: 100,
      inOrder: 1000,
    };
    for (const [name, least] of Object.entries(leastByThousand)) {
      assert(totals[name] > least * SCHEDULES / 1000, `Only ${totals[name]} ${name}`);
    }
  },
);

Deno.test("a seed replays a run", options, async () => {
  const traceOf = async (seed) => {
    const steps = [];
    await simulate(seed, {
      machine: (m) => m.trace = (process, ...words) => steps.push([process?.pid, ...words]),
    });
    return JSON.stringify(steps);
  };
  assertEquals(await traceOf(3), await traceOf(3));
  assert(await traceOf(3) !== await traceOf(4));
});

const NO_SYNCS = { machine: (machine) => machine.skipsSync = () => true };
for (const [name, mutant] of Object.entries({ ...POLICY_MUTANTS, "no syncs at all": NO_SYNCS })) {
  Deno.test(`the control: the simulator catches ${name}`, options, async () => {
    await assertRejects(async () => {
      for (let seed = 0; seed < 5000; seed++) await simulate(seed, mutant);
    }, Broken);
  });
}
