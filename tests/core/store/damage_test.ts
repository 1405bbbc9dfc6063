/** Damaged state is named and never guessed at, and each kind has a way out. */
import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { drain, host, inspect, inspectParked, recover, resolve, scope } from "../../../mod.ts";
import { recover as recoverOn } from "../../../src/core/commands/recover/recover.ts";
import { collect } from "../../support/collect.ts";
import { lines, reasons, records, scenario } from "../../support/sandbox.ts";

const DAMAGES = {
  zeroed: (bytes) => new Uint8Array(bytes.length),
  emptied: () => new Uint8Array(),
  "cut in half": (bytes) => bytes.subarray(0, bytes.length >> 1),
  "cut at a line's end": (bytes) => bytes.subarray(0, bytes.lastIndexOf(10, bytes.length - 6) + 1),
  "changed in one bit": (bytes) => bytes.with(bytes.length >> 1, bytes[bytes.length >> 1] ^ 1),
};

const ID = { idField: "n" };

/** A state with every kind of file in it, and a batch that a drain has died in. */
async function busyState(box) {
  const arrived = [];
  const sendUntil = (last) => ({
    identity: "function",
    label: "a function",
    send({ body }) {
      const line = new TextDecoder().decode(body).trim();
      const { n } = JSON.parse(line);
      if (n === 3 || n === 4) return { kind: "rejected", detail: "no" };
      arrived.push(line);
      if (n === last) throw new Error("died");
      return { kind: "delivered" };
    },
  });
  await scope(box.spool, "task");
  box.write("a.jsonl", lines(0, 200));
  await drain(box.spool, { to: sendUntil(-1), ...ID });
  await resolve(box.spool, { keys: ["3"], as: "discarded" });
  box.append("a.jsonl", lines(200, 240));
  await assertRejects(() => drain(box.spool, { to: sendUntil(225), ...ID }), Error, "died");
  return arrived;
}

