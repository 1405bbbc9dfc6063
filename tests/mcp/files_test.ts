import { assert, assertEquals, assertMatch } from "@std/assert";
import { drain, inspectParked, read, scope, send } from "../../mod.ts";
import { ScopedReader } from "../../src/core/attach/scope_reader.ts";
import { Session } from "../../src/mcp/session.ts";
import { callTool } from "../../src/mcp/tools.ts";
import { scenario } from "../support/sandbox.ts";
import { connect } from "./client.ts";

const secret = (n) => `{"n":${n},"token":"hush"}\n`;

scenario(
  "no form of a record file, nor the state, can be read or attached",
  ["gzip"],
  async (box) => {
    box.write("../granted/paper.jsonl", "{}\n");
    box.write("../outside.txt", "hush");
    box.write("notes/report.txt", "All well.");
    await scope(box.spool, ".", { grants: [box.at("../granted")] });
    await scope(box.spool, "wide", { grants: [box.path] });
    await send(box.spool, secret(0));
    await send(box.spool, secret(0), { scope: "wide" });
    ["a.jsonl", "moved.jsonl", "logs/app.log"].forEach((name, n) => box.write(name, secret(n + 1)));
    const dropping = { dropKeys: ["token"], to: () => {} };
    await drain(box.spool, dropping);
    await drain(box.spool, { ...dropping, route: "logs", from: "end", include: ["logs/app.log"] });
    await drain(box.spool, { ...dropping, state: box.at("second"), from: "start" });

    const named = [
      "new.jsonl",
      "a.jsonl.1",
      "a.jsonl-20270102",
      "b.jsonl~",
      ".b.jsonl.swp",
      "old/b.jsonl.2",
      "logs/app.log.1",
      "logs/app.1.log",
      "../granted/a.jsonl.3",
      "target.txt",
      "z.jsonl.2",
    ];
    for (const name of named) box.write(name, secret(9));
    await box.sh(`gzip z.jsonl.2; mv moved.jsonl moved.txt; cp a.jsonl ../granted/copy.txt
    ln new.jsonl hard.txt; ln -s a.jsonl soft.txt; ln -s logs linked; ln -s target.txt link.jsonl`);
    const closed = [
      ...named.slice(0, -1),
      ...[
        "z.jsonl.2.gz",
        "a.jsonl",
        "send-00000001.sbx",
        "logs/app.log",
        "moved.txt",
        "../granted/copy.txt",
      ],
      ...["hard.txt", "soft.txt", "linked/app.log", ".scopes/wide/records/send-00000001.sbx"],
      ...[".spoolbox/routes/default/cursor.json", "second/routes/default/cursor.json"],
    ].map((name) => box.at(name));

    const agent = await connect(box, "--attach-field", "files");
    for (const one of [agent, await connect(box, "--scope", "wide", "--attach-field", "files")]) {
      for (const file of closed) {
        await one.refused("unauthorized", "read", { file });
        await one.refused("unauthorized", "send", { record: {}, attach: [file] });
        await one.refused("unauthorized", "send", { record: { files: file } });
      }
      await one.refused("unauthorized", "read", { file: box.at("a.jsonl"), rows: true });
      await one.refused("unauthorized", "send", { record: {}, attach: [box.at("logs")] });
      // The controls.
      for (const file of [box.at("notes/report.txt"), box.at("../granted/paper.jsonl")]) {
        assertEquals((await one.call("read", { file })).text, box.read(file));
        await one.call("send", { record: { files: file }, attach: [box.at("notes")] });
      }
    }
    for (const file of closed.filter((name) => !name.endsWith(".gz"))) assert(read(file).size > 0);

    for (const file of [box.at("../outside.txt"), "../outside.txt", box.at("../missing.txt")]) {
      await agent.refused("unauthorized", "read", { file });
      await agent.refused("unauthorized", "send", { record: {}, attach: [file] });
    }
    assertEquals(
      await agent.refused("no_file", "read", { file: "b.jsnl" }),
      "There is no file b.jsnl. Check the path.",
    );
  },
);

