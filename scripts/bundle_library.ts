/**
 * `deno task bundle:node`: makes dist/node, the library for Node and Bun. With `--deno` it makes
 * dist/deno, which npm's package gives to Deno.
 */
import { ensureDirSync, existsSync } from "@std/fs";
import { dirname, fromFileUrl } from "@std/path";
import manifest from "../deno.json" with { type: "json" };
import { unless } from "../src/core/base/errors.ts";
import { fitToNode20 } from "./node20.ts";
import { ROOT, run } from "./run.ts";

const ENTRIES = ["mod.ts", "src/core/mod.ts"];

/** The files of src/host/node that take the place of those with the same name in src/host/deno. */
function twins(): string[] {
  return Array.from(Deno.readDirSync(`${ROOT}/src/host/node`), ({ name }) => name)
    .filter((name) => existsSync(`${ROOT}/src/host/deno/${name}`));
}

function importMap(host: "deno" | "node"): object {
  if (host === "deno") return { imports: manifest.imports };
  const url = (path: string): string => new URL(`../src/host/${path}`, import.meta.url).href;
  const swaps = twins().map((name) => [url(`deno/${name}`), url(`node/${name}`)]);
  const stdPath = url("node/std_path.ts");
  const scopes = {
    [url("../")]: { ...Object.fromEntries(swaps), "@std/path": stdPath },
    [stdPath]: manifest.imports,
  };
  return { imports: manifest.imports, scopes };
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