scenario(
  "zeroing, emptying or cutting each state file gives a named problem and a working remedy",
  async (box) => {
    const arrived = await busyState(box);
    const paths = box.files().filter((path) => !/lock$|\/lines\//.test(path));
    assertEquals(paths.length, 11);
    const original = box.spool;
    for (const [i, path] of paths.entries()) {
      for (const [how, damage] of Object.entries(DAMAGES)) {
        const spool = `${box.path}/${i} ${how}`;
        const file = path.replace(original, spool);
        const what = `${path.slice(box.state.length)} ${how}`;
        await box.must(["cp", "-a", original, spool]);
        box.write(file, damage(Deno.readFileSync(file)));

        const before = await inspect(spool);
        const isNamed = before.problems.some(({ path, reason }) =>
          path === file && reason === "damaged"
        );
        // A claim has no checksum, and the unsynced end of the marks may always be lost.
        assert(isNamed || /\.(claim|marks)$/.test(file), what);
        const sent = [...(await collect(spool, ID)).got];
        if (isNamed) {
          assertEquals([what, (await recover(spool)).exitStatus], [what, 1]);
          const isCursor = file.endsWith("cursor.json");
          if (isCursor) {
            await assertRejects(
              () => recover(spool, { acceptDamage: true }),
              Error,
              "--from end",
            );
          }
          const { repairs } = await recover(spool, {
            acceptDamage: true,
            from: isCursor ? "end" : undefined,
          });
          assertEquals([what, repairs.map(({ path }) => path)], [what, [file]]);
        } else if (before.claims[0].kind !== "valid") {
          box.age(file, 301);
        }
        box.append(`${spool}/a.jsonl`, lines(240, 241));
        sent.push(...(await collect(spool, ID)).got);

        const parked = (await inspectParked(spool, { maxBytes: 1e6 })).records.map(({ body }) =>
          body
        );
        const gone = [...records(3, file.endsWith(".parked") ? 5 : 4)];
        assertEquals([what, sent.filter((line) => arrived.includes(line))], [what, []]);
        assertEquals([what, new Set([...arrived, ...sent, ...parked, ...gone])], [
          what,
          new Set(records(0, 241)),
        ]);
        const { problems, pending, inFlight } = await inspect(spool);
        assertEquals([what, problems, pending, inFlight], [what, [], 0, 0]);
      }
    }
  },
);

scenario("a missing file is damage too, and never a fresh start", async (box) => {
  await busyState(box);
  for (
    const name of [
      "cursor.json",
      "route.json",
      "batches/3.marks",
      "batches/3.batch",
      "drain.lock",
      "../../format.json",
    ]
  ) {
    box.rename(`${box.route}/${name}`, "../aside");
    const report = await collect(box.spool);
    assertEquals([name, report.got, reasons(report)], [name, [], ["damaged"]]);
    assert(!/\b(rm|delete|remove)\b/i.test(report.problems[0].message));
    box.rename("../aside", `${box.route}/${name}`);
  }
  assertEquals((await collect(box.spool, ID)).got, records(226, 240));
});

scenario(
  "a batch that cannot be read again parks what is left of it, and says what is gone",
  async (box) => {
    await busyState(box);
    Deno.removeSync(box.at("a.jsonl"));
    const path = `${box.route}/batches/3.batch`;
    Deno.truncateSync(path, Deno.statSync(path).size - 45);
    const { repairs: [{ result }] } = await recover(box.spool, { acceptDamage: true });
    assertStringIncludes(
      result,
      "5 records are gone from it; it was read from a.jsonl from byte 1890",
    );
    assertEquals((await inspect(box.spool)).parkedByReason, { rejected: 1, unknown: 10, lost: 5 });
    assertEquals(box.files(`${box.route}/damaged`).length, 1);
  },
);

scenario("another format version is refused untouched", async (box) => {
  await busyState(box);
  box.write(`${box.state}/format.json`, '{"format":99}\n');
  const before = box.snapshot();
  for (
    const args of [["drain", "--to", "-"], ["inspect"], ["recover", "--accept-damage"], [
      "resolve",
      "--all",
      "--as",
      "retry",
    ]]
  ) {
    const { code, stderr } = await box.run(...args);
    assertEquals([code, /has format 99/.test(stderr)], [2, true]);
  }
  assertEquals(box.snapshot(), before);
});

const flip = (box, path, from, to) => box.write(path, box.read(path).replace(from, to));

scenario(
  "a new cursor skips the files that the route reads, with no --include given",
  async (box) => {
    box.write("a.log", lines(0, 3));
    await collect(box.spool, { include: ["*.log"] });
    box.write(`${box.route}/cursor.json`, "");
    await recover(box.spool, { acceptDamage: true, from: "end" });
    assertEquals((await collect(box.spool, { include: ["*.log"] })).got, []);
  },
);

scenario("a batch is read again with the options that it was read with", async (box) => {
  box.write("a.jsonl", lines(0, 5));
  await drain(box.spool, { to: () => "unavailable", idField: "n" });
  flip(box, `${box.route}/batches/1.batch`, '{"n":1}', '{"n"?1}');
  await recover(box.spool, { acceptDamage: true });
  assertEquals((await collect(box.spool, { ignoreBackoff: true })).got, records(0, 5));
});

scenario("with both a batch and its marks damaged, every sound line is parked", async (box) => {
  box.write("a.jsonl", lines(0, 5));
  await drain(box.spool, { to: () => "unavailable" });
  flip(box, `${box.route}/batches/1.batch`, '{"n":1}', '{"n"?1}');
  box.write(`${box.route}/batches/1.marks`, "");
  await recover(box.spool, { acceptDamage: true });
  const bodies = (await inspectParked(box.spool)).records.map(({ body }) => body);
  assertEquals([bodies, box.files(`${box.route}/damaged`).length], [
    records(0, 5).with(1, null),
    2,
  ]);
});

scenario("a repair of marks does not park again what has been resolved", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await drain(box.spool, { to: ({ key }) => key.endsWith("-0") ? "rejected" : "unavailable" });
  await resolve(box.spool, { all: true, as: "retry" });
  const path = `${box.route}/batches/1.marks`;
  Deno.truncateSync(path, Deno.statSync(path).size - 10);
  await recover(box.spool, { acceptDamage: true });
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals((await collect(box.spool, { ignoreBackoff: true })).got, records(0, 3));
});

scenario("a state file that the disk cannot read has the same way out", async (box) => {
  box.write("a.jsonl", lines(0, 3));
  await drain(box.spool, { to: () => "unavailable" });
  const bad = host.files.stat(`${box.route}/batches/1.batch`).id;
  const readAll = (path) => {
    if (host.files.stat(path)?.id === bad) throw Object.assign(new Error("EIO"), { code: "EIO" });
    return host.files.readAll(path);
  };
  const seams = { ...host, files: { ...host.files, readAll } };
  assertEquals(reasons(await recoverOn(seams, box.spool, {})), ["io_error"]);
  assertEquals(reasons(await recoverOn(seams, box.spool, { acceptDamage: true })), []);
  assertEquals((await collect(box.spool, { ignoreBackoff: true })).got, records(0, 3));
});
