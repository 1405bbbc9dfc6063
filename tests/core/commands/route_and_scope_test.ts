/** Listing and removing routes and scopes. */
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { drain, listRoutes, removeRoute, removeScope, resolve, scope, send } from "../../../mod.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { exists, lines, range, record, records, scenario } from "../../support/sandbox.ts";

const namesOf = (list) => list.map(({ name }) => name);
const refusal = async (call) => (await assertRejects(call)).code;

scenario(
  "route lists each route, and removes one with parked records only by force",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    await expectPass(box.spool, records(0, 2));
    const to = ({ body }) => body === record(0) ? "rejected" : "delivered";
    await drain(box.spool, { route: "trial", from: "start", to });
    box.append("a.jsonl", lines(2, 3));

    const { routes } = await box.json("route");
    assertEquals(
      routes.map((
        { name, delivered, parked, backlogBytes },
      ) => [name, delivered, parked, backlogBytes]),
      [["default", 2, 0, 8], ["trial", 1, 1, 8]],
    );
    assertMatch((await box.run("route")).stdout, /^trial +1 delivered, 0 pending, 1 parked/m);
    assertEquals((await box.json("route", "trial")).code, 2);
    assertEquals((await box.json("route", "trail", "--remove")).error.code, "no_route");
    assertEquals((await box.json("route", "trial", "--remove")).error.code, "not_empty");
    assertEquals((await box.json("route", "trial", "--remove", "--force")).removed, "trial");
    assertEquals(namesOf(await listRoutes(box.spool)), ["default"]);
    await expectPass(box.spool, records(2, 3));
  },
);

scenario("a route's waiting records keep it only if their file is gone", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  for (const route of ["one", "two"]) {
    await drain(box.spool, { route, from: "start", to: () => "unavailable" });
  }
  await removeRoute(box.spool, "one");
  Deno.removeSync(box.at("a.jsonl"));
  assertEquals(await refusal(() => removeRoute(box.spool, "two")), "not_empty");
  assertEquals(namesOf(await listRoutes(box.spool)), ["two"]);
});

scenario("a file that was truncated and has grown again holds no waiting records", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  await drain(box.spool, { to: () => "unavailable" });
  box.write("a.jsonl", lines(2, 9));
  assertEquals(await refusal(() => removeRoute(box.spool, "default")), "not_empty");
});

scenario("a scope stays while a retry holds one of its records", async (box) => {
  const { files, records: directory } = await scope(box.spool, "task");
  box.write(`${files}/a.txt`, "attached");
  box.write(`${directory}/a.jsonl`, '{"file":"a.txt"}\n');
  await drain(box.spool, { to: () => "rejected", attachField: "file" });
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals(await refusal(() => removeScope(box.spool, "task")), "not_empty");
  await expectPass(box.spool, ['{"file":"a.txt"}']);
  await removeScope(box.spool, "task");
});

for (const name of ["a.log", "a.jsonl.1.gz"]) {
  scenario(`a scope goes once its ${name} has been read, and no sooner`, async (box) => {
    const options = { include: [".scopes/*/records/*.log"], from: "start" };
    const { records: directory } = await scope(box.spool, "task");
    await collect(box.spool, options);
    const path = box.write(`${directory}/${name.replace(".gz", "")}`, lines(0, 2));
    if (name.endsWith(".gz")) await box.must(["gzip", path]);
    assertEquals(await refusal(() => removeScope(box.spool, "task")), "not_empty");
    await expectPass(box.spool, records(0, 2), [], options);
    await removeScope(box.spool, "task");
  });
}

scenario("scope lists each scope, and removes one only when it is finished", async (box) => {
  const task = await scope(box.spool, "task");
  await scope(box.spool, "task/child");
  box.write(`${task.files}/note.txt`, "left behind");
  await send(box.spool, record(0), { scope: "task" });
  assertEquals(namesOf((await box.json("scope")).scopes), ["task", "task/child"]);

  const remove = () => removeScope(box.spool, "task");
  await assertRejects(remove, Error, "has a child");
  await removeScope(box.spool, "task/child");
  await assertRejects(remove, Error, "no route has read");
  await drain(box.spool, { to: () => "unavailable" });
  await assertRejects(remove, Error, "route default has not finished");
  await drain(box.spool, { to: () => "rejected", ignoreBackoff: true });
  await assertRejects(remove, Error, "has parked records");
  await resolve(box.spool, { reason: "rejected", as: "discarded" });

  assertEquals((await box.json("scope", "task", "--remove")).removed, "task");
  assertEquals([(await box.json("scope")).scopes, exists(task.files)], [[], false]);
  await expectPass(box.spool, [], [], { ignoreBackoff: true });
});

scenario("finished scopes' files go, and the same record sent again is new", async (box) => {
  const sendToEach = async () => {
    for (const n of range(0, 20)) await send(box.spool, record(n), { scope: `task-${n}` });
  };
  const files = () => box.files(box.at(".scopes")).length;
  for (const n of range(0, 20)) await scope(box.spool, `task-${n}`);
  await sendToEach();
  await drain(box.spool, { to: () => "unavailable" });
  assertEquals(files(), 20);

  for (const _ of range(0, 2)) {
    const { got, problems } = await collect(box.spool, { ignoreBackoff: true });
    assertEquals([got.sort(), problems], [records(0, 20).sort(), []]);
    assert(files() <= 8, `${files()} files are left`);
    await sendToEach();
  }
});
