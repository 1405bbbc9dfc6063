/** A function as the destination. */
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { drain, inspect, inspectParked } from "../../mod.ts";
import { lines, reasons, scenario } from "../support/sandbox.ts";
import { never, reply, serve } from "../support/server.ts";

scenario("only what the docs name is a success", async (box) => {
  const json = (body) => Response.json(body);
  const answers = {
    delivered: [
      undefined,
      "delivered",
      { kind: "delivered" },
      new Response(""),
      json({ ok: true }),
    ],
    rejected: [new Response("", { status: 400 }), json({ ok: false })],
    unknown: [
      ...[{ kind: "retry" }, { kind: "Rejected" }, { status: 500 }, [undefined], []],
      ...["retry", "", false, true, null, 0, 7, { ok: false }, new Error("no")],
      new Response("", { status: 500 }),
    ],
  };
  for (const [fate, list] of Object.entries(answers)) {
    for (const [i, answer] of list.entries()) {
      const spool = `${box.path}/${fate}${i}`;
      box.write(`${spool}/a.jsonl`, lines(0, 1));
      const report = await drain(spool, { to: () => i % 2 ? answer : Promise.resolve(answer) });
      assertEquals([answer, reasons(report)[0] ?? "delivered"], [answer, fate]);
    }
  }
});

scenario("a Response keeps its text, and takes the options of HTTP", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const to = () => new Response("no such column", { status: 500 });
  await drain(box.spool, { to, rejectOn: [500] });
  const [{ reason, detail }] = (await inspectParked(box.spool)).records;
  assertEquals([reason, detail], ["rejected", "HTTP 500: no such column"]);
});

scenario("a Response that the function has read is unknown if its body decides", async (box) => {
  const server = serve(box);
  const JSON_TYPE = "Content-Type: application/json\r\n";
  const failure = reply(200, '{"ok":false}', JSON_TYPE);
  const cases = [
    [failure, "unknown"],
    [reply(200, '{"ok":false}'), "unknown"],
    [reply(201, '{"id":1234}', JSON_TYPE), "unknown", { okWhen: "id=1" }],
    [reply(201, '{"id":1234}', JSON_TYPE), "delivered"],
    [reply(200, "{}", JSON_TYPE), "delivered"],
    [reply(200, "Stored, thank you", "Content-Type: text/plain\r\n"), "delivered"],
    [failure, "rejected", { clones: true }],
    [reply(200, '{"ok":true}', JSON_TYPE), "delivered", { clones: true }],
  ];
  for (const [i, [answer, fate, { clones, ...options } = {}]] of cases.entries()) {
    server.answer = () => answer;
    box.write(`${box.path}/${i}/a.jsonl`, lines(0, 1));
    const to = async ({ body }) => {
      const response = await fetch(server.url, { method: "POST", body });
      await (clones ? response.clone() : response).text();
      return response;
    };
    const report = await drain(`${box.path}/${i}`, { to, ...options });
    assertEquals([i, reasons(report)[0] ?? "delivered"], [i, fate]);
  }
});

scenario("a Response that came after a redirect is unknown", async (box) => {
  box.write("a.jsonl", lines(0, 1));
  const { url } = serve(box, (_, nth) => nth === 1 ? reply(302, "", "Location: /login\r\n") : 200);
  await drain(box.spool, { to: ({ body }) => fetch(url, { method: "POST", body }) });
  assertStringIncludes((await inspectParked(box.spool)).records[0].detail, "after a redirect");
});

scenario("the signal is aborted by the time-out, and by nothing else", async (box) => {
  box.write("a.jsonl", lines(0, 2));
  const signals = [];
  // A wrapper that spreads its argument must pass the signal on.
  const inner = ({ signal }) => signals.push(signal) === 1 ? Promise.resolve() : never();
  await drain(box.spool, { to: (delivery) => inner({ ...delivery }), timeoutSeconds: 0.1 });
  assert(signals.every((signal) => signal instanceof AbortSignal));
  assertEquals(signals.map(({ reason }) => reason?.name), [undefined, "TimeoutError"]);
  assertEquals((await inspect(box.spool)).parkedByReason, { unknown: 1 });
});
