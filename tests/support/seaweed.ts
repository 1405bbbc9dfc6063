/** A bucket on a real SeaweedFS, which checks every signature. */
import { assert } from "@std/assert";
import aws4 from "aws4";
import { gunzipSync } from "node:zlib";
import { daemon } from "./daemons.ts";
import { exists, sleep, until } from "./sandbox.ts";
import { freePort } from "./server.ts";

export const WEED = "/opt/spoolbox-stores/bin/weed";
export const isInstalled = exists(WEED);

const PARTS = ["s3", "master", "volume", "filer"];

export const KEYS = {
  accessKeyId: "AKIDSPOOLBOXTESTS001",
  secretAccessKey: "kq7Zr/Wm2+vX9pLd4Hn8sTb3Yc6Fj1Ga5Eu0RoNi",
};

/** The whole AWS environment of a drain, so that nothing of the tester's own account reaches it. */
export function awsEnv(box, endpoint) {
  assert(/^https?:\/\/(127\.0\.0\.1|localhost):/.test(endpoint), "Tests stay on loopback");
  const inherited = Object.keys(Deno.env.toObject()).filter((name) => name.startsWith("AWS_"));
  return {
    ...Object.fromEntries(inherited.map((name) => [name, ""])),
    AWS_SHARED_CREDENTIALS_FILE: `${box.path}/aws/credentials`,
    AWS_CONFIG_FILE: `${box.path}/aws/config`,
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: KEYS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: KEYS.secretAccessKey,
  };
}

/**
 * Starts a server with the bucket `logs`. An object holds no keys, so `storedKeys` reads each
 * record's `id`: drain with `--id-field id`.
 */
export async function start(box) {
  const ports = Array.from({ length: 8 }, freePort);
  const portFlags = PARTS.flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`])
    .map((flag, i) => `${flag}=${ports[i]}`);
  const host = `127.0.0.1:${ports[0]}`;
  const config = box.write(
    `${box.path}/weed/s3.json`,
    JSON.stringify({
      identities: [{
        name: "tests",
        credentials: [{ accessKey: KEYS.accessKeyId, secretKey: KEYS.secretAccessKey }],
        actions: ["Admin", "Read", "Write", "List"],
      }],
    }),
  );

  /** `path` is the bucket, the object's name and the query, as they go on the wire. */
  const ask = async (method, path, body) => {
    const { headers } = aws4.sign({ service: "s3", host, method, path, body }, KEYS);
    const response = await fetch(`http://${host}${path}`, {
      method,
      body,
      headers: { ...headers, "Accept-Encoding": "identity", Connection: "close" },
    });
    return { status: response.status, headers: response.headers, bytes: await response.bytes() };
  };
  const succeeds = (...request) =>
    ask(...request).then(({ status }) => status < 300 || status === 409, () => false);

  // It puts a socket for each gRPC port in /tmp, and a SIGKILL leaves them there.
  box.defer(() => {
    const sockets = PARTS.map((part, i) => `/tmp/seaweedfs-${part}-grpc-${ports[2 * i + 1]}.sock`);
    sockets.filter(exists).forEach((path) => Deno.removeSync(path));
  });
  let server;
  const launch = async () => {
    const isReady = async () =>
      await succeeds("PUT", "/logs") && await succeeds("PUT", "/logs/ready", "yes") ||
      await sleep(100);
    server = await daemon(
      box,
      [
        WEED,
        "server",
        `-dir=${box.path}/weed`,
        ...["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", ...portFlags],
        ...["-master.telemetry=false", "-master.peers=none"],
        ...["-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0"],
        ...["-s3", `-s3.config=${config}`, "-s3.port.iceberg=0"],
        `-filer.localSocket=${box.path}/weed/filer.sock`,
        `-s3.localSocket=${box.path}/weed/s3.sock`,
      ],
      ports[0],
      { cwd: `${box.path}/weed`, isReady, seconds: 60, signal: "SIGKILL" },
    );
  };
  await launch();
  // Once it has made its first volume, it holds every write until 15 s after its start.
  await until(() => succeeds("PUT", "/logs/ready", "yes"), "SeaweedFS to warm up");

  const names = async (prefix) => {
    const found = [];
    for (let after = "", isCut = true; isCut;) {
      const query = `list-type=2&prefix=${encodeURIComponent(prefix)}${after}`;
      const { status, bytes } = await ask("GET", `/logs?${query}`);
      const xml = new TextDecoder().decode(bytes);
      assert(status === 200, xml);
      found.push(...[...xml.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, name]) => unescapeXml(name)));
      const token = /<NextContinuationToken>(.+?)</.exec(xml)?.[1];
      after = `&continuation-token=${encodeURIComponent(unescapeXml(token ?? ""))}`;
      isCut = xml.includes("<IsTruncated>true");
    }
    return found;
  };
  /** Each object's name, and its text once uncompressed. */
  const objects = async (prefix = "events/") => {
    const all = [];
    for (const name of await names(prefix)) {
      const path = name.split("/").map(encodeURIComponent).join("/");
      const { status, headers, bytes } = await ask("GET", `/logs/${path}`);
      assert(status === 200, `${name}: ${status}`);
      const isGzip = bytes[0] === 0x1f;
      const text = new TextDecoder().decode(isGzip ? gunzipSync(bytes) : bytes);
      all.push({ name, headers, isGzip, text });
    }
    return all;
  };
  const storedRecords = async (prefix) =>
    (await objects(prefix)).flatMap(({ text }) => text.trimEnd().split("\n"));

  return {
    args: ["--to", "s3://logs/events"],
    env: awsEnv(box, `http://${host}`),
    port: ports[0],
    ask,
    objects,
    storedRecords,
    storedKeys: async () => (await storedRecords()).map((line) => String(JSON.parse(line).id)),
    async restart() {
      await server.kill();
      await launch();
    },
  };
}

function unescapeXml(text) {
  const named = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };
  return text.replace(
    /&(?:#(\d+)|(\w+));/g,
    (_, code, name) => named[name] ?? String.fromCodePoint(code),
  );
}
