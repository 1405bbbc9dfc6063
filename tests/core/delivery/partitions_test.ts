/** Each partition in order, and none held up by another. */
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { drain, inspect, inspectKey, inspectParked, resolve, scope, send } from "../../../mod.ts";
import { range, reasons, scenario, sleep, until } from "../../support/sandbox.ts";
import { freePort, never, serve } from "../../support/server.ts";
import { timeline } from "../../support/timeline.ts";

const BY_CHAT = { partitionField: "chat" };
const HOLD = { ...BY_CHAT, holdOnPark: true, ignoreBackoff: true };
const line = (chat, n, pad = "") => `${JSON.stringify({ chat, n, pad })}\n`;
/** Record N goes to chat N modulo their number. */
const spread = (from, to, chats, pad) =>
  range(from, to).map((n) => line(n % chats, n, pad)).join("");
const numbersIn = ({ records }) => records.map(({ body }) => JSON.parse(body).n);
const stateBytes = (box) =>
  box.files(`${box.route}/batches`).reduce((sum, path) => sum + Deno.statSync(path).size, 0);

/** A destination that notes what it took, and gives `answer` for the rest. */
function taking(answer = () => {}) {
  const got = [];
  const tried = [];
  const to = async (request) => {
    tried.push(request.partition);
    const outcome = await answer(request);
    if (outcome === undefined) got.push(...numbersIn(request));
    return outcome;
  };
  return { got, tried, to };
}

function isInOrder(numbers, chats) {
  const last = new Map();
  return numbers.every((n) => n > (last.get(n % chats) ?? -1) && last.set(n % chats, n));
}

scenario("partitions go side by side, each in order and one request at a time", async (box) => {
  box.write("a.jsonl", spread(0, 300, 10));
  for (const [options, expected] of [[BY_CHAT, true], [{}, false]]) {
    let [inFlight, most] = [0, 0];
    const { got, to } = taking(async (request) => {
      most = Math.max(most, ++inFlight);
      // The first is overtaken, unless its partition waits for it.
      if (numbersIn(request)[0] === 0) await until(() => got.length > 100);
      await sleep(0);
      inFlight--;
    });
    await drain(box.spool, { to, concurrency: 4, route: `${expected}`, from: "start", ...options });
    assertEquals([got.length, most, isInOrder(got, 10)], [300, 4, expected]);
  }
});

scenario(
  "a request never mixes partitions, and a record with no value is in the default one",
  async (box) => {
    const chats = [7, "7", undefined, "b", null, "", "b", { a: 1 }];
    box.write("a.jsonl", chats.map((chat, n) => line(chat, n)).join(""));
    const requests = [];
    const to = (request) => void requests.push([request.partition, numbersIn(request)]);
    await drain(box.spool, { to, batch: 100, ...BY_CHAT });
    assertEquals(requests, [["7", [0, 1]], [null, [2, 4, 5]], ["b", [3, 6]], ['{"a":1}', [7]]]);
  },
);

scenario(
  "a blocked partition waits in order, and the state does not grow with the rest",
  async (box) => {
    const time = timeline(box.spool);
    let isDown = true;
    const { got, to } = taking(({ partition }) =>
      isDown && partition === "0" ? "unavailable" : undefined
    );
    for (const tick of range(0, 30)) {
      box.append("a.jsonl", spread(tick * 100, tick * 100 + 100, 100, "x".repeat(500)));
      const report = await time.tick(to, { ...BY_CHAT, ignoreBackoff: tick % 2 === 0 });
      assertEquals([report.delivered, report.status, report.exitStatus], [99, "waiting", 75]);
    }
    assert(box.files(`${box.route}/batches`).length <= 2 * 5 && stateBytes(box) < 40_000);
    const { pending, partitions: [worst], partitionsBehind, backoff } = await inspect(box.spool);
    assertEquals([pending, partitionsBehind, backoff, worst.name, worst.pending], [
      30,
      1,
      null,
      "0",
      30,
    ]);
    assertEquals((await inspectKey(box.spool, worst.firstPending)).state, "waiting");

    isDown = false;
    assertEquals((await time.tick(to, { ...BY_CHAT, ignoreBackoff: false })).delivered, 0);
    time.ms += 3_600_000;
    assertEquals((await time.tick(to, { ...BY_CHAT, ignoreBackoff: false })).status, "done");
    assertEquals([got.length, isInOrder(got, 100), stateBytes(box)], [3000, true, 0]);
    assertEquals((await inspectKey(box.spool, worst.firstPending)).state, "delivered");
  },
);

