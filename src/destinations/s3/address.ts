/** From `s3://BUCKET/PREFIX` to a bucket's URL and an object's name. */
import type { Request } from "../../core/base/destination.ts";
import { usageError } from "../../core/base/errors.ts";

export interface Address {
  bucket: string;
  /** Empty, or with a slash at its end. */
  prefix: string;
  /**
   * `--gzip` may change between an attempt and its retry, so it has no say in a name. Readers that
   * go by the name need `.gz`, and the address asks for that.
   */
  suffix: ".jsonl" | ".jsonl.gz";
}

/** As with `aws s3 cp`, the prefix is taken as written: `%20` is three characters. */
export function parseAddress(to: string): Address {
  const [, bucket, rest = ""] = /^s3:\/\/([a-z\d][\w.-]*)(?:\/(.*))?$/is.exec(to) ?? [];
  // It may hold a secret, so it is not shown.
  if (bucket === undefined || rest.includes("?")) {
    throw usageError(
      "--to must be s3://BUCKET/PREFIX, with no login, port or query. " +
        "Name the server in AWS_ENDPOINT_URL, and the region in AWS_REGION.",
    );
  }
  const path = rest.replace(/(?<=^|\/)\*\.jsonl(\.gz)?$/, "");
  const parts = path === "" ? [] : path.replace(/\/$/, "").split("/");
  // Proxies and some stores tidy such a path, and the object would land somewhere else.
  if (parts.some((part) => /^\.{0,2}$|[\p{Cc}\p{Surrogate}\\]/u.test(part))) {
    throw usageError(
      "--to: the prefix has //, a part that is . or .., a backslash or a control character. " +
        "Write it without.",
    );
  }
  if (/\*|\{key\}/.test(path)) {
    throw usageError("--to: spoolbox names each object. End it with a prefix, or /*.jsonl.gz.");
  }
  const prefix = parts.map((part) => `${part}/`).join("");
  return { bucket, prefix, suffix: rest.endsWith("*.jsonl.gz") ? ".jsonl.gz" : ".jsonl" };
}

/** Its path ends in a slash. `endpoint` is undefined for AWS itself. */
export function bucketUrl(bucket: string, region: string, endpoint: string | undefined): URL {
  if (!/^[a-z\d][\w-]*$/i.test(region)) {
    throw usageError("The AWS region is not a region's name. Set AWS_REGION, as in eu-west-1.");
  }
  if (endpoint === undefined) {
    const host = `s3.${region}.${domainOf(region)}`;
    // AWS's certificate covers one label, and a host's name has no capital or underscore.
    const isLabel = /^[a-z\d][a-z\d-]{1,61}[a-z\d]$/.test(bucket);
    const url = URL.parse(isLabel ? `https://${bucket}.${host}/` : `https://${host}/${bucket}/`);
    if (url) return url;
    throw usageError("--to: that is no bucket's name on AWS. Check it.");
  }
  const url = /^https?:\/\/[^@?#]+$/i.test(endpoint) ? URL.parse(endpoint) : null;
  if (!url) {
    throw usageError(
      "The S3 endpoint must be https://HOST or http://HOST:PORT, with no login or query. " +
        "Mend AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 or the profile's endpoint_url.",
    );
  }
  return new URL(`${url.href.replace(/\/+$/, "")}/${bucket}/`);
}

export function domainOf(region: string): string {
  if (region.startsWith("cn-")) return "amazonaws.com.cn";
  return region.startsWith("eusc-") ? "amazonaws.eu" : "amazonaws.com";
}

/** The same on every attempt. Within a batch, names sort in the order of the records. */
export function objectName({ prefix, suffix }: Address, request: Request): string {
  const { writtenAt, batch, from } = request.origin();
  const [day, time] = new Date(writtenAt * 1000).toISOString().split(/[T.]/);
  const scope = request.scope === null ? "" : `scope=${request.scope}/`;
  const range = [from, from + request.count - 1].map((at) => String(at).padStart(5, "0"));
  const name = [time!.replaceAll(":", ""), batch, ...range].join("-");
  return `${prefix}${scope}${day!.replaceAll("-", "/")}/${name}${suffix}`;
}

/** As it is signed: S3 reads a `+` as a space, and some stores sign the path as it came. */
export function escapedName(name: string): string {
  return encodeURIComponent(name).replaceAll("%2F", "/")
    .replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
