import { assert, assertEquals, assertMatch } from "@std/assert";
import { claim, complete, drain, inspect, scope, send } from "../../mod.ts";
import { scenario } from "../support/sandbox.ts";
import { connect } from "./client.ts";

scenario("a scope is not shown the token of a lease that it shares", async (box) => {
  for (const name of ["a", "b"]) {
    await scope(box.spool, name);
    await send(box.spool, {}, { scope: name, id: "1" });
  }
  const { token } = await claim(box.spool, { ownerPid: Deno.pid, maxRecords: 2 });
  const shownTo = async (scope) =>
    (await inspect(box.spool, { scope })).claims.map(({ keys, token }) => [keys, token]);
  assertEquals(await shownTo("a"), [[["a:1"], null]]);
  assertEquals(await shownTo(undefined), [[["a:1", "b:1"], token]]);
});

scenario("inspect and errors tell a scope nothing of another", async (box) => {
  const [, theirs] = [await scope(box.spool, "ours"), await scope(box.spool, "hush")];
  await scope(box.spool, "gone-hush");
  for (const name of ["ours", "hush"]) await send(box.spool, { name }, { scope: name, id: "bad" });
  await drain(box.spool, { to: () => "rejected" });
  await scope(box.spool, "hush2");
  for (const name of ["ours", "hush2"]) {
    await send(box.spool, {}, { scope: name });
    const { token } = await claim(box.spool, { ownerPid: Deno.pid });
    await complete(box.spool, token, { as: "retry", retryAfterSeconds: 3600 });
  }
  await send(box.spool, {}, { scope: "hush", id: "held" });
  const { token } = await claim(box.spool, { ownerPid: Deno.pid });
  box.write(`${theirs.records}/open.jsonl`, "{}\n", { mode: 0o666 });
  Deno.chmodSync(`${theirs.records}/open.jsonl`, 0o666);
  box.write(`${box.state}/scopes/gone-hush.json`, "damaged");

  const agent = await connect(box, "--scope", "ours");
  const [report, parked] = [
    await agent.call("inspect"),
    await agent.call("inspect", { parked: true }),
  ];
  const seen = JSON.stringify([report, parked]);
  assert(!seen.includes("hush") && !seen.includes(token), seen);
  assertEquals([report.parked, report.inFlight, parked.records[0].key], [1, 0, "ours:bad"]);
  assertEquals([report.partitions.map(({ name }) => name), report.partitionsBehind], [["ours"], 1]);
  assertEquals(report.problems.map(({ reason }) => reason), ["damaged"]);
  assertEquals((await agent.call("inspect", { key: "hush:bad" })).state, "not_found");
  assertEquals((await agent.call("inspect", { key: "ours:bad" })).state, "parked");
  const plain = JSON.stringify(await box.json("inspect", "--scope", "ours"));
  assert(!plain.includes("hush") && !plain.includes(token), plain);
  // The controls: its own scope is shown the token, and the operator all.
  assertEquals((await inspect(box.spool, { scope: "hush" })).claims[0].token, token);
  const shown = JSON.stringify(await inspect(box.spool));
  assert(shown.includes("gone-hush") && shown.includes(token), shown);

  // A file that is there and one that is not get the same answer.
  box.write(`${theirs.files}/a.txt`, "a");
  const why = async (name) =>
    (await agent.refused("unauthorized", "read", { file: `${theirs.files}/${name}` })).replace(
      name,
      "",
    );
  assertEquals(await why("a.txt"), await why("b.txt"));

  await scope(box.spool, "ours2");
  box.rename(`${box.state}/scopes/ours.json`, `${box.path}/ours.json`);
  assert(!(await agent.refused("no_scope", "inspect")).includes("ours2"));
  assertMatch((await box.json("inspect", "--scope", "ours")).error.message, /ours2/);
});
