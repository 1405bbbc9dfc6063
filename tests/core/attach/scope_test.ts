import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import {
  claim,
  drain,
  inspect,
  inspectKey,
  inspectParked,
  read,
  readRows,
  resolve,
  scope,
  send,
} from "../../../mod.ts";
import { ScopedReader } from "../../../src/core/attach/scope_reader.ts";
import { decode } from "../../../src/core/base/text.ts";
import { reasons, scenario } from "../../support/sandbox.ts";
import { serve } from "../../support/server.ts";

/** One pass, whose destination really reads every attached file. */
async function deliver(box) {
  const sent = [];
  const to = ({ scope, files }) =>
    void sent.push([scope, ...files.map((f) => Array.from(f.chunks(), decode).join(""))]);
  await drain(box.spool, { to, attachField: "file" });
  const parked = (await inspectParked(box.spool, { maxBytes: 1e6 })).records;
  return { sent, parked };
}

const naming = (box, { records }, file, more = {}) =>
  box.append(`${records}/out.jsonl`, JSON.stringify({ file, ...more }) + "\n");

scenario("no command attaches or reads a record file on a record's behalf", async (box) => {
  const options = { attachField: "file", dropKeys: ["token"] };
  const both = '{"token":"hush","file":"a.jsonl"}\n{"file":"report.txt"}\n';
  box.write("report.txt", "All well.");
  box.write("a.jsonl", both);
  const sent = [];
  await drain(box.spool, { ...options, to: ({ files }) => void sent.push(files[0].path) });
  box.append("a.jsonl", both);
  const { records } = await claim(box.spool, { ...options, ownerPid: Deno.pid, maxRecords: 2 });
  assertEquals([sent, records.map(({ files }) => box.read(files[0]))], [["report.txt"], [
    "All well.",
  ]]);
  assertEquals((await inspect(box.spool)).parkedByReason, { unauthorized: 2 });

  await scope(box.spool, "wide", { grants: [box.spool] });
  const wide = { scope: "wide", spool: box.spool };
  const attaching = (name) => send(box.spool, "{}", { scope: "wide", attach: [box.at(name)] });
  await assertRejects(() => attaching("a.jsonl"), Error, "holds the spool's records");
  assertThrows(() => read(box.at("a.jsonl"), wide), Error, "holds the spool's records");
  // The controls.
  await attaching("report.txt");
  assertEquals(read(box.at("report.txt"), wide).text, "All well.");
  assertStringIncludes(read(box.at("a.jsonl")).text, "hush");
});

scenario("scope prints its directories; names nest and directories do not", async (box) => {
  const parent = await box.json("scope", "a");
  const child = await box.json("scope", "a/b");
  for (const path of [child.records, child.files]) {
    assert(Deno.statSync(path).isDirectory && !path.startsWith(parent.files.replace(/files$/, "")));
  }
  for (const name of ["x/y", "../z", "a//b", "a+b"]) {
    assertEquals((await box.json("scope", name)).code, 2);
  }
  assertStringIncludes((await box.run("send", "--scope", "a/c", "{}")).stderr, "Did you mean a/b?");
});

scenario("a record's scope is where it was read from, and the destination is told", async (box) => {
  const a = await scope(box.spool, "a");
  box.write(`${a.records}/out.jsonl`, '{"scope":"b"}\n');
  box.write("root.jsonl", '{"scope":"a"}\n');
  const server = serve(box);
  await box.run("drain", "--to", server.url, "--batch", 10);
  assertEquals(
    server.requests.map(({ headers, key }) => [headers["spoolbox-scope"], key.startsWith("a:")]),
    [["a", true], [undefined, false]],
  );
});

scenario("a scope reads its own files and its grants, and nothing else", async (box) => {
  const grant = `${box.path}/shared`;
  const secret = box.write("../secret", "secret");
  box.write(`${grant}/ok`, "granted");
  box.write(`${grant}-too/x`, "secret");
  const a = await scope(box.spool, "a", { grants: [grant] });
  const others = [await scope(box.spool, "a/child"), await scope(box.spool, "ab")];
  for (const { files } of others) box.write(`${files}/x`, "secret");
  box.write(`${a.files}/own`, "own");
  box.write(`${a.files}-too/x`, "secret");
  Deno.symlinkSync(secret, `${a.files}/link`);
  Deno.symlinkSync(box.path, `${a.files}/up`);
  Deno.linkSync(secret, `${a.files}/hard`);
  Deno.mkdirSync(`${a.files}/holder`);
  Deno.symlinkSync(secret, `${a.files}/holder/link`);

  const refused = [
    ...[
      "../../ab/files/x",
      "link",
      "up/secret",
      "hard",
      "holder",
      secret,
      `${grant}-too/x`,
      `${grant}/../secret`,
    ],
    ...[`${a.files}-too/x`, `${box.state}/format.json`, ...others.map(({ files }) => `${files}/x`)],
  ];
  for (const file of ["own", `${grant}/ok`, ...refused]) naming(box, a, file);
  const { sent, parked } = await deliver(box);
  assertEquals(sent, [["a", "own"], ["a", "granted"]]);
  assertEquals(
    parked.map(({ reason, body }) => [reason, JSON.parse(body).file]),
    refused.map((file) => ["unauthorized", file]),
  );

  for (const file of refused) {
    assertEquals(
      (await assertRejects(() => send(box.spool, {}, { scope: "a", attach: [file] }))).code,
      "unauthorized",
    );
  }
  assertEquals(read("own", { scope: "a", spool: box.spool }).text, "own");
  assertEquals(
    assertThrows(() => read("link", { scope: "a", spool: box.spool })).code,
    "unauthorized",
  );
});

