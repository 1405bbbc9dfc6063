/** Real processes, really killed. */
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { host, inspect, inspectParked } from "../../../mod.ts";
import { untilAsleep } from "../../support/processes.ts";
import { seeded } from "../../support/random.ts";
import {
  lines,
  range,
  reasons,
  record,
  records,
  ROOT,
  scenario,
  until,
} from "../../support/sandbox.ts";
import { never, reply, serve } from "../../support/server.ts";

scenario("16 drains started at once deliver each record once and in order", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 3000));
  const reports = await Promise.all(range(0, 16).map(() => box.json("drain", "--to", server.url)));
  assertEquals(server.records, records(0, 3000));
  assertEquals(reports.map(({ code }) => code), Array(16).fill(0));
  assertEquals(reports.filter(({ created }) => created).length, 1);
});

/**
 * Kills 20 drains, each at a request that the seed picks. Every other kill comes with that request
 * unanswered, and the rest race its answer. No later one is answered, so no drain can finish first.
 */
async function killTwenty(box, server, flags) {
  const random = seeded(7);
  for (const round of range(0, 20)) {
    const last = server.requests.length + 8 + random.int(12);
    const drain = box.start("drain", ...flags);
    server.answer = async ({ socket }, nth) => {
      if (nth < last) return 204;
      if (nth > last) return;
      if (round % 2 === 1) await socket.write(reply(204));
      drain.kill();
    };
    assertEquals((await drain.done).signal, "SIGKILL");
  }
  server.answer = () => 204;
  await box.run("drain", ...flags);
}

for (const [concurrency, batch] of [[1, 1], [4, 5]]) {
  scenario(
    `20 SIGKILLs lose and repeat nothing, ${concurrency} at once, ${batch} a request`,
    async (box) => {
      const total = 600 * concurrency * batch;
      const server = serve(box);
      box.write("a.jsonl", lines(0, total));
      const flags = ["--to", server.url, "--concurrency", concurrency, "--batch", batch];
      await killTwenty(box, server, flags);

      const arrived = server.records;
      const parked = (await inspectParked(box.spool, { maxBytes: 1e6 })).records.map(({ body }) =>
        body
      );
      assertEquals(new Set(arrived).size, arrived.length);
      assertEquals(new Set([...arrived, ...parked]), new Set(records(0, total)));
      assert(
        parked.length > 0 && parked.length <= 20 * concurrency * batch,
        `${parked.length} parked`,
      );
      assertEquals((await inspect(box.spool)).delivered + parked.length, total);
    },
  );
}

scenario(
  "the control: with --idempotent, a kill in mid-send does repeat, under the same key",
  async (box) => {
    const server = serve(box, (_, nth) => nth === 2 ? never() : 204);
    box.write("a.jsonl", lines(0, 3));
    const first = box.start("drain", "--to", server.url, "--idempotent");
    await until(() => server.requests.length === 2);
    await first.kill();
    // The mode that was recorded decides, not this pass's.
    assertEquals((await box.json("drain", "--to", server.url)).parked, 0);
    assertEquals(server.records, [0, 1, 1, 2].map(record));
    assertEquals(server.requests[1].key, server.requests[2].key);
  },
);

scenario("file to file, the copy is byte-identical after 20 SIGKILLs", async (box) => {
  const text = range(0, 8000).map((n) => `{"n":${n},"pad":"${"é".repeat(n % 90)}"}\n`).join("");
  box.write("a.jsonl", text);
  const out = box.write(`${box.path}/out`, "");
  const dying = [Deno.execPath(), "run", "-A", `${ROOT}/tests/support/dying_drain.ts`, box.spool];
  const options = JSON.stringify({ to: `file:${out}`, batch: 20 });
  for (const calls of range(40, 60)) {
    const { signal, stderr } = await box.exec([...dying, options, String(calls)]).done;
    assertEquals([signal, stderr], ["SIGKILL", ""]);
  }
  assert(box.read(out).length > 0);
  await box.run("drain", "--to", `file:${out}`, "--batch", 20);
  assert(box.read(out) === text);
  const { delivered, parked } = await inspect(box.spool);
  assertEquals([delivered, parked], [8000, 0]);
});

for (const signal of ["SIGTERM", "SIGINT"]) {
  scenario(`on ${signal}, the request in flight finishes and nothing new starts`, async (box) => {
    const server = serve(box, async () => {
      drain.kill(signal);
      await untilAsleep(drain.pid);
      return 204;
    });
    box.write("a.jsonl", lines(0, 3));
    const drain = box.start("drain", "--to", server.url, "--json");
    const { code, stdout } = await drain.done;
    assertEquals([code, JSON.parse(stdout).status], [0, "more"]);
    const { delivered, pending, parked, claims } = await inspect(box.spool);
    assertEquals([delivered, pending, parked, claims], [1, 2, 0, []]);
  });
}

