/** What `--protocol` can name, and the options that only some protocols can honour. */
import { usageError } from "../../../core/base/errors.ts";
import type { SendingOptions } from "../../../core/delivery/options.ts";
import { elasticsearch } from "./elasticsearch.ts";
import { jsonArray } from "./json_array.ts";
import { otlp } from "./otlp.ts";
import { plain } from "./plain.ts";
import type { Conversation, Protocol } from "./protocol.ts";

const PROTOCOLS = { plain, "json-array": jsonArray, elasticsearch, otlp };
type Name = keyof typeof PROTOCOLS;

const ONLY_FOR: [key: string, option: string, names: Name[]][] = [
  ["okWhen", "--ok-when", ["plain", "json-array"]],
  ["signSecretFile", "--sign-secret-file", ["plain", "json-array"]],
  ["splitRejected", "--split-rejected", ["plain", "json-array", "otlp"]],
  ["acceptDuplicateIds", "--accept-duplicate-ids", ["elasticsearch"]],
];

export function openProtocol(
  url: URL,
  options: SendingOptions & {
    protocol?: Name | undefined;
    acceptDuplicateIds?: boolean | undefined;
  },
): Protocol | Conversation {
  const name = options.protocol ?? "plain";
  for (const [key, option, names] of ONLY_FOR) {
    if (!Reflect.get(options, key) || names.includes(name)) continue;
    const what = options.protocol ? `--protocol ${name}` : "HTTP as the destination";
    throw usageError(`${option} cannot work with ${what}. Drop it.`);
  }
  return PROTOCOLS[name](url, options);
}
