import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { gunzipSync } from "node:zlib";
import { Webhook } from "standardwebhooks";
import { makeCertificates } from "../../support/certificates.ts";
import { lines, reasons, record, records, scenario } from "../../support/sandbox.ts";
import { freePort, reply, serve } from "../../support/server.ts";

const SIGNING_SECRET = `whsec_${btoa("a secret for signing things")}`;

scenario("--header-file is read each pass, so a rotated token heals by itself", async (box) => {
  const server = serve(box, ({ headers }) => headers.authorization === "Bearer new" ? 204 : 401);
  const file = box.write(`${box.path}/headers`, "Authorization: Bearer old\n");
  box.write("a.jsonl", lines(0, 1));
  const tick = () =>
    box.json("drain", "--to", server.url, "--header-file", file, "--ignore-backoff");
  assertEquals(reasons(await tick()), ["misconfigured"]);
  box.write(file, "\ufeff# As Notepad saves it\r\n\r\nAuthorization: Bearer new \r\n");
  assertEquals((await tick()).delivered, 1);
});

scenario("credentials in the URL are Basic authentication, and may change", async (box) => {
  const server = serve(box);
  for (const password of ["p%40ss", "other"]) {
    box.append("a.jsonl", lines(0, 1));
    await box.run("drain", "--to", server.url.replace("//", `//me:${password}@`));
  }
  assertEquals(server.requests.map(({ headers }) => atob(headers.authorization.slice(6))), [
    "me:p@ss",
    "me:other",
  ]);
});

scenario("a header or an id cannot add a header", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", '{"id":"é 100%\\r\\nX-Evil: 1"}\n');
  for (const header of ["A: b\r\nX-Evil: 1", "Content-Length: 0", "no colon"]) {
    assertEquals((await box.json("drain", "--to", server.url, "--header", header)).code, 2);
  }
  await box.run("drain", "--to", server.url, "--id-field", "id");
  const [{ key, headers }] = server.requests;
  assertEquals([decodeURIComponent(key), headers["x-evil"]], ["é 100%\r\nX-Evil: 1", undefined]);
});

scenario("standardwebhooks verifies our signatures, through --gzip too", async (box) => {
  const server = serve(box);
  const secret = box.write(`${box.path}/secret`, `${SIGNING_SECRET}\n`);
  box.write("a.jsonl", '{"id":"a.b","text":"é"}\n');
  await box.run("drain", "--to", server.url, "--sign-secret-file", secret, "--id-field", "id");
  box.append("a.jsonl", lines(0, 1));
  await box.run(
    "drain",
    "--to",
    server.url,
    "--sign-secret-file",
    secret,
    "--gzip",
    "--id-field",
    "id",
  );
  const [plain, zipped] = server.requests;
  const webhook = new Webhook(SIGNING_SECRET);
  assertEquals(webhook.verify(plain.body, plain.headers), { id: "a.b", text: "é" });
  assertEquals(zipped.headers["content-encoding"], "gzip");
  assertEquals(webhook.verify(gunzipSync(zipped.bytes).toString(), zipped.headers), { n: 0 });
  assertThrows(() => webhook.verify(record(1), plain.headers));
});

scenario("IPv6 addresses work", ["ipv6"], async (box) => {
  const server = serve(box, undefined, { hostname: "::1" });
  box.write("a.jsonl", lines(0, 2));
  await box.run("drain", "--to", server.url);
  assertEquals([server.records, server.requests[0].headers.host], [
    records(0, 2),
    `[::1]:${server.port}`,
  ]);
});

scenario("TLS is verified against the system's store and --ca-file", ["openssl"], async (box) => {
  const { ca, server: tls } = await makeCertificates(box);
  const server = serve(box, undefined, { tls });
  const big = `["${"x".repeat(3_000_000)}"]`;
  box.write("a.jsonl", `${lines(0, 2)}${big}\n`);
  const tick = (...args) => box.json("drain", "--to", server.url, "--ignore-backoff", ...args);
  const untrusted = await tick();
  assertEquals([untrusted.code, untrusted.parked, reasons(untrusted)], [1, 0, ["misconfigured"]]);
  await tick("--max-records", 1, { env: { SSL_CERT_FILE: ca } });
  assertEquals(server.records, records(0, 1));
  await tick("--ca-file", ca);
  assert(String(server.records) === String([...records(0, 2), big]));
});

