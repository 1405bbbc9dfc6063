/** `--drop-key`, for records that were taken in before it was given. */
import { assert, assertEquals } from "@std/assert";
import { claim, complete, drain, inspectParked, resolve } from "../../../mod.ts";
import { collect } from "../../support/collect.ts";
import { record, records, scenario } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";

const secret = (n) => `{"n":${n},"Token":"s3cret"}`;
const dropping = { dropKeys: ["token"], ignoreBackoff: true };
const stateHasSecret = (box) => box.files().some((path) => box.read(path).includes("s3cret"));
const parkedOf = async (box) =>
  (await inspectParked(box.spool)).records.map(({ reason, body }) => [reason, body]);

scenario("waiting records lose a key that is dropped later, on disk too", async (box) => {
  box.write("a.jsonl", `${secret(0)}\n${record(1)}\n${secret(2)}\n`);
  await drain(box.spool, { to: () => "unavailable" });
  assert(stateHasSecret(box));
  await drain(box.spool, { to: () => "unavailable", ...dropping });
  assert(!stateHasSecret(box));
  assertEquals((await collect(box.spool, dropping)).got, records(0, 3));
});

scenario("one that may have arrived with the key parks, and a retry goes without", async (box) => {
  box.write("a.jsonl", `${record(0)}\n${secret(1)}\n${secret(2)}\n`);
  await drain(box.spool, { to: () => "unknown", idempotent: true, batch: 2 });
  assertEquals((await collect(box.spool, { idempotent: true, ...dropping })).got, [record(2)]);
  assertEquals(await parkedOf(box), records(0, 2).map((body) => ["unknown", body]));
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals((await collect(box.spool, dropping)).got, records(0, 2));
});

scenario("one that may have arrived, and has no such key, is retried", async (box) => {
  box.write("a.jsonl", `${record(0)}\n${secret(1)}\n`);
  await drain(box.spool, { to: () => "unknown", idempotent: true });
  assertEquals((await collect(box.spool, { idempotent: true, ...dropping })).got, records(0, 2));
});

scenario("a retry that may have arrived with the key parks again, without it", async (box) => {
  box.write("a.jsonl", `${secret(0)}\n${secret(1)}\n`);
  await drain(box.spool, { to: ({ body }) => body === secret(0) ? "rejected" : "unknown" });
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals((await collect(box.spool, dropping)).got, [record(0)]);
  assertEquals(await parkedOf(box), [["unknown", record(1)]]);
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals((await collect(box.spool, dropping)).got, [record(1)]);
});

for (const ignoreBackoff of [false, true]) {
  scenario(
    `a back-off forgets an answer that quoted the key (tried: ${ignoreBackoff})`,
    async (box) => {
      const server = serve(box, () => reply(500, secret(0)));
      const options = { to: server.url, idempotent: true };
      box.write("a.jsonl", `${secret(0)}\n`);
      await drain(box.spool, options);
      assert(box.read(`${box.route}/route.json`).includes("s3cret"));
      await drain(box.spool, { ...options, ...dropping, ignoreBackoff });
      assert(!stateHasSecret(box));
    },
  );
}

scenario("an agent is handed waiting records without the key", async (box) => {
  box.write("a.jsonl", `${secret(0)}\n`);
  const first = await claim(box.spool, { ownerPid: Deno.pid });
  await complete(box.spool, first.token, { as: "retry" });
  const second = await claim(box.spool, { ownerPid: Deno.pid, dropKeys: ["token"] });
  assertEquals([first, second].map(({ records }) => records[0].body), [secret(0), record(0)]);
});
