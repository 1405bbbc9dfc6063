/** State that a release wrote opens, whole, in every later one. Never change a fixture. */
import { assertEquals } from "@std/assert";
import { host, inspect, inspectParked } from "../../../mod.ts";
import { decode } from "../../../src/core/base/text.ts";
import { drain } from "../../../src/core/commands/drain/drain.ts";
import { functionDestination } from "../../../src/destinations/function.ts";
import fixture from "../../fixtures/format-1.json" with { type: "json" };
import { scenario } from "../../support/sandbox.ts";

scenario(
  "format 1 opens with its waiting, parked and claimed records, its receipts and its bundle",
  async (box) => {
    for (const [name, text] of Object.entries(fixture.tree)) {
      if (text === null) Deno.mkdirSync(box.at(name), { mode: 0o700 });
      else box.write(name, text, { mode: 0o600 });
    }
    const { delivered, pending, inFlight, parkedByReason, claims, backlogBytes, problems } =
      await inspect(box.spool);
    assertEquals(
      {
        delivered,
        pending,
        inFlight,
        parkedByReason,
        claims: claims.length,
        backlogBytes,
        problems,
      },
      {
        delivered: 138,
        pending: 3,
        inFlight: 1,
        parkedByReason: { invalid: 1, rejected: 1 },
        claims: 1,
        backlogBytes: 11,
        problems: [],
      },
    );

    // Receipts last a week, so the clock is set to the day after.
    box.append("a.jsonl", '{"id":5}\n');
    const seams = {
      ...host,
      clock: { ...host.clock, nowMs: () => fixture.writtenAtMs + 86_400_000 },
    };
    const sent = [];
    const to = functionDestination(
      ({ key, files }) =>
        void sent.push([key, ...files.flatMap((f) => Array.from(f.chunks(), decode))]),
      {},
    );
    assertEquals((await drain(seams, box.spool, to, { idField: "id" })).duplicates, 1);
    assertEquals(sent, [["task:reply", "attached"], ["141"], ["142"], ["143"]]);
    assertEquals(
      (await inspectParked(box.spool)).records.map(({ reason, body }) => [reason, body]),
      [["invalid", "a bad line"], ["rejected", '{"id":1}'], ["unknown", '{"id":140}']],
    );
  },
);
