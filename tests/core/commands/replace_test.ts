import { assert, assertEquals, assertRejects } from "@std/assert";
import * as z from "zod/mini";
import {
  drain,
  host,
  inspect,
  inspectKey,
  resolve,
  scope,
  send,
  streamParked,
} from "../../../mod.ts";
import { resolve as resolveOn } from "../../../src/core/commands/resolve/resolve.ts";
import { findRoute } from "../../../src/core/store/open.ts";
import { parkedFileNames, parkedRecords, writeParked } from "../../../src/core/store/parked.ts";
import { collect, expectPass } from "../../support/collect.ts";
import { lines, records, scenario } from "../../support/sandbox.ts";

const parked = (box) => Array.fromAsync(streamParked(box.spool));
const replace = async (box, record, options = {}) =>
  (await resolve(box.spool, { keys: [(await parked(box))[0].key], replace: record, ...options }))
    .replaced;
const refuses = (promise, words) => assertRejects(() => promise, Error, words);
const stateOf = async (box, key) => (await inspectKey(box.spool, key)).state;
const stateText = (box) => box.files().map((path) => Deno.readTextFileSync(path)).join("");

async function deliveries(box, options = {}) {
  const got = [];
  await drain(box.spool, {
    to: (delivery) => void got.push(delivery),
    ignoreBackoff: true,
    ...options,
  });
  return got;
}

scenario("a bad line is replaced on one route, from stdin, with its numbers exact", async (box) => {
  box.write("a.jsonl", lines(0, 1) + '{"n":1,}\n');
  await collect(box.spool);
  await collect(box.spool, { route: "other", from: "start" });
  const [{ key }] = await parked(box);
  const stdin = '\ufeff{\r\n  "n": 9007199254740993\r\n}\r\n';
  const run = await box.json("resolve", "--route", "default", "--key", key, "--replace", "-", {
    stdin,
  });
  assertEquals(run, { resolved: 1, skipped: 0, replaced: { key, isDuplicate: false }, code: 0 });
  assertEquals((await deliveries(box)).map((d) => [d.key, d.body]), [[
    key,
    '{"n": 9007199254740993}',
  ]]);
  assertEquals((await inspectKey(box.spool, key, { route: "default" })).state, "delivered");
  await expectPass(box.spool, [], [], { route: "other" });
  assertEquals((await inspect(box.spool, { route: "other" })).parked, 1);
});

scenario(
  "a replacement that is no record, or names no one record, changes nothing",
  async (box) => {
    box.write("a.jsonl", lines(0, 2) + `["${"x".repeat(70_000)}"]\n`);
    await drain(box.spool, { strict: true, batch: 2, to: () => "unknown" });
    const [{ reason }, { request }] = await parked(box);
    assertEquals(reason, "line_too_large");
    const before = box.snapshot();
    for (const text of ["", "7", "{", "{}{}", "{}\n{}", "{}\0{}", `["${"x".repeat(70_000)}"]`]) {
      await refuses(replace(box, text), "The replacement is not a record");
    }
    await refuses(replace(box, {}, { as: "discarded" }), "Leave one of them out");
    await refuses(replace(box, {}, { keys: ["a", "b"] }), "one --key");
    await refuses(replace(box, {}, { keys: [request] }), "a request's key");
    await refuses(replace(box, {}, { keys: ["other"] }), "No record is parked");
    assertEquals(box.snapshot(), before);
    await replace(box, ["x"], { as: "retry" });
    await expectPass(box.spool, ['["x"]'], [], { strict: true, ignoreBackoff: true });
  },
);

scenario("a key that may have arrived, or is a conflict, never gets other bytes", async (box) => {
  await send(box.spool, { n: 1 }, { id: "a" });
  await drain(box.spool, { to: () => "unknown" });
  await send(box.spool, { n: 2 }, { id: "a" });
  await collect(box.spool, { ignoreBackoff: true });
  await refuses(replace(box, { n: 3 }), "2 records are parked under a");
  await refuses(replace(box, { n: 3 }, { reason: "unknown" }), "may have arrived");
  await refuses(replace(box, { n: 3 }, { reason: "conflict" }), "another record's key");
  const first = await replace(box, { n: 3 }, { reason: "conflict", newKey: true });
  const second = await replace(box, { n: 4 }, { newKey: true });
  assertEquals((await deliveries(box)).map(({ key }) => key), [first.key, second.key]);
  assert(first.key !== "a" && second.key !== "a");
  await send(box.spool, { n: 1 }, { id: "a" });
  await expectPass(box.spool, []);
});

