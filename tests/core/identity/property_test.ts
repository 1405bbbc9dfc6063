import { runHistory } from "./property.ts";

Deno.test("in 500 histories, nothing is sent twice and every line is accounted for", async () => {
  for (let seed = 0; seed < 500; seed++) {
    await runHistory(seed).catch((cause) => {
      throw new Error(`Replay it with: deno task histories 1 ${seed}`, { cause });
    });
  }
});
