/** Node and Bun must agree with Deno about files and locks, or they could not share a spool. */
import { assert, assertEquals, assertMatch, assertNotEquals } from "@std/assert";
import { walkSync } from "@std/fs";
import { host } from "../../mod.ts";
import { bundleLibrary, linkKoffi } from "../../scripts/bundle_library.ts";
import { lines, range, ROOT, Sandbox, scenario, until } from "../support/sandbox.ts";
import { serve } from "../support/server.ts";
import { RUNTIMES } from "./runtimes.ts";

let shared;
Deno.test.beforeAll(async () => {
  shared = new Sandbox();
  await bundleLibrary("node", `${shared.path}/node`);
  shared.write("../package.json", '{"type":"module"}');
  linkKoffi(shared.path);
});
Deno.test.afterAll(() => shared.close());

/** A command that prints the value of an expression, with the library's exports at hand. */
function evaluating(box, runtime, expression) {
  const library = runtime === "deno"
    ? import.meta.resolve("../../mod.ts")
    : `${shared.path}/node/mod.js`;
  const source = `import { drain, host } from "${library}";
    console.log(JSON.stringify(${expression}));`;
  const config = runtime === "deno" ? ["--config", `${ROOT}/deno.json`] : [];
  return [...RUNTIMES[runtime], ...config, box.write(`../${runtime}.mjs`, source)];
}

const statsOf = (paths) =>
  `${
    JSON.stringify(paths)
  }.map((path) => [host.files.stat(path), host.files.open(path, "read").stat()])`;

for (const runtime of ["node", "bun"]) {
  scenario(
    `${runtime} does not take a write to stdout that was cut for a delivery`,
    [runtime],
    async (box) => {
      box.write("a.jsonl", `{"pad":"${"x".repeat(2000)}"}\n`);
      const deliveredAfter = async (bytes) => {
        const out = box.write("../out", "x".repeat(bytes));
        const options = JSON.stringify({ to: "-", state: `${box.path}/${bytes}` });
        const argv = evaluating(
          box,
          runtime,
          `console.error((await drain("${box.spool}", ${options})).delivered) ?? process.exit()`,
        );
        // A file may have 128 blocks of 512 bytes.
        const script = 'trap "" XFSZ; ulimit -f 128; exec "$@" 2>&1 >>"$0"';
        return (await box.must(["sh", "-c", script, out, ...argv])).trim();
      };
      assertEquals([await deliveredAfter(65_000), await deliveredAfter(0)], ["0", "1"]);
    },
  );

  scenario(`${runtime} gives a file the same id and times as Deno`, [runtime], async (box) => {
    // Among so many, about half are born in the later half of a millisecond, which Node rounds up.
    const paths = [box.spool];
    for (const n of range(0, 20)) {
      await box.sh(`touch -d @1700000000.${String(n * 5).padStart(2, "0")}09 ${n}`);
      paths.push(box.at(`${n}`));
    }
    const printed = await box.must(evaluating(box, runtime, statsOf(paths)));
    assertEquals(JSON.parse(printed), paths.map(host.files.stat).map((stat) => [stat, stat]));
  });

  scenario(
    `${runtime} makes the same of an inode above 2^63`,
    [runtime, "root", "namespaces"],
    async (box) => {
      await box.sh("mkdir lower upper work merged");
      const mounting = `mount -t tmpfs none lower; touch lower/a
      mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work,xino=on merged`;
      const commands = ["deno", runtime].map((name) =>
        evaluating(box, name, statsOf(["merged/a"]))
      );
      const script = [mounting, ...commands.map((argv) => argv.join(" "))].join("\n");
      const printed = await box.must(["unshare", "-m", "sh", "-ec", script], { cwd: box.spool });
      const [ofDeno, ofOther] = printed.trim().split("\n").map((line) => JSON.parse(line));
      assert(parseFloat(ofDeno[0][0].id) >= 2 ** 63);
      assertEquals(ofOther, ofDeno);
    },
  );

  scenario(`${runtime} and the executable keep each other off a route`, [runtime], async (box) => {
    box.write("a.jsonl", lines(0, 1));
    const server = serve(box, () => new Promise(() => {}));
    const draining = evaluating(box, runtime, `await drain("spool", { to: "${server.url}" })`);
    const executable = box.start("drain", "--to", server.url);
    await until(() => server.requests.length === 1);
    assertEquals(JSON.parse(await box.must(draining)).status, "busy");

    // The control: each lock ends with its process.
    await executable.kill();
    box.append("a.jsonl", lines(1, 2));
    const library = box.exec(draining);
    await until(() => server.requests.length === 2);
    assertEquals((await box.json("drain", "--to", server.url)).status, "busy");
    await library.kill();
    assertNotEquals((await box.json("drain", "--to", server.url)).status, "busy");
  });
}

scenario("node says why a command did not start", ["node"], async (box) => {
  box.write("a.jsonl", lines(0, 1));
  box.write("../crooked", "#!/bin/bsh\n", { mode: 0o755 });
  // The limit is met between the making of the pipes and the spawn.
  const script = box.write(
    "../main.mjs",
    `import children from "node:child_process";
    import fs from "node:fs";
    import { drain } from "${shared.path}/node/mod.js";
    const why = async (program) =>
      console.log((await drain("spool", { to: [program], ignoreBackoff: true })).problems[0].message);
    await why("missing");
    await why("./crooked");
    const { prototype } = children.ChildProcess;
    const { spawn } = prototype;
    prototype.spawn = function (options) {
      const held = [];
      try {
        for (;;) held.push(fs.openSync("/dev/null"));
      } catch {
        return spawn.call(this, options);
      } finally {
        held.forEach((fd) => fs.closeSync(fd));
      }
    };
    await why("true");
    // As Node leaves a child that could not be forked.
    prototype.spawn = function () { this.stdio = []; };
    await why("true");`,
  );
  const said = await box.must(["sh", "-c", 'ulimit -n 128; exec node "$0"', script]);
  assertMatch(said, /No such file.*\n.*#! line.*\n.*Too many open files.*\n.*Too many processes/);
});

/** What Node 20 lacks. scripts/node20.ts replaces two of these. */
const TOO_NEW =
  /\bDeno\.\w|\b(Array\.fromAsync|(Object|Map)\.groupBy|Promise\.(try|withResolvers)|RegExp\.escape|Iterator\.from)\(|\.(transfer|toBase64|toHex|isSubsetOf|symmetricDifference)\(|\.(keys|values|entries)\(\)\.(map|filter|find|some|every|toArray)\(|^\s*(await )?using \w+ =/m;

Deno.test("our part of the Node build uses nothing of Deno's, or that Node 20 lacks", () => {
  const modules = [...walkSync(`${shared.path}/node`, { exts: [".js"] })]
    .flatMap(({ path }) => Deno.readTextFileSync(path).split(/^\/\/ (?=\S+$)/m))
    .filter((code) => code.startsWith("src/"));
  assert(modules.length > 100);
  const faults = modules.filter((code) => TOO_NEW.test(code))
    .map((code) => `${code.split("\n")[0]}: ${TOO_NEW.exec(code)[0]}`);
  assertEquals(faults, []);
  assert(TOO_NEW.test("Deno.pid") && TOO_NEW.test("  await using box = open();"));
});
