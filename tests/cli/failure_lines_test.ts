import { assertEquals, assertStringIncludes } from "@std/assert";
import { lines, scenario } from "../support/sandbox.ts";
import { serve } from "../support/server.ts";

for (const [status, reason] of [[400, "rejected"], [500, "unknown"], [429, "unavailable"]]) {
  scenario(`a request that is ${reason} is one line, with spool and destination`, async (box) => {
    const server = serve(box, () => status);
    box.write("a.jsonl", lines(0, 20));
    const { stderr } = await box.run("drain", "--to", server.url, "--batch", "20");
    const [created, line, summary, ...more] = stderr.trimEnd().split("\n");
    assertStringIncludes(created, "created");
    for (const part of [`${box.spool}: `, `127.0.0.1:${server.port}`, `: ${reason}: `]) {
      assertStringIncludes(line, part);
    }
    assertStringIncludes(summary, "0 records delivered");
    assertEquals([line.includes(".spoolbox"), more], [false, []]);
  });
}

scenario("the control: two failed requests are two lines", async (box) => {
  box.write("a.jsonl", lines(0, 20));
  const { stderr } = await box.run("drain", "--to", serve(box, () => 400).url, "--batch", "10");
  assertEquals(stderr.match(/a request of 10 records/g).length, 2);
});
