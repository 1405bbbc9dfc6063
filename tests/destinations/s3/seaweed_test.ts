/** `s3://` against a real SeaweedFS. One server is started, so these are steps of one test. */
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { follow } from "../../support/docs.ts";
import { HOLDS_EACH_ONCE, holdsEachOnce } from "../../support/ordeal.ts";
import { inSandbox, lines, reasons, records, ROOT } from "../../support/sandbox.ts";
import { isInstalled, KEYS, start } from "../../support/seaweed.ts";
import { serve } from "../../support/server.ts";

/** Passes each request on, with its signed headers. `change` may alter the body, or lose the reply. */
function relay(box, store, change) {
  return serve(box, async (request, nth) => {
    const [method, path] = request.line.split(" ");
    if (method === "HEAD") return 403;
    const { bytes = request.bytes, losesReply } = change(request, nth) ?? {};
    const head = Object.entries({ ...request.headers, connection: "close" })
      .map(([name, value]) => `${name}: ${value}\r\n`).join("");
    const socket = await Deno.connect({ hostname: "127.0.0.1", port: store.port });
    await new Blob([`${method} ${path} HTTP/1.1\r\n${head}\r\n`, bytes]).stream()
      .pipeTo(socket.writable, { preventClose: true });
    const answer = await new Response(socket.readable).text();
    return losesReply ? request.socket.close() : answer;
  });
}

const STEPS = {
  async "a batch is one object, named by its date, its id and its range"(box, store) {
    box.write("a.jsonl", lines(0, 3000));
    Deno.utimeSync(box.at("a.jsonl"), 1_700_000_000, 1_700_000_000);
    const report = await box.json("drain", "--to", "s3://logs/one/", { env: store.env });
    const [object, ...others] = await store.objects("one/");
    assertEquals([report.delivered, object.text, others], [3000, lines(0, 3000), []]);
    assertMatch(object.name, /^one\/2023\/11\/14\/221320-[\da-f]+-00000-02999\.jsonl$/);
  },

  async "a retry writes the same object, though --batch and --gzip have changed"(box, store) {
    box.write("a.jsonl", lines(0, 5));
    let losesReply = true;
    const { port } = relay(box, store, () => ({ losesReply }));
    const env = { ...store.env, AWS_ENDPOINT_URL: `http://127.0.0.1:${port}` };
    const drain = (...args) => box.json("drain", "--to", "s3://logs/retry", ...args, { env });
    assertEquals((await drain()).code, 75);
    const [first] = await store.objects("retry/");
    losesReply = false;
    const report = await drain("--gzip", "--batch", 2, "--ignore-backoff");
    const stored = await store.objects("retry/");
    assertEquals([report.code, report.delivered, report.parked], [0, 5, 0]);
    assertEquals(stored.map(({ name, text }) => [name, text]), [[first.name, lines(0, 5)]]);
    assert(first.headers.get("etag") !== stored[0].headers.get("etag"), "It is now compressed");
  },

  async "two hosts with the same ids and times keep their own objects"(box, store) {
    for (const host of ["a", "b"]) {
      box.spool = `${box.path}/${host}`;
      Deno.utimeSync(box.write("a.jsonl", `{"id":"1","host":"${host}"}\n`), 1e9, 1e9);
      await box.run("drain", "--to", "s3://logs/hosts", "--id-field", "id", { env: store.env });
    }
    assertEquals((await store.storedRecords("hosts/")).length, 2);
  },

  async "a prefix is taken as written, and /*.jsonl.gz makes gzip files"(box, store) {
    const prefix = "a b+c/100%/%20#&=é日本😀/it's(~)!";
    box.write("a.jsonl", lines(0, 2));
    await box.run("drain", "--to", `s3://logs/${prefix}/*.jsonl.gz`, "--gzip", { env: store.env });
    const [{ name, text, isGzip, headers }] = await store.objects("a b");
    assert(name.startsWith(`${prefix}/20`) && name.endsWith(".jsonl.gz"), name);
    assertEquals([text, isGzip, headers.get("content-encoding")], [lines(0, 2), true, null]);
  },

  async "a scope's records go under its own prefix"(box, store) {
    await box.run("scope", "alice");
    await box.run("send", "--scope", "alice", { stdin: lines(0, 1) });
    box.write("a.jsonl", lines(1, 2));
    await box.run("drain", "--to", "s3://logs/scopes", { env: store.env });
    assertEquals(await store.storedRecords("scopes/scope=alice/"), records(0, 1));
    assertEquals(await store.storedRecords("scopes/20"), records(1, 2));
  },

  async "the store refuses a body that was damaged on the way"(box, store) {
    box.write("a.jsonl", lines(0, 2));
    const { port } = relay(
      box,
      store,
      ({ bytes }, nth) => nth === 1 && { bytes: bytes.with(5, 55) },
    );
    const env = { ...store.env, AWS_ENDPOINT_URL: `http://127.0.0.1:${port}` };
    const drain = () => box.json("drain", "--to", "s3://logs/sums", "--ignore-backoff", { env });
    assertStringIncludes(JSON.stringify((await drain()).problems), "BadDigest");
    assertEquals(await store.objects("sums/"), []);
    await drain();
    assertEquals(await store.storedRecords("sums/"), records(0, 2));
  },

  async "a wrong secret parks nothing, and the right one is the same destination"(box, store) {
    box.write("a.jsonl", lines(0, 2));
    const env = { ...store.env, AWS_SECRET_ACCESS_KEY: "not-the-secret" };
    const drain = (...args) => box.json("drain", "--to", "s3://logs/keys", ...args, { env });
    const refused = await drain();
    assertEquals([refused.code, reasons(refused), refused.parked], [1, ["misconfigured"], 0]);
    assertStringIncludes(JSON.stringify(refused.problems), "SignatureDoesNotMatch");
    const file = box.write("../keys", `${KEYS.accessKeyId}:${KEYS.secretAccessKey}\r\n`);
    assertEquals((await drain("--creds-file", file, "--ignore-backoff")).delivered, 2);
  },

  async "docs/s3.md works"(box, store) {
    await follow(box, Deno.readTextFileSync(`${ROOT}/docs/s3.md`), store.env);
    assertEquals(await store.storedRecords("orders/"), ['{"order": 1}']);
  },

  [`it ${HOLDS_EACH_ONCE}`]: (box, store) => holdsEachOnce(box, store, { ids: store.storedKeys }),
};

Deno.test({
  name: `S3 on a real SeaweedFS${isInstalled ? "" : " (skipped: needs weed)"}`,
  ignore: !isInstalled,
  fn: (t) =>
    inSandbox(async (home) => {
      const store = await start(home);
      for (const [name, run] of Object.entries(STEPS)) {
        await t.step(name, () => inSandbox((box) => run(box, store)));
      }
    }),
});
