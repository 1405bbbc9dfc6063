/** `send`, and the bundles that carry its files. */
import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import {
  claim,
  complete,
  drain,
  host,
  inspect,
  inspectKey,
  recover,
  resolve,
  send,
  sendAll,
} from "../../../mod.ts";
import { preserve } from "../../../src/core/attach/bundle_store.ts";
import { listSources, ownAccess } from "../../../src/core/attach/sources.ts";
import { indexLines } from "../../../src/core/base/lines_buffer.ts";
import { decode, encode } from "../../../src/core/base/text.ts";
import { Sender, sendLines } from "../../../src/core/commands/send.ts";
import { Envelopes } from "../../../src/core/records/envelope.ts";
import { StateDirectory } from "../../../src/core/store/route/directory.ts";
import { collect } from "../../support/collect.ts";
import {
  exists,
  lines,
  range,
  reasons,
  record,
  records,
  scenario,
  SPOOLBOX,
  until,
  withLongerTimes,
} from "../../support/sandbox.ts";
import { serve } from "../../support/server.ts";

const names = (path) =>
  exists(path) ? [...Deno.readDirSync(path)].map(({ name }) => name).sort() : [];
const bundles = (box) => names(`${box.state}/bundles`).filter((name) => name !== "staging");
const staged = (box) => names(`${box.state}/bundles/staging`);

/** Delivers through the library, really reading every file. */
async function filesDelivered(spool) {
  const got = [];
  const report = await drain(spool, {
    to: ({ files }) =>
      void got.push(
        Object.fromEntries(files.map((f) => [f.path, Array.from(f.chunks(), decode).join("")])),
      ),
  });
  return { ...report, got };
}

scenario(
  "send makes the spool, prints the key, and the body arrives verbatim under it",
  async (box) => {
    box.spool = `${box.path}/new/spool`;
    const body = '{"key":"mine", "body":{"n":9007199254740993}}';
    const key = (await box.run("send", body)).stdout.trim();
    await box.run("send", '{\n  "pretty": true\n}');
    // Only send's own files hold envelopes.
    box.write("z.jsonl", `${body}\n`);
    const server = serve(box);
    await box.run("drain", "--to", server.url);
    assertEquals([server.records, server.requests[0].key], [[body, '{"pretty": true}', body], key]);
    assertEquals(
      [Deno.statSync(box.spool).mode & 0o777, (await inspectKey(box.spool, key)).state],
      [0o700, "delivered"],
    );
  },
);

scenario("--id makes send repeatable, and other bytes under that id a conflict", async (box) => {
  for (const n of [0, 0, 1]) assertEquals(await send(box.spool, record(n), { id: "a\nb" }), "a\nb");
  const { got, duplicates, problems } = await collect(box.spool);
  assertEquals([got, duplicates, reasons({ problems })], [[record(0)], 1, ["conflict"]]);
});

scenario(
  "lines on stdin are read as a file's are, and a bad one stops send at its line",
  async (box) => {
    const { stdout } = await box.run("send", { stdin: `\ufeff${record(0)}\r\n\r\n ${record(1)}` });
    assertEquals(stdout.trim().split("\n").length, 2);
    const bad = await box.run("send", { stdin: `${lines(2, 4)}\n{"n":\n${lines(4, 5)}` });
    assertEquals([bad.code, bad.stdout.trim().split("\n").length], [2, 2]);
    assertStringIncludes(bad.stderr, "Line 4: ");
    assertStringIncludes((await box.run("send", { stdin: '[\n{"n":9}\n]\n' })).stderr, "jq -c");
    for (const args of [["7"], ["{"], [""], ["--id", "x", { stdin: lines(8, 10) }]]) {
      assertEquals((await box.run("send", ...args)).code, 2);
    }
    assertEquals((await collect(box.spool)).got, records(0, 4));
  },
);

scenario("16 senders at once interleave no lines; a torn line is ended, and parks", async (box) => {
  await send(box.spool, record(0));
  box.append("send-00000001.sbx", '{"key":"torn');
  await Promise.all(
    range(0, 16).map((i) => box.run("send", { stdin: lines(1 + i * 500, 501 + i * 500) })),
  );
  const { got, parked } = await collect(box.spool);
  assertEquals([got.sort(), parked], [records(0, 8001).sort(), 1]);
});

