/** From a NATS URL and its options to where to publish, and as whom. */
import { usageError } from "../../core/base/errors.ts";
import { readOptionFile } from "../../host/option_files.ts";
import { percentDecoded } from "../common/escapes.ts";
import { readTlsFiles, type SharedOptions, timeoutMs, type TlsFiles } from "../common/options.ts";

const USAGE =
  "A NATS destination is nats://HOST[:PORT][,HOST…]/SUBJECT, with one subject and no wildcard.";

export type Login =
  | { kind: "none" }
  | { kind: "token"; token: string }
  | { kind: "password"; user: string; password: string }
  | { kind: "nkey"; seed: string }
  | { kind: "creds"; text: string };

export interface NatsTarget {
  servers: string[];
  subject: string;
  login: Login;
  /** Set if TLS is insisted on. */
  tls: TlsFiles | undefined;
  timeoutMs: number;
  /** What must never be kept or shown. */
  secrets: string[];
}

export function readTarget(url: string, options: SharedOptions): NatsTarget {
  const { servers, subject, userInfo, wantsTls } = parseUrl(url);
  const { credsFile } = options;
  const credentials = credsFile === undefined ? undefined : readCredentials(credsFile);
  const tls = readTlsFiles(options);
  const inUrl = splitAtColon(userInfo ?? "").map(percentDecoded);
  return {
    servers,
    subject,
    login: credentials === undefined ? plainLogin(inUrl) : loginFrom(credentials),
    tls: wantsTls || Object.keys(tls).length > 0 ? tls : undefined,
    timeoutMs: timeoutMs(options),
    secrets: [userInfo ?? "", inUrl[1] ?? "", credentials ?? ""],
  };
}

/** NATS's own tools repeat the scheme and the login for each server, as `nats://a,nats://b`. */
function parseUrl(
  url: string,
): { servers: string[]; subject: string; userInfo: string | undefined; wantsTls: boolean } {
  // The subject starts at the first slash that is no part of a `://`.
  const [, list = "", path = ""] = /^((?:[^/]*:\/\/)+[^/]*)(?<!:)\/(.*)$/.exec(url) ?? [];
  const parts = list.split(/,\s*(?=\w+:\/\/)/).map((part) => {
    const [, scheme, userInfo, hosts] = /^(nats|tls):\/\/(?:([^/]*)@)?([^/@]+)$/i.exec(part) ?? [];
    if (!scheme || !hosts) throw usageError(USAGE);
    return { wantsTls: scheme.toLowerCase() === "tls", userInfo, hosts };
  });
  const servers = parts.flatMap(({ hosts }) => hosts.split(/,\s*/));
  const subject = percentDecoded(path);
  // No stream would ever take the subject of `nats://a/s,nats://b/s`, and the records would wait.
  const isSubject = /^[^\s.*>]+(\.[^\s.*>]+)*$/.test(subject) && !path.includes("://");
  if (!isSubject || !servers.every(isServer)) throw usageError(USAGE);
  const [userInfo, ...others] = new Set(parts.flatMap(({ userInfo }) => userInfo ?? []));
  if (others.length > 0) {
    throw usageError("The NATS servers are given different logins. Give one, for all of them.");
  }
  return { servers, subject, userInfo, wantsTls: parts.some(({ wantsTls }) => wantsTls) };
}

function isServer(text: string): boolean {
  return !/[\s?#\\]/.test(text) && [text, `[${text}]`].some((as) => URL.canParse(`http://${as}`));
}

/** The client's parser of `.creds` files knows no CRLF, and no space at the end of a line. */
function readCredentials(path: string): string {
  const text = readOptionFile("--creds-file", path);
  return text.trim().split("\n").map((line) => line.trim()).join("\n");
}

function loginFrom(text: string): Login {
  if (text.includes("BEGIN NATS USER JWT")) return { kind: "creds", text: `${text}\n` };
  const seed = /^SU[A-Z2-7]{56}$/m.exec(text)?.[0];
  if (seed) return { kind: "nkey", seed };
  // Otherwise the wrong file, a private key for example, would go to the server as a token.
  if (text.includes("\n")) {
    throw usageError(
      "--creds-file has several lines, but no JWT or NKey seed. " +
        "Give a .creds file, or one line with a seed, a token or USER:PASSWORD.",
    );
  }
  return plainLogin(splitAtColon(text));
}

function plainLogin([user = "", password]: string[]): Login {
  if (password !== undefined) return { kind: "password", user, password };
  return user ? { kind: "token", token: user } : { kind: "none" };
}

function splitAtColon(text: string): string[] {
  return text.split(/:(.*)/s, 2);
}
