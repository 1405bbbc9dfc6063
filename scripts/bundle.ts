/** `deno task bundle`: makes dist/bundle, which is what the executable embeds and npm ships. */
import { existsSync, walkSync } from "@std/fs";
import { ROOT, run } from "./run.ts";

// The bundler imports node:module at start-up for the sake of CommonJS code, which would double the
// cost of an idle pass. All that such code requires is built in, and can wait until it is needed.
const EAGER = /import\s*\{\s*createRequire as (\w+)\s*\}\s*from\s*"node:module";/;
const LAZY = "const $1=()=>(name)=>process.getBuiltinModule(name);";

export async function bundle(entries: string[], directory: string): Promise<void> {
  await bundleUnpatched(entries, directory);
  deferRequire(directory);
}

/** What is loaded only on demand stays in files of its own. */
export async function bundleUnpatched(entries: string[], directory: string): Promise<void> {
  if (existsSync(directory)) Deno.removeSync(directory, { recursive: true });
  await run([
    Deno.execPath(),
    "bundle",
    "--quiet",
    "--minify",
    "--code-splitting",
    "--outdir",
    directory,
    ...entries,
  ]);
}

export function deferRequire(directory: string): void {
  const eager = [...walkSync(directory, { exts: [".js"] })]
    .map(({ path }) => ({ path, code: Deno.readTextFileSync(path) }))
    .filter(({ code }) => EAGER.test(code));
  if (eager.length === 0) {
    throw new Error(
      `Nothing in ${directory} matches EAGER. Fit it to what the bundler now writes.`,
    );
  }
  for (const { path, code } of eager) Deno.writeTextFileSync(path, code.replace(EAGER, LAZY));
}

if (import.meta.main) await bundle(["cli.ts"], `${ROOT}/dist/bundle`);
