/** `claim`, `complete` and `release`, with real owners. */
import { assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { claim, complete, drain, inspect, inspectKey, recover, release } from "../../../mod.ts";
import { collect } from "../../support/collect.ts";
import { exists, lines, range, reasons, record, records, scenario } from "../../support/sandbox.ts";

const agent = (box) => box.exec(["sleep", "600"]);
const bodies = (lease) => lease.records.map(({ body }) => body);

scenario(
  "agents work side by side, and each outcome of complete does what it says",
  async (box) => {
    const { pid } = agent(box);
    assertEquals((await box.json("claim", "--owner-pid", pid)).token, null);
    box.write("a.jsonl", lines(0, 5));
    const leases = await Promise.all(range(0, 4).map(() => box.json("claim", "--owner-pid", pid)));
    leases.sort((a, b) => parseInt(a.token) - parseInt(b.token));
    assertEquals(leases.flatMap(bodies), records(0, 4));
    assertEquals((await inspectKey(box.spool, leases[0].records[0].key)).state, "in_flight");

    for (const [i, as] of ["delivered", "retry", "rejected", "unknown"].entries()) {
      for (const completed of [1, 0]) {
        assertEquals(await box.json("complete", leases[i].token, "--as", as), {
          completed,
          code: 0,
        });
      }
    }
    assertEquals((await box.json("complete", leases[0].token, "--as", "retry")).code, 1);
    const { delivered, pending, parkedByReason, claims } = await inspect(box.spool);
    assertEquals([delivered, pending, parkedByReason, claims], [
      1,
      1,
      { rejected: 1, unknown: 1 },
      [],
    ]);
    const again = await box.json("claim", "--owner-pid", pid, "--max-records", 9);
    assertEquals(again.records.map(({ key }) => key), [leases[1].records[0].key]);
    assertMatch(
      (await box.run("claim", "--owner-pid", pid)).stdout,
      /^\d+\.\w+\n\S+\t\{"n":4\}\n$/,
    );
  },
);

scenario(
  "a lease lasts as long as its agent; then the token is stale and changes nothing",
  async (box) => {
    for (const idempotent of [false, true]) {
      box.spool = `${box.path}/${idempotent}`;
      const owner = agent(box);
      box.write("a.jsonl", lines(0, 2));
      const { token } = await claim(box.spool, { ownerPid: owner.pid, idempotent });
      assertEquals((await collect(box.spool, { ttlSeconds: 0 })).got, records(1, 2));
      await owner.kill();
      assertEquals((await collect(box.spool)).status, "idle");
      const { got, parked } = await collect(box.spool, { ttlSeconds: 0 });
      assertEquals([got, parked], idempotent ? [records(0, 1), 0] : [[], 1]);
      const before = box.snapshot();
      const { code, error } = await box.json("complete", token, "--as", "delivered");
      assertEquals([code, error.code, box.snapshot()], [1, "stale_token", before]);
      await assertRejects(() => claim(box.spool, { ownerPid: owner.pid }), Error, "no process");
    }
  },
);

const pidAs = (write) => (text) => text.replace(/"pid":(\d+)/, (_, pid) => `"pid":${write(pid)}`);
const inDigitsFrom = (zero) => (pid) =>
  `"${[...pid].map((d) => String.fromCodePoint(zero + Number(d))).join("")}"`;
const MALFORMED = [
  ...[(p) => `"${p}"`, (p) => `"0${p}"`, (p) => `" +0_${p}\\n"`, (p) => `"\\u3000${p}"`].map(pidAs),
  ...[(p) => `${p}.0`, (p) => `${p}.9`, (p) => `${p}0e-1`, (p) => `"${"0".repeat(5000)}${p}"`].map(
    pidAs,
  ),
  ...[0x660, 0xff10, 0x1d7d8].map(inDigitsFrom).map(pidAs),
  ...["0", "-1", "1.5", '"7"', "true", "9".repeat(400)].map((v) => (text) =>
    text.replace(/"start_usec":\d+/, `"start_usec":${v}`)
  ),
  ...["NaN", "-Infinity", "1e400", "null", '"1"', "true", "9007199254740993"].map((v) => (text) =>
    text.replace(/"claimed_at":[\d.]+/, `"claimed_at":${v}`)
  ),
];

scenario(
  "a malformed claim is kept for a live owner at 100 TTLs, and for a dead one until the TTL",
  async (box) => {
    const owner = agent(box);
    const paths = [];
    box.write("a.jsonl", lines(0, MALFORMED.length));
    for (const spoil of MALFORMED) {
      // Under --idempotent, a claim that was wrongly taken would show as a second send.
      const { token } = await claim(box.spool, { ownerPid: owner.pid, idempotent: true });
      const path = `${box.route}/claims/${parseInt(token)}.claim`;
      paths.push(box.write(path, spoil(box.read(path))));
    }
    const tickAt = async (seconds) => {
      for (const path of paths) box.age(path, seconds);
      const { stdout } = await box.run("drain", "--to", "-");
      await recover(box.spool);
      return [stdout, paths.filter(exists).length];
    };
    assertEquals(await tickAt(30_000), ["", paths.length]);
    const { claims } = await inspect(box.spool);
    assertEquals(
      claims.map(({ kind, pid }) => [kind, pid]),
      paths.map(() => ["malformed", owner.pid]),
    );

    await owner.kill();
    // The clock is held still, so that a slow machine cannot turn 299 s into 300.
    const now = Date.now;
    try {
      const stopped = now();
      Date.now = () => stopped;
      for (const path of paths) box.age(path, 298.999);
      assertEquals([(await collect(box.spool)).got, paths.every(exists)], [[], true]);
    } finally {
      Date.now = now;
    }
    assertEquals(await tickAt(300), [lines(0, paths.length), 0]);
  },
);

scenario(
  "inspect tells torn from malformed, and recover retires both from a finished batch",
  async (box) => {
    box.write("a.jsonl", lines(0, 2));
    for (const _ of range(0, 2)) await collect(box.spool, { maxRecords: 1 });
    const paths = ['{"pid":', '{"pid":"none"}'].map((text, i) =>
      box.write(`${box.route}/claims/${i + 1}.claim`, text)
    );
    assertEquals(
      (await inspect(box.spool)).claims.map(({ kind, reclaimable }) => [kind, reclaimable]),
      [["torn", false], ["malformed", false]],
    );
    for (
      const [seconds, left] of [[20, [true, true]], [31, [false, true]], [301, [false, false]]]
    ) {
      for (const path of paths.filter(exists)) box.age(path, seconds);
      await recover(box.spool);
      assertEquals(paths.map(exists), left);
    }
  },
);

scenario(
  'release clears a "pid": true claim, and refuses a live owner and a stale instance',
  async (box) => {
    const owner = agent(box);
    for (
      const [as, expected] of [[[], [1, 0, []]], [["--as", "retry"], [0, 0, [record(0)]]], [[
        "--as",
        "delivered",
      ], [0, 1, []]]]
    ) {
      box.spool = `${box.path}/spool${as}`;
      const route = `${box.spool}/.spoolbox/routes/default`;
      box.write("a.jsonl", lines(0, 1));
      await claim(box.spool, { ownerPid: owner.pid });
      const instance = async () => (await inspect(box.spool)).claims[0].instance;
      const first = await instance();
      assertEquals(
        (await assertRejects(() => release(box.spool, { claim: first }))).code,
        "owner_alive",
      );

      const path = `${route}/claims/1.claim`;
      box.write(path, pidAs(() => "true")(box.read(path)));
      for (const name of [path, `${route}/batches/1.marks`]) box.age(name, 30_000);
      assertEquals(reasons(await collect(box.spool)), ["stuck_claim"]);
      const stale = await box.json("release", "--claim", first);
      assertEquals([stale.code, stale.error.code], [1, "stale_instance"]);

      const { parked, delivered } = await box.json("release", "--claim", await instance(), ...as);
      assertEquals([parked, delivered, (await collect(box.spool)).got], expected);
      assertStringIncludes(box.read(`${route}/audit/000001.log`), '"action":"release"');
    }
  },
);

scenario("a claim from another pid namespace is held until it is released", async (box) => {
  const owner = agent(box);
  box.write("a.jsonl", lines(0, 1));
  await claim(box.spool, { ownerPid: owner.pid });
  await owner.kill();
  const path = `${box.route}/claims/1.claim`;
  box.write(path, box.read(path).replace(/pid:\[\d+\]/, "pid:[1]"));
  const [{ reclaimable, reason, instance }] = (await inspect(box.spool, { ttlSeconds: 0 })).claims;
  assertEquals([reclaimable, reason], [false, `pid ${owner.pid} cannot be seen from here`]);
  assertEquals((await release(box.spool, { claim: instance })).parked, 1);
});

scenario("an agent that lost its token finds it with inspect", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  await claim(box.spool, { ownerPid: Deno.pid });
  const [{ token, keys }] = (await inspect(box.spool)).claims;
  assertEquals((await inspectKey(box.spool, keys[0])).state, "in_flight");
  assertEquals(await complete(box.spool, token, { as: "retry" }), { completed: 1 });
});

