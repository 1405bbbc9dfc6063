/** From what the user named to a destination. */
import { fromFileUrl } from "@std/path";
import type { Destination } from "../core/base/destination.ts";
import { usageError } from "../core/base/errors.ts";
import type { SendingOptions } from "../core/delivery/options.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { commandDestination } from "./command.ts";
import type { DestinationOptions } from "./common/options.ts";
import { openFileDestination } from "./file.ts";
import { type Deliver, functionDestination } from "./function.ts";
import { httpDestination } from "./http/mod.ts";
import { natsDestination } from "./nats/mod.ts";
import { stdoutDestination } from "./stdout.ts";

/**
 * Where records go: `https://…`, `nats://…`, `file:PATH` or `-`, as text or as a `URL`; a command
 * and its arguments; a function; or a destination of your own.
 */
export type Target = string | URL | readonly string[] | Deliver | Destination;

type Options = DestinationOptions & SendingOptions;
type Kind = "HTTP" | "NATS" | "a file" | "standard output" | "a command" | "a function";

/** A function has a status when it gives a `Response`. */
const WITH_CODES: Kind[] = ["HTTP", "a command", "a function"];

/** The options that only some destinations can honour. */
const ONLY_FOR: [flag: string, isSet: (options: Options) => unknown, kinds: Kind[]][] = [
  ["--header", (o) => o.headers?.length, ["HTTP"]],
  ["--header-file", (o) => o.headerFile, ["HTTP"]],
  ["--gzip", (o) => o.gzip, ["HTTP"]],
  ["--sign-secret-file", (o) => o.signSecretFile, ["HTTP"]],
  ["--ca-file", (o) => o.caFile, ["HTTP", "NATS"]],
  ["--cert-file", (o) => o.certFile ?? o.keyFile, ["HTTP", "NATS"]],
  ["--creds-file", (o) => o.credsFile, ["NATS"]],
  ["--accept-duplicate-ids", (o) => o.acceptDuplicateIds, ["NATS"]],
  ["--retry-on", (o) => o.retryOn?.length, WITH_CODES],
  ["--reject-on", (o) => o.rejectOn?.length, WITH_CODES],
  ["--stop-on", (o) => o.stopOn?.length, WITH_CODES],
  ["--ok-when", (o) => o.okWhen !== undefined, ["HTTP", "a function"]],
  ["--batch", (o) => (o.batch ?? 1) > 1, [
    "HTTP",
    "a file",
    "standard output",
    "a command",
    "a function",
  ]],
  ["--concurrency", (o) => (o.concurrency ?? 1) > 1, ["HTTP", "NATS", "a command", "a function"]],
];

export function openDestination(to: Target, state: StateDirectory, options: Options): Destination {
  const as = (kind: Kind, open: () => Destination): Destination => {
    for (const [flag, isSet, kinds] of ONLY_FOR) {
      if (isSet(options) && !kinds.includes(kind)) {
        throw usageError(`${flag} cannot work with ${kind} as the destination. Drop it.`);
      }
    }
    return open();
  };
  if (to instanceof URL) return openDestination(to.href, state, options);
  if (typeof to === "function") return as("a function", () => functionDestination(to, options));
  if (typeof to === "object") {
    return "send" in to ? to : as("a command", () => commandDestination(to, options));
  }
  if (to === "-") return as("standard output", stdoutDestination);
  if (/^https?:/i.test(to)) return as("HTTP", () => httpDestination(to, options));
  if (/^(nats|tls):/i.test(to)) return as("NATS", () => natsDestination(to, options));
  if (/^file:/i.test(to)) {
    const path = to.startsWith("file:///") ? fromFileUrl(to) : to.slice("file:".length);
    return as("a file", () => openFileDestination(path, state, options));
  }
  // It may hold a secret, so it is not shown.
  throw usageError(
    "--to must start with https://, http://, nats:// or file:, or be -. For a command, put it after --.",
  );
}
