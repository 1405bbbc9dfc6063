import { usageError } from "../../core/base/errors.ts";
import { DEFAULT_TIMEOUT_SECONDS } from "../../core/base/limits.ts";
import { type Rules, under } from "../../core/commands/common/option_rules.ts";
import { readOptionFile } from "../../host/deno/option_files.ts";

/** How a destination is spoken to. Files are read anew by each pass. */
export interface DestinationOptions {
  /** For a connection, and again for each request; 30 by default. */
  timeoutSeconds?: number | undefined;
  /** HTTP statuses or exit codes that are known to mean "nothing was taken". */
  retryOn?: readonly number[] | undefined;
  /** Those that mean that the records are at fault. */
  rejectOn?: readonly number[] | undefined;
  /** Those that mean that the destination is misconfigured. */
  stopOn?: readonly number[] | undefined;
  /** HTTP: `FIELD=VALUE`. A 2xx is delivered if its JSON has this, and only then. */
  okWhen?: string | undefined;
  /** NATS: hosts share ids, so a duplicate of another's message counts as delivered. */
  acceptDuplicateIds?: boolean | undefined;
  /** HTTP: each as `Name: value`. */
  headers?: readonly string[] | undefined;
  /** HTTP: a file with one such header on each line. */
  headerFile?: string | undefined;
  /** HTTP: compress bodies. */
  gzip?: boolean | undefined;
  /** HTTP: a file with a Standard Webhooks secret, `whsec_…`. */
  signSecretFile?: string | undefined;
  /** TLS: more authorities to trust, as PEM. */
  caFile?: string | undefined;
  /** TLS: a client certificate, as PEM. */
  certFile?: string | undefined;
  /** TLS: its private key, as PEM. */
  keyFile?: string | undefined;
  /** NATS: a `.creds` file, an NKey seed, or a token. */
  credsFile?: string | undefined;
  /** A command: copy its standard output to standard error, to keep ours clean. */
  commandOutputToStderr?: boolean | undefined;
}

export type DestinationRules = Partial<Rules<DestinationOptions>>;

// deno-fmt-ignore
export const CODE_RULES = under("Statuses and exit codes", {
  retryOn: { type: "codes", help: "Statuses or exit codes that mean nothing was taken" },
  rejectOn: { type: "codes", help: "Those that mean the records are at fault" },
  stopOn: { type: "codes", help: "Those that mean the destination is misconfigured" },
} satisfies DestinationRules);

// deno-fmt-ignore
export const TLS_RULES = under("TLS, for HTTP and NATS", {
  caFile: { type: "path", help: "More authorities to trust (PEM)" },
  certFile: { type: "path", help: "A client certificate (PEM)" },
  keyFile: { type: "path", help: "Its private key (PEM)" },
} satisfies DestinationRules);

export function timeoutMs(
  { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: DestinationOptions,
): number {
  // Timers overflow past 2^31 ms.
  return Math.min(timeoutSeconds * 1000, 2 ** 31 - 1);
}

export function tooSlow(options: DestinationOptions, what: string): string {
  return `No ${what} within ${timeoutMs(options) / 1000} s`;
}

export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
}

export function readTlsFiles({ caFile, certFile, keyFile }: DestinationOptions): TlsFiles {
  if ((certFile === undefined) !== (keyFile === undefined)) {
    throw usageError("--cert-file and --key-file go together. Give both.");
  }
  const pem = (option: string, path: string, label: string): string => {
    const text = readOptionFile(option, path);
    if (text.includes(`${label}-----`)) return text;
    throw usageError(`${option}: ${path} holds no ${label.toLowerCase()}. Give it as PEM.`);
  };
  return {
    ...caFile === undefined ? {} : { ca: pem("--ca-file", caFile, "CERTIFICATE") },
    ...certFile === undefined ? {} : { cert: pem("--cert-file", certFile, "CERTIFICATE") },
    ...keyFile === undefined ? {} : { key: pem("--key-file", keyFile, "PRIVATE KEY") },
  };
}