scenario(
  "a replacement keeps its id, scope and files, and the original stays unsent",
  async (box) => {
    await scope(box.spool, "task", { grants: [box.path] });
    const attach = [box.write("../report.txt", "text")];
    const key = await send(box.spool, { n: 1 }, { id: "a", scope: "task", attach });
    await drain(box.spool, { to: () => "rejected" });
    await replace(box, { n: 2 });
    const [sent] = await deliveries(box);
    assertEquals([sent.key, sent.body, sent.files.length], [key, '{"n":2}', 1]);
    assertEquals((await inspect(box.spool, { scope: "task" })).delivered, 1);
    await send(box.spool, { n: 1 }, { id: "a", scope: "task" });
    await expectPass(box.spool, []);
    await send(box.spool, { n: 3 }, { id: "a", scope: "task" });
    await expectPass(box.spool, [], ["conflict"]);
  },
);

scenario("under --id-field, a replacement takes its id only if that is free", async (box) => {
  const options = { idField: "id", schema: z.object({ n: z.number() }) };
  box.write("a.jsonl", '{"id":"a","n":1}\n{"id":"b",}\n{"id":"a",}\n{"id":"c","n":"x"}\n');
  await collect(box.spool, options);
  await refuses(replace(box, { id: "a", n: 2 }), "came before with other bytes");
  assertEquals(await replace(box, { id: "b", n: 2 }), { key: "b", isDuplicate: false });
  assertEquals(await replace(box, { id: "a", n: 1 }), { key: "a", isDuplicate: true });
  await refuses(replace(box, { id: "d", n: 3 }), "has the id d, not c");
  assertEquals((await replace(box, { id: "d", n: 3 }, { newKey: true })).key, "d");
  box.append("a.jsonl", '{"id":"b","n":2}\n');
  await expectPass(box.spool, ['{"id":"b","n":2}', '{"id":"d","n":3}'], [], options);
  assertEquals([await stateOf(box, "b"), await stateOf(box, "c")], ["delivered", "discarded"]);
});

scenario(
  "the route's --drop-key applies to a replacement, and no state keeps the value",
  async (box) => {
    const options = { dropKeys: ["password"] };
    box.write("a.jsonl", lines(0, 1) + '{"n":1,}\n');
    await collect(box.spool, options);
    await replace(box, '{"n":"kept","user":{"Password":"hunter2"}}');
    assert(stateText(box).includes("kept") && !stateText(box).includes("hunter2"));
    await expectPass(box.spool, ['{"n":"kept","user":{}}'], [], options);
  },
);

for (
  const [name, bad, options] of [
    ["a bad line", '{"n":"x",}', {}],
    ["a line parked without its bytes", '{"n":"x",}', { dropKeys: ["password"] }],
    ["a rejected record", '{"n":"bad"}', {}],
  ]
) {
  scenario(`${name} that is replaced, and mended in its file too, goes once`, async (box) => {
    for (const [before, after] of [[20, 20], [20, 0], [1, 1], [0, 3]]) {
      const name = `${before}-${after}-log.jsonl`;
      const own = (text) => text.replaceAll('"n"', `"${name}"`);
      const write = (line) =>
        box.write(name, own(`${lines(0, before)}${line}\n${lines(50, 50 + after)}`));
      write(bad);
      const to = ({ body }) => body === own(bad) ? "rejected" : "delivered";
      await drain(box.spool, { ...options, to });
      await replace(box, own('{"n":"x"}'));
      await expectPass(box.spool, [own('{"n":"x"}')], [], options);
      write('{"n":"x"}');
      box.append(name, own(lines(99, 100)));
      const { got, parked } = await collect(box.spool, options);
      assertEquals([got, parked], [records(99, 100).map(own), 0], `${before}, ${after}`);
    }
  });
}

scenario("a line that was mended in its file first is not replaced as well", async (box) => {
  const write = (line) => box.write("a.jsonl", `${lines(0, 10)}${line}\n${lines(10, 20)}`);
  write('{"n":"x",}');
  await collect(box.spool);
  write('{"n":"x"}');
  assertEquals((await collect(box.spool)).got, ['{"n":"x"}']);
  await refuses(replace(box, '{"n":"x"}'), "has taken in that very line");
  await replace(box, '{"n":"x"}', { newKey: true });
  await expectPass(box.spool, ['{"n":"x"}']);
});

