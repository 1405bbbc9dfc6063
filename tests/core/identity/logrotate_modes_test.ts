/** Each mode of the real logrotate, step by step. logrotate_test.ts races it against a writer. */
import { expectPass } from "../../support/collect.ts";
import { lines, range, records, scenario } from "../../support/sandbox.ts";

const packedBy = (program, suffix) =>
  `compress; compresscmd /usr/bin/${program}; compressext .${suffix}`;

const MODES = [
  "create",
  "nocreate",
  "nocreate; compress",
  "copytruncate",
  "copy",
  "copy; compress",
  "renamecopy",
  "renamecopy; create; olddir old; compress",
  "create; olddir old",
  "create; olddir old; compress",
  "copytruncate; olddir old",
  "create; extension .log",
  "create; extension .log; compress",
  "create; addextension .log",
  "create; start 0",
  "create; dateext",
  "create; dateext; dateformat _%Y_%m_%d; compress",
  "create; dateext; dateformat .%Y-%m-%dT%H:%M:%S; compress",
  "create; dateext; dateformat -%d-%m-%Y; extension .log; compress",
  "copytruncate; dateext; dateformat -%s",
  `create; ${packedBy("zstd", "zst")}`,
  `copytruncate; delaycompress; ${packedBy("zstd", "zst")}`,
  `create; ${packedBy("xz", "xz")}`,
];

for (const mode of MODES) {
  const needs = ["logrotate", ...mode.match(/(?<=bin\/)\w+/) ?? []];
  for (const kind of ["a directory", "one file"]) {
    scenario(`logrotate (${mode}) loses no unread tail of ${kind}`, needs, async (box) => {
      const log = box.write("app.log", lines(0, 20));
      Deno.mkdirSync(box.at("old"), { mode: 0o700 });
      const settings = mode.replaceAll("; ", "\n");
      const config = box.write("../logrotate.conf", `${log} {\nrotate 9\n${settings}\n}\n`);
      const pass = (from, to) =>
        kind === "one file"
          ? expectPass(log, records(from, to))
          : expectPass(box.spool, records(from, to), [], { include: ["app.log"] });

      await pass(0, 20);
      // A second rotation on one day would want the same dated name.
      for (const round of range(0, mode.includes("dateext") ? 1 : 3)) {
        const next = 20 + 30 * round;
        box.append("app.log", lines(next, next + 10));
        await box.must(["logrotate", "-f", "-s", "logrotate.state", config]);
        box.append("app.log", lines(next + 10, next + 30));
        await pass(next, next + 30);
        await pass(0, 0);
      }
    });
  }
}