scenario("a combination that cannot work is refused by name", ["openssl"], async (box) => {
  const { ca, clientFlags } = await makeCertificates(box);
  const to = `https://127.0.0.1:${freePort()}/`;
  for (
    const [args, words] of [
      [
        ["--to", to, ...clientFlags, { env: { HTTPS_PROXY: "http://127.0.0.1:9" } }],
        "cannot go through HTTPS_PROXY",
      ],
      [
        ["--to", to, { env: { HTTPS_PROXY: "socks5://127.0.0.1:9" } }],
        "HTTPS_PROXY must be http://",
      ],
      [["--to", to, ...clientFlags.slice(0, 2)], "go together"],
      [["--to", to.replace("https", "http"), "--ca-file", ca], "are for TLS"],
      [["--to", to, "--ca-file", box.write("x", "hello")], "holds no certificate"],
      [["--to", to.replace("//", "//a:b@"), "--header", "Authorization: x"], "Keep one of them"],
      [
        ["--to", `file:${box.path}/out`, "--concurrency", "2"],
        "--concurrency cannot work with a file",
      ],
    ]
  ) {
    assertStringIncludes((await box.json("drain", ...args)).error.message, words);
  }
});

scenario(
  "no secret from a header, a URL or a file reaches state, output or an error",
  async (box) => {
    const secrets = [
      "path-s3cret",
      "query-s3cret",
      "password-s3cret",
      "header-s3cret",
      "file-s3cret",
    ];
    const hidden = [...secrets, btoa("me:password-s3cret"), SIGNING_SECRET.slice(6)];
    // The worst server: it says all that it was sent.
    const echo = (status) => ({ line, headers }) =>
      reply(status, `echoed ${line} ${JSON.stringify(headers)}`);
    const server = serve(box);
    const url = (host) => `http://me:password-s3cret@${host}/hook/path-s3cret?token=query-s3cret`;
    const flags = [
      ...["--header", "X-Token: Bearer header-s3cret", "--ignore-backoff", "--retarget"],
      ...["--header-file", box.write(`${box.path}/h`, "X-Key: file-s3cret\n")],
      ...["--sign-secret-file", box.write(`${box.path}/s`, SIGNING_SECRET)],
    ];
    let seen = "";
    const note = async (...args) => {
      seen += JSON.stringify(await box.run(...args)) +
        box.files().map((path) => box.read(path)).join("");
    };
    for (const status of [404, 400, 500, 503]) {
      box.append("a.jsonl", lines(0, 1));
      server.answer = echo(status);
      await note("drain", "--to", url(`127.0.0.1:${server.port}`), ...flags);
    }
    await note("drain", "--to", url(`127.0.0.1:${freePort()}`));
    await note("drain", "--to", url(`127.0.0.1:${freePort()}`), ...flags);
    await note("drain", "--to", url("bad host"));
    await note("drain", "--to", url("x").replace("http", "htpp"));
    await note(
      "drain",
      "--to",
      `nats://me:password-s3cret@127.0.0.1:${freePort()}/a`,
      "--retarget",
    );
    await note("drain", "--to", server.url, "--header", "header-s3cret");
    await note("drain", "--to", server.url, "--heder=X: header-s3cret");
    await note(
      "drain",
      "--to",
      server.url,
      "--header-file",
      box.write(`${box.path}/h`, "file-s3cret"),
    );
    for (const args of [[], ["--parked"], ["--json"], ["--format", "prometheus"]]) {
      await note(
        "inspect",
        ...args,
      );
    }

    assertEquals(hidden.filter((secret) => seen.includes(secret)), []);
    // The control: the secrets did travel, and the server's echo of them was kept.
    assertStringIncludes(JSON.stringify(server.requests[0]), "file-s3cret");
    assertStringIncludes(seen, "echoed POST");
  },
);