scenario("a route's attach field brings no record file to an agent", async (box) => {
  const options = { attachField: "files", dropKeys: ["token"] };
  box.write("report.txt", "All well.");
  box.write("a.jsonl", secret(0));
  await drain(box.spool, { ...options, to: () => {} });
  const agent = await connect(box);
  await agent.refused("unauthorized", "send", { record: { files: "a.jsonl" } });

  const naming = (n, file) => `{"n":${n},"files":"${file}"}\n`;
  box.append("a.jsonl", naming(1, "report.txt") + naming(2, "a.jsonl") + naming(3, "report.txt"));
  for (const n of [1, 3]) {
    const { token, records } = await agent.call("claim", { maxRecords: 3 });
    assertEquals(records.map((record) => JSON.parse(record.body).n), [n]);
    assertEquals((await agent.call("read", { file: records[0].files[0] })).text, "All well.");
    await agent.call("complete", { token, as: "delivered" });
  }
  const { records } = await inspectParked(box.spool);
  assertEquals(records.map(({ body, reason }) => [JSON.parse(body).n, reason]), [[
    2,
    "unauthorized",
  ]]);
});

scenario("a link that is swapped in after a path has passed is not followed", async (box) => {
  const path = box.write("report.txt", "All well.");
  const outside = box.write("../outside.txt", "hush");
  const { open } = ScopedReader.prototype;
  box.defer(() => ScopedReader.prototype.open = open);
  ScopedReader.prototype.open = function (name) {
    const file = open.call(this, name);
    Deno.removeSync(path);
    Deno.symlinkSync(outside, path);
    return file;
  };
  const given = { record: "{}", attach: ["report.txt"] };
  const { content } = await callTool(new Session(box.spool, {}), "send", given, { aborted: false });
  assertMatch(content[0].text, /"unauthorized".*symbolic link/);

  // The control: the user's own send follows it.
  await send(box.spool, "{}", { attach: [path] });
  const sizes = [];
  await drain(box.spool, { to: ({ files }) => void sizes.push(files[0].size) });
  assertEquals(sizes, ["hush".length]);
});

scenario("the neighbours of a spool that is one file cannot be read", async (box) => {
  const file = box.write("other.txt", "hush");
  box.spool = box.write("app.log", secret(1));
  const agent = await connect(box, "--drop-key", "token");
  await agent.refused("unauthorized", "read", { file });
  assertEquals((await agent.call("claim")).records[0].body, '{"n":1}');
});

scenario(
  "neither the config nor a credential that it names can be read or attached",
  async (box) => {
    await scope(box.spool, ".", { grants: [box.path] });
    const names = ["headers", "sign", "../key.pem", "behind-link", "later", "config.json"];
    for (const name of [...names, "report.txt"]) box.write(name, "hush");
    await box.sh("ln -s behind-link link");
    const routes = {
      a: { "sign-secret-file": "sign", "key-file": "../key.pem", "ca-file": "${NOT_SET}/ca" },
      b: { "creds-file": "link" },
    };
    const write = () =>
      box.write("config.json", JSON.stringify({ "header-file": "headers", routes }));
    const agent = await connect(
      box,
      "--config",
      write(),
      "--route",
      "a",
      "--attach-field",
      "files",
    );
    routes.b["header-file"] = "later";
    write();
    const control = await connect(box);
    for (const file of names.map((name) => box.at(name))) {
      await agent.refused("unauthorized", "read", { file });
      await agent.refused("unauthorized", "send", { record: {}, attach: [file] });
      await agent.refused("unauthorized", "send", { record: { files: file } });
      await control.call("read", { file });
    }
    assertEquals((await agent.call("read", { file: "report.txt" })).text, "hush");
  },
);
