/**
 * `deno task check:consumer`: checks and runs a project that has its own deno.json, and so neither
 * our compiler options nor our types for `@std`.
 */
import { assert, assertEquals } from "@std/assert";
import manifest from "../deno.json" with { type: "json" };
import { ROOT, run } from "./run.ts";

const PROGRAM = `
import { drain, send } from "${manifest.name}";

await send("spool", { order: 1 });
const report = await drain("spool", { to: ({ body }) => console.log(body) });
const delivered: number = report.delivered;
console.log(delivered);
`;
const EVERY_EXPORT = Object.keys(manifest.exports)
  .map((path) => `import "${manifest.name}${path.slice(1)}";\n`).join("");

const deno = Deno.execPath();
const cwd = Deno.makeTempDirSync({ prefix: "spoolbox-consumer-" });
try {
  Deno.writeTextFileSync(`${cwd}/deno.json`, JSON.stringify({ links: [ROOT] }));
  // With our lock, a new release of a dependency cannot change the verdict.
  Deno.copyFileSync(`${ROOT}/deno.lock`, `${cwd}/deno.lock`);
  Deno.writeTextFileSync(`${cwd}/main.ts`, PROGRAM);
  Deno.writeTextFileSync(`${cwd}/exports.ts`, EVERY_EXPORT);
  await run([deno, "check", "--quiet", "main.ts", "exports.ts"], { cwd });
  assertEquals(await run([deno, "run", "-qA", "main.ts"], { cwd }), '{"order":1}\n1\n');

  // The control: had our types become `any` on the way, this would pass.
  Deno.writeTextFileSync(`${cwd}/main.ts`, PROGRAM.replace(": number", ": string"));
  const { stderr } = await new Deno.Command(deno, { args: ["check", "main.ts"], cwd }).output();
  assert(new TextDecoder().decode(stderr).includes("TS2322"), "A wrong type went unnoticed");
  console.log("A project with its own deno.json type-checks and runs.");
} finally {
  Deno.removeSync(cwd, { recursive: true });
}
