// Run by Deno, Node and Bun in a project that has installed the package. Its argument names a check.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import process from "node:process";
import { gzipSync } from "node:zlib";
import * as spoolbox from "spoolbox";
import * as core from "spoolbox/core";

const { claim, complete, drain, host, inspect, resolve, send, sendAll, streamParked } = spoolbox;
const newSpool = () => fs.mkdtempSync("spool-");
const read = (path) => fs.readFileSync(path, "utf8");
const outcome = ({ delivered, parked, problems }) => [
  delivered,
  parked,
  ...problems.map(({ reason }) => reason),
];

async function bodiesOf(spool, options) {
  const bodies = [];
  const report = await drain(spool, { ...options, to: ({ body }) => void bodies.push(body) });
  assert.deepEqual(report.problems, []);
  return bodies;
}

async function throughCommand(to, options, record = { n: 1 }) {
  const spool = newSpool();
  await send(spool, record);
  return await drain(spool, { to, ...options });
}

const LIBRARY = {
  async "records are delivered once, and a parked one can be mended"() {
    const spool = newSpool();
    await sendAll(spool, [{ n: 1 }, '{"n":12345678901234567890}']);
    assert.deepEqual(await bodiesOf(spool), ['{"n":1}', '{"n":12345678901234567890}']);
    const key = await send(spool, { n: "é" });
    assert.equal((await drain(spool, { to: () => "rejected" })).parked, 1);
    await resolve(spool, { keys: [key], replace: { n: 3 } });
    assert.deepEqual(await bodiesOf(spool), ['{"n":3}']);
    assert.deepEqual(await bodiesOf(spool), []);
  },

  async "an open spool delivers what is sent and what is appended, until it is closed"() {
    const spool = newSpool();
    const arrivals = new EventEmitter();
    const bodies = [];
    const to = ({ body }) => void arrivals.emit(`${bodies.push(body)}`);
    const outbox = spoolbox.open(spool, { to });
    const running = outbox.run();
    const records = Array.from({ length: 200 }, (_, n) => `[${n}]`);
    await Promise.all([once(arrivals, "200"), ...records.map((record) => outbox.send(record))]);
    fs.writeFileSync(`${spool}/a.jsonl`, "[200]\n", { mode: 0o600 });
    await once(arrivals, "201");
    await outbox[Symbol.asyncDispose]();
    assert.equal((await running).delivered, 201);
    assert.deepEqual(bodies, [...records, "[200]"]);
  },

  async "a watch reports a new file"() {
    const directory = newSpool();
    const changes = new EventEmitter();
    const watch = host.files.watch(fs.realpathSync(directory), (name) => changes.emit(`${name}`));
    fs.writeFileSync(`${directory}/a.jsonl`, "");
    await once(changes, "a.jsonl");
    watch.close();
  },

  async "a line that is not UTF-8 is parked with its bytes"() {
    const spool = newSpool();
    const line = Uint8Array.from({ length: 5000 }, (_, at) => 128 + at % 127);
    fs.writeFileSync(`${spool}/a.jsonl`, new Uint8Array([...line, 10]));
    await drain(spool, { to: () => {} });
    const { value } = await streamParked(spool).next();
    assert.equal(value.base64, btoa(String.fromCharCode(...line)));
  },

  async "the unread tail of a rotated and compressed file is read"() {
    const packers = {
      gz: gzipSync,
      xz: (input) => execFileSync("xz", { input }),
      zst: (input) => execFileSync("zstd", { input }),
    };
    for (const [ending, pack] of Object.entries(packers)) {
      const spool = newSpool();
      fs.writeFileSync(`${spool}/a.jsonl`, '{"n":1}\n');
      assert.deepEqual(await bodiesOf(spool), ['{"n":1}']);
      fs.writeFileSync(`${spool}/a.jsonl.1.${ending}`, pack('{"n":1}\n{"n":2}\n'));
      fs.rmSync(`${spool}/a.jsonl`);
      fs.writeFileSync(`${spool}/a.jsonl`, '{"n":3}\n');
      assert.deepEqual(await bodiesOf(spool), ['{"n":2}', '{"n":3}']);
    }
  },

  async "a claim is its owner's while that lives, and a file goes with its record"() {
    const spool = newSpool();
    fs.writeFileSync("note.txt", "attached");
    await send(spool, { n: 1 }, { attach: ["note.txt"] });
    const owner = spawn("cat", { stdio: ["pipe", "ignore", "ignore"] });
    const lease = await claim(spool, { ownerPid: owner.pid });
    assert.equal(read(lease.records[0].files[0]), "attached");
    assert.deepEqual((await claim(spool, { ownerPid: process.pid })).records, []);
    await complete(spool, lease.token, { as: "delivered" });
    owner.stdin.end();
    await once(owner, "exit");
    assert.equal(host.processes.probe(owner.pid).state, "dead");
    assert.equal((await inspect(spool)).delivered, 1);
  },

  async "a command has real pipes, of any size"() {
    const record = { text: "x".repeat(500_000) };
    const copying = ["sh", "-c", "cat /dev/stdin >got; echo no >/dev/stderr; exit 75"];
    const { problems } = await throughCommand(copying, {}, record);
    assert.match(problems[0].message, /Exit 75: no/);
    assert.deepEqual(JSON.parse(read("got")), record);
    assert.deepEqual(outcome(await throughCommand(["true"], {}, record)), [1, 0]);
  },

  async "a command that cannot start takes nothing, and one that hangs is ended"() {
    fs.writeFileSync("plain", "");
    for (
      const [program, cause] of [["./absent", /No such file|not found/], ["./plain", /denied/]]
    ) {
      const report = await throughCommand([program]);
      assert.deepEqual(outcome(report), [0, 0, "misconfigured"]);
      assert.match(report.problems[0].message, cause);
    }
    assert.equal((await throughCommand(["sleep", "600"], { timeoutSeconds: 0.1 })).parked, 1);
  },

  async "a file takes records"() {
    const spool = newSpool();
    await sendAll(spool, [[1], [2]]);
    await drain(spool, { to: `file://${process.cwd()}/out.jsonl` });
    assert.equal(read("out.jsonl"), "[1]\n[2]\n");
  },

  async "./core reads with the package's host, and both throw one class of error"() {
    const spool = newSpool();
    fs.writeFileSync(`${spool}/a.jsonl`, "[1]\n[2]\n");
    assert.equal((await core.readSpool(host, spool, null)).records.length, 2);
    await assert.rejects(drain(spool, { too: "-" }), core.SpoolboxError);
  },

  async "no descriptor is left open"() {
    const count = () => fs.readdirSync("/proc/self/fd").length;
    await throughCommand(["true"]);
    const before = count();
    for (let n = 0; n < 20; n++) await throughCommand([n % 2 ? "true" : "./absent"]);
    assert(count() < before + 10, `${before} descriptors became ${count()}`);
  },
};

const CHECKS = {
  async library() {
    for (const [name, check] of Object.entries(LIBRARY)) {
      await check().catch((cause) => Promise.reject(new Error(name, { cause })));
    }
    return Object.keys(LIBRARY).length;
  },

  /** Drains the same records with each set of options, and gives what came of them. */
  async deliver({ records, drains }) {
    const outcomes = [];
    for (const options of drains) {
      const spool = newSpool();
      await sendAll(spool, records);
      const report = await drain(spool, options);
      outcomes.push({ counts: outcome(report), message: report.problems[0]?.message ?? "" });
    }
    return outcomes;
  },
};

console.log(JSON.stringify(await CHECKS[process.argv[2]](JSON.parse(process.argv[3] ?? "{}"))));
