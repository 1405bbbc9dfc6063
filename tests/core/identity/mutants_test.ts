/** Each rule of the matcher, and each clause of a rule, is needed by some scenario. */
import { assertEquals } from "@std/assert";
import { PREFERENCES } from "../../../src/core/identity/match/match.ts";
import { RULES } from "../../../src/core/identity/match/rules.ts";
import { SCENARIOS } from "./scenarios.ts";
import { play } from "./script.ts";

/** One that has caught a mutant goes to the front, since it is likely to catch the next. */
const order = Object.entries(SCENARIOS);

/** The name of the first scenario that fails while `list` lacks its item at `index`. */
async function failureWithout(list, index) {
  const [item] = list.splice(index, 1);
  try {
    for (const [at, [name, script]] of order.entries()) {
      if (await play(script).then(() => true, () => false)) continue;
      order.unshift(...order.splice(at, 1));
      return name;
    }
    return null;
  } finally {
    list.splice(index, 0, item);
  }
}

Deno.test("removing any one rule, clause or preference of the matcher fails a scenario", async () => {
  const mutants = [
    ...RULES.map(({ name }, index) => [name, RULES, index]),
    ...RULES.flatMap(({ name, file, link }) =>
      (file ?? link).map((clause, index, all) => [`${name}: ${clause.name}`, all, index])
    ),
    ...PREFERENCES.map(({ name }, index) => [name, PREFERENCES, index]),
  ];
  const survivors = [];
  for (const [name, list, index] of mutants) {
    if (await failureWithout(list, index) === null) survivors.push(name);
  }
  assertEquals(survivors, []);
  // The control: with nothing removed, none fails.
  assertEquals(await failureWithout([], 0), null);
});