scenario("a self-signed certificate is named, and its remedy works", ["openssl"], async (box) => {
  const { selfSigned } = await makeCertificates(box);
  const [plain, marked] = selfSigned.map((tls) => serve(box, undefined, { tls }));
  const tick = ({ url }, ...args) => box.json("drain", "--to", url, "--ignore-backoff", ...args);
  box.write("a.jsonl", lines(0, 1));
  for (const [server, remedy] of [[plain, "--ca-file"], [marked, "CA:FALSE"]]) {
    const { problems: [{ reason, message }] } = await tick(server);
    assertEquals(reason, "misconfigured");
    for (const words of ["self-signed", remedy]) assertStringIncludes(message, words);
  }
  const trusted = box.write("../trusted.pem", selfSigned[0].cert);
  assertEquals((await tick(plain, "--ca-file", trusted)).delivered, 1);
});

scenario("a token that is echoed in any common encoding is hidden", async (box) => {
  const token = 'Zq81x+Lm44k/Rt07w<Hy29v&Pc63n"=';
  const hex = (text) => text.charCodeAt(0).toString(16);
  const encodings = [
    encodeURIComponent,
    (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
    (text) => encodeURIComponent(encodeURIComponent(text)),
    (text) => new URLSearchParams({ text }).toString(),
    (text) =>
      JSON.stringify(text).replaceAll("/", "\\/").replace(/[<&+]/g, (c) => `\\u00${hex(c)}`),
    (text) => text.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;"),
    (text) => text.replace(/\W/g, (c) => `&#x${hex(c)};`),
    ...["", "a", "ab"].map((before) => (text) => btoa(before + text)),
  ];
  const echo = ({ headers, body }) => encodings[JSON.parse(body).n](headers.authorization);
  const server = serve(box, (request) => reply(400, `echoed ${echo(request)}`));
  box.write("a.jsonl", lines(0, encodings.length));
  const run = await box.run(
    "drain",
    "--to",
    server.url,
    "--header",
    `Authorization: Bearer ${token}`,
  );
  const seen = JSON.stringify(run) + box.files().map((path) => box.read(path)).join("");

  const pieces = server.requests.flatMap((request) =>
    echo(request).slice(12, -4).match(/[\w]{5,8}/g)
  );
  assertEquals(pieces.filter((piece) => seen.includes(piece)), []);
  // The control: each echo was kept.
  const { records: parked } = await box.json("inspect", "--parked");
  assertEquals(parked.filter(({ detail }) => /echoed .*\[hidden\]/.test(detail)).length, 10);
});

scenario("a token that is echoed in part, or in another letter case, is hidden", async (box) => {
  const token = "Zq81xLm44kRt07wHy29vPc63nBd55sGf";
  const echoes = [token.slice(0, 25), token.slice(-8), token.toLowerCase(), token.toUpperCase()];
  const server = serve(box, () => reply(400, `İ Bad:${echoes}.`));
  box.write("a.jsonl", lines(0, 1));
  await box.run("drain", "--to", server.url, "--header", `Authorization: Bearer ${token}`);
  const { records: [{ detail }] } = await box.json("inspect", "--parked");
  assertEquals(detail, "HTTP 400: İ Bad:[hidden],[hidden],[hidden],[hidden].");
});

scenario("an empty or UTF-16 header file is named as such", async (box) => {
  const server = serve(box);
  box.write("a.jsonl", lines(0, 1));
  const wide = Uint8Array.from([0xff, 0xfe, ...[..."A: b"].flatMap((c) => [c.charCodeAt(0), 0])]);
  for (const [content, words] of [["\n", "is empty"], [wide, "is UTF-16"]]) {
    const file = box.write("../headers", content);
    const { error } = await box.json("drain", "--to", server.url, "--header-file", file);
    assertStringIncludes(error.message, words);
  }
  assertEquals(server.connections, 0);
});
