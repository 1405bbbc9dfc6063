/** `inspect --check` warns of what only a past drain saw, until that is mended or acknowledged. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, inspect, recover } from "../../../mod.ts";
import { collect } from "../../support/collect.ts";
import { exists, lines, reasons, scenario, SPOOLBOX } from "../../support/sandbox.ts";

const warnings = async (box, options) =>
  reasons(await inspect(box.spool, { check: true, ...options }));

scenario("a drain that exits 2 is a warning, until one runs or it is acknowledged", async (box) => {
  const to = ["--to", `file:${box.path}/out`];
  box.write("a.jsonl", lines(0, 1));
  await box.run("drain", ...to);
  for (
    const wrong of [
      ["--to", `file:${box.path}/other`],
      [...to, "--bacth", 5],
      [...to, "--route", "defualt"],
      [...to, "--state", `${box.path}/no/such`],
      ["--config", box.write("../broken.json", "{")],
    ]
  ) {
    assertEquals([(await box.run("drain", ...wrong)).code, await warnings(box)], [2, ["refused"]]);
    assertEquals([(await box.run("drain", ...to)).code, await warnings(box)], [0, []]);
  }

  await box.run("drain", "--to", "https://127.0.0.1:1/", "--header", "hunter2");
  const { code, stdout } = await box.run("inspect", "--check");
  assertEquals([code, stdout.split(":")[0]], [1, "WARNING"]);
  assert(box.files().every((path) => !box.read(path).includes("hunter2")));
  await box.run("drain", ...to, "--dry-run");
  assertEquals(await warnings(box), ["refused"]);
  assertEquals([(await box.run("recover", "--acknowledge")).code, await warnings(box)], [0, []]);
});

scenario("a refused config warns on each of its routes, and one route on itself", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const tick = async (b, more) => {
    const routes = { a: { to: "file:a.out" }, b: { to: b } };
    box.write("../config.json", JSON.stringify({ spool: "${WHERE}/spool", routes, ...more }));
    const argv = [...SPOOLBOX, "drain", "--config", "config.json"];
    const { code } = await box.exec(argv, { env: { WHERE: box.path } }).done;
    return [code, await warnings(box, { route: "a" }), await warnings(box, { route: "b" })];
  };
  assertEquals(await tick("file:b.out"), [0, [], []]);
  assertEquals(await tick("file:b.out", { bacth: 5 }), [2, ["refused"], ["refused"]]);
  assertEquals(await tick("file:other.out"), [2, [], ["refused"]]);
  assertEquals(await tick("file:b.out"), [0, [], []]);
});

scenario("the library's drain leaves the note too, and a dry run never does", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await collect(box.spool);
  const before = box.snapshot();
  await assertRejects(() => collect(box.spool, { batch: 0, dryRun: true }));
  assertEquals((await box.run("drain", "--to", "-", "--dryrun")).code, 2);
  assertEquals(box.snapshot(), before);
  await assertRejects(() => collect(box.spool, { batch: 0 }));
  assertEquals(await warnings(box), ["refused"]);
});

scenario("with no state to hold a note, records that wait long are the warning", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await assertRejects(() => drain(box.spool, { to: "nonsense" }));
  assertEquals([exists(box.state), await warnings(box)], [false, []]);
  box.age("a.jsonl", 3600);
  assertEquals(await warnings(box), ["lag"]);
  await collect(box.spool);
  assertEquals(await warnings(box), []);
});

scenario("each gap is a warning until it is acknowledged", async (box) => {
  for (const name of ["a.jsonl", "b.jsonl"]) {
    box.write(name, lines(0, 3).replaceAll("n", name));
    await collect(box.spool, { maxRecords: 1 });
    Deno.removeSync(box.at(name));
    assertEquals(reasons(await collect(box.spool)), ["gap"]);
    assertEquals([reasons(await collect(box.spool)), await warnings(box)], [[], ["past_gaps"]]);
    await recover(box.spool);
    assertEquals(await warnings(box), ["past_gaps"]);
    await recover(box.spool, { acknowledge: true });
    assertEquals(await warnings(box), []);
  }
  assertEquals((await inspect(box.spool)).gaps.count, 2);
  assertStringIncludes(box.read(`${box.route}/audit/000001.log`), '"action":"acknowledge"');
});

scenario("a damaged note is named, stops no drain, and can be set aside", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await collect(box.spool);
  for (const name of ["refused.json", "acknowledged.json"]) {
    box.write(`${box.route}/${name}`, "x");
    assertEquals(await warnings(box), ["damaged"]);
    await recover(box.spool, { acceptDamage: true });
    assertEquals(await warnings(box), []);
    box.write(`${box.route}/${name}`, "x");
    assertEquals((await collect(box.spool)).exitStatus, 0);
  }
});
