/** docs/replies.md, run as printed. */
import { assert, assertEquals, assertThrows } from "@std/assert";
import { toFileUrl } from "@std/path";
import { Webhook } from "standardwebhooks";
import { inspect, inspectKey, inspectParked, resolve, send } from "../../mod.ts";
import { ReplyJudge } from "../../src/destinations/http/status.ts";
import { follow, page } from "../support/docs.ts";
import { range, ROOT, scenario } from "../support/sandbox.ts";
import { freePort, serve } from "../support/server.ts";
import { slack, SLACK_TOKEN, telegram, TELEGRAM_TOKEN } from "./chat_services.ts";

const section = (heading) =>
  page("docs/replies.md").split(/^## /m).find((text) => text.startsWith(heading));
const LONG = "Привет! ".repeat(500);

/** Only the recipe's drain, whatever its exit status. */
function drainAgain(box, recipe, env, flags = "") {
  const [command] = /^spoolbox drain(.*\\\n)*.*/m.exec(recipe);
  return follow(box, "```sh\n" + `${command} ${flags} || true\n` + "```", env);
}

async function parkedIn(spool) {
  return (await inspectParked(spool)).records.map(({ key, reason }) => `${key} ${reason}`).sort();
}

const holders = (box, spool, text) =>
  box.files(spool).filter((path) => box.read(path).includes(text));

scenario(
  "the Slack recipe gives each ts, and one channel's trouble is its own",
  ["jq"],
  async (box) => {
    const [mock, recipe, spool] = [slack(box), section("Slack"), box.at("slack")];
    const env = { SLACK_API: `${mock.origin}/api`, SLACK_TOKEN };
    assertEquals((await follow(box, recipe, env)).output.split("\n").at(-2), "1712345678.000100");

    mock.troubles = { busy: 429, closed: "not_in_channel", odd: "internal_error" };
    for (const [n, text] of ["one", LONG].entries()) {
      for (const channel of ["busy", "closed", "odd", "fine"]) {
        await send(spool, { channel, text }, { id: `${channel}-${n}` });
      }
    }
    await drainAgain(box, recipe, env);
    assertEquals([mock.count, mock.posted.fine], [3, ["one", LONG]]);
    assertEquals(await parkedIn(spool), ["closed-0 rejected", "odd-0 unknown"]);
    assertEquals((await inspectKey(spool, "fine-1")).result.ts, "1712345678.000300");

    mock.troubles = {};
    await resolve(spool, { all: true, as: "retry" });
    await drainAgain(box, recipe, env, "--ignore-backoff");
    for (const channel of ["busy", "closed", "odd"]) {
      assertEquals(mock.posted[channel], [
        "one",
        LONG,
      ]);
    }
    assertEquals(holders(box, spool, "mockmock"), []);
  },
);

scenario("the Telegram recipe gives each id, and waits as the body asks", ["jq"], async (box) => {
  const [mock, recipe, spool] = [telegram(box), section("Telegram"), box.at("telegram")];
  const env = { TELEGRAM_API: mock.origin, TELEGRAM_TOKEN };
  assertEquals((await follow(box, recipe, env)).output.split("\n").at(-2), "1");

  mock.troubles = { 1: 429, 2: 403, 3: 400 };
  for (const [n, text] of ["one", LONG].entries()) {
    for (const chat_id of [1, 2, 3, 4]) {
      await send(spool, { chat_id, text }, { id: `${chat_id}-${n}` });
    }
  }
  await drainAgain(box, recipe, env);
  assertEquals([mock.count, mock.posted[4]], [3, ["one", LONG]]);
  assertEquals(await parkedIn(spool), ["2-0 rejected", "3-0 rejected"]);
  assertEquals((await inspectKey(spool, "4-1")).result.result.message_id, 3);
  assertEquals((await inspectKey(spool, "1-0")).state, "waiting");
  assertEquals(["AAmock", "7123456089"].flatMap((secret) => holders(box, spool, secret)), []);
});

Deno.test("a body's error and wait decide what a status does not", () => {
  const judged = (status, body, count = 1, headers = []) => {
    const chunks = [new TextEncoder().encode(JSON.stringify(body))];
    const request = { count, attempt: 1, body: new TextEncoder().encode("{}\n") };
    const { kind, retryAfterSeconds } = new ReplyJudge({}, String)
      .outcomeOf({ status, phrase: "", headers, chunks, isWhole: true }, request);
    return [kind, retryAfterSeconds].join(" ").trim();
  };
  const failed = (error, count) => judged(200, { ok: false, error }, count);
  assertEquals(
    ["ratelimited", "service_unavailable", "token_expired", "fatal_error", "no_text"].map((e) =>
      failed(e)
    ),
    ["unavailable", "unavailable", "misconfigured", "unknown", "rejected"],
  );
  assertEquals(failed("ratelimited", 2), "unknown");
  const asks = { ok: false, parameters: { retry_after: 15 } };
  assertEquals(judged(429, asks), "unavailable 15");
  assertEquals(judged(429, asks, 1, ["Retry-After", "3"]), "unavailable 3");
  assertEquals(judged(429, { retry_after: 0.5 }), "unavailable 0.5");
  assertEquals(judged(429, { retry_after: "soon" }), "unavailable");
});

scenario("the webhook recipe signs for each customer, in order, while one is down", async (box) => {
  const code = /^```ts\n([^]*?)^```/m.exec(section("Signed webhooks"))[1]
    .replace("@spoolbox/spoolbox", toFileUrl(`${ROOT}/mod.ts`).href);
  const { announce, deliver } = await import(toFileUrl(box.write("../webhooks.ts", code)).href);
  const servers = range(0, 3).map(() => serve(box));
  const customers = new Map(
    range(0, 12).map((n) => [`c${n}`, {
      url: `${servers[n % 3].url}/c${n}`,
      signSecret: `whsec_${btoa(`the secret of customer ${n}`)}`,
      headers: { Authorization: `Bearer token-of-c${n}` },
    }]),
  );
  customers.set("down", { ...customers.get("c0"), url: `http://127.0.0.1:${freePort()}/` });
  const invoicesOf = (customer) => range(0, 3).map((n) => `${customer}-${n}`);
  for (const customer of ["down", "unheard-of", ...customers.keys()]) {
    for (const invoice of invoicesOf(customer)) await announce(box.spool, customer, invoice);
  }
  await deliver(box.spool, (customer) => Promise.resolve(customers.get(customer)));

  const requests = servers.flatMap((server) => server.requests);
  for (const customer of range(0, 12).map((n) => `c${n}`)) {
    const own = requests.filter(({ line }) => line.includes(`/${customer} `));
    const hook = new Webhook(customers.get(customer).signSecret);
    assertEquals(
      own.map(({ body, headers }) => hook.verify(body, headers).data.invoice),
      invoicesOf(customer),
    );
    assert(own.every(({ headers }) => headers.authorization === `Bearer token-of-${customer}`));
  }
  // The control: another customer's secret does not verify it.
  const { body, headers } = servers[0].requests[0];
  assertThrows(() => new Webhook(customers.get("c1").signSecret).verify(body, headers));
  const { delivered, pending, parked } = await inspect(box.spool);
  assertEquals([requests.length, delivered, pending, parked], [36, 36, 6, 0]);
});
