/**
 * `deno task compile:smoke`: makes a real executable from the bundle with conda-forge's Deno 1.41.0,
 * which needs no download of a runtime, and runs it with an empty environment. Needs micromamba.
 * That Deno has no code cache, and so no flag to turn it off.
 */
import { assertEquals } from "@std/assert";
import { existsSync } from "@std/fs";
import { ROOT, run } from "./run.ts";

const environment = `${ROOT}/dist/deno-1.41.0`;
const oldDeno = `${environment}/bin/deno`;
if (!existsSync(oldDeno)) {
  await run([
    "micromamba",
    "create",
    "-qy",
    "-p",
    environment,
    "-c",
    "conda-forge",
    "--override-channels",
    "deno=1.41.0",
  ]);
}

const directory = Deno.makeTempDirSync({ prefix: "spoolbox-smoke-" });
try {
  await run(["cp", "-r", `${ROOT}/dist/bundle`, `${directory}/bundle`]);
  Deno.copyFileSync(`${ROOT}/scripts/smoke_shim.js`, `${directory}/bundle/shim.js`);
  const entry = `${directory}/bundle/cli.js`;
  Deno.writeTextFileSync(entry, `import "./shim.js";${Deno.readTextFileSync(entry)}`);
  const executable = `${directory}/spoolbox`;
  await run([
    oldDeno,
    "compile",
    "-qA",
    "--unstable-fs",
    "--no-check",
    "--no-config",
    "--output",
    executable,
    entry,
  ], {
    cwd: directory,
    env: { DENORT_BIN: oldDeno, DENO_DIR: `${directory}/cache` },
  });
  Deno.removeSync(`${directory}/bundle`, { recursive: true });

  const records = '{"n":1}\n{"n":2}\n';
  Deno.mkdirSync(`${directory}/spool`, { mode: 0o700 });
  Deno.writeTextFileSync(`${directory}/spool/a.jsonl`, records, { mode: 0o600 });
  const spoolbox = async (command: string, ...args: string[]): Promise<Record<string, unknown>> => {
    const output = await run(["env", "-i", executable, command, "spool", "--json", ...args], {
      cwd: directory,
    });
    console.log(`${command}: ${output.trim().slice(0, 150)}`);
    return JSON.parse(output);
  };
  assertEquals((await spoolbox("drain", "--to", "file:out")).delivered, 2);
  assertEquals((await spoolbox("drain", "--to", "file:out")).status, "idle");
  assertEquals((await spoolbox("recover")).status, "idle");
  assertEquals((await spoolbox("inspect")).delivered, 2);
  assertEquals(Deno.readTextFileSync(`${directory}/out`), records);
  console.log("The executable ran drain, recover and inspect under env -i.");
} finally {
  Deno.removeSync(directory, { recursive: true });
}
