/** A copy of the state may not know all that has been sent. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { drain, inspectParked, resolve } from "../../../mod.ts";
import { expectPass } from "../../support/collect.ts";
import { lines, reasons, records, scenario } from "../../support/sandbox.ts";

const BACK_UP = "cp -a .spoolbox ../backup";
const PUT_BACK = "rm -r .spoolbox; mv ../backup .spoolbox";
const AT_ONCE = { ignoreBackoff: true };

async function expectStop(box, ...flags) {
  const { code, stdout, stderr } = await box.run("drain", "--to", "-", "--retarget", ...flags);
  assertEquals([code, stdout], [2, ""]);
  assertStringIncludes(stderr, "recover --state-was");
}

scenario(
  "an older state stops passes, and `restored` parks all that may have gone",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    await expectPass(box.spool, records(0, 2));
    box.append("a.jsonl", lines(2, 3));
    await drain(box.spool, { to: () => "unavailable" });
    await box.sh(BACK_UP);
    box.append("a.jsonl", lines(3, 5));
    await expectPass(box.spool, records(2, 5), [], AT_ONCE);
    await box.sh(PUT_BACK);

    await expectStop(box);
    await expectStop(box);
    assertEquals(reasons(await box.json("inspect")), ["refused", "restored"]);
    await box.json("recover", "--state-was", "restored");
    box.append("a.jsonl", lines(5, 6));
    await expectPass(box.spool, records(5, 6), ["ambiguous", "ambiguous"], AT_ONCE);
    assertEquals(
      (await inspectParked(box.spool)).records.map(({ reason, body }) => `${reason} ${body}`),
      ['unknown {"n":2}', 'ambiguous {"n":3}', 'ambiguous {"n":4}'],
    );
    await resolve(box.spool, { reason: "ambiguous", as: "retry" });
    await expectPass(box.spool, records(3, 5));
  },
);

scenario(
  "a state that was copied elsewhere stops passes, and `moved` lets them go on",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    await expectPass(box.spool, records(0, 2));
    box.append("a.jsonl", lines(2, 4));
    await box.sh(`${BACK_UP}; rm -r .spoolbox`);
    const state = box.at("../backup");
    await expectStop(box, "--state", state);
    assertEquals((await box.json("recover", "--state", state, "--state-was", "moved")).code, 0);
    await expectPass(box.spool, records(2, 4), [], { state });
  },
);

scenario("a state that is renamed, or copied with its spool, needs no answer", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  await expectPass(box.spool, records(0, 2));
  box.append("a.jsonl", lines(2, 4));
  await box.sh("cp -a . ../other; mv .spoolbox ../state");
  await expectPass(box.at("../other"), records(2, 4));
  await expectPass(box.spool, records(2, 4), [], { state: box.at("../state") });
});
