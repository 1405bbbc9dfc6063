/**
 * `deno task release`: compiles for each system, writes checksums, runs the tests on this system's
 * executable, and only then publishes to JSR. With `--dry-run` it publishes nothing.
 */
import { ensureDirSync } from "@std/fs";
import manifest from "../deno.json" with { type: "json" };
import { host } from "../mod.ts";
import { compile, COMPILE_FLAGS } from "./compile.ts";
import { ROOT, run } from "./run.ts";

const TARGETS = [
  "x86_64-unknown-linux-gnu",
  "aarch64-unknown-linux-gnu",
  "x86_64-apple-darwin",
  "aarch64-apple-darwin",
];

/** deno.json, with JSR's own `@std` in place of the build on npm and the types written for that. */
export function jsrConfig(): object {
  const { tasks: _tasks, compilerOptions: { types, ...compilerOptions }, ...rest } = manifest;
  const imports = Object.entries(manifest.imports).map(([name, target]) => {
    const [, std, module = ""] = /^(@std\/[a-z]+)(\/.+)?$/.exec(name) ?? [];
    return [name, std ? `jsr:${std}@^1${module}` : target];
  });
  const publish = { ...manifest.publish, exclude: types };
  return { ...rest, compilerOptions, imports: Object.fromEntries(imports), publish, lock: false };
}

if (import.meta.main) {
  const deno = Deno.execPath();
  const directory = `${ROOT}/dist/release`;
  ensureDirSync(directory);
  let sums = "";
  for (const target of TARGETS) {
    const path = `${directory}/spoolbox-${target}`;
    await compile(path, [...COMPILE_FLAGS, "--target", target]);
    sums += `${host.hash.sha256(Deno.readFileSync(path))}  spoolbox-${target}\n`;
  }
  Deno.writeTextFileSync(`${directory}/SHA256SUMS`, sums);

  const env = { SPOOLBOX_BIN: `${directory}/spoolbox-${Deno.build.target}` };
  console.log(await run([deno, "task", "test"], { env }));
  Deno.writeTextFileSync(`${ROOT}/deno.jsr.json`, JSON.stringify(jsrConfig(), null, 2));
  console.log(await run([deno, "publish", "--config", "deno.jsr.json", ...Deno.args]));
}