scenario(
  "a request in doubt keeps its key and its attempt when its records are moved",
  async (box) => {
    box.write("a.jsonl", spread(0, 6, 2));
    const seen = [];
    const to = ({ partition, key, attempt }) => {
      if (partition === "0") return seen.push([key, attempt]) < 3 ? "unknown" : undefined;
    };
    for (const n of range(3, 6)) {
      await drain(box.spool, { to, batch: 10, idempotent: true, ignoreBackoff: true, ...BY_CHAT });
      box.append("a.jsonl", line(0, 2 * n));
    }
    assertEquals(seen.slice(0, 3), [1, 2, 3].map((attempt) => [seen[0][0], attempt]));
  },
);

scenario("a repeat of an id is dropped while the first waits in a gathered batch", async (box) => {
  const options = { ...BY_CHAT, to: () => "unavailable" };
  for (const duplicates of [0, 1]) {
    await send(box.spool, { chat: 1 }, { id: "once" });
    assertEquals((await drain(box.spool, options)).duplicates, duplicates);
  }
  assertEquals((await resolve(box.spool, { keys: ["once"], as: "discarded" })).resolved, 1);
  assertEquals((await inspectKey(box.spool, "once")).state, "discarded");
});

scenario("Retry-After, the rate and the run of rejections belong to the partition", async (box) => {
  const time = timeline(box.spool);
  box.write("a.jsonl", spread(0, 60, 3));
  const answers = [
    { kind: "unavailable", detail: "Slow down", retryAfterSeconds: 600 },
    "rejected",
  ];
  const { got, tried, to } = taking(({ partition }) => answers[partition]);
  const report = await time.tick(to, { ...BY_CHAT, rate: 1, ignoreBackoff: false });
  assertEquals([got.length, tried.filter((name) => name === "0").length], [20, 1]);
  // After ten, it gets one try each time that its back-off ends.
  assert(report.parked >= 10 && report.parked < 15);
  // With one rate for all, the 31 requests would have taken 30 s.
  assert(time.ms >= 18_000 && time.ms < 21_000, `${time.ms}`);
  const { partitions } = await inspect(box.spool);
  assertEquals(partitions.map(({ name, backoff }) => [name, backoff.reason]), [["1", "rejecting"], [
    "0",
    "unavailable",
  ]]);
  assert(partitions[1].backoff.secondsLeft > 500);
});

scenario("scopes are partitions with no option, and share the route's rate", async (box) => {
  const time = timeline(box.spool);
  for (const name of ["a", "b", "c"]) {
    await scope(box.spool, name);
    for (const n of range(0, 3)) await send(box.spool, { n }, { scope: name });
  }
  const { got, to } = taking(({ partition }) => partition === "a" ? "unavailable" : undefined);
  await time.tick(to, { rate: 1 });
  assertEquals([got, time.ms > 5000], [[0, 0, 1, 1, 2, 2], true]);
  assertEquals((await inspect(box.spool)).partitions.map(({ name }) => name), ["a"]);
  assertEquals((await inspect(box.spool, { scope: "b" })).partitions, []);
});

