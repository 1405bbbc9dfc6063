/** What a run must not undo, and what the library's mistakes are called. */
import { assert, assertEquals, assertMatch, assertRejects, assertThrows } from "@std/assert";
import { claim, drain, host, inspect, open, removeRoute, scope, sendAll } from "../../mod.ts";
import { drainWith } from "../../src/library/drain.ts";
import { OwnRoute } from "../../src/library/follow/own_route.ts";
import { exists, lines, reasons, records, scenario } from "../support/sandbox.ts";
import { serve } from "../support/server.ts";

/** Runs a pass, then each step with a pass after it. Gives the reports, and what it threw. */
async function stepping(box, options, steps, given = {}) {
  const run = { got: [], reports: [] };
  const outbox = open(box.spool, { to: ({ body }) => void run.got.push(body), ...options });
  const onPass = async (report) => {
    await (steps[run.reports.push(report) - 1] ?? (() => outbox.close()))();
    // It wakes the run.
    box.append("a.jsonl", "\n");
  };
  await outbox.run({ ...given, onPass }).catch((error) => run.error = error);
  return run;
}

const removals = {
  "route is removed": (box) => removeRoute(box.spool, "default"),
  "state is deleted": (box) => Deno.removeSync(box.state, { recursive: true }),
  async "route is made anew"(box) {
    await removeRoute(box.spool, "default");
    await drain(box.spool, { to: () => "unavailable" });
  },
};

for (const [what, remove] of Object.entries(removals)) {
  scenario(`a run whose ${what} stops, and sends nothing again`, async (box) => {
    box.write("a.jsonl", lines(0, 2));
    let left;
    const step = async () => (await remove(box), left = box.snapshot().filter(isOfState));
    const isOfState = (line) => line.startsWith(box.state);
    const { got, reports, error } = await stepping(box, { from: "start" }, [step]);
    assertEquals([got, reasons(reports[1])], [records(0, 2), ["removed"]]);
    assertEquals([error.code, error.exitStatus], ["removed", 1]);
    assertEquals(box.snapshot().filter(isOfState), left);
    // The control: a new run does send it all.
    assertEquals((await stepping(box, { ignoreBackoff: true }, [])).got, records(0, 2));
  });

  scenario(`a pass whose ${what} just as it begins sends nothing`, async (box) => {
    box.write("a.jsonl", lines(0, 2));
    const options = { to: () => {}, ignoreBackoff: true };
    await drain(box.spool, options);
    const seams = new OwnRoute(host, box.spool, {}).seamsForPass();
    await remove(box);
    const existed = exists(box.route);
    const report = await drainWith(seams, box.spool, options);
    assertEquals([report.delivered, reasons(report), exists(box.route)], [0, ["removed"], existed]);
    // The control.
    assertEquals((await drainWith(host, box.spool, options)).delivered, 2);
  });
}

scenario("a run's retarget does not undo a later tick's", async (box) => {
  const [old, ours, later] = [serve(box), serve(box), serve(box)];
  box.write("a.jsonl", lines(0, 1));
  await drain(box.spool, { to: old.url });
  box.append("a.jsonl", lines(1, 2));
  const tick = (options) => async () => {
    await drain(box.spool, { ...options, retarget: true });
    box.append("a.jsonl", '{"pw":"hush"}\n');
  };
  const { reports } = await stepping(box, { to: ours.url, retarget: true }, [
    tick({ to: ours.url, dropKeys: ["pw"] }),
    tick({ to: later.url }),
  ]);
  // The first pass, which did retarget, is the control.
  assertEquals([ours.records, reports.map(reasons)], [records(1, 2), [[], ["refused"], [
    "refused",
  ]]]);
  const { message } = (await inspect(box.spool, { check: true })).problems[0];
  assertMatch(message, /^A drain was refused \(other_destination\) .* no pass has run since/);
});

scenario("run cannot loosen what open holds back", async (box) => {
  box.write("a.jsonl", '{"n":0,"pw":"hush","o":1}\n{"n":1}\n{"n":2}\n');
  const base = { dropKeys: ["pw"], where: ["n!=1"], add: ["a=x"] };
  const more = { dropKeys: ["o"], where: ["n!=2"], add: ["b=y"] };
  const { got } = await stepping(box, base, [], more);
  assertEquals(got.map((body) => JSON.parse(body)), [{ n: 0, a: "x", b: "y" }]);
  const { error } = await stepping(box, { keepKeys: ["n"] }, [], { keepKeys: ["n", "pw"] });
  assertMatch(error.message, /pw would send what open holds back/);
  // The control.
  const alone = await stepping(box, { route: "other", from: "start" }, [], more);
  assert(alone.got[0].includes("hush"));
});

scenario("a scope's claim is told nothing of another scope's files", async (box) => {
  await scope(box.spool, "a");
  await scope(box.spool, "b");
  box.write(".scopes/b/records/private.jsonl", "{}\n");
  await box.sh("chmod o+w .scopes/b/records/private.jsonl");
  const told = async (scope) =>
    JSON.stringify(await claim(box.spool, { ownerPid: Deno.pid, scope })).includes("private");
  assertEquals([await told("a"), await told("b"), await told(undefined)], [false, true, true]);
});

scenario("a mistake is named in the words of the function that was called", async (box) => {
  assertThrows(() => open(box.spool, { too: "-" }), Error, "open has no option too.");
  await assertRejects(() => open(box.spool).run({ too: "-" }), Error, "run has no option too.");
  await assertRejects(() => sendAll(box.spool, [], { key: 1 }), Error, "sendAll has no option");
  await assertRejects(() => sendAll(box.spool, [{}, {}], { id: "x" }), Error, "a function");
  await assertRejects(() => sendAll(box.spool, [{}, "{1}"]), Error, "Record 2: ");
  assertEquals(await sendAll(box.spool, [{}], { id: "x" }), ["x"]);
});
