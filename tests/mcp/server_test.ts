import {
  assert,
  assertEquals,
  assertMatch,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { claim, drain, inspect, inspectKey, recover } from "../../mod.ts";
import { follow, page } from "../support/docs.ts";
import { range, ROOT, scenario } from "../support/sandbox.ts";
import { connect } from "./client.ts";

scenario(
  "the tools take only safe arguments, and each mistake is a bounded result",
  async (box) => {
    const agent = await connect(box, "--max-bytes", "32KiB");
    const { tools } = await agent.client.listTools();
    assertEquals(
      tools.map(({ name, inputSchema }) => `${name} ${Object.keys(inputSchema.properties)}`),
      [
        "send record,id,attach",
        "claim maxRecords,maxBytes",
        "complete token,as,result,detail,retryAfterSeconds",
        "read file,offset,next,maxBytes,rows",
        "inspect key,parked,reason,next,maxBytes",
      ],
    );
    assertEquals(tools[1].inputSchema.properties.maxBytes.maximum, 32768);
    assertEquals(tools[2].inputSchema.required, ["token", "as"]);

    for (const { name } of tools) {
      for (const key of ["retarget", "include", "state", "config", "scope", "route", "ownerPid"]) {
        assertStringIncludes(
          await agent.refused("usage", name, { [key]: "x" }),
          `argument ${key}.`,
        );
      }
    }
    const said = (...call) => agent.refused("usage", ...call);
    assertMatch(await said("resolve"), /Call one of send, claim/);
    assertMatch(await said("claim", { maxRecord: 1 }), /Did you mean maxRecords\?/);
    assertMatch(await said("read", { file: { toString: 1 } }), /must be text/);
    assertMatch(await said("send", { record: 5 }), /must be a JSON object/);
    assertMatch(await said("send", { record: "{}\n{}" }), /not one JSON value/);
    assertMatch(await said("read", { file: "a", maxBytes: 32769 }), /at most 32768/);
    assertMatch(await said("inspect", { key: "k".repeat(1e5) }), /Shorten it\.$/);
    const long = await said("claim", { ["k".repeat(1e5)]: 1 });
    assert(long.length < 1100 && long.endsWith("Use only maxRecords, maxBytes."), long);
    assertMatch(await agent.refused("invalid", "send", { record: "{" }), /Nothing was queued/);

    await agent.refused("no_file", "read", { file: "x".repeat(300) });

    box.write("big.txt", '"é"\n'.repeat(50_000));
    const bytes = async (given) => new Blob([(await agent.raw("read", given)).text]).size;
    const [usual, most] = [
      await bytes({ file: "big.txt" }),
      await bytes({ file: "big.txt", maxBytes: 32768 }),
    ];
    assert(usual <= 16384 && most > 16384 && most <= 32768, `${usual} ${most}`);
    const { next, nextOffset } = await agent.call("read", { file: "big.txt", offset: null });
    assertEquals((await agent.call("read", { file: "big.txt", next })).offset, nextOffset);
    assertMatch(
      await agent.refused("budget_too_small", "read", { file: "big.txt", maxBytes: 9 }),
      /in maxBytes\. Raise/,
    );
  },
);

scenario("calls may come at once, and leases last as long as the server", async (box) => {
  const agent = await connect(box);
  const all = (name, given) => Promise.all(range(0, 12).map((n) => agent.call(name, given(n))));
  await all("send", (n) => ({ record: { n }, id: `r${n}` }));
  const leases = await all("claim", () => ({}));
  assertEquals(leases.map(({ records }) => records[0].key), range(0, 12).map((n) => `r${n}`));
  await all("complete", (n) => ({ token: leases[n % 11].token, as: "delivered" }));

  await recover(box.spool, { ttlSeconds: 0 });
  const { delivered, claims } = await agent.call("inspect");
  assertEquals([delivered, claims.map(({ pid }) => pid)], [11, [agent.pid]]);
  await agent.kill();
  await recover(box.spool, { ttlSeconds: 0 });
  assertEquals((await inspectKey(box.spool, "r11")).record.reason, "unknown");
});

scenario("a claim that is cancelled leaves its records waiting", async (box) => {
  const agent = await connect(box);
  for (const id of ["a", "b"]) await agent.call("send", { record: {}, id });
  await agent.call("claim");
  const cancel = new AbortController();
  {
    using lock = Deno.openSync(`${box.route}/lock`);
    lock.lockSync(true);
    const call = agent.client.callTool({ name: "claim" }, { signal: cancel.signal });
    // An answer shows that the server has had all that was sent before it.
    await agent.client.ping();
    cancel.abort();
    await assertRejects(() => call);
    await agent.client.ping();
  }
  // The claim that was not cancelled is the control.
  const stateOf = async (key) => (await agent.call("inspect", { key })).state;
  assertEquals([await stateOf("a"), await stateOf("b")], ["in_flight", "waiting"]);
});

scenario("a claim keeps the options that the route has stored", async (box) => {
  box.write("a.log", '{"id":"a","token":"hush"}\n');
  const reading = { include: ["*.log"], dropKeys: ["token"], idField: "id" };
  const stored = () =>
    JSON.parse(/"reading":(\{.*?\})/.exec(box.read(`${box.route}/route.json`))[1]);
  await drain(box.spool, { ...reading, attachField: "files", strict: false, to: () => {} });
  const before = stored();
  box.append("a.log", '{"id":"b","token":"hush"}\n{"id":"c"}\n');
  // A config may hold drain's --retarget, and --json.
  const config = box.write("../config.json", '{"retarget": true, "json": true}');
  const agent = await connect(box, "--config", config);
  const { records: [{ key, body }] } = await agent.call("claim");
  assertEquals([key, body, stored()], ["b", '{"id":"b"}', before]);

  // The control: a claim with fewer options forgets the rest.
  await claim(box.spool, { ...reading, ownerPid: Deno.pid });
  assertEquals([before.attachField, stored().attachField], ["files", undefined]);
});

scenario(
  "stdout has only answers, integers stay exact, and it exits when stdin closes",
  async (box) => {
    const message = (id, method, params) =>
      `{"jsonrpc": "2.0", "id": ${id}, "method": "${method}", "params": ${params}}\n`;
    const call = (id, name, given) =>
      message(id, "tools/call", `{"name":"${name}","arguments":${given}}`);
    const hello = {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "a", version: "1" },
    };
    const record = `{"n": 9007199254740993, "x": 1.10, "pad": "${"é".repeat(100_000)}"}`;
    box.write("rows.json", "[9007199254740993]");
    const stdin = [
      message(0, "initialize", JSON.stringify(hello)),
      "not JSON\n",
      call(1, "send", `{"record": ${record}}`),
      call(2, "send", JSON.stringify({ record })),
      call(3, "claim", '{"maxRecords": 2, "maxBytes": 1000000}'),
      call(4, "read", '{"file": "rows.json", "rows": true}'),
    ].join("");
    const { code, stdout } = await box.run("mcp", "--json", { stdin });
    const answers = stdout.trimEnd().split("\n").map((line) => JSON.parse(line));
    assert(answers.every(({ jsonrpc }) => jsonrpc === "2.0"));
    const text = (id) => answers.find((answer) => answer.id === id).result.content[0].text;
    assertEquals([code, JSON.parse(text(3)).records.map(({ body }) => body)], [0, [
      record,
      record,
    ]]);
    assertStringIncludes(text(4), '"rows":[9007199254740993]');
    assertEquals((await inspect(box.spool)).inFlight, 2);

    const wrong = await box.run("mcp", "--json", "--scope", "nobody");
    assertEquals([wrong.code, wrong.stdout], [2, ""]);
    assertStringIncludes(wrong.stderr, "There is no scope nobody");
  },
);

