/** `deno task bundle`: makes dist/bundle, which is what the executable embeds and npm ships. */
import { existsSync, walkSync } from "@std/fs";
import { ROOT, run } from "./run.ts";

const directory = `${ROOT}/dist/bundle`;
if (existsSync(directory)) Deno.removeSync(directory, { recursive: true });
await run([
  Deno.execPath(),
  "bundle",
  "--quiet",
  "--minify",
  "--code-splitting",
  "--outdir",
  directory,
  "cli.ts",
]);

// The bundler imports node:module at start-up for the sake of CommonJS code, which would double the
// cost of an idle pass. All that such code requires is built in, and can wait until it is needed.
const EAGER = /import\s*\{\s*createRequire as (\w+)\s*\}\s*from\s*"node:module";/;
for (const { path } of walkSync(directory, { exts: [".js"] })) {
  const code = Deno.readTextFileSync(path);
  Deno.writeTextFileSync(
    path,
    code.replace(EAGER, "const $1=()=>(name)=>process.getBuiltinModule(name);"),
  );
}
