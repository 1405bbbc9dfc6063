/**
 * The npm package as its users get it: packed, and installed outside the checkout with no Deno and
 * no install script. It takes most of a minute, so it runs only with SPOOLBOX_FULL=1.
 */
import { assert, assertEquals, assertMatch } from "@std/assert";
import { gunzipSync } from "node:zlib";
import { streamParked } from "../../mod.ts";
import { makeCertificates } from "../support/certificates.ts";
import { daemon, natsServers } from "../support/daemons.ts";
import { page } from "../support/docs.ts";
import { openStream } from "../support/nats.ts";
import { start as startPostgres } from "../support/postgres.ts";
import { exists, range, ROOT, Sandbox, scenario, until } from "../support/sandbox.ts";
import * as seaweed from "../support/seaweed.ts";
import { freePort, serve } from "../support/server.ts";
import { RUNTIMES } from "./runtimes.ts";

const IS_FULL = Deno.env.get("SPOOLBOX_FULL") === "1";
const NAMES = Object.keys(RUNTIMES);
const SOURCES = "bin cli.ts deno.json deno.lock mod.ts package.json scripts src".split(" ");

let shared, installing;
Deno.test.afterAll(() => shared?.close());

/** Packs a copy, since packing rebuilds the bundle that other tests are running. */
async function install() {
  shared = new Sandbox();
  const [copy, project] = [`${shared.path}/copy`, `${shared.path}/project`];
  for (const directory of [copy, project]) Deno.mkdirSync(directory);
  await shared.must(["cp", "-R", ...SOURCES, copy], { cwd: ROOT });
  const packed = await shared.must(["npm", "pack", "--silent"], { cwd: copy });
  shared.write(`${project}/package.json`, "{}");
  const tarball = `${copy}/${packed.trim().split("\n").at(-1)}`;
  const flags = ["--omit=optional", "--ignore-scripts", "--no-audit", "--prefer-offline"];
  await shared.must(["npm", "install", ...flags, tarball], { cwd: project });
  Deno.removeSync(copy, { recursive: true });
  for (const name of ["end_to_end.mjs", "sender.mjs", "consumer.mts"]) {
    Deno.copyFileSync(`${ROOT}/tests/hosts/${name}`, `${project}/${name}`);
  }
  return project;
}

function packaged(name, needs, run) {
  if (!IS_FULL) return Deno.test.ignore(`${name} (skipped: needs SPOOLBOX_FULL=1)`, () => {});
  scenario(name, ["npm", "node", ...needs], async (box) => {
    const installed = installing ??= install();
    const check = async (runtime, what, given = {}, env = {}) => {
      const project = await installed;
      const cwd = Deno.makeTempDirSync({ dir: project });
      const script = [`${project}/end_to_end.mjs`, what, JSON.stringify(given)];
      // A wait that is never met, or a handle that is left open, must fail and not hang.
      const argv = ["timeout", "180", ...RUNTIMES[runtime], ...script];
      return JSON.parse(await box.must(argv, { cwd, env }));
    };
    /** Each runtime sends two records that name it. Every drain must end as its `expected` says. */
    const deliver = async (drains, env) => {
      for (const runtime of NAMES) {
        const given = { records: recordsOf(runtime), drains: drains.map(([options]) => options) };
        (await check(runtime, "deliver", given, env)).forEach(({ counts, message }, at) => {
          const [options, expected = [2, 0], words = /^$/] = drains[at];
          assertEquals([runtime, options, counts], [runtime, options, expected], message);
          assertMatch(message, words);
        });
      }
    };
    const ends = await Promise.allSettled([installed, run(box, { installed, check, deliver })]);
    for (const { status, reason } of ends) if (status === "rejected") throw reason;
  });
}

const recordsOf = (runtime) => [1, 2].map((n) => JSON.stringify({ id: `${runtime}-${n}` }));
const ALL_RECORDS = NAMES.flatMap(recordsOf);
const REFUSED = [0, 0, "misconfigured"];

// First, since this server takes as long to start as the package does to install.
const FOR_S3 = ["bun", ...seaweed.isInstalled ? [] : [seaweed.WEED]];
packaged("S3 works on each runtime", FOR_S3, async (box, { deliver }) => {
  const store = await seaweed.start(box);
  await deliver([[{ to: "s3://logs/events" }]], store.env);
  assertEquals((await store.storedRecords()).sort(), ALL_RECORDS.toSorted());
});

for (const runtime of NAMES) {
  const needs = [...runtime === "bun" ? ["bun"] : [], "xz", "zstd"];
  packaged(
    `the installed library works on ${runtime}`,
    needs,
    async (box, { installed, check }) => {
      const project = await installed;
      assert(!exists(`${project}/node_modules/@deno/linux-x64-glibc`));
      assert(await check(runtime, "library") > 5);
      const example = /```js\n([^]*?)```/.exec(page("docs/hosts.md"))[1];
      const script = box.write(`${project}/example-${runtime}.mjs`, example);
      assertEquals(await box.must([...RUNTIMES[runtime], script]), '{"order":1}\n');
    },
  );
}