scenario("send rolls its files, and they go once every route has passed them", async (box) => {
  const big = { pad: "x".repeat(1_000_000) };
  await collect(box.spool, { route: "other", from: "start" });
  await sendAll(box.spool, Array(20).fill(big));
  const files = () => names(box.spool).filter((name) => name.endsWith(".sbx"));
  assertEquals([(await collect(box.spool, { from: "start" })).delivered, files().length], [20, 2]);
  assertEquals([(await collect(box.spool, { route: "other" })).delivered, files()], [20, [
    "send-00000002.sbx",
  ]]);
  assertEquals((await collect(box.spool)).problems, []);
});

scenario(
  "a directory beside one of its own files round-trips, as it was when sent",
  async (box) => {
    const paths = ["in/a.txt", "in/deep/b.txt", "other/a.txt"].map((name) =>
      box.write(`../${name}`, name)
    );
    await send(box.spool, { also: paths[2] }, {
      attach: [`${box.path}/in`, paths[0]],
      attachField: "also",
    });
    box.write(paths[0], "changed since");
    assertEquals((await filesDelivered(box.spool)).got, [
      {
        "in/a.txt": "in/a.txt",
        "in/deep/b.txt": "in/deep/b.txt",
        "a.txt": "in/a.txt",
        "a (2).txt": "other/a.txt",
      },
    ]);
  },
);

scenario(
  "HTTP gets the record and then its files in one multipart request, and no source path",
  async (box) => {
    const bytes = Uint8Array.from(range(0, 700_000), (n) => n % 251);
    const attach = [box.write('../private/ré"sumé.bin', bytes), box.write("../private/empty", "")];
    await sendAll(box.spool, records(0, 2), { attach });
    await send(box.spool, record(2));
    const server = serve(box);
    await box.run("drain", "--to", server.url, "--batch", 10);
    const [{ headers, bytes: body, body: text }] = server.requests;
    const form = [
      ...await new Response(body, { headers: { "content-type": headers["content-type"] } })
        .formData(),
    ];
    assertEquals(form.map(([name, part]) => [name, decodeURIComponent(part.name ?? part)]), [
      ["record", record(0)],
      ["file", 'ré"sumé.bin'],
      ["file", "empty"],
    ]);
    assert(String(await form[1][1].bytes()) === String(bytes) && !text.includes("private"));
    assertEquals([server.requests.length, server.requests[2].body], [3, lines(2, 3)]);
  },
);

scenario("a command's files are removed after it ends, and an agent's at complete", async (box) => {
  await sendAll(box.spool, records(0, 2), { attach: [box.write("../a.txt", "hello")] });
  const script =
    'cat "$SPOOLBOX_FILES/a.txt" > seen; echo spoilt > "$SPOOLBOX_FILES/a.txt"; printf %s "$SPOOLBOX_FILES" > where';
  await box.run("drain", "--max-records", 1, "--", "sh", "-c", script);
  assertEquals([box.read("../seen"), exists(box.read("../where"))], ["hello", false]);
  const { token, records: [{ files: [path] }] } = await claim(box.spool, { ownerPid: Deno.pid });
  assertEquals(box.read(path), "hello");
  await complete(box.spool, token, { as: "delivered" });
  assert(!exists(path));
});

scenario("a destination that cannot carry files parks the record with that reason", async (box) => {
  await send(box.spool, record(0), { attach: [box.write("../a.txt", "hello")] });
  await send(box.spool, record(1));
  const { stdout, stderr } = await box.run("drain", "--to", "-");
  assertEquals([stdout, stderr.includes("files_unsupported")], [lines(1, 2), true]);
});

scenario("a refused or failed send leaves no bytes and no record", async (box) => {
  Deno.truncateSync(box.write("../huge", ""), 2 ** 28 + 1);
  for (const n of range(0, 1025)) box.write(`../many/${n}`, "");
  await box.must(["mkfifo", "pipe"]);
  box.write("../back\\slash", "");
  const good = box.write("../good", "hello");
  for (const name of ["huge", "many", "pipe", "missing", "back\\slash"]) {
    await assertRejects(() =>
      send(box.spool, record(0), { attach: [good, `${box.path}/${name}`] })
    );
  }
  const state = new StateDirectory(host, box.spool, undefined);
  const access = ownAccess(host.files);
  const admitted = listSources(state, access, [good]);
  box.append(good, ", and more");
  await assertRejects(
    () => preserve(state, access, admitted),
    Error,
    "changed while it was copied",
  );
  assertEquals([bundles(box), staged(box), (await collect(box.spool)).status], [[], [], "idle"]);
});

