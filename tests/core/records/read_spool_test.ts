/** `readSpool` reads as a drain does. */
import { assertEquals, assertRejects } from "@std/assert";
import { z } from "zod";
import { host, readSpool, SpoolboxError } from "../../../mod.ts";
import { collect } from "../../support/collect.ts";
import { lines, record, records, scenario } from "../../support/sandbox.ts";

/** The records of each read, up to the spool's end. */
async function readAll(spool, options) {
  const reads = [];
  for (let read = { cursor: null, more: true }; read.more;) {
    read = await readSpool(host, spool, read.cursor, options);
    reads.push(read.records.map(({ body }) => body));
  }
  return reads;
}

scenario("at its caps, readSpool keeps the order of two numbered files", async (box) => {
  box.write("job-2.jsonl", lines(0, 6000), { mode: 0o600 });
  box.write("job-10.jsonl", lines(6000, 12_000), { mode: 0o600 });
  const reads = await readAll(box.spool, { strict: true });
  assertEquals(reads.map(({ length }) => length), [5000, 5000, 2000]);
  assertEquals(reads.flat(), records(0, 12_000));
});

scenario("under strict, readSpool refuses a spool named through a link", async (box) => {
  box.write("a.jsonl", lines(0, 1), { mode: 0o600 });
  const link = box.at("../link");
  Deno.symlinkSync(box.spool, link);
  const ours = await assertRejects(() => readAll(link, { strict: true }), SpoolboxError);
  const drains = await assertRejects(() => collect(link, { strict: true }), SpoolboxError);
  assertEquals(ours.message, drains.message);
  assertEquals(await readAll(link), [records(0, 1)]);
  assertEquals(await readAll(box.spool, { strict: true }), [records(0, 1)]);
});

scenario("readSpool sets aside what its schema refuses", async (box) => {
  box.write("a.jsonl", `${record(0)}\n${record('"one"')}\n${record(2)}\n`);
  const read = await readSpool(host, box.spool, null, { schema: z.object({ n: z.number() }) });
  assertEquals(read.records.map(({ body }) => body), [record(0), record(2)]);
  assertEquals(read.counts, { schema: 1 });
});

scenario("readSpool keeps to maxBytes, unless one line is longer", async (box) => {
  const long = `["${"x".repeat(100)}"]`;
  box.write("a.jsonl", `${lines(0, 5)}${long}\n${lines(5, 6)}`);
  assertEquals(await readAll(box.spool, { maxBytes: 30 }), [
    records(0, 3),
    records(3, 5),
    [long],
    records(5, 6),
  ]);
});

for (const when of ["before", "after"]) {
  scenario(
    `a log that is copied and begun again just ${when} a short first read keeps its order`,
    async (box) => {
      box.write("a.jsonl", lines(0, 20));
      let rotations = 0;
      const rotate = () => {
        if (rotations++ > 0) return;
        Deno.copyFileSync(box.at("a.jsonl"), box.at("a.jsonl.1"));
        box.write("a.jsonl", lines(20, 50));
      };
      const open = (path, mode) => {
        const file = host.files.open(path, mode);
        const read = (into, position) => {
          if (into.length === 30 && when === "before") rotate();
          const count = file.read(into, position);
          if (into.length === 30 && when === "after") rotate();
          return count;
        };
        return { ...file, read };
      };
      const first = await readSpool({ ...host, files: { ...host.files, open } }, box.spool, null, {
        maxBytes: 30,
      });
      const rest = await readSpool(host, box.spool, first.cursor);
      assertEquals([...first.records, ...rest.records].map(({ body }) => body), records(0, 50));
      assertEquals([rest.badLines, rest.problems], [[], []]);
    },
  );
}