scenario("when all are down, the route backs off and few partitions are tried", async (box) => {
  box.write("a.jsonl", spread(0, 1000, 1000));
  const closed = await drain(box.spool, {
    to: `http://127.0.0.1:${freePort()}/{partition}`,
    ...BY_CHAT,
  });
  assertEquals([closed.exitStatus, (await inspect(box.spool)).backoff.failures], [75, 1]);

  for (const [outcome, most] of [["unavailable", 16], ["rejected", 16], ["unknown", 16]]) {
    const { tried, to } = taking(() => outcome);
    const options = { to, route: outcome, from: "start", ...BY_CHAT };
    await drain(box.spool, options);
    await drain(box.spool, options);
    const { backoff } = await inspect(box.spool, { route: outcome });
    assertEquals([tried.length, backoff.failures], [most, 1]);
    assertMatch(backoff.detail, /^16 partitions failed in a row/);
  }
});

scenario("a hundred dead partitions at the head of the line are no outage", async (box) => {
  box.write("a.jsonl", spread(0, 100, 100));
  const { got, to } = taking(({ partition }) =>
    Number(partition) < 100 ? "misconfigured" : undefined
  );
  const options = { to, ignoreBackoff: true, ...BY_CHAT };
  await drain(box.spool, options);
  box.append("a.jsonl", line(100, 100));
  await drain(box.spool, options);
  assertEquals(got, [100]);
  // Each pass finds more of them, until none is left untried. Then the route is halted no more.
  for (const _ of range(0, 3)) await drain(box.spool, options);
  const before = await inspect(box.spool);
  const report = await drain(box.spool, options);
  const { backoff, partitions, partitionsBehind } = await inspect(box.spool);
  assertEquals([backoff.failures, partitions.length, partitionsBehind], [
    before.backoff.failures,
    10,
    100,
  ]);
  assertMatch(report.problems.at(-1).message, /^95 more partitions/);
});

scenario("--hold-on-park keeps 1, 2, 3, and without it they arrive as 1, 3, 2", async (box) => {
  box.write("a.jsonl", [1, 2, 3].map((n) => line("a", n)).join("") + line("b", 4));
  for (const [holdOnPark, expected] of [[true, [1, 4, 5, 2, 3]], [false, [1, 4, 3, 5, 2]]]) {
    const route = `${holdOnPark}`;
    let refusals = 2;
    const { got, to } = taking((request) =>
      numbersIn(request)[0] === 2 && refusals-- > 0 ? "rejected" : undefined
    );
    const tick = () => drain(box.spool, { ...HOLD, holdOnPark, to, route, from: "start" });
    assertEquals(reasons(await tick()), holdOnPark ? ["rejected", "held"] : ["rejected"]);
    await send(box.spool, { chat: "b", n: 5 }, { id: "five" });
    for (const _ of range(0, 2)) {
      await tick();
      assertEquals(reasons(await inspect(box.spool, { route })), holdOnPark ? ["held"] : []);
      await resolve(box.spool, { all: true, as: "retry", route });
    }
    assertEquals((await tick()).exitStatus, 0);
    assertEquals(got.filter((n) => n < 4), expected.filter((n) => n < 4));
  }
});

scenario("a retry that parks again still goes before the rest of its retry", async (box) => {
  box.write("a.jsonl", spread(0, 3, 1));
  const answers = ["rejected", "rejected"];
  const { got, to } = taking(() => answers.shift());
  for (const batch of [2, 1, 1]) {
    await drain(box.spool, { ...HOLD, to, batch });
    await resolve(box.spool, { all: true, as: "retry", newKey: true });
  }
  assertEquals(got, [0, 1, 2]);
});