Deno.test("no other command loads the SDK, or the parts of zod that only it needs", () => {
  const directory = `${ROOT}/dist/bundle`;
  const names = [...Deno.readDirSync(directory)].map(({ name }) => name);
  const loadedBy = (start) => {
    const found = new Set(names.filter((name) => name.startsWith(start)));
    const codes = [];
    for (const name of found) {
      codes.push(Deno.readTextFileSync(`${directory}/${name}`));
      for (const [, next] of codes.at(-1).matchAll(/(?:from|import)"\.\/([^"]+)"/g)) {
        found.add(next);
      }
    }
    return codes.join("");
  };
  for (const mark of ["tools/list", "$ZodEmail"]) {
    assertEquals([mark, loadedBy("main-").includes(mark), loadedBy("server-").includes(mark)], [
      mark,
      false,
      true,
    ]);
  }
});

scenario("mcp.md works, and its client's config starts a server", async (box) => {
  const text = page("docs/mcp.md");
  await follow(box, text);
  const { args } = JSON.parse(/^```json\n([^]*?)^```/m.exec(text)[1]).mcpServers.outbox;
  box.spool = box.at("outbox");
  const agent = await connect(box, ...args.slice(2));
  assertEquals(await agent.call("send", { record: {}, id: "a" }), { key: "support:a" });
});
