/** The library on Deno without -A. The sets here are those of docs/hosts.md. */
import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { bundleLibrary } from "../../scripts/bundle_library.ts";
import { makeCertificates } from "../support/certificates.ts";
import { page } from "../support/docs.ts";
import { Sandbox, scenario } from "../support/sandbox.ts";
import { serve } from "../support/server.ts";

const NARROWEST = ["--allow-read", "--allow-write=spool", "--allow-sys=uid"];

let shared;
Deno.test.beforeAll(() => bundleLibrary("deno", `${(shared = new Sandbox()).path}/deno`));
Deno.test.afterAll(() => shared.close());

/** Sends a record, and gives the outcome of the call: what it returned, or the message it threw. */
async function calling(box, flags, call) {
  const script = box.write(
    "../main.mjs",
    `import { claim, drain, send } from "${shared.path}/deno/mod.js";
    const run = async () => (await send("spool", [1]), JSON.stringify(await ${call}));
    console.log(await run().catch(({ message }) => message));`,
  );
  const run = [Deno.execPath(), "run", "--no-prompt", "--no-config"];
  return await box.must([...run, ...flags, script]);
}

scenario("the narrowest permissions work, and each that is missing is named", async (box) => {
  assertStringIncludes(page("docs/hosts.md"), NARROWEST.join(" "));
  const server = serve(box);
  const net = `--allow-net=127.0.0.1:${server.port}`;
  const flags = [...NARROWEST, net];
  const call = `drain("spool", { to: "${server.url}", ignoreBackoff: true })`;
  for (const missing of flags) {
    const said = await calling(box, flags.filter((flag) => flag !== missing), call);
    assertStringIncludes(said, `run again with the ${missing.split("=")[0]} flag`);
    assertEquals(said.includes("misconfigured"), missing === net);
  }
  assertStringIncludes(await calling(box, flags, call), '"delivered":2,"parked":0');
  assertEquals(server.records, ["[1]", "[1]"]);
});

scenario("a file that may not be written is thrown for, and the records wait", async (box) => {
  const call = 'drain("spool", { to: "file:out.jsonl" })';
  assertMatch(await calling(box, NARROWEST, call), /^Requires write access.*--allow-write flag/);
  const allowed = await calling(box, NARROWEST.with(1, "--allow-write=."), call);
  assertStringIncludes(allowed, '"delivered":2,"parked":0');
});

scenario("HTTPS needs the authorities and the proxy's variable too", ["openssl"], async (box) => {
  const more = "--allow-sys --allow-env=https_proxy,HTTPS_PROXY";
  assertStringIncludes(page("docs/hosts.md"), more);
  const { ca, server: tls } = await makeCertificates(box);
  const { port } = serve(box, undefined, { tls });
  const flags = [...NARROWEST.slice(0, 2), ...more.split(" "), `--allow-net=127.0.0.1:${port}`];
  const call = `drain("spool", { to: "https://127.0.0.1:${port}/", caFile: "${ca}" })`;
  assertStringIncludes(await calling(box, flags, call), '"delivered":1,"parked":0');
});

scenario("a command is not started unless it can also be ended", async (box) => {
  const call = `drain("spool", { to: ["touch", "started"], ignoreBackoff: true })`;
  const said = await calling(box, [...NARROWEST, "--allow-run=touch"], call);
  assertStringIncludes(said, "--allow-run flag and no list");
  assertEquals(await box.sh("ls .."), "main.mjs\nspool\n");
  const allowed = await calling(box, [...NARROWEST, "--allow-run"], call);
  assertStringIncludes(allowed, '"delivered":2,"parked":0');
});

scenario("an owner that may not be probed is not taken for a hidden one", async (box) => {
  const call = `claim("spool", { ownerPid: ${Deno.pid} })`;
  assertStringIncludes(await calling(box, NARROWEST, call), "--allow-run");
  assertStringIncludes(await calling(box, [...NARROWEST, "--allow-run"], call), '"body":"[1]"');
});
