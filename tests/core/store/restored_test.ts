/** A copy of the state may not know all that has been sent. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import {
  claim,
  complete,
  drain,
  host,
  inspect,
  inspectParked,
  recover,
  resolve,
  send,
} from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { replace } from "../../support/host.ts";
import { lines, reasons, record, records, scenario } from "../../support/sandbox.ts";

const BACK_UP = "cp -a .spoolbox ../backup";
const PUT_BACK = "rm -r .spoolbox; mv ../backup .spoolbox";
const AT_ONCE = { ignoreBackoff: true };

async function expectStop(box, ...flags) {
  const { code, stdout, stderr } = await box.run("drain", "--to", "-", "--retarget", ...flags);
  assertEquals([code, stdout], [1, ""]);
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
    assertEquals(reasons(await box.json("inspect")), ["restored"]);
    await box.json("recover", "--state-was", "restored");
    assertEquals(reasons(await box.json("inspect")), []);
    box.append("a.jsonl", lines(5, 6));
    await expectPass(box.spool, records(5, 6), [], AT_ONCE);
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

const RESTORED = { stateWas: "restored" };
const parkedBodies = async (box) => (await inspectParked(box.spool)).records.map((r) => r.body);

/** Puts back a state that knows nothing of what `write` adds, although that has been sent. */
async function restoreAfter(box, write, options = {}) {
  await collect(box.spool, { from: "start" });
  await box.sh(BACK_UP);
  await write();
  assert((await collect(box.spool, options)).delivered > 0);
  await box.sh(PUT_BACK);
}

scenario("the answer reads files and records as its own options say", async (box) => {
  const options = { include: ["*.log"], dropKeys: ["token"] };
  await restoreAfter(box, () => box.write("a.log", '{"n":0,"token":"s3cret"}\n'), options);
  await box.json("recover", "--state-was", "restored", "--include", "*.log", "--drop-key", "token");
  await expectPass(box.spool, [], [], options);
  assertEquals(await parkedBodies(box), [record(0)]);
});

for (const refused of ["in", "in/a.jsonl"]) {
  scenario(`the answer is refused for as long as ${refused} is`, async (box) => {
    const options = { include: ["in/*.jsonl"] };
    await restoreAfter(box, () => box.write("in/a.jsonl", lines(0, 2)), options);
    await box.sh(`chmod o+w ${refused}`);
    assertEquals(reasons(await recover(box.spool, { ...options, ...RESTORED })), [
      "writable_by_others",
    ]);
    await box.sh(`chmod o-w ${refused}`);
    await expectPass(box.spool, [], ["restored"], options);
    await recover(box.spool, { ...options, ...RESTORED });
    await expectPass(box.spool, [], [], options);
    assertEquals(await parkedBodies(box), records(0, 2));
  });
}

scenario("an edit sends nothing again, wherever the answer was cut short", async (box) => {
  await restoreAfter(box, () => box.write("a.jsonl", lines(0, 20)));
  const { rename } = host.files;
  let left = Infinity;
  replace(box, host.files, "rename", (...paths) => {
    if (left-- === 0) throw Object.assign(new Error("I/O error"), { code: "EIO" });
    rename(...paths);
  });
  await box.sh(BACK_UP);
  for (let calls = 0, isCut = true; isCut; calls++) {
    await box.sh("rm -r .spoolbox; cp -a ../backup .spoolbox");
    box.write("a.jsonl", lines(0, 20));
    left = calls;
    isCut = reasons(await recover(box.spool, RESTORED)).includes("io_error");
    left = Infinity;
    await box.sh("sed -i 1d a.jsonl");
    assertEquals((await collect(box.spool)).got, []);
    await recover(box.spool, RESTORED);
    box.append("a.jsonl", lines(20, 21));
    assertEquals((await collect(box.spool)).got, records(20, 21));
    assertEquals((await parkedBodies(box)).slice(-19), records(1, 20));
  }
});

for (const as of ["delivered", "retry", "discarded"]) {
  scenario(`an ambiguous record holds its id, also once it is resolved as ${as}`, async (box) => {
    const again = () => send(box.spool, record(0), { id: "x" });
    await restoreAfter(box, async () => [await again(), await again()]);
    await recover(box.spool, RESTORED);
    await again();
    assertEquals((await expectPass(box.spool, [])).duplicates, 1);
    assertEquals((await resolve(box.spool, { keys: ["x"], as })).resolved, 1);
    await again();
    const { got } = await collect(box.spool);
    assertEquals(got, as === "retry" ? [record(0)] : []);
    assertEquals(
      (await inspect(box.spool)).parkedByReason,
      as === "discarded" ? { unknown: 1 } : {},
    );
  });
}

