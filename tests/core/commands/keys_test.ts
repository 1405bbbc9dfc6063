/** Naming records by key, and what `inspect` suggests for a claim. */
import { assertEquals, assertRejects } from "@std/assert";
import { claim, drain, inspect, inspectKey, resolve, send } from "../../../mod.ts";
import { record, scenario } from "../../support/sandbox.ts";

scenario(
  "a key may be given as a header had it, and one that exists as given comes first",
  async (box) => {
    for (const id of ["order 17", "a b", "a%20b", "100%"]) await send(box.spool, record(0), { id });
    await drain(box.spool, { to: () => "rejected" });
    const keys = ["order%2017", "a%20b", "100%"];
    const found = await Promise.all(keys.map((key) => inspectKey(box.spool, key)));
    assertEquals(found.map(({ record }) => record.key), ["order 17", "a%20b", "100%"]);
    assertEquals((await resolve(box.spool, { keys, as: "delivered" })).resolved, 3);
    assertEquals((await inspectKey(box.spool, "order%2017")).state, "delivered");
    assertEquals((await inspectKey(box.spool, "a b")).state, "parked");
  },
);

scenario("an empty list of keys chooses nothing by another option", async (box) => {
  await send(box.spool, record(0));
  await drain(box.spool, { to: () => "rejected" });
  for (const other of [{ reason: "rejected" }, { all: true }]) {
    const call = () => resolve(box.spool, { keys: [], ...other, as: "discarded" });
    await assertRejects(call, Error, "The list of keys is empty");
  }
  assertEquals((await inspect(box.spool)).parked, 1);
  assertEquals((await box.json("resolve", "--all", "--as", "discarded")).resolved, 1);
});

scenario("inspect suggests --ttl 0 only once a claim's owner is dead", async (box) => {
  const agent = box.exec(["sleep", "600"]);
  await send(box.spool, record(0));
  await claim(box.spool, { ownerPid: agent.pid });
  const suggests = async (...flags) =>
    (await box.run("inspect", ...flags)).stdout.includes("--ttl 0");
  assertEquals(await suggests(), false);
  await agent.kill();
  assertEquals([await suggests(), await suggests("--ttl", "0")], [true, false]);
});
