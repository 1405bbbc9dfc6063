/** The stages, as the commands other than `drain` meet them. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import {
  drain,
  inspect,
  inspectKey,
  inspectParked,
  recover,
  resolve,
  send,
  sendAll,
} from "../../../../mod.ts";
import { collect, expectPass } from "../../../support/collect.ts";
import { lines, record, records, scenario, SPOOLBOX } from "../../../support/sandbox.ts";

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

scenario("a damaged batch is read again to the same bytes, under other options", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await send(box.spool, record(0));
  const add = ["t={time}", "f={file}", "k={key}", "h={hostname}"];
  const to = () => "unavailable";
  await drain(box.spool, { to, add, where: ["n>0"] });
  await drain(box.spool, { to, add: ["v=1"], retarget: true, ignoreBackoff: true });
  box.rename("a.jsonl", "a.jsonl.1");
  const path = `${box.route}/batches/1.batch`;
  const before = box.read(path);
  box.write(path, "damage");
  const { repairs } = await recover(box.spool, { acceptDamage: true });
  assertStringIncludes(repairs[0].result, "unchanged");
  assertEquals(box.read(path), before);
});

scenario("a route whose settings were lost takes its --where again", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  await collect(box.spool, { where: ["n>0"] });
  box.write(`${box.route}/route.json`, "damage");
  await recover(box.spool, { acceptDamage: true });
  box.append("a.jsonl", lines(2, 3));
  await expectPass(box.spool, records(2, 3), [], { where: ["n>0"] });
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

scenario("a config's routes route by content, within the top's condition", async (box) => {
  box.write("a.jsonl", lines(0, 4));
  const routes = {
    one: { to: "file:one", where: "n=1", add: "to=one" },
    rest: { to: "file:rest", where: "n!=1" },
  };
  const config = { spool: "spool", where: "n>0", add: ["to=any", "v=1"], routes };
  const path = box.write("../config.json", JSON.stringify(config));
  await box.must([...SPOOLBOX, "drain", "--config", path, "--where", "n<3"]);
  assertEquals(box.read("../one"), '{"n":1,"v":"1","to":"one"}\n');
  assertEquals(box.read("../rest"), '{"n":2,"to":"any","v":"1"}\n');
});
