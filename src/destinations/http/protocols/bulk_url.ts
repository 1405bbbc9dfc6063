/** From the URL of an index to that of its `_bulk`. */
import { usageError } from "../../../core/base/errors.ts";
import { percentDecoded } from "../../common/escapes.ts";
import { Target } from "./target.ts";

/** Leaves a third of a reply. */
const FILTER = ["_id", "status", "error", "failure_store"].map((name) => `items.create.${name}`);
/** The store's errors name these, and they are no secret. Any other may be a gateway's token. */
const OWN_PARAMETER = /^(pipeline|refresh|timeout|wait_for_active_shards|require_\w+)=/;

interface BulkUrl {
  index: string;
  /** The server and the index, with no prefix or query, since either may hold a token. */
  label: string;
  target: string;
  /** That of `_mget`, which refuses the parameters of `_bulk`. */
  fetchTarget: string;
  secrets: string[];
}

export function bulkUrl(url: URL): BulkUrl {
  const [, prefix, name] = /^(.*)\/([^/]+)$/.exec(url.pathname.replace(/(\/_bulk)?\/*$/, "")) ?? [];
  if (name === undefined || name[0] === "_") {
    throw usageError("--to must end in an index or a data stream. Write it as https://HOST/INDEX.");
  }
  const { hasKey, hasPartition } = new Target(url);
  if (hasPartition) {
    throw usageError("{partition} cannot work with --protocol elasticsearch. Name one index.");
  }
  if (hasKey) {
    throw usageError("{key} cannot work with --protocol elasticsearch: keys go in _id. Drop it.");
  }
  for (const parameter of ["filter_path", "format"]) {
    if (!url.searchParams.has(parameter)) continue;
    throw usageError(`--to sets ${parameter}, but spoolbox has to read the reply. Drop it.`);
  }
  const query = url.search.slice(1).split("&").filter(Boolean);
  const others = query.filter((parameter) => !OWN_PARAMETER.test(parameter));
  return {
    index: percentDecoded(name),
    label: `${url.origin}/${name}`,
    fetchTarget: `${prefix}/${name}/_mget${others.length > 0 ? "?" : ""}${others.join("&")}`,
    target: `${prefix}/${name}/_bulk?${[...query, `filter_path=error,${FILTER}`].join("&")}`,
    secrets: [prefix!, ...others],
  };
}
