/** From a PostgreSQL URL, its options and the `PG…` variables to where to connect, and as whom. */
import { usageError } from "../../core/base/errors.ts";
import { variable } from "../../host/deno/network.ts";
import { readOptionFile } from "../../host/option_files.ts";
import { percentDecoded } from "../common/escapes.ts";
import { readTlsFiles, type SharedOptions, timeoutMs, type TlsFiles } from "../common/options.ts";

/** No part of the URL is ever quoted: a mistyped one may have its password anywhere. */
const USAGE = "A PostgreSQL destination is postgres://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE, " +
  "with one host. Percent-encode any @ / ? or # inside a part.";
const URL_PARTS =
  /^postgres(?:ql)?:\/\/(?:(?<user>[^:/?#]*)(?::(?<password>[^/?#]*))?@)?(?:\[(?<ipv6>[\da-f:.]+)\]|(?<host>[^[\]:/?#@,\s]*))(?::(?<port>\d+))?(?:\/(?<dbname>[^/?#@]*))?(?:\?(?<query>[^#@]*))?$/i;

/** What may follow the `?`, each with the variable that stands in for it. The names are libpq's. */
const VARIABLES = {
  host: "PGHOST",
  port: "PGPORT",
  dbname: "PGDATABASE",
  user: "PGUSER",
  password: "PGPASSWORD",
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  application_name: "PGAPPNAME",
} as const;
type Settings = Partial<Record<keyof typeof VARIABLES, string | undefined>>;

export interface PostgresTarget {
  /** A name, an address, or the directory of a Unix socket. */
  host: string;
  port: number;
  database: string;
  user: string;
  password: string | undefined;
  applicationName: string;
  /** Null for plain text. There is no falling back from one to the other. */
  tls: TlsFiles & { checksName: boolean } | null;
  timeoutMs: number;
  /** The server and the database as a URL, with no login. */
  address: string;
}

export function readTarget(url: string, options: SharedOptions): PostgresTarget {
  const settings = readSettings(url);
  const { host, dbname: database, port: portText = "5432" } = settings;
  const port = Number(portText);
  const isPort = /^\d+$/.test(portText) && port > 0 && port < 65536;
  if (!host || host.includes(",") || !database || !isPort) throw usageError(USAGE);
  const user = settings.user ?? variable("USER") ?? variable("LOGNAME");
  if (!user) throw usageError("Name the PostgreSQL user, as in postgres://USER@HOST/DATABASE.");
  const { credsFile } = options;
  const server = isSocket(host) ? encodeURIComponent(host) : host.toLowerCase();
  return {
    host,
    port,
    database,
    user,
    password: credsFile === undefined ? settings.password : readPassword(credsFile),
    applicationName: settings.application_name ?? "spoolbox",
    tls: readTls(host, settings, options),
    timeoutMs: timeoutMs(options),
    address: `postgres://${server.includes(":") ? `[${server}]` : server}:${port}/${database}`,
  };
}

function readSettings(url: string): Settings {
  const parts = URL_PARTS.exec(url)?.groups;
  // A NUL would end one setting of the login and start another.
  if (!parts || /%00|\0/.test(url)) throw usageError(USAGE);
  const written: Record<string, string | undefined> = { ...parts, host: parts.ipv6 ?? parts.host };
  for (const pair of parts.query?.split("&").filter(Boolean) ?? []) {
    const [name = "", value] = pair.split(/=(.*)/s);
    if (!Object.hasOwn(VARIABLES, name) || value === undefined) {
      const known = Object.keys(VARIABLES).join(", ");
      throw usageError(`A PostgreSQL URL takes only these parameters: ${known}. Drop the others.`);
    }
    written[name] = value;
  }
  return Object.fromEntries(
    Object.entries(VARIABLES).map((
      [name, standIn],
    ) => [name, percentDecoded(written[name] ?? "") || variable(standIn)]),
  );
}

function readPassword(path: string): string {
  const password = readOptionFile("--creds-file", path).replace(/(\r?\n)+$/, "");
  // Otherwise the wrong file, a private key for example, would go to the server as a password.
  if (!password.includes("\n")) return password;
  throw usageError("--creds-file has several lines. Give one line, with the password alone.");
}

function readTls(host: string, settings: Settings, options: SharedOptions): PostgresTarget["tls"] {
  const { sslmode, sslrootcert } = settings;
  const files = readTlsFiles({
    caFile: options.caFile ?? (sslrootcert === "system" ? undefined : sslrootcert),
    certFile: options.certFile ?? settings.sslcert,
    keyFile: options.keyFile ?? settings.sslkey,
  });
  if (sslmode === "disable" || isSocket(host)) {
    if (options.caFile === undefined && options.certFile === undefined) return null;
    throw usageError(
      "There is no TLS with sslmode=disable or a Unix socket. Drop the TLS options.",
    );
  }
  switch (sslmode) {
    case undefined: {
      const isLoopback = /^(localhost|127(\.\d+){3}|::1)$/i.test(host);
      const isAsked = sslrootcert !== undefined || Object.keys(files).length > 0;
      return isLoopback && !isAsked ? null : { ...files, checksName: true };
    }
    case "require":
    case "verify-full":
      return { ...files, checksName: true };
    case "verify-ca":
      // Anyone can have a certificate from a public authority, for some name.
      if (files.ca) return { ...files, checksName: false };
      throw usageError("sslmode=verify-ca needs the server's own authority. Pass it as --ca-file.");
    default:
      throw usageError(
        "sslmode must be verify-full, require, verify-ca or disable, since prefer and allow " +
          "would fall back to plain text. Set one of those, in the URL or as PGSSLMODE.",
      );
  }
}

function isSocket(host: string): boolean {
  return host.startsWith("/");
}
