/** What `--protocol` can name, and the options that only some protocols can honour. */
import { usageError } from "../../../core/base/errors.ts";
import type { SendingOptions } from "../../../core/delivery/options.ts";
import { elasticsearch } from "./elasticsearch.ts";
import { jsonArray } from "./json_array.ts";
import { otlp } from "./otlp.ts";
import { plain } from "./plain.ts";
import type { Conversation, Protocol } from "./protocol.ts";

const FOR_ANY_URL = { plain, "json-array": jsonArray };
/** These build their paths from the URL. */
const FOR_ONE_URL = { elasticsearch, otlp };
type Name = keyof typeof FOR_ANY_URL | keyof typeof FOR_ONE_URL;

interface Options extends SendingOptions {
  protocol?: Name | undefined;
  acceptDuplicateIds?: boolean | undefined;
}

const ONLY_FOR: [key: string, option: string, names: Name[]][] = [
  ["okWhen", "--ok-when", ["plain", "json-array"]],
  ["signSecretFile", "--sign-secret-file", ["plain", "json-array"]],
  ["splitRejected", "--split-rejected", ["plain", "json-array", "otlp"]],
  ["acceptDuplicateIds", "--accept-duplicate-ids", ["elasticsearch"]],
];

export function openProtocol(url: URL, options: Options): Protocol | Conversation {
  const name = checkedName(options);
  return isForOneUrl(name) ? FOR_ONE_URL[name](url, options) : FOR_ANY_URL[name](options);
}

export function openProtocolForAnyUrl(options: Options): Protocol {
  const name = checkedName(options);
  if (!isForOneUrl(name)) return FOR_ANY_URL[name](options);
  throw usageError(`--protocol ${name} cannot work with endpointFor. Give one URL.`);
}

function isForOneUrl(name: Name): name is keyof typeof FOR_ONE_URL {
  return name in FOR_ONE_URL;
}

function checkedName(options: Options): Name {
  const name = options.protocol ?? "plain";
  for (const [key, option, names] of ONLY_FOR) {
    if (!Reflect.get(options, key) || names.includes(name)) continue;
    const what = options.protocol ? `--protocol ${name}` : "HTTP as the destination";
    throw usageError(`${option} cannot work with ${what}. Drop it.`);
  }
  return name;
}
