import type { Destination } from "../../core/base/destination.ts";
import { usageError } from "../../core/base/errors.ts";
import { DEFAULT_TIMEOUT_SECONDS } from "../../core/base/limits.ts";
import { type Rules, under } from "../../core/commands/common/option_rules.ts";
import type { SendingOptions } from "../../core/delivery/options.ts";
import type { StateDirectory } from "../../core/store/route/directory.ts";
import { readOptionFile } from "../../host/option_files.ts";

/** The options that several destinations share. Files are read anew by each pass. */
export interface SharedOptions {
  /** For a connection, and again for each request; 30 by default. */
  timeoutSeconds?: number | undefined;
  /** HTTP statuses or exit codes that are known to mean "nothing was taken". */
  retryOn?: readonly number[] | undefined;
  /** Those that mean that the records are at fault. */
  rejectOn?: readonly number[] | undefined;
  /** Those that mean that the destination is misconfigured. */
  stopOn?: readonly number[] | undefined;
  /** A file with the password, keys or token that the destination wants. */
  credsFile?: string | undefined;
  /** Hosts share ids, so a record whose key a store already has counts as delivered. */
  acceptDuplicateIds?: boolean | undefined;
  /** TLS: more authorities to trust, as PEM. */
  caFile?: string | undefined;
  /** TLS: a client certificate, as PEM. */
  certFile?: string | undefined;
  /** TLS: its private key, as PEM. */
  keyFile?: string | undefined;
}

/** A kind of destination that `--to` names, and whose own options are `Own`. */
export interface Kind<Own = unknown> {
  /** As in "cannot work with NATS as the destination". */
  name: string;
  addresses: RegExp;
  /** For `--help`. */
  example: string;
  /** The options that it honours. It refuses those of other destinations. */
  rules: object;
  /** It refuses a value above 1 for this one. */
  onlyOne?: "batch" | "concurrency";
  open(
    to: string,
    options: Own & SharedOptions & SendingOptions,
    state: StateDirectory,
  ): Destination;
}

type SharedRules = Partial<Rules<SharedOptions>>;

// deno-fmt-ignore
export const CODE_RULES = under("Statuses and exit codes", {
  retryOn: { type: "codes", help: "Statuses or exit codes that mean nothing was taken" },
  rejectOn: { type: "codes", help: "Those that mean the records are at fault" },
  stopOn: { type: "codes", help: "Those that mean the destination is misconfigured" },
} satisfies SharedRules);

// deno-fmt-ignore
export const ID_RULES = under("Stores and NATS", {
  acceptDuplicateIds: { type: "flag", help: "Hosts share ids, so a duplicate is delivered" },
} satisfies SharedRules);

// deno-fmt-ignore
export const LOGIN_RULES = under("Stores and NATS", {
  credsFile: { type: "path", help: "A file with the password, keys or token" },
} satisfies SharedRules);

// deno-fmt-ignore
export const TLS_RULES = under("TLS", {
  caFile: { type: "path", help: "More authorities to trust (PEM)" },
  certFile: { type: "path", help: "A client certificate (PEM)" },
  keyFile: { type: "path", help: "Its private key (PEM)" },
} satisfies SharedRules);

export function timeoutMs(
  { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: SharedOptions,
): number {
  // Timers overflow past 2^31 ms.
  return Math.min(timeoutSeconds * 1000, 2 ** 31 - 1);
}

export function tooSlow(options: SharedOptions, what: string): string {
  return `No ${what} within ${timeoutMs(options) / 1000} s`;
}

export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
}

export function readTlsFiles({ caFile, certFile, keyFile }: SharedOptions): TlsFiles {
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