for (const flag of ["--drop-key token", "--id-field n"]) {
  scenario(`the route keeps the answer's ${flag}`, async (box) => {
    await restoreAfter(box, () => box.write("a.jsonl", lines(0, 1)));
    await box.json("recover", "--state-was", "restored", ...flag.split(" "));
    box.append("a.jsonl", lines(1, 2));
    await assertRejects(() => collect(box.spool), Error, `Pass ${flag}`);
  });
}

scenario("each record that the answer leaves parked may have arrived", async (box) => {
  box.write("a.jsonl", "bad\n" + lines(0, 1));
  await drain(box.spool, { to: () => "rejected" });
  await restoreAfter(box, async () => {
    await resolve(box.spool, { reason: "rejected", as: "retry" });
    box.append("a.jsonl", lines(1, 2));
  });
  await recover(box.spool, RESTORED);
  assertEquals(
    (await inspectParked(box.spool)).records.map((r) => [r.reason, r.mayHaveArrived]),
    [["invalid", true], ["rejected", true], ["ambiguous", true]],
  );
});

const UNPACK_OVER = "cp -a --remove-destination ../backup/. .spoolbox";

/** Takes in a record from a file that then goes, so that the state has its only copy. */
async function takeIn(box, n, outcome) {
  box.write(`${n}.jsonl`, lines(n, n + 1));
  await drain(box.spool, { to: () => outcome, ...AT_ONCE });
  await box.sh(`rm ${n}.jsonl`);
}

for (const later of ["rejected", "unavailable", "rejected unavailable"]) {
  scenario(`a backup unpacked over later batches (${later}) loses none of them`, async (box) => {
    await collect(box.spool, { from: "start" });
    await box.sh(BACK_UP);
    const outcomes = later.split(" ");
    for (const [n, outcome] of outcomes.entries()) await takeIn(box, n, outcome);
    box.write("a.jsonl", lines(outcomes.length, 3));
    await box.sh(UNPACK_OVER);
    await assertRejects(() => recover(box.spool, { stateWas: "moved" }), Error, "restored");
    await recover(box.spool, RESTORED);
    await expectPass(box.spool, [], [], AT_ONCE);
    assertEquals(await parkedBodies(box), records(0, 3));
  });
}

scenario("`moved` is accepted beside the debris of a crash", async (box) => {
  await collect(box.spool, { from: "start" });
  box.write("a.jsonl", lines(0, 1));
  const { rename } = host.files;
  let isBroken = true;
  replace(box, host.files, "rename", (from, to) => {
    if (isBroken && to.endsWith("/cursor.json")) throw Object.assign(new Error(), { code: "EIO" });
    rename(from, to);
  });
  await collect(box.spool);
  isBroken = false;
  assertStringIncludes(box.read(`${box.route}/batches/1.marks`), "batch 0 1");
  await box.sh(`${BACK_UP}; ${PUT_BACK}`);
  await recover(box.spool, { stateWas: "moved" });
  await expectPass(box.spool, records(0, 1));
});

scenario("an agent's repeated complete, before the answer, removes no later batch", async (box) => {
  await send(box.spool, record(0));
  const { token } = await claim(box.spool, { ownerPid: Deno.pid });
  await complete(box.spool, token, { as: "delivered" });
  await box.sh(BACK_UP);
  await takeIn(box, 1, "unavailable");
  await box.sh(UNPACK_OVER);
  await complete(box.spool, token, { as: "delivered" });
  await recover(box.spool, RESTORED);
  assertEquals(await parkedBodies(box), [record(1)]);
});

scenario("a batch that comes back over its own parked records parks each once", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await drain(box.spool, { to: () => "unavailable" });
  await box.sh(BACK_UP);
  for (const _ of [0, 1]) {
    await drain(box.spool, { to: () => "rejected", maxRecords: 1, ...AT_ONCE });
  }
  await box.sh(UNPACK_OVER);
  await recover(box.spool, RESTORED);
  assertEquals(await parkedBodies(box), records(0, 3));
});

for (
  const [name, damage, answer] of [
    ["with the answer", "true", RESTORED],
    ["before the answer", "true", {}],
    ["of a cursor past reading", "echo > .spoolbox/routes/default/cursor.json", RESTORED],
  ]
) {
  scenario(`--accept-damage ${name} sends nothing that waited in the copy`, async (box) => {
    await takeIn(box, 0, "unavailable");
    await box.sh(BACK_UP);
    await takeIn(box, 1, "delivered");
    await takeIn(box, 2, "unavailable");
    await box.sh(`${UNPACK_OVER}; ${damage}`);
    await recover(box.spool, { ...answer, acceptDamage: true, from: "end" });
    await recover(box.spool, RESTORED);
    await expectPass(box.spool, [], [], AT_ONCE);
    assertEquals(await parkedBodies(box), [record(0), record(2)]);
  });
}