scenario("a record that fails the schema holds back only those after it", async (box) => {
  box.write("a.jsonl", `${spread(0, 3, 1)}not JSON\n`);
  const { got, to } = taking();
  const schema = {
    safeParse: ({ n }) => ({
      success: n !== 1,
      error: { issues: [{ path: ["n"], message: "is 1" }] },
    }),
  };
  await drain(box.spool, { ...HOLD, to, schema });
  const [{ key, mayHaveArrived }] = (await inspectParked(box.spool, { reason: "schema" })).records;
  assertEquals([got, mayHaveArrived], [[0], undefined]);
  await resolve(box.spool, { keys: [key], replace: line(0, 9) });
  await drain(box.spool, { ...HOLD, to, schema });
  assertEquals(got, [0, 9, 2]);
});

scenario("a route keeps its field, and sorts what waits by a new one", async (box) => {
  box.write("a.jsonl", spread(0, 4, 2));
  await drain(box.spool, { to: () => "unavailable" });
  const { tried, to } = taking();
  await drain(box.spool, { to, ignoreBackoff: true, batch: 10, ...BY_CHAT });
  assertEquals(tried.sort(), ["0", "0", "1", "1"]);
  box.append("a.jsonl", line(0, 4));
  await assertRejects(() => drain(box.spool, { to }), Error, "--partition-field chat");
  await assertRejects(
    () => drain(box.spool, { to, dropKeys: ["chat"], ...BY_CHAT }),
    Error,
    "Take chat out",
  );
});

scenario(
  "a request in doubt that spans new partitions parks, and goes to none of them",
  async (box) => {
    box.write("a.jsonl", spread(0, 2, 2));
    await drain(box.spool, { to: () => "unknown", batch: 2, idempotent: true });
    const { tried, to } = taking();
    const { parked } = await drain(box.spool, { to, ignoreBackoff: true, ...BY_CHAT });
    assertEquals([parked, tried], [2, []]);
  },
);

scenario(
  "a request that hangs holds up no other partition, however far on, nor new records",
  async (box) => {
    // Each of the batches has a record behind the one that hangs, and they are more than a pass holds.
    box.write("a.jsonl", spread(0, 400, 4, "x".repeat(50_000)));
    const { got, to } = taking(async (request) => {
      if (numbersIn(request)[0] !== 0) return;
      await until(() => got.length === 300);
      box.append("a.jsonl", line(1, 401));
      await until(() => got.length === 301);
    });
    const report = await drain(box.spool, { to, concurrency: 4, timeoutSeconds: 600, ...BY_CHAT });
    assertEquals([report.status, got.length, isInOrder(got, 4)], ["done", 401, true]);
  },
);

scenario(
  "kills lose nothing, repeat nothing and keep the order, with one partition down",
  async (box) => {
    box.write("a.jsonl", spread(0, 600, 20));
    let [isDown, killAt] = [true, Infinity];
    const got = [];
    const server = serve(box, ({ body }) => {
      const { chat, n } = JSON.parse(body);
      if (isDown && chat === 3) return 429;
      return got.push(n) >= killAt ? never() : 204;
    });
    const flags = [
      "--to",
      server.url,
      "--partition-field",
      "chat",
      "--concurrency",
      4,
      "--ignore-backoff",
      "--max-records",
      150,
    ];
    for (const _ of range(0, 3)) {
      await box.json("drain", ...flags.slice(0, -1), 40);
      killAt = got.length + 50;
      const running = box.start("drain", ...flags);
      await until(() => got.length >= killAt + 3);
      await running.kill();
      killAt = Infinity;
    }
    isDown = false;
    await box.json("drain", ...flags.slice(0, -2));
    const { parked, pending } = await inspect(box.spool);
    assertEquals([got.length, isInOrder(got, 20), parked, pending], [600, true, 12, 0]);
  },
);

