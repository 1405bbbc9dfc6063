/** The real journalctl, on a journal file that systemd-journal-remote writes. */
import { assertEquals, assertNotEquals, assertRejects } from "@std/assert";
import { scenario } from "../support/sandbox.ts";
import { section, tick } from "./recipe.ts";

/** It is on no PATH. This is the way from /usr/bin. */
const REMOTE = "../lib/systemd/systemd-journal-remote";
const NEEDS = ["journalctl", REMOTE, "jq", "flock"];
const RECIPE = section("journald");

function journal(box) {
  const file = `${box.path}/own.journal`;
  const entry = (message, n) =>
    `__REALTIME_TIMESTAMP=${17e14 + n}\n__MONOTONIC_TIMESTAMP=${n}\n_BOOT_ID=${"1".repeat(32)}\n` +
    `PRIORITY=6\n_HOSTNAME=edge\nSYSLOG_IDENTIFIER=app\nMESSAGE=${message}\n\n`;
  let count = 0;
  return {
    log: (...messages) =>
      box.must([REMOTE, `--output=${file}`, "-"], {
        stdin: messages.map((message) => entry(message, ++count)).join(""),
      }),
    run: async (recipe) =>
      (await tick(box, recipe.replace(/^journalctl /m, `$&--file ${file} `))).map((r) => r.MESSAGE),
  };
}

function edited(recipe, from, to) {
  assertNotEquals(recipe.replace(from, to), recipe);
  return recipe.replace(from, to);
}

/** `send` dies once journalctl has ended, with only the first entry stored. */
const dyingInSend = (recipe) =>
  edited(recipe, /spoolbox send .*/, "{ sed -n 1p | $&; kill -KILL $BASHPID; }");
const dyingAfterSend = (recipe) => edited(recipe, /^mv /m, () => "kill -KILL $$; mv ");

scenario("the journald recipe sends each entry once, through crashes", NEEDS, async (box) => {
  const { log, run } = journal(box);
  const long = "é".repeat(5000);
  await log("a", long);
  assertEquals(await run(RECIPE), ["a", long]);
  await log("b", "b", "c");
  await assertRejects(() => run(dyingInSend(RECIPE)), Error, "exited 137");
  await assertRejects(() => run(dyingAfterSend(RECIPE)), Error, "exited 137");
  await log("d");
  assertEquals(await run(RECIPE), ["b", "b", "c", "d"]);
  assertEquals(await run(RECIPE), []);
});

/** Logs two entries, crashes, and runs the recipe again. */
async function afterCrash(box, recipe, dying) {
  const { log, run } = journal(box);
  await log("a", "b");
  await assertRejects(() => run(dying(recipe)), Error, "exited 137");
  return await run(recipe);
}

scenario(
  "control: with no copy of journalctl's cursor, a crash loses entries",
  NEEDS,
  async (box) => {
    const recipe = edited(RECIPE, "--cursor-file cursor.next", "--cursor-file cursor");
    assertEquals(await afterCrash(box, recipe, dyingInSend), ["a"]);
  },
);

scenario("control: with no --id-field, a crash repeats journal entries", NEEDS, async (box) => {
  const recipe = edited(RECIPE, "--id-field __CURSOR", "");
  assertEquals(await afterCrash(box, recipe, dyingAfterSend), ["a", "b", "a", "b"]);
});

scenario("control: with unsorted fields, a crash parks journal entries", NEEDS, async (box) => {
  const recipe = edited(RECIPE, "| jq -cS . ", "");
  await assertRejects(() => afterCrash(box, recipe, dyingAfterSend), Error, "conflict");
});