scenario("a replacement that dies at any step leaves the original or itself", async (box) => {
  const outcomes = new Set();
  for (let steps = 0, isDone = false; !isDone; steps++) {
    const spool = `${box.path}/${steps}`;
    box.write(`${spool}/a.jsonl`, lines(0, 20) + "{,}\n");
    await collect(spool);
    const [{ key }] = await Array.fromAsync(streamParked(spool));
    let left = steps;
    const dying = (name) => (...args) => {
      if ((left -= Number(args[1] !== "read")) < 0) throw new Error("killed");
      return host.files[name](...args);
    };
    const files = {
      ...host.files,
      open: dying("open"),
      rename: dying("rename"),
      remove: dying("remove"),
    };
    isDone = await resolveOn({ ...host, files }, spool, { keys: [key], replace: "[1]" })
      .then(() => true, (error) => assertEquals(error.message, "killed"));
    const { got } = await collect(spool);
    const { parked, problems } = await inspect(spool);
    assertEquals([got, problems], [parked === 1 ? [] : ["[1]"], []]);
    outcomes.add(parked);
  }
  assertEquals([...outcomes], [1, 0]);
});

scenario("--keep-key and --add apply to a replacement, and --where does not", async (box) => {
  const options = { keepKeys: ["n"], add: ["from={file}", "id={key}"], where: ["n<5"] };
  box.write("a.jsonl", '{"n":1}\n{"n":2,}\n');
  await drain(box.spool, { ...options, to: () => "rejected" });
  const bad = await replace(box, { n: 8, secret: 1 });
  const rejected = await replace(box, { n: 9, secret: 1 }, { newKey: true });
  assertEquals((await deliveries(box, options)).map(({ body }) => JSON.parse(body)), [
    { n: 8, from: "a.jsonl", id: bad.key },
    { n: 9, from: "a.jsonl", id: rejected.key },
  ]);
});

scenario(
  "a retry keeps the fields of --add, and its id is still known by the bytes before",
  async (box) => {
    const options = { idField: "id", keepKeys: ["id"], add: ["from={file}"] };
    box.write("a.jsonl", '{"id":"a"}\n');
    await drain(box.spool, { ...options, to: () => "rejected" });
    await resolve(box.spool, { all: true, as: "retry" });
    const sent = (await deliveries(box, options)).map(({ body }) => JSON.parse(body));
    assertEquals(sent, [{ id: "a", from: "a.jsonl" }]);
    box.append("a.jsonl", '{"id":"a"}\n');
    await expectPass(box.spool, [], [], options);
  },
);

scenario("neighbours that were mended in their file are none of them replaced", async (box) => {
  const write = (comma) =>
    box.write("a.jsonl", `${lines(0, 2)}[2${comma}]\n[3${comma}]\n[4${comma}]\n${lines(5, 7)}`);
  write(",");
  await collect(box.spool);
  write("");
  assertEquals((await collect(box.spool)).got, ["[2]", "[3]", "[4]"]);
  for (const [i, { key }] of (await parked(box)).entries()) {
    await refuses(replace(box, [i + 2], { keys: [key] }), "--as discarded");
  }
});

scenario("a line that is parked without its own bytes goes once, in any order", async (box) => {
  const schema = z.object({ n: z.number() });
  for (
    const [bad, options, steps] of [
      ['{"n":9,}', { dropKeys: ["pw"] }, "mend pass replace"],
      ['{"n":9,}', { keepKeys: ["n"] }, "mend replace"],
      ['{"n":9,}', { dropKeys: ["pw"] }, "rotate pass replace mend"],
      ['{"n":"9","pw":1}', { dropKeys: ["pw"], schema }, "replace mend"],
    ]
  ) {
    box.spool = `${box.path}/${steps}`;
    let path = `${box.spool}/a.jsonl`;
    const write = (line) => box.write(path, `${lines(0, 3)}${line}\n${lines(3, 6)}`);
    const got = [];
    const actions = {
      mend: () => write('{"n":9}'),
      pass: async () => got.push(...(await collect(box.spool, options)).got),
      replace: () => replace(box, { n: 9 }).catch((error) => assertEquals(error.code, "usage")),
      rotate: () => Deno.renameSync(path, path += ".1"),
    };
    write(bad);
    for (const step of `pass ${steps} pass`.split(" ")) await actions[step]();
    assertEquals(got.filter((body) => body === '{"n":9}').length, 1, steps);
  }
});

/** Takes from the parked records what format 1 did not store. */
function asFormat1(box, change = () => ({})) {
  const route = findRoute(host, box.spool, {});
  for (const name of parkedFileNames(route)) {
    const records = [...parkedRecords(route, name)];
    const unknown = { doubts: undefined, lineHash: undefined };
    writeParked(route, name, records.map((each) => ({ ...each, ...unknown, ...change(each) })));
  }
}

