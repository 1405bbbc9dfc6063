/** Each refusal comes early, and names a remedy that whoever reads it can use. */
import { assertEquals, assertMatch } from "@std/assert";
import { drain, scope, send } from "../../mod.ts";
import { scenario } from "../support/sandbox.ts";
import { connect } from "./client.ts";

scenario("whatever send takes, claim can return", async (box) => {
  const { files } = await scope(box.spool, "a");
  for (const name of ["x", "y"]) box.write(`${files}/notes/${name.repeat(200)}`, "");
  const options = ["--max-bytes", "4KiB", "--partition-field", "p", "--add", "k={key}"];
  const agent = await connect(box, "--scope", "a", ...options);
  for (const more of [{}, { attach: ["notes"], id: "i".repeat(200) }]) {
    // The largest that it takes. Each quote is escaped twice.
    const sized = (n) => ({ record: { p: "p".repeat(100), text: '"'.repeat(n) }, ...more });
    assertMatch(
      await agent.refused("too_large", "send", sized(1000)),
      /attach.*Nothing was queued/,
    );
    let n = 1000;
    while ((await agent.raw("send", sized(n))).isError) n -= 25;
    const { token, records } = await agent.call("claim");
    assertEquals(JSON.parse(records[0].body).text.length, n);
    const said = await agent.refused("usage", "complete", { token, as: "retry", result: {} });
    assertEquals(said, "result goes with as delivered.");
    await agent.call("complete", { token, as: "delivered" });
  }

  // The control: another sender's record is too large.
  await send(box.spool, { p: "p", text: '"'.repeat(1000) }, { scope: "a" });
  const said = (given) => agent.refused("budget_too_small", "claim", given);
  assertMatch(await said({ maxBytes: 1000 }), /maxBytes\. Raise it/);
  assertMatch(await said({}), /maxBytes\. That is at its most, so ask whoever starts/);
});

scenario(
  "options that the route refuses are refused at start-up, and routes are named",
  async (box) => {
    box.write("a.jsonl", "{}\n");
    await drain(box.spool, { route: "cron", dropKeys: ["pw"], to: () => {} });
    const started = (...args) => box.run("mcp", "--route", "cron", "--drop-key", "o", ...args);
    const { code, stderr } = await started();
    assertMatch(stderr, /dropping pw.*Start the server with --drop-key pw/);
    assertEquals([code, stderr.includes("retarget")], [2, false]);
    // The control.
    assertEquals((await started("--drop-key", "pw")).code, 0);

    const agent = await connect(box);
    assertMatch(await agent.refused("no_route", "claim"), /must pass --route cron,/);
  },
);
