import { IS_FULL } from "../../support/sandbox.ts";
import { runHistory } from "./property.ts";

const COUNT = IS_FULL ? 500 : 100;

Deno.test(`in ${COUNT} histories, nothing is sent twice and every line is accounted for`, async () => {
  for (let seed = 0; seed < COUNT; seed++) {
    await runHistory(seed).catch((cause) => {
      throw new Error(`Replay it with: deno task histories 1 ${seed}`, { cause });
    });
  }
});
