/** A URL's path and query, with `{key}` and `{partition}` filled in for each request. */
import type { Outcome, Request } from "../../../core/base/destination.ts";
import { usageError } from "../../../core/base/errors.ts";
import { MAX_ID_BYTES } from "../../../core/base/limits.ts";
import { percentDecoded } from "../../common/escapes.ts";
import { isHashed, NO_PARTITION, PARTITION, unfitPartition } from "../../common/partitions.ts";

/** A URL's parser escapes braces in the path, and leaves them in the query. */
const KEY = /\{key\}|%7Bkey%7D/;
const KEY_OR_PARTITION = new RegExp(`(${KEY.source}|${PARTITION.source})`);
const DOT_SEGMENT = /[/\\]\.\.?([/\\;]|$)/;
/** What stands in for a key, where a partition is judged alone. */
const ANY_KEY = "{key}";

type Names = Pick<Request, "key" | "partition">;

/** Throws unless each `{partition}` of the text is in the path of the URL that it was parsed to. */
export function checkPartitionPlaces(address: string, url: URL | null): void {
  const inPath = url?.pathname.split(PARTITION) ?? [""];
  if (address.split(PARTITION).length !== inPath.length) {
    throw usageError("The URL has {partition} outside its path. Put it in the path.");
  }
  // After a stray %, the partition 2F would be a slash.
  if (inPath.slice(0, -1).some((before) => /%[\da-f]?$/i.test(before))) {
    throw usageError("The URL has half an escape before {partition}. Write a % as %25.");
  }
}

export class Target {
  readonly hasKey: boolean;
  readonly hasPartition: boolean;
  /** Every other one, from the second, is a place to fill. */
  readonly #pieces: string[];
  readonly #hasKeyInPath: boolean;

  constructor(url: URL) {
    if (KEY.test(url.host)) {
      throw usageError("--to has {key} in its host. Put it in the path or the query.");
    }
    this.#pieces = (url.pathname + url.search).split(KEY_OR_PARTITION)
      .map((piece, at) => at % 2 === 0 ? piece : KEY.test(piece) ? "key" : "partition");
    this.#hasKeyInPath = KEY.test(url.pathname);
    this.hasKey = this.#hasKeyInPath || KEY.test(url.search);
    this.hasPartition = PARTITION.test(url.pathname);
  }

  /** The parts that are the same for every request. */
  get fixedParts(): string[] {
    return this.#pieces.filter((_, at) => at % 2 === 0);
  }

  filled({ key, partition }: Names): string {
    const pieces = this.#pieces;
    let target = pieces[0]!;
    for (let at = 1; at < pieces.length; at += 2) {
      target += escaped(pieces[at] === "key" ? key : partition ?? "{partition}") + pieces[at + 1];
    }
    return target;
  }

  /** For a request that has no record, and so no key. */
  withoutKey(partition: string | null): string {
    const isFit = this.#partitionRejection(partition) === null;
    return this.filled({ key: ANY_KEY, partition: isFit ? partition : null });
  }

  rejectionOf(request: Request): Outcome | null {
    if (this.hasPartition && isHashed(request)) {
      return unfitPartition(`over ${MAX_ID_BYTES} bytes`, "a URL");
    }
    const rejection = this.#partitionRejection(request.partition);
    if (rejection || !this.#hasKeyInPath || !this.#leavesPath(request)) return rejection;
    const detail = "Its key would put . or .. in the URL's path. Put {key} in the query instead";
    return { kind: "rejected", detail };
  }

  #partitionRejection(partition: string | null): Outcome | null {
    if (!this.hasPartition) return null;
    // Servers take `/chats//messages` for `/chats/messages`.
    if (!partition) return NO_PARTITION;
    if (!partition.isWellFormed()) return unfitPartition("half a character", "a URL");
    if (!this.#leavesPath({ key: ANY_KEY, partition })) return null;
    const detail = "Its partition would put . or .. in the URL's path. Give it another";
    return { kind: "rejected", detail };
  }

  /** No escape makes `..` a name: nginx takes both `/in/%2E%2E` and `/in/..%2Fadmin` out of `/in`. */
  #leavesPath(names: Names): boolean {
    return DOT_SEGMENT.test(percentDecoded(this.filled(names).split("?")[0]!));
  }
}

/** Leaves only letters, digits and `-._~`. */
function escaped(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}
