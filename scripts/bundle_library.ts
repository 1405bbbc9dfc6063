/**
 * `deno task bundle:node`: makes dist/node, the library for Node and Bun. With `--deno` it makes
 * dist/deno, which npm's package gives to Deno.
 */
import { ensureDirSync, existsSync, walkSync } from "@std/fs";
import { basename, dirname, fromFileUrl } from "@std/path";
import manifest from "../deno.json" with { type: "json" };
import { unless } from "../src/core/base/errors.ts";
import { ROOT, run } from "./run.ts";

export const ENTRIES: string[] = ["mod.ts", "src/core/mod.ts"];

/** The modules that do not work on Node 20 as they are. */
const STAND_INS = ["@std/path", "@std/encoding/hex", "@std/encoding/base64"];

/** The files of src/host/node that take the place of those with the same name in src/host/deno. */
export function twins(): string[] {
  return Array.from(Deno.readDirSync(`${ROOT}/src/host/node`), ({ name }) => name)
    .filter((name) => existsSync(`${ROOT}/src/host/deno/${name}`));
}

function importMap(host: "deno" | "node"): object {
  if (host === "deno") return { imports: manifest.imports };
  const url = (path: string): string => new URL(`../src/host/${path}`, import.meta.url).href;
  const swaps = [
    ...twins().map((name) => [url(`deno/${name}`), url(`node/${name}`)]),
    ...STAND_INS.map((name) => [name, url(`node/std/${basename(name)}.ts`)]),
  ];
  const scopes = { [url("../")]: Object.fromEntries(swaps), [url("node/std/")]: manifest.imports };
  return { imports: manifest.imports, scopes };
}

/** Node 20 has no `Promise.withResolvers`, and a library should not add to its caller's globals. */
function fitToNode20(directory: string): void {
  const OURS = `function __withResolvers() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}
`;
  for (const { path } of walkSync(directory, { exts: [".js"] })) {
    const code = Deno.readTextFileSync(path);
    const fitted = code.replaceAll("Promise.withResolvers(", "__withResolvers(");
    if (fitted !== code) Deno.writeTextFileSync(path, fitted + OURS);
  }
}

export async function bundleLibrary(
  host: "deno" | "node",
  directory: string,
  entries: string[] = ENTRIES,
): Promise<void> {
  const scratch = Deno.makeTempDirSync({ prefix: "spoolbox-bundle-" });
  try {
    Deno.writeTextFileSync(`${scratch}/deno.json`, JSON.stringify(importMap(host)));
    Deno.copyFileSync(`${ROOT}/deno.lock`, `${scratch}/deno.lock`);
    if (existsSync(directory)) Deno.removeSync(directory, { recursive: true });
    const flags = ["--quiet", "--code-splitting", "--config", `${scratch}/deno.json`];
    await run([Deno.execPath(), "bundle", ...flags, "--outdir", directory, ...entries]);
    if (host === "node") fitToNode20(directory);
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
}

/** Lets a build below `directory` find koffi where npm has installed nothing: in Deno's cache. */
export function linkKoffi(directory: string): void {
  const link = `${directory}/node_modules/koffi`;
  ensureDirSync(dirname(link));
  unless("ENOENT", () => Deno.removeSync(link));
  Deno.symlinkSync(dirname(fromFileUrl(import.meta.resolve("koffi/package.json"))), link);
}

if (import.meta.main) {
  const host = Deno.args.includes("--deno") ? "deno" : "node";
  await bundleLibrary(host, `${ROOT}/dist/${host}`);
  if (host === "node") linkKoffi(`${ROOT}/dist`);
}