scenario(
  "a claim with nothing under it, as a killed claim leaves, is cleared by its token",
  async (box) => {
    box.write("a.jsonl", lines(0, 1));
    await drain(box.spool, { to: () => "unavailable" });
    const marks = box.read(`${box.route}/batches/1.marks`);
    await claim(box.spool, { ownerPid: Deno.pid });
    box.write(`${box.route}/batches/1.marks`, marks);
    await complete(box.spool, (await inspect(box.spool)).claims[0].token, { as: "retry" });
    assertEquals(bodies(await claim(box.spool, { ownerPid: Deno.pid })), records(0, 1));
  },
);

scenario("release needs --force while a claim's exact pid is alive, and counts", async (box) => {
  const owner = agent(box);
  box.write("a.jsonl", lines(0, 1));
  const attempt = async () => (await claim(box.spool, { ownerPid: owner.pid })).records[0]?.attempt;
  assertEquals(await attempt(), 1);
  const path = `${box.route}/claims/1.claim`;
  box.write(path, box.read(path).replace(/"start_usec":\d+/, '"start_usec":-1'));
  const args = ["--claim", (await inspect(box.spool)).claims[0].instance, "--as", "retry"];
  const { code, error } = await box.json("release", ...args);
  assertEquals([code, error.code, await attempt()], [1, "owner_alive", undefined]);
  assertStringIncludes(error.message, "--force");
  assertEquals([(await box.json("release", ...args, "--force")).code, await attempt()], [0, 2]);
  assertStringIncludes(box.read(`${box.route}/audit/000001.log`), '"force":true');
});
