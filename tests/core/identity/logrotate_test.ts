import { assert, assertEquals } from "@std/assert";
import { collect } from "../../support/collect.ts";
import { exists, range, reasons, scenario, sleep, until } from "../../support/sandbox.ts";

for (
  const mode of [
    "create",
    "copytruncate",
    "create\ncompress",
    "create\ncompress\ndelaycompress",
    "copytruncate\ncompress",
    "create\ncompress\ndateext\ndateformat -%Y%m%d-%s",
  ]
) {
  scenario(`logrotate (${mode.replaceAll("\n", ", ")}) against a writer and a ticking drain`, [
    "logrotate",
  ], async (box) => {
    const log = box.write("app.log", "");
    const isDated = mode.includes("dateext");
    // The writer opens its file anew for each line, and logrotate waits for it as a daemon's would.
    const flag = `${box.path}/reopen`;
    const waitForWriter =
      `touch ${flag}; while [ -e ${flag} ] && [ -e ${box.spool} ]; do sleep 0.005; done`;
    const config = box.write(
      "../logrotate.conf",
      `${log} {\nrotate 99\n${mode}\npostrotate\n${waitForWriter}\nendscript\n}\n`,
    );
    const writer = box.exec([
      "sh",
      "-c",
      `n=0; until [ -e stop ]; do
        if [ -e reopen ]; then rm reopen; fi
        echo "{\\"n\\":$n}" >> ${log}; n=$((n+1)); sleep 0.001
      done; echo $n`,
    ]);
    const got = [];
    const tick = async () => {
      const report = await collect(log);
      got.push(...report.got.map((body) => JSON.parse(body).n));
      // Copytruncate itself drops what is written between its copy and its truncation.
      assertEquals(
        reasons(report).filter((reason) => reason !== "gap" || !mode.includes("copytruncate")),
        [],
      );
    };
    let hasStopped = false;
    const rotating = (async () => {
      for (const _ of range(0, isDated ? 3 : 8)) {
        // A dated name has only seconds.
        await sleep(isDated ? 1050 : 0);
        await until(() => hasStopped || box.read(log).split("\n").length > 20);
        if (hasStopped) return;
        await box.must(["logrotate", "-f", "-s", "logrotate.state", config]);
      }
    })().finally(() => box.write("../stop", ""));
    box.defer(() => (hasStopped = true, rotating));
    while (!exists(`${box.path}/stop`)) await tick();
    await rotating;
    const total = Number((await writer.done).stdout);
    await tick();

    assertEquals(new Set(got).size, got.length);
    const kept = await box.must(["sh", "-c", `zcat -f ${log} ${log}[.-][0-9]*`]);
    const missing = kept.trim().split("\n").filter((line) => !got.includes(JSON.parse(line).n));
    assertEquals(missing, []);
    assert(got.length > 50 && (mode.includes("copytruncate") || got.length === total));
  });
}
