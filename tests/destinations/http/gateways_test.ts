/** What real gateways say when the server behind them fails. */
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { drain, inspect } from "../../../mod.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { apache, nginx, varnish } from "../../support/gateways.ts";
import { lines, range, reasons, record, records, scenario } from "../../support/sandbox.ts";
import { freePort, serve } from "../../support/server.ts";

const tick = (box, port, options) =>
  drain(box.spool, { to: `http://127.0.0.1:${port}/in`, ignoreBackoff: true, ...options });

/** @param timesStored How often the backend has had the first record. */
async function expectNoRepeat(box, port, timesStored) {
  box.write("a.jsonl", lines(0, 1));
  const { problems: [{ reason, message }] } = await tick(box, port);
  assertEquals(reason, "unknown");
  assertStringIncludes(message, "HTTP 503");
  assertStringIncludes(message, "--retry-on 503");
  for (const _ of range(0, 2)) await tick(box, port);
  assertEquals(timesStored(), 1);

  // The control: taken for a refusal, that 503 repeats the record.
  const control = { route: "control", from: "start", retryOn: [503] };
  for (const _ of range(0, 2)) await tick(box, port, control);
  assertEquals(timesStored(), 3);
}

scenario("behind Varnish, a backend that stores and dies gets a record once", [
  "varnishd",
], async (box) => {
  const backend = serve(box, ({ socket }) => socket.close());
  await expectNoRepeat(box, await varnish(box, backend.port), () => backend.records.length);
});

scenario("behind Apache's FastCGI proxy, a backend that stores and dies gets a record once", [
  "apache2",
], async (box) => {
  const backend = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  box.defer(() => backend.close());
  let timesStored = 0;
  (async () => {
    for await (const socket of backend) {
      let text = "";
      for await (const bytes of socket.readable) {
        if (!(text += new TextDecoder().decode(bytes)).includes(record(0))) continue;
        timesStored++;
        break;
      }
    }
  })().catch(() => {});
  const pass = `ProxyPass / fcgi://127.0.0.1:${backend.addr.port}/ retry=0`;
  await expectNoRepeat(box, await apache(box, ["proxy", "proxy_fcgi"], pass), () => timesStored);
});

scenario("the 503 of nginx's limit_req parks nothing", ["nginx"], async (box) => {
  const backend = serve(box);
  const port = await nginx(box, (port) => `
    limit_req_zone $binary_remote_addr zone=all:1m rate=1r/m;
    server { listen 127.0.0.1:${port}; location / { limit_req zone=all; proxy_pass ${backend.url}; } }`);
  box.write("a.jsonl", lines(0, 2));
  await tick(box, port, { maxRecords: 1 });
  const { exitStatus, parked, problems } = await tick(box, port);
  assertEquals([exitStatus, parked, backend.records], [75, 0, records(0, 1)]);
  assertStringIncludes(problems[0].message, "HTTP 503");
});

scenario("nginx's error_page can disguise a 502, and the manual's remedies work", [
  "nginx",
], async (box) => {
  const backend = serve(box, ({ socket }) => socket.close());
  box.write("../html/50x.html", "Sorry");
  const pages = { down: "= @down", missing: "/none.html", file: "@page", safe: "/50x.html" };
  const locations = Object.entries(pages).map(([name, page]) =>
    `location /${name} { error_page 502 504 ${page}; proxy_pass ${backend.url}; }`
  );
  const port = await nginx(box, (port) => `
    server {
      listen 127.0.0.1:${port}; root ${box.path}/html; ${locations.join(" ")}
      location @down { return 503; }
      location @page { rewrite ^ /50x.html break; }
    }`);
  box.write("a.jsonl", lines(0, 1));
  let routes = 0;
  const timesStored = async (name, options) => {
    const to = `http://127.0.0.1:${port}/${name}`;
    const route = { to, route: `r${routes++}`, from: "start", ...options };
    for (const _ of range(0, 2)) await tick(box, port, route);
    return backend.requests.splice(0).length;
  };
  assertEquals(await timesStored("safe"), 1);
  for (const name of ["down", "missing", "file"]) {
    const remedy = { rejectOn: [404, 405, 503] };
    assertEquals([await timesStored(name), await timesStored(name, remedy)], [2, 1], name);
  }
});

scenario("ten passes of nginx's 502 park only the first request", ["nginx"], async (box) => {
  const backendPort = freePort();
  const port = await nginx(box, (port) => `
    server { listen 127.0.0.1:${port}; location / { proxy_pass http://127.0.0.1:${backendPort}; } }`);
  box.write("a.jsonl", lines(0, 12_000));
  for (const _ of range(0, 10)) await tick(box, port, { batch: 1000 });
  assertEquals((await inspect(box.spool)).parked, 1000);

  const backend = serve(box, ({ body }) => body ? 204 : 405, { port: backendPort });
  assertEquals((await tick(box, port, { batch: 1000 })).exitStatus, 0);
  const [head, first, ...rest] = backend.requests;
  assertEquals([head.line.slice(0, 4), head.key, first.body], [
    "HEAD",
    undefined,
    lines(1000, 1001),
  ]);
  assert(rest.map(({ body }) => body).join("") === lines(1001, 12_000));
  assertEquals(box.read("../access.log").match(/^502 POST/gm).length, 1);
});

scenario("plain HTTP to the TLS port of Apache, nginx or Deno parks nothing", [
  "apache2",
  "nginx",
  "openssl",
], async (box) => {
  const { server: tls } = await makeCertificates(box);
  const ports = [
    await apache(
      box,
      ["ssl"],
      "SSLEngine on\nSSLCertificateFile server.pem\nSSLCertificateKeyFile server.key",
    ),
    await nginx(box, (port) => `
      server { listen 127.0.0.1:${port} ssl; ssl_certificate server.pem; ssl_certificate_key server.key; }`),
    serve(box, undefined, { tls }).port,
  ];
  box.write("a.jsonl", lines(0, 10));
  for (const port of ports) {
    const report = await tick(box, port);
    assertEquals([reasons(report), report.parked], [["misconfigured"], 0]);
    assertStringIncludes(report.problems[0].message, "https://");
  }
});
