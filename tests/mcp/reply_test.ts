import { assert, assertEquals, assertMatch } from "@std/assert";
import { claim, inspectKey, scope, send } from "../../mod.ts";
import { scenario } from "../support/sandbox.ts";
import { connect } from "./client.ts";

scenario(
  "the SDK's client drives a whole reply with a file, and is refused another scope's",
  async (box) => {
    const [ours, theirs] = [await scope(box.spool, "ours"), await scope(box.spool, "hush")];
    box.write(`${ours.files}/report.txt`, "All well.");
    const other = box.write(`${theirs.files}/plan.txt`, "Not yours.");
    for (const id of ["held", "waiting"]) {
      await send(box.spool, {}, {
        scope: "hush",
        id,
        attach: ["plan.txt"],
      });
    }
    const held = await claim(box.spool, { ownerPid: Deno.pid });
    await send(box.spool, {}, { id: "unscoped" });

    const agent = await connect(box, "--scope", "ours");
    const reply = { record: { text: "See the report" }, id: "reply", attach: ["report.txt"] };
    assertEquals(await agent.call("send", reply), { key: "ours:reply" });
    const { token, records } = await agent.call("claim", { maxRecords: 5 });
    assertEquals(records.map(({ key, body }) => [key, body]), [[
      "ours:reply",
      '{"text":"See the report"}',
    ]]);
    const [file] = records[0].files;
    assertEquals((await agent.call("read", { file })).text, "All well.");
    assertEquals(await agent.call("complete", { token, as: "delivered", result: { ts: 17 } }), {
      completed: 1,
    });
    assertMatch(
      (await agent.raw("inspect", { key: "ours:reply" })).text,
      /"delivered".*"result".*17/,
    );
    await agent.refused("unauthorized", "read", { file });
    assertEquals((await agent.call("claim")).token, null);

    for (const file of [other, held.records[0].files[0], "../../hush/files/plan.txt"]) {
      await agent.refused("unauthorized", "read", { file });
      await agent.refused("unauthorized", "send", { record: {}, attach: [file] });
    }
    const { text, isError } = await agent.raw("complete", { token: held.token, as: "delivered" });
    assert(isError && !text.includes("hush"), text);
    assertEquals((await inspectKey(box.spool, "hush:held")).state, "in_flight");

    // The controls: that scope's own server may do all of it.
    const owner = await connect(box, "--scope", "hush");
    assertEquals((await owner.call("read", { file: other })).text, "Not yours.");
    assertEquals(await owner.call("complete", { token: held.token, as: "delivered" }), {
      completed: 1,
    });
    assertEquals((await owner.call("claim")).records[0].key, "hush:waiting");
  },
);

scenario("a lease fits its budget, and complete keeps what the agent said", async (box) => {
  const agent = await connect(box, "--partition-field", "chat");
  const pad = "x".repeat(10_000);
  for (const id of ["a", "b", "c"]) await agent.call("send", { record: { chat: id, pad }, id });
  const { text } = await agent.raw("claim", { maxRecords: 3 });
  const { token, records } = JSON.parse(text);
  assertEquals([text.length <= 16384, records.length], [true, 1]);
  await agent.call("complete", { token, as: "rejected", detail: "No such chat" });
  assertMatch((await agent.call("inspect", { key: "a" })).record.detail, /No such chat/);

  const second = await agent.call("claim");
  await agent.call("complete", { token: second.token, as: "retry", retryAfterSeconds: 3600 });
  const third = await agent.call("claim", { maxRecords: 3, maxBytes: 50_000 });
  assertEquals([second, third].map(({ records }) => records.map(({ key }) => key)), [["b"], ["c"]]);

  await agent.call("send", { record: { chat: "d", pad: pad.repeat(3) }, id: "d" });
  assertMatch(await agent.refused("budget_too_small", "claim"), /fit in maxBytes\. Raise it/);
  assertEquals((await agent.call("claim", { maxBytes: 50_000 })).records[0].key, "d");
});
