/** S3, and the stores that speak its protocol: one object for each request. */
import type { Destination } from "../../core/base/destination.ts";
import { MiB } from "../../core/base/limits.ts";
import { nodeCrypto } from "../../host/base/builtins.ts";
import { readOptionFile } from "../../host/option_files.ts";
import { type Kind, LOGIN_RULES, type SharedOptions, TLS_RULES } from "../common/options.ts";
import { redactor } from "../common/secrets.ts";
import { gzipped } from "../http/message.ts";
import { destinationSpeaking } from "../http/mod.ts";
import { HTTP_RULES, type HttpOptions } from "../http/options.ts";
import { LaneBuffers } from "../http/protocols/buffers.ts";
import type { Protocol } from "../http/protocols/protocol.ts";
import { type Keys, readAccount } from "./account.ts";
import { bucketUrl, domainOf, escapedName, objectName, parseAddress } from "./address.ts";
import { outcomeOf } from "./replies.ts";

const DEFAULT_BATCH = 65_536;
/** A little over half of one read, so that its last few records do not make a third object. */
const DEFAULT_BATCH_BYTES = 4.25 * MiB;

/** What is used of aws4, which has no types. Given keys, it does not read the environment. */
interface Aws4 {
  sign(
    request: Record<"service" | "region" | "method" | "host" | "path", string> & {
      headers: Record<string, string>;
    },
    keys: Keys,
  ): { headers: Record<string, string> & { Authorization: string } };
}

export const S3: Kind<HttpOptions> = {
  name: "S3",
  addresses: /^s3:/i,
  example: "s3://BUCKET/PREFIX",
  rules: { gzip: HTTP_RULES.gzip, ...LOGIN_RULES, ...TLS_RULES },
  open: s3Destination,
};

function s3Destination(to: string, options: SharedOptions & HttpOptions): Destination {
  const address = parseAddress(to);
  const { bucket, prefix, suffix } = address;
  const { keys, region, endpoint, caBundle } = readAccount(options.credsFile);
  const url = bucketUrl(bucket, region, endpoint);
  const bundle = url.protocol === "https:" && !options.caFile ? caBundle() : undefined;
  // So that a fault in it is not laid to --ca-file.
  if (bundle) readOptionFile("AWS_CA_BUNDLE", bundle);
  // Such an object has no Content-Encoding, or a browser would save it unpacked under that name.
  const isGzipFile = suffix === ".jsonl.gz";
  const packed = new LaneBuffers();
  const signatures: string[] = [];
  let aws4: Aws4 | undefined;

  const protocol: Protocol = {
    traits: {
      dropsRepeatsOf: "requests",
      defaultBatch: DEFAULT_BATCH,
      defaultBatchBytes: DEFAULT_BATCH_BYTES,
      // Objects are ordered by their names, so one is hashed while the store takes another.
      defaultConcurrency: 2,
    },
    method: "PUT",
    secrets: [keys.accessKeyId, keys.secretAccessKey, keys.sessionToken ?? ""],
    targetOf: (request) => url.pathname + escapedName(objectName(address, request)),
    contentOf: ({ body, lane }) =>
      isGzipFile
        ? { type: "application/gzip", body: gzipped(body, packed, lane) }
        : { type: "application/x-ndjson", body },
    headersOf(path, body, { lane }) {
      // SeaweedFS stores a body whose SHA-256 or CRC is wrong. It checks MD5, which is signed too.
      const sums = {
        "Content-MD5": nodeCrypto().hash("md5", body, "base64"),
        "X-Amz-Content-Sha256": "UNSIGNED-PAYLOAD",
      };
      const { headers } = aws4!.sign(
        { service: "s3", region, method: "PUT", host: url.host, path, headers: sums },
        keys,
      );
      signatures[lane] = headers.Authorization.split("Signature=")[1]!;
      return headers;
    },
    resultOf(reply, request, { redact }) {
      const hideSignature = redactor([signatures[request.lane]!]);
      return outcomeOf(reply, request, region, (text) => hideSignature(redact(text)));
    },
  };
  const http = destinationSpeaking(protocol, url, {
    ...options,
    gzip: options.gzip && !isGzipFile,
    caFile: options.caFile ?? bundle,
  });

  const objects = `s3://${bucket}/${prefix}${isGzipFile ? `*${suffix}` : ""}`;
  return {
    ...http,
    // On AWS a bucket's name is the same bucket in any region, so a wrong one can be mended.
    identity: `${objects} ${endpoint === undefined ? domainOf(region) : url.href}`,
    label: endpoint === undefined ? objects : `${objects} at ${url.origin}`,
    prepare: (lane, reuse) =>
      aws4 ? http.prepare!(lane, reuse, null) : import("aws4").then((loaded) => {
        aws4 = loaded.default;
        return null;
      }),
  };
}
