/** From what the user named to a destination. */
import { fromFileUrl } from "@std/path";
import type { Destination } from "../core/base/destination.ts";
import { usageError } from "../core/base/errors.ts";
import { nameOf } from "../core/commands/common/option_rules.ts";
import type { SendingOptions } from "../core/delivery/options.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { commandDestination } from "./command.ts";
import { CODE_RULES, type DestinationOptions, TLS_RULES } from "./common/options.ts";
import { openFileDestination } from "./file.ts";
import { type Deliver, functionDestination } from "./function.ts";
import { httpDestination } from "./http/mod.ts";
import { HTTP_RULES } from "./http/options.ts";
import { natsDestination } from "./nats/mod.ts";
import { NATS_RULES } from "./nats/options.ts";
import { stdoutDestination } from "./stdout.ts";

/**
 * Where records go: `https://…`, `nats://…`, `file:PATH` or `-`, as text or as a `URL`; a command
 * and its arguments; a function; or a destination of your own.
 */
export type Target = string | URL | readonly string[] | Deliver | Destination;

type Options = DestinationOptions & SendingOptions;

/** The options that only some destinations can honour. */
export const DESTINATION_RULES = { ...CODE_RULES, ...HTTP_RULES, ...NATS_RULES, ...TLS_RULES };

export function openDestination(to: Target, state: StateDirectory, options: Options): Destination {
  /** Refuses the options that are not in `own`, and a value above 1 for the option `onlyOne`. */
  const allow = (kind: string, own: object, onlyOne?: "batch" | "concurrency"): void => {
    const refusal = (name: string): Error =>
      usageError(`--${name} cannot work with ${kind} as the destination. Drop it.`);
    for (const [key, rule] of Object.entries(DESTINATION_RULES)) {
      const value: unknown = Reflect.get(options, key);
      const isSet = Array.isArray(value) ? value.length > 0 : Boolean(value);
      if (isSet && !(key in own)) throw refusal(nameOf(key, rule));
    }
    if (onlyOne && (options[onlyOne] ?? 1) > 1) throw refusal(onlyOne);
  };
  if (to instanceof URL) return openDestination(to.href, state, options);
  if (typeof to === "function") {
    // It has a status and a body when it gives a `Response`.
    allow("a function", { ...CODE_RULES, okWhen: HTTP_RULES.okWhen });
    return functionDestination(to, options);
  }
  if (typeof to === "object") {
    if ("send" in to) return to;
    allow("a command", CODE_RULES);
    return commandDestination(to, options);
  }
  if (to === "-") {
    allow("standard output", {}, "concurrency");
    return stdoutDestination();
  }
  if (/^https?:/i.test(to)) {
    allow("HTTP", { ...HTTP_RULES, ...TLS_RULES, ...CODE_RULES });
    return httpDestination(to, options);
  }
  if (/^(nats|tls):/i.test(to)) {
    allow("NATS", { ...NATS_RULES, ...TLS_RULES }, "batch");
    return natsDestination(to, options);
  }
  if (/^file:/i.test(to)) {
    const path = to.startsWith("file:///") ? fromFileUrl(to) : to.slice("file:".length);
    allow("a file", {}, "concurrency");
    return openFileDestination(path, state, options);
  }
  // It may hold a secret, so it is not shown.
  throw usageError(
    "--to must start with https://, http://, nats:// or file:, or be -. For a command, put it after --.",
  );
}
