import { SCENARIOS } from "./scenarios.ts";
import { play } from "./script.ts";

for (const [name, script] of Object.entries(SCENARIOS)) Deno.test(name, () => play(script));