scenario(
  "a SIGSTOPped drain keeps its batch, whatever its claim says, and is reported",
  async (box) => {
    const server = serve(box, (_, nth) => (nth === 1 && drain.kill("SIGSTOP"), 204));
    box.write("a.jsonl", lines(0, 3));
    const drain = box.start("drain", "--to", server.url);
    await until(() => server.requests.length === 1);
    assertEquals((await box.json("drain", "--to", server.url)).status, "busy");

    box.write(`${box.route}/claims/1.claim`, "torn");
    for (const name of ["claims/1.claim", "batches/1.marks"]) {
      box.age(
        `${box.route}/${name}`,
        30_000,
      );
    }
    for (const args of [["drain", "--to", server.url], ["recover"], ["inspect", "--check"]]) {
      const report = await box.json(...args);
      assertEquals([report.code, reasons(report)], [1, ["stuck_claim"]]);
    }
    const { claims: [{ instance }] } = await inspect(box.spool);
    assertStringIncludes(
      (await box.json("release", "--claim", instance)).error.message,
      "a drain is running",
    );

    await drain.kill("SIGCONT");
    assertEquals([server.records, (await inspect(box.spool)).parked], [records(0, 3), 0]);
  },
);

scenario(
  "a drain killed in one pid namespace is recovered from another",
  ["namespaces"],
  async (box) => {
    const server = serve(box, (_, nth) => nth === 2 ? never() : 204);
    const under = ["unshare", "-pfm", "--mount-proc", "--kill-child"];
    box.write("a.jsonl", lines(0, 3));
    const first = box.start("drain", "--to", server.url, { under });
    await until(() => server.requests.length === 2);
    assertEquals((await box.json("drain", "--to", server.url, { under })).status, "busy");
    await first.kill();
    await first.done;
    const { delivered, parked } = await box.json("drain", "--to", server.url, { under });
    assertEquals([delivered, parked, server.records], [1, 1, records(0, 3)]);
  },
);

scenario(
  "on a full disk a pass exits 1, inspect works, and with room it goes on",
  ["namespaces"],
  async (box) => {
    const disk = `${box.path}/disk`;
    Deno.mkdirSync(disk);
    await box.must(["mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs", disk]);
    box.defer(() => box.must(["umount", disk]));
    const fill = () => box.exec(["sh", "-c", `cat /dev/zero >> ${disk}/filler`]).done;
    const server = serve(box, async (_, nth) => (nth === 20 && await fill(), 204));
    const state = ["--state", `${disk}/state`];
    box.write("a.jsonl", lines(0, 500));

    // First in mid-send, then before anything can be taken in.
    for (const total of [500, 600]) {
      const full = await box.json("drain", "--to", server.url, ...state);
      assertEquals([full.code, reasons(full)], [1, ["disk_full"]]);
      assertEquals((await box.json("inspect", ...state)).code, 0);
      Deno.removeSync(`${disk}/filler`);
      await box.run("drain", "--to", server.url, ...state);
      assertEquals(server.records, records(0, total));
      box.append("a.jsonl", lines(500, 600));
      await fill();
    }
    assert((await box.json("inspect", ...state)).parked <= 1);

    // A destination on the full disk is left with no half line.
    const toFile = ["--to", `file:${disk}/out`, "--route", "copy", "--from", "start"];
    Deno.truncateSync(`${disk}/filler`, Deno.statSync(`${disk}/filler`).size - 4096);
    assertEquals([(await box.json("drain", ...toFile)).code, box.read(`${disk}/out`)], [1, ""]);
    Deno.removeSync(`${disk}/filler`);
    await box.run("drain", ...toFile);
    assertEquals(box.read(`${disk}/out`), box.read("a.jsonl"));
  },
);

scenario(
  "the host tells the living from the dead and from zombies, by birth since boot",
  async (box) => {
    const parent = box.exec(["sh", "-c", "sleep 600 & echo $! > pid; exec sleep 600"]);
    // The shell would reap its child, and `sleep` does not.
    await until(() => box.read(`/proc/${parent.pid}/comm`) === "sleep\n");
    const child = Number(box.read("../pid"));
    Deno.kill(child, "SIGKILL");
    await until(() => /\) Z /.test(box.read(`/proc/${child}/stat`)));
    const { probe } = host.processes;
    assertEquals(probe(child).state, "dead");
    const { state, startUsec } = probe(parent.pid);
    assertEquals(state, "alive");
    assert(
      startUsec >= probe(Deno.pid).startUsec &&
        startUsec <= BigInt(Deno.osUptime() + 1) * 1_000_000n,
    );
    await parent.kill();
    assertEquals(probe(parent.pid), { state: "dead", startUsec: null });
  },
);

scenario(
  "without /proc, the host answers from kill(0) and cannot tell the rest",
  ["namespaces"],
  async (box) => {
    const script = `import { host } from "${import.meta.resolve("../../../mod.ts")}";
    const p = host.processes;
    console.log(JSON.stringify([p.probe(Deno.pid), p.probe(4194303).state, p.bootId(), p.namespace(), p.openFiles()]));`;
    const config = new URL("../../../deno.json", import.meta.url).pathname;
    const hide =
      'mount -t tmpfs none /proc && mkdir /proc/self && ln -s "$1" /proc/self/exe && exec "$@"';
    const said = await box.must([
      "unshare",
      "-m",
      "sh",
      "-c",
      hide,
      "-",
      Deno.execPath(),
      "eval",
      "-c",
      config,
      script,
    ]);
    assertEquals(JSON.parse(said), [{ state: "alive", startUsec: null }, "dead", null, null, null]);
  },
);
