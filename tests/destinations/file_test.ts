import { assertEquals, assertRejects } from "@std/assert";
import { drain, host, inspect, recover } from "../../mod.ts";
import { fileDestination } from "../../src/core/store/batches/append_file.ts";
import { lines, reasons, scenario } from "../support/sandbox.ts";

/** Leaves things as a drain would that died once the file had `written` in it. */
async function dieAfter(box, out, written) {
  const real = fileDestination(host, out, 1);
  const send = () => {
    box.append(out, written);
    throw new Error("died");
  };
  await assertRejects(() => drain(box.spool, { to: { ...real, send } }), Error, "died");
}

for (
  const [when, written] of [["before", ""], ["in the middle of", lines(0, 1) + '{"n'], [
    "after",
    lines(0, 3),
  ]]
) {
  scenario(`a death ${when} an append repeats nothing and leaves no half line`, async (box) => {
    const out = box.write(`${box.path}/out`, "theirs, unended");
    box.write("a.jsonl", lines(0, 3));
    await dieAfter(box, out, written);
    assertEquals((await recover(box.spool)).parked, 0);
    await drain(box.spool, { to: `file:${out}` });
    assertEquals([box.read(out), (await inspect(box.spool)).delivered], [
      `theirs, unended\n${lines(0, 3)}`,
      3,
    ]);
  });
}

for (
  const [what, meddle] of [
    ["appended to by another", (box, out) => box.append(out, "theirs\n")],
    ["rotated", (box, out) => box.rename(out, `${out}.1`)],
    ["emptied", (box, out) => box.write(out, "")],
  ]
) {
  scenario(
    `if the file is ${what} meanwhile, the outcome is unknown and nothing is cut`,
    async (box) => {
      const out = box.write(`${box.path}/out`, "old\n");
      box.write("a.jsonl", lines(0, 3));
      await dieAfter(box, out, '{"n');
      meddle(box, out);
      const before = box.read(out);
      assertEquals([(await drain(box.spool, { to: `file:${out}` })).parked, box.read(out)], [
        3,
        before,
      ]);
    },
  );
}

scenario("a file inside the spool is refused, through a symlink too", async (box) => {
  Deno.symlinkSync(box.spool, `${box.path}/link`);
  for (const path of [`${box.spool}/out.txt`, `${box.path}/link/out.jsonl`]) {
    await assertRejects(() => drain(box.spool, { to: `file:${path}` }), Error, "inside the spool");
  }
  const log = box.write("app.log", lines(0, 1));
  await assertRejects(() => drain(log, { to: `file:${log}.1` }), Error, "inside the spool");
  assertEquals((await drain(log, { to: `file:${box.spool}/copy` })).delivered, 1);
});

scenario("a locked file is unavailable, and a device is refused", async (box) => {
  const out = box.write(`${box.path}/out`, "");
  box.write("a.jsonl", lines(0, 1));
  assertEquals(reasons(await drain(box.spool, { to: "file:/dev/null" })), ["misconfigured"]);
  const lock = host.files.tryLock(out);
  assertEquals((await drain(box.spool, { to: `file:${out}`, timeoutSeconds: 0.1 })).exitStatus, 75);
  lock.release();
});
