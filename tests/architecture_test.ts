/** The shape of the code. */
import { assert, assertEquals, assertThrows } from "@std/assert";
import { walkSync } from "@std/fs";
import { dirname, relative, resolve } from "@std/path";
import { bundleUnpatched, deferRequire } from "../scripts/bundle.ts";
import { jsrConfig } from "../scripts/release.ts";
import { DENO_FLAGS } from "../scripts/run.ts";
import { lines, ROOT, scenario } from "./support/sandbox.ts";

/** Every folder of src/. Each may import only from itself and from those before it. */
const FOLDERS = `
  core/base core/base/json core/claim core/files
  core/identity core/identity/lines core/identity/match core/identity/observe core/identity/survey
  core/records/inputs core/records/stages core/records
  core/store/route core/store/batches core/store/receipts core/store
  core/attach core/delivery core/delivery/partitions
  core/protocol core/protocol/queue core/protocol/send
  core/commands/common core/commands/drain core/commands/read core/commands/recover
  core/commands/inspect core/commands/claim core/commands/resolve core/commands core
  host/base host/deno host/node host destinations/common
  destinations/http/protocols/bulk destinations/http/protocols/otlp
  destinations/http/protocols destinations/http/formats destinations/http
  destinations/nats destinations/postgres destinations/s3 destinations library/follow library
  cli/input cli/output cli/idle mcp cli/commands cli
`.trim().split(/\s+/);
const MAX_FILES = 13;
const CORE_PACKAGES =
  /^(zod\/mini|@std\/(bytes|path|encoding\/base64|text\/levenshtein-distance))$/;
const IMPURE =
  /\b(Deno|process|crypto|performance|WebAssembly|globalThis)\.|Date\.now|new Date\(\)|Math\.random|\b(fetch|setTimeout|setInterval)\(/;
/** What a destination must ask the host for: sockets, children, the environment and the streams. */
const OF_THE_HOST = /\b(Deno|process|globalThis|console|WebSocket)\b|\bfetch\(/;

function faultsIn(path, source) {
  const code = source.replace(/\/\*[^]*?\*\/|^\s*\/\/.*/gm, "");
  const placeOf = (file) => FOLDERS.indexOf(relative(`${ROOT}/src`, dirname(file)));
  if (placeOf(path) < 0) return ["Its folder is not in the list"];
  const isCore = placeOf(path) <= FOLDERS.indexOf("core");
  const isDestination = path.startsWith(`${ROOT}/src/destinations/`);
  const imports = [
    ...code.matchAll(
      /(?:^import |^export \*|^export (?:type )?\{)[^;]*?"([^"]+)"|\bimport\("([^"]+)"/gm,
    ),
  ].map((m) => m[1] ?? m[2]);
  const faults = imports.filter((name) =>
    name.startsWith(".")
      ? placeOf(resolve(dirname(path), name)) > placeOf(path)
      : isCore && !CORE_PACKAGES.test(name) || isDestination && name.startsWith("node:")
  );
  const outsideStrings = code.replace(/"(?:[^"\\\n]|\\.)*"/g, "");
  return [
    ...faults,
    ...isCore && IMPURE.exec(outsideStrings)?.slice(0, 1) || [],
    ...isDestination && OF_THE_HOST.exec(outsideStrings)?.slice(0, 1) || [],
    .../: any\b|as any\b/.exec(outsideStrings) ?? [],
  ];
}

Deno.test("the core is pure, destinations go through the host, imports point one way, and nothing is any", () => {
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
      'import { a } from "../claim/judge.ts";',
      "Deno.pid",
      "WebAssembly.compile",
      "let a: any",
    ]
  ) {
    assertEquals(faultsIn(`${ROOT}/src/core/base/a.ts`, code).length, 1, code);
  }
  for (
    const code of [
      'import "node:net";',
      "let socket: Deno.Conn",
      "const { env } = process",
      "console.log(body)",
      "fetch(url)",
    ]
  ) {
    assertEquals(faultsIn(`${ROOT}/src/destinations/http/a.ts`, code).length, 1, code);
    assertEquals(faultsIn(`${ROOT}/src/host/deno/a.ts`, code), [], code);
  }
});

Deno.test("no folder has more than about a dozen files", () => {
  for (const folder of FOLDERS) {
    const files = [...Deno.readDirSync(`${ROOT}/src/${folder}`)].filter(({ isFile }) => isFile);
    assert(files.length <= MAX_FILES, folder);
  }
});

scenario("./core runs on Node, with seams that the caller supplies", ["node"], async (box) => {
  await bundleUnpatched(["src/core/mod.ts"], `${box.path}/core`);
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

scenario("the bundle's patch fails if it matches nothing", (box) => {
  box.write("a.js", 'import{createRequire as r}from"node:module";');
  deferRequire(box.spool);
  assert(!box.read("a.js").includes("node:module"));
  assertThrows(() => deferRequire(box.spool), Error, "matches EAGER");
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
