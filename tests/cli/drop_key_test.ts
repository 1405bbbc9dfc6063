/** Ways to ask for a key to be dropped that would send it. */
import { assertEquals, assertStringIncludes } from "@std/assert";
import { fieldFault } from "../../src/core/base/json/field.ts";
import { scenario } from "../support/sandbox.ts";

scenario("a --drop-key that would match nothing is refused with one that works", async (box) => {
  const spellings = {
    "req.headers.x-api-key": [
      'req.headers["x-api-key"]',
      "$['req']['headers']['x-api-key']",
      '.req.headers."x-api-key"',
      "/req/headers/x-api-key",
      " req.headers.x-api-key",
      "req?.headers. x-api-key ",
    ],
    "users.token": ["users.0.token", "/users/0/token", "users[-1].token", "users[0][1].token"],
  };
  for (const [right, wrongs] of Object.entries(spellings)) {
    for (const wrong of wrongs) assertStringIncludes(fieldFault(wrong), `Did you mean ${right}?`);
  }
  for (const name of ["user[password]", "k8s.io/name", "first name", "cookies..session", "a.2fa"]) {
    assertEquals(fieldFault(name), null);
  }

  box.write("a.jsonl", '{"req":{"headers":{"x-api-key":1}},"users":[{"token":2}],"a":{"0":3}}\n');
  const drain = (...keys) =>
    box.run("drain", "--to", "-", ...keys.flatMap((k) => ["--drop-key", k]));
  const { code, stdout } = await drain("users.0.token");
  assertEquals([code, stdout], [2, ""]);
  const sent = (await drain(...Object.keys(spellings), "0")).stdout;
  assertEquals(sent, '{"req":{"headers":{}},"users":[{}],"a":{}}\n');
});

scenario("a config that gives a member twice is refused", async (box) => {
  box.write("a.jsonl", '{"a":1,"b":2}\n');
  const drain = (members) =>
    box.run("drain", "--config", box.write("../c.json", `{"to":"-",${members}}`));
  for (
    const [members, where] of [
      ['"drop-key":"a","drop-key":"b"', "drop-key"],
      ['"routes":{"x":{"drop-key":"a","drop\\u002dkey" :"b"}}', "routes.x.drop-key"],
      ['"routes":{"x":{"drop-key":"a"},"x":{}}', "routes.x"],
    ]
  ) {
    const { code, stdout, stderr } = await drain(members);
    assertEquals([code, stdout], [2, ""]);
    assertStringIncludes(stderr, `: ${where} is given twice`);
  }
  const nested = '"routes":{"default":{"drop-key":["a","}\\":"]}},"drop-key":"b"';
  assertEquals((await drain(nested)).stdout, "{}\n");
});

scenario("--drop-key users[] drops the list, and a form's member of that name", async (box) => {
  box.write("a.jsonl", '{"users":[1],"users[]":2,"n":3}\n');
  assertEquals((await box.run("drain", "--to", "-", "--drop-key", "users[]")).stdout, '{"n":3}\n');
});
