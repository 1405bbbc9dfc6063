/** `--protocol json-array`, and `{key}` in a URL. */
import { assertEquals, assertRejects } from "@std/assert";
import { gunzipSync } from "node:zlib";
import { drain, inspectParked, send } from "../../../mod.ts";
import { follow, page } from "../../support/docs.ts";
import { lines, reasons, scenario } from "../../support/sandbox.ts";
import { reply, serve } from "../../support/server.ts";

scenario("http.md works", async (box) => {
  const server = serve(box);
  await follow(box, page("docs/http.md"), { URL: server.url });
  const [{ line, key, body, headers }] = server.requests;
  assertEquals([line, body, headers["content-type"]], [
    `POST /in?token=${encodeURIComponent(key)} HTTP/1.1`,
    '[{"order": 1},{"order": 2}]',
    "application/json",
  ]);
});

scenario(
  "an array has the records as written, even one, and its echo is no failure",
  async (box) => {
    const text = ({ bytes }) => gunzipSync(bytes).toString();
    const server = serve(box, (request) => reply(200, text(request)));
    box.write("a.jsonl", '{"n":12345678901234567890,"ok":false}\n{"s":"a\\nb"}\n[7]\n');
    const report = await drain(box.spool, {
      to: server.url,
      protocol: "json-array",
      batch: 2,
      gzip: true,
    });
    assertEquals([report.delivered, ...server.requests.map(text)], [
      3,
      '[{"n":12345678901234567890,"ok":false},{"s":"a\\nb"}]',
      "[[7]]",
    ]);
  },
);

scenario("another protocol is another destination", async (box) => {
  const { url: to } = serve(box);
  box.write("a.jsonl", lines(0, 1));
  await drain(box.spool, { to });
  box.append("a.jsonl", lines(1, 2));
  await assertRejects(() => drain(box.spool, { to, protocol: "json-array" }), Error, "--retarget");
});

scenario("only the plain protocol carries files", async (box) => {
  const server = serve(box);
  await send(box.spool, { n: 1 }, { attach: [box.write("../report.txt", "text")] });
  for (const protocol of ["json-array", "elasticsearch"]) {
    const report = await drain(box.spool, {
      to: server.url,
      protocol,
      route: protocol,
      from: "start",
    });
    assertEquals([reasons(report), server.requests.length], [["files_unsupported"], 0]);
  }
});

scenario("a key stays inside its own segment or parameter", async (box) => {
  const server = serve(box);
  const dotted = [".", "..", "a/../b", "..\\b"];
  for (const id of ["a/b?c#d&e=f g", "//other", "é%2e'$&", "...", ...dotted]) {
    await send(box.spool, { n: 1 }, { id });
  }
  const targets = () => server.requests.splice(0).map(({ line }) => line.split(" ")[1]);
  const escaped = ["a%2Fb%3Fc%23d%26e%3Df%20g", "%2F%2Fother", "%C3%A9%252e%27%24%26", "..."];
  await drain(box.spool, { to: `${server.url}/{key}/x?k={key}` });
  assertEquals(targets(), escaped.map((key) => `/in/${key}/x?k=${key}`));
  const { records } = await inspectParked(box.spool);
  assertEquals(records.map((r) => [r.key, r.reason]), dotted.map((key) => [key, "rejected"]));

  await drain(box.spool, { to: `${server.url}?k={key}`, route: "query", from: "start" });
  assertEquals(targets().slice(4, 7), ["/in?k=.", "/in?k=..", "/in?k=a%2F..%2Fb"]);
});

scenario("a retry has the same URL", async (box) => {
  const server = serve(box, (_, nth) => nth === 1 ? 500 : 204);
  box.write("a.jsonl", lines(0, 3));
  const options = { to: `${server.url}?k={key}`, batch: 3, idempotent: true, ignoreBackoff: true };
  await drain(box.spool, options);
  assertEquals((await drain(box.spool, options)).delivered, 3);
  assertEquals(server.requests[1].line, server.requests[0].line);
});

scenario("{key} in the host is refused", async (box) => {
  await assertRejects(() => drain(box.spool, { to: "http://{key}.localhost/" }), Error, "its host");
});
