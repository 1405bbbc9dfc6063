/** A batch's bytes are read again from its files. */
import { gzipSync } from "node:zlib";
import { assertEquals } from "@std/assert";
import { host } from "../../../mod.ts";
import { withMemory } from "../../../src/core/identity/lines/memory.ts";
import { defineSpool, locateSpool } from "../../../src/core/files/spool.ts";
import { readAgain } from "../../../src/core/records/read_again.ts";
import { lines, scenario } from "../../support/sandbox.ts";

scenario("the start of a gzip is read again after `gunzip -k` has made it a copy", async (box) => {
  box.write("a.jsonl.1", lines(0, 500));
  Deno.writeFileSync(box.at("a.jsonl.1.gz"), gzipSync(lines(0, 500)));
  const spool = withMemory(defineSpool(host, locateSpool(host.files, box.spool), {}));
  const to = lines(0, 200).length;
  const source = { file: "a.jsonl.1.gz", id: "", from: 0, to, first: 0, writtenAt: 0 };
  assertEquals((await readAgain(spool, [source], {})).count, 200);
});