scenario("even a grant of everything leaves out the state and other scopes", async (box) => {
  const a = await scope(box.spool, "a", { grants: [box.path] });
  const b = await scope(box.spool, "b");
  for (
    const file of [
      box.write(`${b.files}/x`, "secret"),
      `${box.state}/format.json`,
      box.spool,
      box.write("../ok", "ok"),
    ]
  ) naming(box, a, file);
  const { sent, parked } = await deliver(box);
  assertEquals([sent, parked.map(({ reason }) => reason)], [
    [["a", "ok"]],
    Array(3).fill("unauthorized"),
  ]);
});

scenario("a record outside any scope reads only the spool, until more is granted", async (box) => {
  for (
    const file of [box.write("../outside/x", "outside"), "inside.txt", ".spoolbox/format.json"]
  ) naming(box, { records: box.spool }, file);
  box.write("inside.txt", "inside");
  assertEquals((await deliver(box)).sent, [[null, "inside"]]);
  await scope(box.spool, ".", { grants: [`${box.path}/outside`] });
  await resolve(box.spool, { all: true, as: "retry" });
  const { sent, parked } = await deliver(box);
  assertEquals([sent, parked.length], [[[null, "outside"]], 1]);
});

scenario("a child can only narrow its parent, at creation and at each use", async (box) => {
  const [wide, narrow] = [`${box.path}/data`, `${box.path}/data/part`];
  const file = box.write(`${narrow}/x`, "12345");
  await scope(box.spool, "a", { grants: [narrow], maxFileBytes: 10 });
  await assertRejects(() => scope(box.spool, "a/b", { grants: [wide] }), Error, "may not read");
  await assertRejects(() => scope(box.spool, "a/b", { maxFileBytes: 11 }), Error, "limited to 10");
  const child = await scope(box.spool, "a/b", { grants: [narrow] });
  for (
    const [parent, expected] of [[{ grants: [narrow] }, 1], [{ grants: [] }, 0], [{
      grants: [narrow],
      maxFileBytes: 4,
    }, 0]]
  ) {
    await scope(box.spool, "a", parent);
    naming(box, child, file);
    assertEquals((await deliver(box)).sent.length, expected);
  }
});

scenario(
  "another scope's bundle id is unauthorized, and ids deduplicate per scope",
  async (box) => {
    const [a, b] = [await scope(box.spool, "a"), await scope(box.spool, "b")];
    box.write(`${a.files}/x`, "a's");
    assertEquals(await send(box.spool, {}, { scope: "a", id: "1", attach: ["x"] }), "a:1");
    await send(box.spool, {}, { scope: "b", id: "1" });
    box.append(
      `${b.records}/send-00000001.sbx`,
      box.read(`${a.records}/send-00000001.sbx`).replace('"1"', '"2"'),
    );
    const { sent, parked } = await deliver(box);
    assertEquals([sent, parked.map(({ key, reason }) => [key, reason])], [[["a", "a's"], ["b"]], [[
      "b:2",
      "unauthorized",
    ]]]);

    const counts = async (name) => {
      const { delivered, parked } = await inspect(box.spool, { scope: name });
      return [delivered, parked, (await inspectParked(box.spool, { scope: name })).records.length];
    };
    assertEquals([await counts("a"), await counts("b")], [[1, 0, 0], [1, 1, 1]]);
    const stateAs = async (name) => (await inspectKey(box.spool, "a:1", { scope: name })).state;
    assertEquals([await stateAs("a"), await stateAs("b")], ["delivered", "not_found"]);
    assertEquals(reasons(await inspect(box.spool, { scope: "a", check: true })), []);
  },
);

scenario("negative control: a reader pinned to the root fails on the child's file", async (box) => {
  await scope(box.spool, "task");
  const child = await scope(box.spool, "task/child");
  box.write(`${child.files}/result`, "the child's");
  const attempt = async (name) => {
    naming(box, child, `${child.files}/${name}`);
    const { sent, parked } = await deliver(box);
    await resolve(box.spool, { all: true, as: "discarded" });
    const isRefusedRead = parked.some(({ reason, scope, detail }) =>
      reason === "unauthorized" && scope === "task/child" &&
      detail.includes(`${child.files}/${name}`)
    );
    return { sends: sent.length, showsThePin: sent.length === 0 && isRefusedRead };
  };

  assertEquals(await attempt("result"), { sends: 1, showsThePin: false });
  const bound = ScopedReader.for;
  try {
    ScopedReader.for = (state) => bound(state, {});
    assertEquals(await attempt("result"), { sends: 0, showsThePin: true });
  } finally {
    ScopedReader.for = bound;
  }
  // Zero sends alone prove nothing: an unrelated failure must not pass for the pin.
  assertEquals(await attempt("missing"), { sends: 0, showsThePin: false });
});

scenario("read is held to a scope's file limit, as attaching is", async (box) => {
  const { files } = await scope(box.spool, "a", { maxFileBytes: 5 });
  const page = (name) => read(name, { scope: "a", spool: box.spool });
  box.write(`${files}/fits`, "12345");
  box.write(`${files}/over`, "123456");
  assertEquals(page("fits").text, "12345");
  assertEquals(assertThrows(() => page("over"), Error, "over the scope's 5").code, "unauthorized");
  await assertRejects(() => readRows("over", { scope: "a", spool: box.spool }), Error, "over the");
});
