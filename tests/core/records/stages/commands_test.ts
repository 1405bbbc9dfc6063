/** The stages, as the commands other than `drain` meet them. */
import { assertEquals } from "@std/assert";
import {
  drain,
  inspect,
  inspectKey,
  inspectParked,
  resolve,
  send,
  sendAll,
} from "../../../../mod.ts";
import { collect, expectPass } from "../../../support/collect.ts";
import { lines, record, records, scenario } from "../../../support/sandbox.ts";

scenario("an id's repeat is a repeat, whatever --add gives it", async (box) => {
  const pass = (v, more) =>
    collect(box.spool, { idField: "n", add: ["t={time}", "f={file}", `v=${v}`], ...more });
  box.write("a.jsonl", lines(0, 2));
  await pass(1, { batch: 1, to: ({ key }) => key === "1" ? "rejected" : undefined });
  await resolve(box.spool, { reason: "rejected", as: "retry" });
  await pass(1);
  box.write("b.jsonl", `${record(1)}\n${record(0)}\n{"n":0,"other":1}\n`);
  const { delivered, duplicates, parked } = await pass(2);
  assertEquals([delivered, duplicates, parked], [0, 2, 1]);
});

scenario("under --keep-key, a retry and a replacement have their added fields", async (box) => {
  box.write("a.jsonl", '{"n":0,"a":1}\nbad\n');
  const options = { keepKeys: ["n"], add: ["k={key}"], ignoreBackoff: true };
  await drain(box.spool, { ...options, to: () => "unknown" });
  const [bad, unknown] = (await inspectParked(box.spool)).records;
  await resolve(box.spool, { keys: [unknown.key], as: "retry" });
  await resolve(box.spool, { keys: [bad.key], replace: '{"n":1,"a":1}' });
  const bodies = [unknown, bad].map(({ key }, n) => `{"n":${n},"k":"${key}"}`);
  await expectPass(box.spool, bodies, [], options);
});

scenario("a skipped record from send is neither waiting nor delivered", async (box) => {
  const options = { where: ["n=1"], ignoreBackoff: true };
  await collect(box.spool, options);
  const keys = await sendAll(box.spool, records(0, 3));
  await send(box.spool, record(0), { id: "a" });
  const states = async () => {
    const found = [];
    for (const key of [...keys, "a"]) found.push((await inspectKey(box.spool, key)).state);
    return found.join(" ");
  };
  assertEquals(await states(), "waiting waiting waiting waiting");
  await drain(box.spool, { ...options, to: () => "unavailable" });
  assertEquals(await states(), "skipped waiting skipped skipped");
  await collect(box.spool, options);
  assertEquals(await states(), "skipped delivered skipped skipped");
  assertEquals((await inspect(box.spool)).skipped, 3);
  await send(box.spool, record(1), { id: "a" });
  assertEquals(await states(), "skipped delivered skipped waiting");
  await expectPass(box.spool, records(1, 2), [], options);
  assertEquals(await states(), "skipped delivered skipped delivered");
});
