/** One URL, with all that a request to it carries and all that its replies must not show. */
import { usageError } from "../../core/base/errors.ts";
import type { TlsFiles } from "../common/options.ts";
import { redactor } from "../common/secrets.ts";
import { fixedHeaders, type Header } from "./headers.ts";
import { Target } from "./protocols/target.ts";
import { proxyFor } from "./proxy.ts";
import type { Signer } from "./formats/signature.ts";
import { type JudgeOptions, ReplyJudge } from "./status.ts";

export interface Site {
  url: URL;
  origin: string;
  proxy: URL | null;
  target: Target;
  /** What follows the target, up to the headers that differ between requests. */
  head: string;
  /** Replaces ours, for requests with no files. */
  contentType: string | undefined;
  signer: Signer | null;
  replies: ReplyJudge;
}

export interface SiteParts {
  headers: readonly Header[];
  signer: Signer | null;
  tls: TlsFiles;
  /** What to hide besides logins. By default, the URL's path and query. */
  secrets?: readonly string[] | undefined;
}

/** Throws a usage error if the parts do not go together. */
export function siteAt(url: URL, parts: SiteParts, options: JudgeOptions): Site {
  const { tls, signer } = parts;
  const proxy = proxyFor(url);
  if (url.protocol === "http:" && Object.keys(tls).length > 0) {
    throw usageError("--ca-file and --cert-file are for TLS. Use an https:// URL.");
  }
  if (proxy && tls.cert) {
    throw usageError("--cert-file cannot go through HTTPS_PROXY. Name this host in NO_PROXY.");
  }
  const { text, contentType, secrets } = fixedHeaders(url, parts.headers, {
    gzip: options.gzip,
    signs: signer !== null,
  });
  const target = new Target(url);
  const redact = redactor([
    ...secrets,
    signer?.secret ?? "",
    ...parts.secrets ?? target.fixedParts,
    url.username,
    url.password,
    proxy?.password ?? "",
  ]);
  return {
    url,
    origin: url.origin,
    proxy,
    target,
    head: ` HTTP/1.1\r\n${text}`,
    contentType,
    signer,
    replies: new ReplyJudge(options, redact),
  };
}