scenario(
  "a reservation lasts across processes, and a killed send's bytes are swept",
  async (box) => {
    const big = box.write("../big", "");
    Deno.truncateSync(big, 250_000_000);
    const first = box.start("send", "--attach", big, record(0));
    await until(() =>
      staged(box).some((name) => exists(`${box.state}/bundles/staging/${name}/draft/part`))
    );
    first.kill("SIGSTOP");

    const small = () =>
      send(box.spool, record(1), {
        attach: [box.write("../small", "hello")],
        maxStoreBytes: 250_000_001,
      });
    assertEquals((await assertRejects(small)).code, "bundles_full");
    await recover(box.spool);
    assertEquals(staged(box).length, 1);
    await first.kill();
    await recover(box.spool);
    assertEquals([staged(box), bundles(box)], [[], []]);
    await small();
    assertEquals((await filesDelivered(box.spool)).got, [{ small: "hello" }]);
  },
);

scenario(
  "two overlapping requests cannot spend the same budget, and what is written counts once",
  async (box) => {
    const state = new StateDirectory(host, box.spool, undefined);
    const access = ownAccess(host.files);
    const request = (name, maxBytes) =>
      preserve(
        state,
        access,
        listSources(state, access, [box.write(`../${name}`, name.repeat(10_000))]),
        maxBytes,
      );
    const results = await Promise.allSettled([request("a", 15_000), request("b", 15_000)]);
    assertEquals(results.map(({ status }) => status).sort(), ["fulfilled", "rejected"]);
    (await request("c", 21_000)).release();
    results.find(({ value }) => value).value.release();
  },
);

scenario("16 processes that publish one bundle leave one verified copy", async (box) => {
  const path = box.write("../a.txt", "x".repeat(2_000_000));
  const runs = await Promise.all(
    range(0, 16).map((n) =>
      box.exec([...SPOOLBOX, "send", box.spool, "--attach", path, record(n)]).done
    ),
  );
  assertEquals([runs.map(({ code }) => code), bundles(box).length, staged(box)], [
    Array(16).fill(0),
    1,
    [],
  ]);
  const { got } = await filesDelivered(box.spool);
  assertEquals(got.map((files) => files["a.txt"].length), Array(16).fill(2_000_000));
});

scenario("only unpinned bundles are evicted, least recently used first", async (box) => {
  const put = (name) =>
    send(box.spool, { name }, {
      attach: [box.write(`../${name}`, name.repeat(10_000))],
      maxStoreBytes: 35_000,
    });
  const kept = () =>
    box.files(`${box.state}/bundles`).map((path) => box.read(path)).filter((text) =>
      text.length === 10_000
    ).map((text) => text[0]).sort().join("");
  for (const name of "abc") await put(name);
  assertEquals((await assertRejects(() => put("d"))).code, "bundles_full");
  await drain(box.spool, { to: () => "unavailable" });
  assertEquals((await assertRejects(() => put("d"))).code, "bundles_full");

  await drain(box.spool, {
    to: ({ body }) => body.includes('"a"') ? "rejected" : "delivered",
    ignoreBackoff: true,
  });
  for (const path of box.files(`${box.state}/bundles`)) box.age(path, 100);
  await put("b");
  await collect(box.spool);
  await put("d");
  assertEquals(kept(), "abd");
  await resolve(box.spool, { all: true, as: "retry" });
  assertEquals((await filesDelivered(box.spool)).got.map(Object.keys), [["a"], ["d"]]);
});

scenario(
  "a bundle that has changed parks its record as corrupt, and a new send mends it",
  async (box) => {
    const attach = [box.write("../a.txt", "hello")];
    await send(box.spool, record(0), { attach });
    box.write(
      box.files(`${box.state}/bundles`).find((path) => box.read(path) === "hello"),
      "jello",
    );
    const spoilt = await filesDelivered(box.spool);
    assertEquals([spoilt.got, reasons(spoilt)], [[], ["corrupt"]]);
    await send(box.spool, record(1), { attach });
    assertEquals((await filesDelivered(box.spool)).got, [{ "a.txt": "hello" }]);
  },
);

