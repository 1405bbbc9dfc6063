/** The shape of the code. */
import { assert, assertEquals } from "@std/assert";
import { walkSync } from "@std/fs";
import { dirname, relative, resolve } from "@std/path";
import { bundle } from "../scripts/bundle.ts";
import { jsrConfig } from "../scripts/release.ts";
import { DENO_FLAGS } from "../scripts/run.ts";
import { lines, ROOT, scenario } from "./support/sandbox.ts";

/** A layer may import itself and those before it. */
const LAYERS = ["core", "host", "destinations", "library", "cli"];
const CORE_PACKAGES =
  /^(zod\/mini|@std\/(bytes|path|encoding\/base64|text\/levenshtein-distance))$/;
const IMPURE =
  /\b(Deno|process|crypto|performance|WebAssembly|globalThis)\.|Date\.now|new Date\(\)|Math\.random|\b(fetch|setTimeout|setInterval)\(/;

function faultsIn(path, source) {
  const code = source.replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, "");
  const layerOf = (file) => LAYERS.indexOf(relative(`${ROOT}/src`, file).split("/")[0]);
  const imports = [
    ...code.matchAll(
      /(?:^import |^export \*|^export (?:type )?\{)[^;]*?"([^"]+)"|\bimport\("([^"]+)"/gm,
    ),
  ].map((m) => m[1] ?? m[2]);
  const faults = imports.filter((name) =>
    name.startsWith(".")
      ? layerOf(resolve(dirname(path), name)) > layerOf(path)
      : layerOf(path) === 0 && !CORE_PACKAGES.test(name)
  );
  const outsideStrings = code.replace(/"(?:[^"\\\n]|\\.)*"/g, "");
  return [
    ...faults,
    ...layerOf(path) === 0 && IMPURE.exec(outsideStrings)?.slice(0, 1) || [],
    .../: any\b|as any\b/.exec(outsideStrings) ?? [],
  ];
}

Deno.test("the core is pure, imports point one way, and nothing is typed any", () => {
  const files = [...walkSync(`${ROOT}/src`, { exts: [".ts"] })].filter(({ name }) =>
    !name.endsWith(".d.ts")
  );
  assert(files.length > 50);
  for (const { path } of files) {
    assertEquals([path, faultsIn(path, Deno.readTextFileSync(path))], [path, []]);
  }

  // The control.
  for (
    const code of [
      'import "node:fs";',
      'import { a } from "../host/mod.ts";',
      "Deno.pid",
      "WebAssembly.compile",
      "let a: any",
    ]
  ) {
    assertEquals(faultsIn(`${ROOT}/src/core/a.ts`, code).length, 1, code);
  }
});

scenario("./core runs on Node, with seams that the caller supplies", ["node"], async (box) => {
  await bundle(["src/core/mod.ts"], `${box.path}/core`);
  assert(!/WebAssembly|node:/.test(box.read("../core/mod.js")));
  box.write("../package.json", '{"type":"module"}');
  box.write("a.jsonl", lines(0, 2));
  Deno.copyFileSync(`${ROOT}/tests/support/node_seams.mjs`, `${box.path}/seams.mjs`);
  const script = box.write(
    "../main.js",
    `
    import { judgeClaim, parseClaim, readPage, readSpool } from "./core/mod.js";
    import { seams } from "./seams.mjs";
    const { records, cursor } = await readSpool(seams, "spool", null);
    const at = { nowSeconds: 400, mtimeSeconds: 0, ttlSeconds: 300, probe: () => ({ state: "dead", startUsec: null }) };
    console.log(JSON.stringify([
      records.length,
      (await readSpool(seams, "spool", cursor)).records.length,
      readPage(seams, "spool/a.jsonl").text,
      judgeClaim(parseClaim('{"pid":7,"claimed_at":0}'), at).reclaimable,
    ]));`,
  );
  assertEquals(JSON.parse(await box.must(["node", script])), [2, 0, lines(0, 2), true]);
});

Deno.test("the config for JSR is derived, and depends on JSR's own @std", () => {
  const { imports, exports, version } = jsrConfig();
  assertEquals([imports["@std/path"], imports["@std/cli/parse-args"]], [
    "jsr:@std/path@^1",
    "jsr:@std/cli@^1/parse-args",
  ]);
  assert(!JSON.stringify(imports).includes("deno-std"));
  assertEquals(Object.keys(exports), [".", "./core", "./cli"]);
  assertEquals(JSON.parse(Deno.readTextFileSync(`${ROOT}/package.json`)).version, version);
});

Deno.test("the launcher has the flags that are tested and measured", () => {
  assert(Deno.readTextFileSync(`${ROOT}/bin/spoolbox`).includes(` ${DENO_FLAGS.join(" ")} `));
});
