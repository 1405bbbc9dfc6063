/** What the library does with a wrong call, and what `send` takes. */
import { assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import * as library from "../../mod.ts";
import { collect } from "../support/collect.ts";
import { lines, records, scenario } from "../support/sandbox.ts";

const { drain, host, send, sendAll, SpoolboxError } = library;

async function refuses(call, message) {
  const error = await assertRejects(async () => await call(), SpoolboxError);
  assertStringIncludes(error.message, message);
}

scenario("a drain with an unknown or ill-typed option throws, and does nothing", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const before = box.snapshot();
  for (
    const [options, message] of [
      [{ dropKey: ["n"] }, "drain has no option dropKey. Did you mean dropKeys?"],
      [{ dryrun: true }, "Did you mean dryRun?"],
      [{ "max-age": 5 }, "Did you mean maxAgeSeconds?"],
      [{ idempotant: true }, "Did you mean idempotent?"],
      [{ ownerPid: 1 }, "It belongs to claim."],
      [{ config: "spoolbox.json" }, "Pass the options themselves."],
      [{ idField: null }, "idField must not be null"],
      [{ idField: 7 }, "idField must be text"],
      [{ state: "" }, "state must not be empty"],
      [{ dropKeys: "n" }, "dropKeys must be a list"],
      [{ dropKeys: [undefined] }, "dropKeys[0] must be text"],
      [{ dropKeys: ["n,m"] }, 'Write ["n","m"].'],
      [{ idempotent: "false" }, "idempotent must be true or false"],
      [{ timeoutSeconds: NaN }, "timeoutSeconds must be a number"],
      [{ batch: "5" }, "batch must be a whole number"],
      [{ retryOn: 503 }, "retryOn must list failures"],
      [{ from: "strat" }, "Did you mean start?"],
      [{ schema: { type: "object" } }, "schema must be a zod schema"],
      [{ signal: new AbortController() }, "signal must be an AbortSignal"],
      [{ to: { url: "-" } }, "to must be a URL"],
      [{ to: ["sleep", 1] }, "to must be a URL"],
    ]
  ) {
    await refuses(() => collect(box.spool, options), message);
  }
  await refuses(() => drain(box.spool), "needs --to");
  assertEquals(box.snapshot(), before);
  const { signal } = new AbortController();
  assertEquals((await collect(box.spool, { idField: undefined, signal })).got, records(0, 1));
});

scenario("every function refuses an unknown option, a wrong type and a wrong path", async (box) => {
  const file = box.write("a.jsonl", lines(0, 1));
  const before = box.snapshot();
  const calls = {
    drain: (path, options) => drain(path, options && { to: "-", ...options }),
    recover: library.recover,
    inspect: library.inspect,
    inspectParked: library.inspectParked,
    streamParked: library.streamParked,
    inspectKey: (path, options) => library.inspectKey(path, "key", options),
    resolve: library.resolve,
    release: library.release,
    claim: library.claim,
    complete: (path, options) => library.complete(path, "token", options),
    send: (path, options) => send(path, {}, options),
    sendAll: (path, options) => sendAll(path, [{}], options),
    open: library.open,
    read: library.read,
    readRows: library.readRows,
    scope: (path, options) => library.scope(path, "task", options),
    listScopes: library.listScopes,
    removeScope: (path, options) => library.removeScope(path, "task", options),
    listRoutes: library.listRoutes,
    removeRoute: (path, options) => library.removeRoute(path, "default", options),
    readPage: (path, options) => library.readPage(host, path, options),
    readSpool: (path, options) => library.readSpool(host, path, null, options),
  };
  const withoutOptions = ["SpoolboxError", "host", "judgeClaim", "parseClaim"];
  assertEquals(Object.keys(library).sort(), [...Object.keys(calls), ...withoutOptions].sort());
  for (const [name, call] of Object.entries(calls)) {
    const key = name === "readSpool" ? "strict" : "state";
    await refuses(() => call(file, { [`${key}s`]: "x" }), `Did you mean ${key}?`);
    await refuses(() => call(file, { [key]: 7 }), `${key} must be`);
    await refuses(() => call(file, null), name === "drain" ? "needs --to" : "a plain object");
    await refuses(() => call(undefined, {}), "must be text");
  }
  await refuses(() => library.resolve(box.spool, { all: true }), "needs --as");
  await refuses(() => library.resolve(box.spool, { key: "a" }), "Did you mean keys?");
  await refuses(() => library.inspect(box.spool, { parked: true }), "Call inspectParked.");
  await refuses(() => library.inspectParked(box.spool, { check: true }), "Call inspect");
  await refuses(() => library.inspectKey(box.spool, 17), "key must be text");
  assertEquals(box.snapshot(), before);
});

scenario("send takes bytes as JSON text", async (box) => {
  const bytes = (text) => new TextEncoder().encode(text);
  await send(box.spool, bytes('\ufeff{"n":9007199254740993,\n"é":1}\n'));
  await sendAll(box.spool, [bytes("x[1]x").subarray(1, 4), bytes("[2]").buffer]);
  assertEquals((await collect(box.spool)).got, ['{"n":9007199254740993,"é":1}', "[1]", "[2]"]);
});

scenario("send refuses a value that JSON would lose, and says what was queued", async (box) => {
  const loop = {};
  loop.self = loop;
  for (
    const [record, message] of [
      [Uint8Array.of(0x5b, 0x22, 0xe9, 0x22, 0x5d), "not UTF-8"],
      [new Map([["n", 1]]), "of type Map"],
      [Promise.resolve({ n: 1 }), "of type Promise"],
      [new Blob(["{}"]), "of type Blob"],
      [undefined, "Nothing was queued."],
      [{ n: 1n }, "BigInt"],
      [loop, "circular"],
    ]
  ) {
    await refuses(() => send(box.spool, record), message);
  }
  await refuses(() => sendAll(box.spool, "{}"), "a list of records");
  await refuses(
    () => sendAll(box.spool, [{ n: 0 }, { n: 1 }, loop, {}]),
    "The 2 records before it",
  );
  assertEquals((await collect(box.spool)).got, records(0, 2));
});