scenario("what format 1 parked needs --new-key if it may have gone", async (box) => {
  const options = { dropKeys: ["pw"], to: () => "rejected" };
  box.write("a.jsonl", '{"n":1}\n{"n":2,}\n');
  await drain(box.spool, options);
  asFormat1(box);
  await refuses(replace(box, { n: 2 }), "may have been mended and sent");
  await replace(box, { n: 2 }, { newKey: true });
  await refuses(replace(box, { n: 3 }), "may have arrived");
  await resolve(box.spool, { all: true, as: "retry" });
  await drain(box.spool, {
    ...options,
    to: ({ body }) => body === '{"n":1}' ? "rejected" : "delivered",
  });
  await refuses(replace(box, { n: 3 }), "may have arrived");
});

scenario(
  "a schema record of format 1 is replaced under its id, unless send wrote it",
  async (box) => {
    const options = { idField: "id", schema: z.object({ n: z.number() }) };
    box.write("a.jsonl", '{"id":"a"}\n');
    await collect(box.spool, options);
    await send(box.spool, {});
    await collect(box.spool, options);
    asFormat1(box, ({ key }) => ({ key: `made-${key}`, isId: undefined, isIdOpen: undefined }));
    assertEquals((await replace(box, { id: "a", n: 1 })).key, "a");
    await refuses(replace(box, { n: 1 }), "`send` it again");
  },
);

scenario("a retried schema record has the doubt that its id was discarded in", async (box) => {
  const options = { idField: "id", schema: z.object({ n: z.number() }), ignoreBackoff: true };
  box.write("a.jsonl", '{"id":"a","n":1}\n');
  await drain(box.spool, { ...options, to: () => "unknown" });
  await resolve(box.spool, { all: true, as: "discarded" });
  box.append("a.jsonl", '{"id":"a"}\n');
  await collect(box.spool, options);
  await resolve(box.spool, { all: true, as: "retry" });
  await drain(box.spool, { ...options, to: () => "rejected" });
  await refuses(replace(box, { id: "a", n: 2 }), "may have arrived");
});

scenario("a replacement's {file} is its record's, or it is refused", async (box) => {
  const options = { idField: "id", add: ["at={hostname}-{file}-{key}-{time}"] };
  box.write("a-a.jsonl", '{"id":"a"}\n{"id":"b","at":"own"}\n');
  await drain(box.spool, { ...options, to: () => "rejected" });
  await replace(box, { id: "a", n: 1 });
  await refuses(replace(box, { id: "b" }), "not known which file");
  await replace(box, { id: "b", at: "mine" });
  const [a, b] = (await deliveries(box, options)).map(({ body }) => JSON.parse(body).at);
  assert(a.startsWith(`${Deno.hostname()}-a-a.jsonl-a-20`), a);
  assertEquals(b, "mine");
});

scenario("a replacement that has arrived under its own id is said to have", async (box) => {
  box.write("a.jsonl", '{"id":"a"}\n{"id":"b"}\n');
  await drain(box.spool, {
    idField: "id",
    to: ({ key }) => key === "a" ? "rejected" : "delivered",
  });
  await refuses(replace(box, { id: "b" }), "has arrived as b");
  await refuses(replace(box, { id: "b", n: 1 }), "--new-key");
});

scenario("invalid lines are retried as text once their route reads text", async (box) => {
  const retry = () => resolve(box.spool, { reason: "invalid", as: "retry" });
  box.write("a.jsonl", lines(0, 9));
  await collect(box.spool);
  box.append("a.jsonl", 'GET "/a"\nGET "pw": hunter2\nPUT /b\n');
  Deno.writeFileSync(`${box.spool}/a.jsonl`, Uint8Array.of(71, 255, 10), { append: true });
  await collect(box.spool);
  const keys = (await parked(box)).map(({ key }) => key);
  await refuses(retry(), "is a bad line");
  const stages = { dropKeys: ["pw"], where: ["message~^G"], add: ["at={file}#{key}"] };
  const options = { input: "text", retarget: true, ...stages };
  await collect(box.spool, options);
  assertEquals(await retry(), { resolved: 2, skipped: 2 });
  assertEquals((await deliveries(box, options)).map(({ body }) => JSON.parse(body)), [
    { message: 'GET "/a"', at: `a.jsonl#${keys[0]}` },
    { message: "G\ufffd", message_base64: "R/8=", at: `a.jsonl#${keys[3]}` },
  ]);
  assertEquals((await parked(box)).map(({ key }) => key), keys.slice(1, 3));
});

scenario("a bad line whose log has gone may have been mended, and needs --new-key", async (box) => {
  box.write("a.jsonl", lines(0, 3) + "[3,]\n");
  await collect(box.spool);
  box.write("a.jsonl", lines(0, 3) + "[3]\n");
  assertEquals((await collect(box.spool)).got, ["[3]"]);
  Deno.removeSync(`${box.spool}/a.jsonl`);
  await collect(box.spool);
  await refuses(replace(box, [3]), "--as discarded");
  await replace(box, [3], { newKey: true });
});