scenario(
  "inspect, --check and the metrics name the partitions that are behind, as text",
  async (box) => {
    const odd = 'a"\n\u001b[2J';
    box.write("a.jsonl", line("ok", 0) + line("slow", 1) + line(odd, 2));
    const answers = { slow: "unavailable", [odd]: "misconfigured" };
    await drain(box.spool, { to: ({ partition }) => answers[partition], ...BY_CHAT });
    const check = await box.start("inspect", "--check").done;
    assertMatch(check.stdout, /^WARNING: .*behind 2 partitions \(a"\S+2J, slow\)\n/);
    const { stdout } = await box.start("inspect", "--format", "prometheus").done;
    assertMatch(
      stdout,
      /^spoolbox_partition_pending_records\{.*partition="a\\"\S+2J",scope=""\} 1$/m,
    );
    assert(!(check.stdout + stdout).includes("\u001b"));
  },
);

scenario("a tick that only waits for a back-off is cached until that ends", async (box) => {
  box.write("a.jsonl", spread(0, 4, 2));
  const server = serve(
    box,
    ({ body }) =>
      body.includes('"chat":0')
        ? "HTTP/1.1 429 X\r\nRetry-After: 600\r\nContent-Length: 0\r\n\r\n"
        : 204,
  );
  const tick = () => box.json("drain", "--to", server.url, "--partition-field", "chat");
  await tick();
  const cache = JSON.parse(box.read(`${box.route}/quiet.json`));
  const marked = {
    ...cache,
    output: { ...cache.output, text: cache.output.text.replace("waiting", "cached") },
  };
  box.write(`${box.route}/quiet.json`, JSON.stringify(marked));
  const { status, code, retryInSeconds } = await tick();
  assertEquals([status, code, retryInSeconds > 0 && retryInSeconds <= 600], ["cached", 75, true]);
  box.write(
    `${box.route}/quiet.json`,
    JSON.stringify({ ...marked, waits: { sinceMs: 0, untilMs: 1 } }),
  );
  assertEquals((await tick()).status, "waiting");
});

scenario(
  "a scope's name never stands in for a missing field, and a misspelt field is named",
  async (box) => {
    await scope(box.spool, "bob");
    await send(box.spool, { n: 0 }, { scope: "bob" });
    const { tried, to } = taking();
    assertEquals([reasons(await drain(box.spool, { to, ...BY_CHAT })), tried], [["no_field"], [
      null,
    ]]);
    await send(box.spool, { chat: "ann", n: 1 });
    assertEquals(reasons(await drain(box.spool, { to, ...BY_CHAT })), []);
  },
);

scenario(
  "a conflict, and files that cannot be carried, hold back only what follows",
  async (box) => {
    const attach = [box.write("../note.txt", "text")];
    for (const [n, options] of [{ id: "a" }, { id: "a" }, { attach }, {}].entries()) {
      await send(box.spool, { chat: 0, n }, options);
    }
    const sent = [];
    for (const as of ["retry", "discarded"]) {
      await drain(box.spool, { ...HOLD, to: `file:${box.path}/out` });
      sent.push(box.read("../out").match(/(?<="n":)\d/g).join());
      await resolve(box.spool, { all: true, as, newKey: as === "retry" });
    }
    await drain(box.spool, { ...HOLD, to: `file:${box.path}/out` });
    assertEquals([...sent, box.read("../out").match(/(?<="n":)\d/g).join()], ["0", "0,1", "0,1,3"]);
  },
);

scenario("a gathered record's id is known after its receipt has expired", async (box) => {
  const time = timeline(box.spool);
  for (const duplicates of [0, 1]) {
    await send(box.spool, { chat: 1 }, { id: "once" });
    assertEquals((await time.tick(() => "unavailable", BY_CHAT)).duplicates, duplicates);
    time.ms += 8 * 86_400_000;
  }
});

scenario("dead partitions use up neither the budget nor the pass", async (box) => {
  const retryAtOnce = { kind: "unavailable", detail: "Now", retryAfterSeconds: 0 };
  box.write("a.jsonl", spread(0, 60, 6) + line("ann", 60));
  const { got, to } = taking(({ partition }) => partition === "ann" ? undefined : retryAtOnce);
  await drain(box.spool, { to, maxRecords: 5, ...BY_CHAT });
  assertEquals(got, [60]);
});

scenario(
  "beside a slow partition, one that failed is tried again, and the pass still ends",
  async (box) => {
    box.write("a.jsonl", line("slow", 0) + line("bob", 1));
    const answers = [{ kind: "unavailable", detail: "Soon", retryAfterSeconds: 0 }];
    const { got, to } = taking(async (request) => {
      if (request.partition === "bob") return answers.shift();
      // It always has more to come.
      box.append("a.jsonl", line("slow", 2));
      await until(() => got.includes(1));
    });
    const { status } = await drain(box.spool, {
      to,
      concurrency: 2,
      timeoutSeconds: 600,
      ...BY_CHAT,
    });
    assertEquals([got.slice(0, 2), ["more", "done"].includes(status)], [[1, 0], true]);
  },
);

scenario("rejections in a row are counted across passes, as a follower makes them", async (box) => {
  for (const options of [{ route: "whole" }, { route: "parts", ...BY_CHAT }]) {
    const found = [];
    box.write(`${options.route}.jsonl`, "");
    for (const n of range(0, 10)) {
      box.append(`${options.route}.jsonl`, line(0, n));
      const all = {
        to: () => "rejected",
        from: "start",
        include: [`${options.route}.jsonl`],
        ...options,
      };
      found.push(reasons(await drain(box.spool, all)).includes("rejecting"));
    }
    assertEquals(found.indexOf(true), 9);
  }
});

scenario(
  "a partition's trouble shows before anything has arrived, and its name goes with its key",
  async (box) => {
    box.write("a.jsonl", line("private-name", 0));
    const to = () => "misconfigured";
    await drain(box.spool, { to, ...BY_CHAT });
    assertEquals(reasons(await inspect(box.spool, { check: true })), ["misconfigured"]);
    const holdsName = () => box.files().some((path) => box.read(path).includes("private-name"));
    assert(holdsName());
    await drain(box.spool, { to, partitionField: "n", dropKeys: ["chat"], retarget: true });
    assert(!holdsName());
  },
);

scenario("resolve says so if the drain that parked a record still has its batch", async (box) => {
  box.write("a.jsonl", spread(0, 2, 2));
  const retry = () => resolve(box.spool, { all: true, as: "retry" });
  const to = async ({ partition }) => {
    if (partition === "0") return "rejected";
    await assertRejects(retry, Error, "still sending the rest of its batch");
  };
  assertEquals((await drain(box.spool, { to, ...BY_CHAT })).delivered, 1);
  assertEquals((await retry()).resolved, 1);
});

scenario(
  "a partition that stops lets none of its later runs in, however many partitions lie between",
  async (box) => {
    // A batch has one run for each partition of each file.
    box.write("a.jsonl", spread(0, 500, 500));
    box.write("b.jsonl", spread(500, 1000, 500));
    for (const options of [{ route: "halts" }, { route: "holds", holdOnPark: true }]) {
      const failure = options.holdOnPark
        ? "rejected"
        : { kind: "unavailable", detail: "Now", retryAfterSeconds: 0 };
      const { got, to } = taking((request) => numbersIn(request)[0] === 0 ? failure : undefined);
      await drain(box.spool, { to, from: "start", ...BY_CHAT, ...options });
      assertEquals([got.length, got.includes(500)], [998, false]);
    }
  },
);

scenario(
  "a plain route that waits for its rate reads no more than one batch ahead",
  async (box) => {
    const time = timeline(box.spool);
    box.write("a.jsonl", spread(0, 40, 1, "x".repeat(1_000_000)));
    for (const _ of range(0, 2)) {
      await time.tick(() => sleep(0), {
        batch: 2,
        rate: 2,
        maxSeconds: 2.5,
      });
    }
    assertEquals(box.files(`${box.route}/batches`).length <= 4, true);
  },
);
