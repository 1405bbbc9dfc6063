/** `deno task check:packages`: installs the last commit as users would, and tries what comes out. */
import { assert, assertEquals } from "@std/assert";
import { existsSync } from "@std/fs";
import manifest from "../deno.json" with { type: "json" };
import { ROOT, run } from "./run.ts";

const deno = Deno.execPath();
await run([deno, "publish", "--quiet", "--dry-run", "--allow-dirty"]);
await run([deno, "doc", "--quiet", "--lint", ...Object.values(manifest.exports)]);
console.log("JSR: the dry run and the documentation's lint pass.");

const directory = Deno.makeTempDirSync({ prefix: "spoolbox-packages-" });
try {
  const clone = `${directory}/clone`;
  await run(["git", "clone", "--quiet", ROOT, clone]);
  await run(["npm", "pack", "--silent", "--pack-destination", directory], { cwd: clone });
  const sources = {
    tarball: `${directory}/spoolbox-${manifest.version}.tgz`,
    git: `git+file://${clone}`,
  };
  for (const [name, source] of Object.entries(sources)) {
    await run([
      "npm",
      "install",
      "--silent",
      "--global",
      "--prefix",
      `${directory}/${name}`,
      source,
    ], { cwd: directory });
  }
  Deno.removeSync(clone, { recursive: true });

  for (const name of Object.keys(sources)) {
    // As under cron: neither Node nor Deno is on the PATH.
    const options = { cwd: `${directory}/${name}`, clearEnv: true, env: { PATH: "/usr/bin:/bin" } };
    const spoolbox = `${options.cwd}/bin/spoolbox`;
    const start = (...args: string[]): Deno.ChildProcess =>
      new Deno.Command(spoolbox, { ...options, args, stdout: "piped", stderr: "null" }).spawn();
    assertEquals(await run([spoolbox, "--version"], options), `spoolbox ${manifest.version}\n`);
    for (const record of ["[1]", "[2]"]) await run([spoolbox, "send", "spool", record], options);
    assertEquals((await start("drain", "spool", "--", "sh", "-c", "exit 75").output()).code, 75);

    const drain = start("drain", "spool", "--json", "--", "sh", "-c", "touch started; sleep 1");
    while (!existsSync(`${options.cwd}/started`)) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    drain.kill("SIGTERM");
    const { success, stdout } = await drain.output();
    assert(
      success && new TextDecoder().decode(stdout).startsWith('{"status":"more","delivered":1,'),
    );

    const script = `import { send } from "spoolbox"; await send("${options.cwd}/spool", [3]);`;
    await run(["node", "--input-type=module", "--eval", script], { cwd: `${options.cwd}/lib` });
    console.log(
      `npm: installed from the ${name}, it runs, passes on signals and exit statuses, and is a library.`,
    );
  }
} finally {
  Deno.removeSync(directory, { recursive: true });
}
