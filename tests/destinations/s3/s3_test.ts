/** `s3://` with no real store: addresses, settings, and replies that SeaweedFS never gives. */
import { assert, assertEquals, assertMatch, assertStringIncludes, assertThrows } from "@std/assert";
import { bucketUrl, parseAddress } from "../../../src/destinations/s3/address.ts";
import { outcomeOf } from "../../../src/destinations/s3/replies.ts";
import { makeCertificates } from "../../support/certificates.ts";
import { lines, records, scenario } from "../../support/sandbox.ts";
import { awsEnv, KEYS } from "../../support/seaweed.ts";
import { reply, serve } from "../../support/server.ts";

const ETAG = `"${"0f".repeat(16)}"`;
const STORED = reply(200, "", `ETag: ${ETAG}\r\n`);
const NO_KEYS = { AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" };
const error = (code, more = "") =>
  `<?xml version="1.0"?>\n<Error><Code>${code}</Code><Message>It&apos;s so</Message>${more}</Error>`;

function bucket(box, answer = () => STORED, options = {}) {
  const server = serve(box, answer, options);
  const { origin } = new URL(server.url);
  const env = awsEnv(box, origin);
  const drain = (more = {}, ...args) =>
    box.run("drain", "--to", "s3://logs/p", "--ignore-backoff", ...args, {
      env: { ...env, ...more },
    });
  return { server, origin, drain };
}

Deno.test("AWS's host names", () => {
  for (
    const [name, region, url] of [
      ["logs", "us-east-1", "https://logs.s3.us-east-1.amazonaws.com/"],
      ["my.logs", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/my.logs/"],
      ["Old_Logs", "us-east-1", "https://s3.us-east-1.amazonaws.com/Old_Logs/"],
      ["logs", "cn-north-1", "https://logs.s3.cn-north-1.amazonaws.com.cn/"],
      ["logs", "us-gov-west-1", "https://logs.s3.us-gov-west-1.amazonaws.com/"],
    ]
  ) assertEquals(bucketUrl(name, region, undefined).href, url);
  assertEquals(bucketUrl("logs", "auto", "http://[::1]:9/s3/").href, "http://[::1]:9/s3/logs/");
  assertThrows(() => bucketUrl("logs", "example.com/", undefined), Error, "AWS_REGION");
  for (const endpoint of ["localhost:9000", "http://a:b@localhost", "http://localhost?a"]) {
    assertThrows(() => bucketUrl("logs", "auto", endpoint), Error, "AWS_ENDPOINT_URL");
  }
});

Deno.test("an address that could be read in two ways is refused", () => {
  const prefixes = ["s3://b", "s3://b/", "s3://b/*.jsonl.gz", "s3://b/a..b/", "s3://b/a b+%2F"]
    .map((to) => parseAddress(to).prefix);
  assertEquals(prefixes, ["", "", "", "a..b/", "a b+%2F/"]);
  for (
    const rest of "/a b//a b// b/a//c b/../c b/a/. b/a\n b/*.gz b/{key} b/a?region=x k:s@b h:9000/b"
      .split(" ")
  ) assertThrows(() => parseAddress(`s3://${rest}`), Error, "--to", rest);
});

Deno.test("only S3's receipt is delivered, and no reply blames a record", () => {
  const judge = (status, body, headers = [], request = { count: 2, attempt: 1 }) => {
    const chunks = body ? [new TextEncoder().encode(body)] : [];
    return outcomeOf({ status, headers, chunks, isWhole: true }, request, "us-east-1", String);
  };
  assertEquals(judge(200, "", ["ETag", ETAG]), { kind: "delivered" });
  const denied = "<Error><Code>A</Code><Message>Access Denied.</Message></Error>";
  assertEquals(judge(403, denied).detail, "HTTP 403: A: Access Denied");
  const region = ["x-amz-bucket-region", "eu-west-1"];
  for (
    const [outcome, kind, words] of [
      [judge(404, error("NoSuchBucket")), "misconfigured", "make the bucket"],
      [judge(301, error("PermanentRedirect"), region), "misconfigured", "AWS_REGION to eu-west-1"],
      [
        judge(400, error("AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>")),
        "misconfigured",
        "eu-west-2",
      ],
      [judge(403, error("RequestTimeTooSkewed")), "misconfigured", "clock"],
      [judge(400, error("ExpiredToken")), "misconfigured", "renew"],
      [judge(400, error("InvalidRequest")), "misconfigured", "InvalidRequest: It's so"],
      [judge(400, error("RequestTimeout")), "unavailable", "RequestTimeout"],
      [judge(503, error("SlowDown")), "unavailable", "SlowDown"],
      [judge(503, "upstream reset"), "unknown", "upstream reset"],
      [judge(500, error("InternalError")), "unknown", "InternalError"],
      [judge(200, error("SlowDown"), ["ETag", ETAG]), "unknown", "SlowDown"],
      [judge(200, "<html>Welcome", ["ETag", ETAG]), "unknown", "check the endpoint"],
      [judge(200, "", ["ETag", '"65a1b2c3-0"']), "unknown", "check the endpoint"],
      [judge(204, ""), "unknown", "check the endpoint"],
      [judge(413, "", [], { count: 1, attempt: 1 }), "misconfigured", "--batch-bytes"],
      [judge(413, "", [], { count: 2, attempt: 2 }), "misconfigured", "--batch-bytes"],
    ]
  ) {
    assertEquals(outcome.kind, kind, outcome.detail);
    assertStringIncludes(outcome.detail, words);
  }
});

scenario("a 500 is retried under the same name, and a 413 is halved", async (box) => {
  box.write("a.jsonl", lines(0, 4));
  const { server, drain } = bucket(box, ({ body }) => body === lines(0, 4) ? 413 : 500);
  assertEquals((await drain()).code, 75);
  const doubted = server.requests.splice(0).slice(1).map(({ line }) => line);
  server.answer = () => STORED;
  assertEquals([(await drain()).code, server.records], [0, records(0, 4)]);
  assertEquals(new Set([...doubted, ...server.requests.map(({ line }) => line)]).size, 2);
});

scenario(
  "an error that echoes the request leaves no secret in a message or the state",
  async (box) => {
    box.write("a.jsonl", lines(0, 1));
    const token = "IQoJb3JpZ2luX2Vj/EPv+wEaCXVzLWVhc3Q=";
    for (
      const wrap of [
        (text) => `<Error><Code>A</Code><Message>${text}</Message></Error>`,
        encodeURIComponent,
      ]
    ) {
      const { server, drain } = bucket(box, ({ headers }) =>
        reply(
          403,
          wrap(
            `echo ${headers.authorization.replace(/SignedH\S+/, "")} ${
              headers["x-amz-security-token"]
            }`,
          ),
        ));
      const { stderr } = await drain({ AWS_SESSION_TOKEN: token });
      const { headers } = server.requests[0];
      assertEquals(headers["x-amz-security-token"], token);
      assertMatch(stderr, /echo.*hidden/);
      const kept = stderr + box.files().map((path) => box.read(path)).join();
      for (const secret of [...Object.values(KEYS), token, headers.authorization.slice(-64)]) {
        assert(!kept.includes(secret.slice(0, 12)), secret);
      }
    }
  },
);

scenario("keys, region and endpoint come from files as people save them", async (box) => {
  const { server, origin, drain } = bucket(box);
  const signedAs = async (env, ...args) => {
    box.append("a.jsonl", lines(0, 1));
    const { code, stderr } = await drain(env, ...args);
    assertEquals(code, 0, stderr);
    const { headers } = server.requests.at(-1);
    const [id, , region] = /Credential=(\S+)/.exec(headers.authorization)[1].split("/");
    return [id, region, headers["x-amz-security-token"]].join(" ").trim();
  };
  const save = (name, text) => box.write(`../${name}`, `\ufeff${text.replaceAll("\n", "\r\n")}`);
  save(
    ".aws/credentials",
    "# mine\n[default]\naws_access_key_id=HOME\naws_secret_access_key=s\n\n[ci] ; CI\n  AWS_Access_Key_Id = CI # new\n  aws_secret_access_key = s\n  aws_session_token = t==\n",
  );
  save(
    ".aws/config",
    `[default]\nregion = eu-west-1\n[profile ci]\ns3 =\n  region = no\nregion = eu-west-2\nservices = own\nendpoint_url = http://127.0.0.1:1\n[services own]\ns3 =\n  endpoint_url = ${origin}\n`,
  );
  const home = { HOME: box.path, AWS_SHARED_CREDENTIALS_FILE: "", AWS_CONFIG_FILE: "" };
  assertEquals(
    await signedAs({ ...home, ...NO_KEYS, AWS_SESSION_TOKEN: "stray" }),
    "HOME eu-west-1",
  );
  assertEquals(
    await signedAs({ ...home, ...NO_KEYS, AWS_PROFILE: "ci", AWS_ENDPOINT_URL: "" }),
    "CI eu-west-2 t==",
  );
  const specific = { AWS_ENDPOINT_URL: "http://127.0.0.1:1", AWS_ENDPOINT_URL_S3: `${origin}/` };
  assertEquals(
    await signedAs({ ...home, ...specific, AWS_DEFAULT_REGION: "auto" }),
    `${KEYS.accessKeyId} auto`,
  );
  for (
    const [text, expected] of [
      ['export AWS_ACCESS_KEY_ID="SH"\nexport AWS_SECRET_ACCESS_KEY=s\nAWS_REGION=r\n', "SH r"],
      ["Access key ID,Secret access key\nCSV,s/+\n", "CSV us-east-1"],
      ["[only]\naws_access_key_id = ONE\naws_secret_access_key = s", "ONE us-east-1"],
    ]
  ) {
    assertEquals(
      await signedAs({ AWS_CONFIG_FILE: "/dev/null" }, "--creds-file", save("keys", text)),
      expected,
    );
  }

  const other = bucket(box);
  assertMatch((await other.drain()).stderr, /bound to s3:\/\/logs\/p\/ at http:.*--retarget/);
});

scenario(
  "keys that need a service, or are missing, are explained, and nothing is sent",
  async (box) => {
    const { server, drain } = bucket(box);
    box.write("a.jsonl", lines(0, 1));
    box.write("../aws/config", "[profile sso]\nsso_session = x\n[profile role]\nrole_arn = x\n");
    box.write("../aws/credentials", "[role]\naws_access_key_id = a\naws_secret_access_key = b\n");
    for (
      const [env, words, ...args] of [
        [{}, /no keys for S3, and no metadata service/],
        [{ AWS_PROFILE: "sso" }, /sso has sso_session.*export-credentials/],
        [{ AWS_PROFILE: "role" }, /role has role_arn/],
        [{ AWS_PROFILE: "typo" }, /AWS_PROFILE is typo/],
        [{ AWS_PROFILE: "sso" }, /no keys for the profile sso/, "--creds-file", "aws/credentials"],
        [{ AWS_ACCESS_KEY_ID: "a" }, /Add AWS_SECRET_ACCESS_KEY/],
        [{ ...awsEnv(box, server.url), AWS_SESSION_TOKEN: "a\r\nX: b" }, /odd character/],
      ]
    ) assertMatch((await drain({ ...NO_KEYS, ...env }, ...args)).stderr, words);
    assertEquals(server.connections, 0);
  },
);

scenario("AWS_CA_BUNDLE is trusted", ["openssl"], async (box) => {
  const { ca, server: tls } = await makeCertificates(box);
  const { server, drain } = bucket(box, undefined, { tls });
  box.write("a.jsonl", lines(0, 1));
  assertMatch((await drain()).stderr, /not trusted/);
  await drain({ AWS_CA_BUNDLE: ca });
  assertEquals(server.records, records(0, 1));
});
