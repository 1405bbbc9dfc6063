/** `deno task simulate [COUNT] [FIRST_SEED]`. With a count of 1, it replays that seed, step by step. */
import { simulate } from "./simulate.ts";

const [count = 2000, first = 0] = Deno.args.map(Number);
const trace = (process, ...words) =>
  console.log(
    process?.pid ?? "-",
    ...words.map((w) => typeof w === "string" ? w : JSON.stringify(w)),
  );
const traced = { machine: (machine) => machine.trace = trace };
const totals = { schedules: 0, broken: 0 };
for (let seed = first; seed < first + count; seed++) {
  totals.schedules++;
  try {
    for (const [name, value] of Object.entries(await simulate(seed, count === 1 ? traced : {}))) {
      totals[name] = (totals[name] ?? 0) + value;
    }
  } catch (error) {
    totals.broken++;
    console.error(`seed ${seed}:`, count === 1 ? error : error.message.slice(0, 400));
  }
}
console.log(JSON.stringify(totals));
Deno.exit(totals.broken > 0 ? 1 : 0);
