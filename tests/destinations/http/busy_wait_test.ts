import { assert, assertEquals } from "@std/assert";
import { WaitChooser } from "../../../src/destinations/http/busy_wait.ts";
import { lines, range, records, scenario } from "../../support/sandbox.ts";
import { serve } from "../../support/server.ts";

/** The share of 20,000 requests that wait busily, if each way takes that many milliseconds. */
function busyShare(waitMs, chooser = new WaitChooser()) {
  const ways = range(0, 20_000).map(() => {
    const { way } = chooser;
    chooser.record(waitMs[way]);
    return way;
  });
  return ways.filter((way) => way === "busy").length / ways.length;
}

Deno.test("the faster way to wait is used, and the choice follows a change", () => {
  const chooser = new WaitChooser();
  assert(busyShare({ idle: 0.2, busy: 0.08 }, chooser) > 0.9);
  assert(busyShare({ idle: 0.04, busy: 0.07 }, chooser) < 0.1);
  assert(busyShare({ idle: 0.2, busy: 0.08 }, chooser) > 0.8);
});

Deno.test("a server that takes a millisecond is never waited for busily", () => {
  assertEquals(busyShare({ idle: 1, busy: 0.1 }), 0);
});

for (const hasSockets of [true, false]) {
  scenario(
    `a busy wait ${
      hasSockets ? "with" : "without"
    } its sockets sends all in order, and lets the process end`,
    async (box) => {
      box.write("a.jsonl", lines(0, 500));
      const server = serve(box);
      const script = box.write(
        "../drain.js",
        `import { drain } from "${import.meta.resolve("../../../mod.ts")}";
        import { WaitChooser } from "${
          import.meta.resolve("../../../src/destinations/http/busy_wait.ts")
        }";
        WaitChooser.prototype.record = function () { this.way = "busy"; };
        const { listen } = Deno;
        Deno.listen = (address) => {
          console.log("listens");
          return listen(${hasSockets} ? address : { ...address, path: "/nowhere/socket" });
        };
        console.log((await drain("${box.spool}", { to: "${server.url}" })).delivered);`,
      );
      const config = new URL("../../../deno.json", import.meta.url).pathname;
      assertEquals(
        await box.must([Deno.execPath(), "run", "-A", "-c", config, script]),
        "listens\n500\n",
      );
      assertEquals(server.records, records(0, 500));
    },
  );
}