scenario("each kind of bad manifest is refused before anything is written out", async (box) => {
  await send(box.spool, record(0), { attach: [box.write("../a.txt", "hello")] });
  await collect(box.spool);
  const sha256 = host.hash.sha256("hello");
  const forge = (paths) => {
    const members = paths.map((path) => ({ path, size: 5, sha256, source: 0 }));
    const text = JSON.stringify({ format: 1, scope: null, sources: ["x"], members });
    const id = host.hash.sha256(text);
    box.write(`${box.state}/bundles/${id}/manifest.json`, text);
    box.write(`${box.state}/bundles/${id}/${sha256}`, "hello");
    box.append(
      "send-00000001.sbx",
      new Envelopes().wrap(indexLines(encode("{}\n")), 0, 1, { id }, { bundle: id }),
    );
    return claim(box.spool, { ownerPid: Deno.pid });
  };
  for (
    const bad of [
      [`${box.path}/x`],
      ["C:x"],
      ["a\\b"],
      ["../../../../../../../x"],
      ["a/../b"],
      ["a", "a"],
      ["a/b/c", "a/b"],
      [""],
      ["a//b"],
    ]
  ) {
    const lease = await forge(["first", ...bad]);
    assertEquals([bad, lease.token, exists(`${box.route}/files`), exists(`${box.path}/x`)], [
      bad,
      null,
      false,
      false,
    ]);
  }
  assertEquals((await inspect(box.spool)).parkedByReason, { corrupt: 9 });
  // The control: the same forgery, with sound paths, is written out.
  assertEquals((await forge(["first", "a/b"])).records[0].files.map((path) => box.read(path)), [
    "hello",
    "hello",
  ]);
  assertThrows(() =>
    listSources(new StateDirectory(host, box.spool, undefined), ownAccess(host.files), [""])
  );
});

scenario(
  "a send that fails part of the way prints the keys of exactly what is queued",
  async (box) => {
    const under = ["sh", "-c", 'trap "" XFSZ; ulimit -f 20000; exec "$@"', "-"];
    const stdin = range(0, 100).map((n) => `{"n":${n},"pad":"${"x".repeat(150_000)}"}\n`).join("");
    const { code, stdout, stderr } = await box.run("send", { under, stdin });
    const { delivered } = await collect(box.spool);
    assertEquals([code, stdout.trim().split("\n").length, delivered > 0 && delivered < 100], [
      1,
      delivered,
      true,
    ]);
    assertStringIncludes(stderr, `The first ${delivered} records will be delivered`);
  },
);

scenario(
  "a command that times out is ended before its files go",
  () =>
    withLongerTimes(0.5, async (box, seconds) => {
      await send(box.spool, record(0), { attach: [box.write("../a.txt", "hello")] });
      const script =
        `trap 'sleep 0.05; cat "$SPOOLBOX_FILES/a.txt" > seen; exit' TERM; sleep 60 & wait`;
      assertEquals(
        reasons(await box.json("drain", "--timeout", seconds, "--", "sh", "-c", script)),
        [
          "unknown",
        ],
      );
      assertEquals([box.read("../seen"), box.files(`${box.route}/files`)], ["hello", []]);
    }),
);

scenario("--max-age goes by each record's own time, whatever is sent after it", async (box) => {
  const now = Date.now;
  try {
    Date.now = () => now() - 3600_000;
    await send(box.spool, record(0));
  } finally {
    Date.now = now;
  }
  await send(box.spool, record(1));
  const report = await collect(box.spool, { maxAgeSeconds: 600 });
  assertEquals([report.got, reasons(report)], [[record(1)], ["expired"]]);
  await resolve(box.spool, { reason: "expired", as: "retry" });
  assertEquals((await collect(box.spool, { maxAgeSeconds: 600 })).got, [record(0)]);
});

scenario("send --attach-field takes a path into the record", async (box) => {
  const path = box.write("../a.txt", "hello");
  await send(box.spool, { meta: { files: [path] } }, { attachField: "meta.files" });
  Deno.removeSync(path);
  assertEquals((await filesDelivered(box.spool)).got, [{ "a.txt": "hello" }]);
});

scenario("root may not send into a user's spool", ["root"], async (box) => {
  Deno.mkdirSync(box.state, { mode: 0o700 });
  for (const path of [box.spool, box.state]) {
    Deno.chownSync(path, 4242, 4242);
    const before = box.snapshot();
    const { code, error } = await box.json("send", record(0));
    assertEquals([code, error.code, box.snapshot()], [2, "foreign_spool", before]);
    assertStringIncludes(error.message, "sudo -u '#4242'");
    Deno.chownSync(path, 0, 0);
  }
  assertEquals((await box.json("send", record(0))).code, 0);
});

scenario("a user's sends go on past a file that root has left", ["root"], async (box) => {
  await send(box.spool, record(0));
  Deno.chownSync(box.spool, 4242, 4242);
  const user = { ...host, users: { ...host.users, uid: 4242 } };
  await sendLines(new Sender(user, box.spool, {}), [encode(`${record(1)}\n`)], () => {});
  assertEquals(box.read("send-00000001.sbx").includes(record(1)), false);
  assertStringIncludes(box.read("send-00000002.sbx"), record(1));
});
