/** A URL's path and query, with `{key}` filled in for each request. */
import type { Outcome, Request } from "../../../core/base/destination.ts";
import { usageError } from "../../../core/base/errors.ts";
import { percentDecoded } from "../../common/escapes.ts";

/** A URL's parser escapes braces in the path, and leaves them in the query. */
const KEY = /\{key\}|%7Bkey%7D/;
const DOT_SEGMENT = /[/\\]\.\.?([/\\;]|$)/;

export class Target {
  readonly hasKey: boolean;
  /** For a request that has no key. */
  readonly unfilled: string;
  readonly #pieces: string[];
  readonly #hasKeyInPath: boolean;

  constructor(url: URL) {
    if (KEY.test(url.host)) {
      throw usageError("--to has {key} in its host. Put it in the path or the query.");
    }
    this.#pieces = (url.pathname + url.search).split(KEY);
    this.#hasKeyInPath = KEY.test(url.pathname);
    this.hasKey = this.#pieces.length > 1;
    this.unfilled = this.#pieces.join("%7Bkey%7D");
  }

  filled({ key }: Request): string {
    return this.hasKey ? this.#pieces.join(escaped(key)) : this.unfilled;
  }

  /** No escape makes `..` a name: nginx takes both `/in/%2E%2E` and `/in/..%2Fadmin` out of `/in`. */
  rejectionOf(request: Request): Outcome | null {
    if (!this.#hasKeyInPath) return null;
    const path = percentDecoded(this.filled(request).split("?")[0]!);
    if (!DOT_SEGMENT.test(path)) return null;
    const detail = "Its key would put . or .. in the URL's path. Put {key} in the query instead";
    return { kind: "rejected", detail };
  }
}

/** Leaves only letters, digits and `-._~`. */
function escaped(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}
