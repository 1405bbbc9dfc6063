/** Real nginx, and a real proxy. */
import { assert, assertEquals, assertMatch } from "@std/assert";
import { gunzipSync } from "node:zlib";
import { makeCertificates } from "../../support/certificates.ts";
import { daemon } from "../../support/daemons.ts";
import { nginx } from "../../support/gateways.ts";
import {
  lines,
  range,
  reasons,
  records,
  scenario,
  sleep,
  withLongerTimes,
} from "../../support/sandbox.ts";
import { freePort, serve } from "../../support/server.ts";

scenario("nginx takes gzip over mutual TLS, answers 413 and 429, and closes idle connections", [
  "nginx",
  "openssl",
], () =>
  withLongerTimes(0.05, async (box, seconds) => {
    const { ca, clientFlags } = await makeCertificates(box);
    const upstream = serve(box);
    const port = await nginx(box, (port) => `
    limit_req_zone $binary_remote_addr zone=all:1m rate=${
      Math.round(60 / seconds)
    }r/m; limit_req_status 429;
    server {
      listen 127.0.0.1:${port} ssl;
      ssl_certificate server.pem; ssl_certificate_key server.key;
      ssl_client_certificate ca.pem; ssl_verify_client on;
      client_max_body_size 600; keepalive_timeout 100ms; keepalive_requests 7;
      location / { limit_req zone=all burst=12 nodelay; proxy_pass ${upstream.url}; }
    }`);
    const tick = (...args) =>
      box.json(
        "drain",
        "--to",
        `https://localhost:${port}/`,
        "--ca-file",
        ca,
        "--gzip",
        "--ignore-backoff",
        ...args,
      );
    box.write("a.jsonl", lines(0, 6000));

    // nginx says 400 to a missing certificate, which is about us and not about the records.
    const anonymous = await tick();
    assertEquals([reasons(anonymous), anonymous.parked], [["misconfigured"], 0]);
    while ((await tick(...clientFlags, "--batch", 1000)).code === 75) await sleep(100);
    await sleep(14 * seconds * 1000);
    box.append("a.jsonl", lines(6000, 6008));
    // These pauses straddle the idle time-out.
    for (const rate of [10, 9]) await tick(...clientFlags, "--rate", rate, "--max-records", 4);

    const arrived = upstream.requests.map(({ bytes }) => gunzipSync(bytes).toString().trimEnd())
      .join(
        "\n",
      );
    assert(arrived === records(0, 6008).join("\n"));
    const log = box.read("../access.log");
    for (const status of [413, 429]) assertMatch(log, new RegExp(`^${status} `, "m"));
    assertEquals((await box.json("inspect", "--check")).code, 0);
  }));

scenario(
  "a real proxy carries a drain, unless NO_PROXY names the host",
  ["tinyproxy", "openssl"],
  async (box) => {
    const { ca, server: tls } = await makeCertificates(box);
    const server = serve(box, undefined, { tls });
    const port = freePort();
    const log = `${box.path}/proxy.log`;
    const config = box.write(
      "../proxy.conf",
      `Port ${port}\nListen 127.0.0.1\nBasicAuth me s3cret\nLogFile "${log}"\nLogLevel Connect\n`,
    );
    await daemon(box, ["tinyproxy", "-d", "-c", config], port);
    let n = 0;
    const tunnelsFor = async (env) => {
      const before = box.read(log).split("CONNECT").length;
      box.append("a.jsonl", lines(n, ++n));
      const report = await box.json(
        "drain",
        "--to",
        server.url.replace("localhost", "127.0.0.1"),
        "--ca-file",
        ca,
        "--ignore-backoff",
        { env },
      );
      return [Math.sign(box.read(log).split("CONNECT").length - before), ...reasons(report)];
    };
    const HTTPS_PROXY = `http://me:s3cret@127.0.0.1:${port}`;
    assertEquals(await tunnelsFor({ HTTPS_PROXY: HTTPS_PROXY.replace("s3cret", "wrong") }), [
      1,
      "misconfigured",
    ]);
    assertEquals(await tunnelsFor({ HTTPS_PROXY, NO_PROXY: "example.com, 10.0.0.0/8" }), [1]);
    for (
      const NO_PROXY of ["*", "a.example,127.0.0.1", `127.0.0.1:${server.port}`, "127.0.0.0/8"]
    ) {
      assertEquals(await tunnelsFor({ HTTPS_PROXY, NO_PROXY }), [0]);
    }
    assertEquals(server.records, range(0, n).map((i) => `{"n":${i}}`));
  },
);
