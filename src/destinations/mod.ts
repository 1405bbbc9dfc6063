/** From what the user named to a destination. */
import { ROOT_SCOPE, scopeNames } from "../core/attach/scopes.ts";
import type { Destination } from "../core/base/destination.ts";
import { usageError } from "../core/base/errors.ts";
import { nameOf } from "../core/commands/common/option_rules.ts";
import type { SendingOptions } from "../core/delivery/options.ts";
import type { RecordOptions } from "../core/records/admission.ts";
import type { StateDirectory } from "../core/store/route/directory.ts";
import { commandDestination, type CommandOptions } from "./command.ts";
import { CODE_RULES, ID_RULES, type Kind, LOGIN_RULES, TLS_RULES } from "./common/options.ts";
import { PARTITION } from "./common/partitions.ts";
import { FILE } from "./file.ts";
import { type Deliver, functionDestination } from "./function.ts";
import { chosenDestination, type Endpoints } from "./endpoints.ts";
import { HTTP } from "./http/mod.ts";
import { HTTP_RULES, type HttpOptions } from "./http/options.ts";
import { NATS } from "./nats/mod.ts";
import { POSTGRES } from "./postgres/mod.ts";
import { POSTGRES_RULES, type PostgresOptions } from "./postgres/options.ts";
import { S3 } from "./s3/mod.ts";
import { STDOUT } from "./stdout.ts";

/**
 * Where records go: an address that `--to` takes, as text or as a `URL`; a command and its
 * arguments; a function; an HTTP endpoint for each partition; or a destination of your own.
 */
export type Target = string | URL | readonly string[] | Deliver | Endpoints | Destination;

/** How a destination is spoken to. Files are read anew by each pass. */
export interface DestinationOptions extends CommandOptions, HttpOptions, PostgresOptions {}

/** The options that only some destinations can honour. */
export const DESTINATION_RULES = {
  ...CODE_RULES,
  ...HTTP_RULES,
  ...POSTGRES_RULES,
  ...ID_RULES,
  ...LOGIN_RULES,
  ...TLS_RULES,
};

const KINDS: readonly Kind<DestinationOptions>[] = [HTTP, NATS, POSTGRES, S3, FILE, STDOUT];

export const ADDRESSES: string = KINDS.map(({ example }) => example).join(", ");

export function openDestination(
  to: Target,
  state: StateDirectory,
  options: DestinationOptions & SendingOptions & Pick<RecordOptions, "partitionField">,
): Destination {
  const allow = ({ name, rules, onlyOne }: Pick<Kind, "name" | "rules" | "onlyOne">): void => {
    const refusal = (option: string): Error =>
      usageError(`--${option} cannot work with ${name} as the destination. Drop it.`);
    for (const [key, rule] of Object.entries(DESTINATION_RULES)) {
      const value: unknown = Reflect.get(options, key);
      const isSet = Array.isArray(value) ? value.length > 0 : Boolean(value);
      if (isSet && !(key in rules)) throw refusal(nameOf(key, rule));
    }
    if (onlyOne && (options[onlyOne] ?? 1) > 1) throw refusal(onlyOne);
  };
  const needPartitions = (what: string): void => {
    if (options.partitionField !== undefined) return;
    if (scopeNames(state).some((name) => name !== ROOT_SCOPE)) return;
    throw usageError(`${what} needs partitions. Pass --partition-field FIELD, or make a scope.`);
  };
  if (to instanceof URL) return openDestination(to.href, state, options);
  if (typeof to === "function") {
    // It has a status and a body when it gives a `Response`.
    allow({ name: "a function", rules: { ...CODE_RULES, okWhen: HTTP_RULES.okWhen } });
    return functionDestination(to, options);
  }
  if (typeof to === "object") {
    if ("send" in to) return to;
    if ("endpointFor" in to) {
      allow(HTTP);
      needPartitions("endpointFor");
      return chosenDestination(to, options);
    }
    allow({ name: "a command", rules: CODE_RULES });
    return commandDestination(to, options);
  }
  const kind = KINDS.find(({ addresses }) => addresses.test(to));
  // It may hold a secret, so it is not shown.
  if (!kind) throw usageError(`--to must be one of ${ADDRESSES}. For a command, put it after --.`);
  allow(kind);
  if (!PARTITION.test(to)) return kind.open(to, options, state);
  if (kind !== HTTP) {
    throw usageError(`{partition} cannot work with ${kind.name} as the destination. Drop it.`);
  }
  const destination = kind.open(to, options, state);
  needPartitions("{partition}");
  return destination;
}
