/** `deno task test [FILE…]`: the tests and the documented examples, ending in the real counts. */
import { ROOT } from "./run.ts";

const report = Deno.makeTempFileSync({ suffix: ".xml" });
const counts = { passed: 0, failed: 0, skipped: 0 };
const skipped: string[] = [];
const suites = Deno.args.length > 0
  ? [["--no-check", "--parallel", ...Deno.args]]
  : [["--no-check", "--parallel", "tests"], [
    "--doc",
    "src/library/commands.ts",
    "src/core/claim",
    "docs/library.md",
  ]];

// The quick tests often wait for a server or a time-out, so one more than there are cores fills them.
const isQuick = !Deno.env.has("SPOOLBOX_FULL") && !Deno.env.has("DENO_JOBS");
if (isQuick) Deno.env.set("DENO_JOBS", String(navigator.hardwareConcurrency + 1));

for (const suite of suites) {
  Deno.writeTextFileSync(report, "");
  const args = ["test", "-A", `--junit-path=${report}`, ...suite];
  const { success } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).spawn().status;
  const failedBefore = counts.failed;
  for (const test of Deno.readTextFileSync(report).split("<testcase ").slice(1)) {
    const result = /<(failure|error)/.test(test)
      ? "failed"
      : test.includes("<skipped")
      ? "skipped"
      : "passed";
    counts[result]++;
    if (result === "skipped") skipped.push(/name="([^"]*)"/.exec(test)![1]!);
  }
  // A file that cannot even be loaded has no test to fail.
  if (!success && counts.failed === failedBefore) counts.failed++;
}
Deno.removeSync(report);

for (const name of skipped) console.log(`- ${name.replaceAll("&apos;", "'")}`);
const rest = counts.skipped > 0 ? `, ${counts.skipped} skipped` : "";
console.log(`${counts.passed} passed, ${counts.failed} failed${rest}`);
Deno.exit(counts.failed > 0 ? 1 : 0);
