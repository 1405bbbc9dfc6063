/** State that a release wrote opens, whole, in every later one. Never change a fixture. */
import { assertEquals } from "@std/assert";
import { decodeBase64 } from "@std/encoding/base64";
import { complete, drain, host, inspect, inspectParked, release } from "../../../mod.ts";
import format1 from "../../fixtures/format-1.json" with { type: "json" };
import format2 from "../../fixtures/format-2.json" with { type: "json" };
import { expectPass } from "../../support/collect.ts";
import { replace } from "../../support/host.ts";
import { exists, scenario } from "../../support/sandbox.ts";

const OPTIONS = { idField: "id" };

function unpack(box, { tree, writtenAtMs }) {
  for (const [name, content] of Object.entries(tree)) {
    if (content === null) Deno.mkdirSync(box.at(name), { mode: 0o700 });
    else box.write(name, content.base64 ? decodeBase64(content.base64) : content, { mode: 0o600 });
  }
  // Receipts last a week, so the clock is set to the day after.
  replace(box, host.clock, "nowMs", () => writtenAtMs + 86_400_000);
}

/** One pass. Gives the key of each record, with the text of its files. */
async function sendAll(box) {
  const sent = [];
  const textOf = (file) => Array.from(file.chunks(), (bytes) => new TextDecoder().decode(bytes));
  const to = ({ key, files }) => void sent.push([key, ...files.flatMap(textOf)]);
  return { ...await drain(box.spool, { ...OPTIONS, to }), sent };
}

const WAITING = [["task:reply", "attached"], ["141"], ["142"], ["143"]];

for (const [format, fixture] of [[1, format1], [2, format2]]) {
  scenario(
    `format ${format} opens with its waiting, parked and claimed records, its receipts and its bundle`,
    async (box) => {
      unpack(box, fixture);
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

      box.append("a.jsonl", '{"id":5}\n');
      const { duplicates, sent } = await sendAll(box);
      assertEquals([duplicates, sent], [1, WAITING]);
      assertEquals(
        (await inspectParked(box.spool)).records.map(({ reason, body }) => [reason, body]),
        [["invalid", "a bad line"], ["rejected", '{"id":1}'], ["unknown", '{"id":140}']],
      );
    },
  );
}

// Ids would hide a line that was read again, so these count duplicates too.

scenario("format 1 gains its memory from the files, and nothing is read again", async (box) => {
  unpack(box, format1);
  assertEquals(exists(`${box.route}/lines`), false);
  const { duplicates, sent } = await sendAll(box);
  assertEquals([duplicates, sent, box.files(`${box.route}/lines`).length], [0, WAITING, 1]);

  await box.sh(`sed -i '1,10d; s/a bad line/{"id":-1}/' a.jsonl`);
  assertEquals((await expectPass(box.spool, ['{"id":-1}'], ["rewritten"], OPTIONS)).duplicates, 0);
});

scenario("the memory of format 2 still knows the lines of an edited file", async (box) => {
  unpack(box, format2);
  await box.sh(`sed -i '1,10d; s/a bad line/{"id":-1}/' a.jsonl`);
  const { duplicates, sent } = await sendAll(box);
  assertEquals([duplicates, sent.sort()], [0, [...WAITING, ["-1"]].sort()]);
});

const FIRST_CHANGES = {
  complete: (spool, { token }) => complete(spool, token, { as: "delivered" }),
  release: (spool, { instance }) => release(spool, { claim: instance, force: true }),
};

for (const [name, change] of Object.entries(FIRST_CHANGES)) {
  scenario(`${name} writes the new format.json before any other file`, async (box) => {
    unpack(box, format1);
    const { claims: [claim] } = await inspect(box.spool);
    const { open } = host.files;
    const written = [];
    replace(box, host.files, "open", (path, ...rest) => {
      const file = open(path, ...rest);
      return { ...file, write: (...what) => (written.push(path), file.write(...what)) };
    });
    await change(box.spool, claim);
    assertEquals([written[0].includes("format.json"), written.length > 1], [true, true]);
  });
}