packaged("tsc accepts a consumer, and sees its mistakes", ["tsc"], async (box, { installed }) => {
  const project = await installed;
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  await box.must(["tsc", ...flags, "--skipLibCheck", "false", "consumer.mts"], { cwd: project });
  const types = box.read(`${project}/node_modules/spoolbox/dist/types/mod.d.ts`);
  assertEquals(types.replace(/\/\*[^]*?\*\//g, "").match(/.*\bany\b.*/g), null);
});

packaged("HTTP and TLS work on each runtime", ["bun", "openssl"], async (box, { deliver }) => {
  const { ca: caFile, server: tls } = await makeCertificates(box);
  const [plain, secure] = [serve(box), serve(box, undefined, { tls })];
  const silent = serve(box, ({ socket }) => socket.close());
  await deliver([
    [{ to: plain.url }],
    [{ to: secure.url, caFile }],
    [{ to: secure.url }, REFUSED, /--ca-file/],
    [{ to: `http://127.0.0.1:${freePort()}/` }, [0, 0, "unavailable"], /refused/i],
    [{ to: silent.url, batch: 2 }, [0, 2, "unknown"], /./],
  ], { NODE_TLS_REJECT_UNAUTHORIZED: "0" });
  for (const server of [plain, secure, silent]) assertEquals(server.records, ALL_RECORDS);

  // A large body is compressed in another way than a small one.
  const zipped = serve(box);
  await deliver([[{ to: zipped.url, gzip: true, add: [`pad=${"x".repeat(40_000)}`], batch: 2 }]]);
  const ids = zipped.requests.map(({ bytes }) => `${gunzipSync(bytes)}`.match(/"id":".*?"/g));
  assertEquals(ids.flat().map((id) => `{${id}}`), ALL_RECORDS);

  // The system's authorities count too.
  await deliver([[{ to: secure.url }]], { SSL_CERT_FILE: caFile });
});

const FOR_PROXY = ["bun", "openssl", "tinyproxy"];
packaged("a proxy's tunnel works on each runtime", FOR_PROXY, async (box, { deliver }) => {
  const { ca: caFile, server: tls } = await makeCertificates(box);
  const server = serve(box, undefined, { tls });
  const port = freePort();
  const config = box.write("../proxy.conf", `Port ${port}\nListen 127.0.0.1\nBasicAuth me pass\n`);
  await daemon(box, ["tinyproxy", "-d", "-c", config], port);
  const options = { to: server.url.replace("localhost", "127.0.0.1"), caFile };
  await deliver([[options]], { HTTPS_PROXY: `http://me:pass@127.0.0.1:${port}` });
  await deliver([[options, REFUSED, /proxy/]], { HTTPS_PROXY: `http://127.0.0.1:${port}` });
  assertEquals(server.records, ALL_RECORDS);
});

const FOR_NATS = ["bun", "openssl", "nats-server"];
packaged("NATS works on each runtime", FOR_NATS, async (box, { deliver }) => {
  const { ca: caFile } = await makeCertificates(box);
  const tls = `tls { cert_file: "${box.path}/server.pem", key_file: "${box.path}/server.key" }`;
  const { hosts } = await natsServers(box, 1, tls);
  const host = hosts[0].replace("127.0.0.1", "localhost");
  const stream = await openStream(box, [host], {}, { tls: { ca: box.read(caFile) } });
  await deliver([[{ to: `nats://${host}/events`, caFile }]]);
  assertEquals(await stream.bodies(), ALL_RECORDS);
});

const FOR_POSTGRES = ["bun", "postgres", "psql"];
packaged("PostgreSQL works on each runtime", FOR_POSTGRES, async (box, { deliver }) => {
  const { url, env, storedKeys } = await startPostgres(box);
  await deliver([[{ to: url, table: "records", idField: "id" }]], env);
  assertEquals(await storedKeys(), ALL_RECORDS.map((record) => JSON.parse(record).id));
});

packaged(
  "Node, Bun and the executable share a spool under 20 kills",
  ["bun"],
  async (box, { installed }) => {
    const project = await installed;
    const server = serve(box);
    const names = [];
    const linesOf = (name) => box.read(`../sent-${name}`).split("\n").slice(0, -1);
    const startSender = (runtime) => {
      const name = `${runtime}-${names.length}`;
      names.push(name);
      const argv = [...RUNTIMES[runtime], `${project}/sender.mjs`, box.spool, server.url, name];
      return { name, ...box.exec(argv) };
    };
    const drain = () => box.start("drain", "--to", server.url);
    const senders = { node: startSender("node"), bun: startSender("bun") };
    for (const kill of range(0, 20)) {
      const runtime = ["node", "bun", null][kill % 3];
      const executable = drain();
      const [sent, arrived] = [linesOf(senders[runtime ?? "node"].name), server.requests.length];
      await until(() =>
        linesOf(senders[runtime ?? "node"].name).length > sent.length + kill &&
        server.requests.length > arrived
      );
      if (runtime) {
        assertEquals((await senders[runtime].kill()).signal, "SIGKILL");
        senders[runtime] = startSender(runtime);
      } else {
        await executable.kill();
      }
      await executable.done;
    }
    for (const sender of Object.values(senders)) await sender.kill();

    const audit = async () => {
      await until(async () => (await box.json("drain", "--to", server.url)).status === "idle");
      const parked = await Array.fromAsync(streamParked(box.spool), ({ body }) => body);
      const kept = new Set([...server.records, ...parked]);
      const lost = names.flatMap(linesOf).filter((record) => !kept.has(record));
      return { lost, repeated: server.records.length - new Set(server.records).size, parked };
    };
    const { lost, repeated, parked } = await audit();
    assertEquals({ lost, repeated }, { lost: [], repeated: 0 });
    // A kill leaves at most one request in doubt.
    assert(parked.length <= 22 && server.records.length > 100);

    // The control: a record that was logged but never sent, and one that is sent again.
    box.append(`../sent-${names[0]}`, "[0]\n");
    await box.json("send", server.records[0]);
    const spoiled = await audit();
    assertEquals([spoiled.lost, spoiled.repeated], [["[0]"], 1]);
  },
);
