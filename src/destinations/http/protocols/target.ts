/** A URL's path and query, with `{key}` filled in for each request. */
import type { Request } from "../../../core/base/destination.ts";

/** A URL's parser escapes braces in the path, and leaves them in the query. */
const KEY = /\{key\}|%7Bkey%7D/;

export class Target {
  /** For a request that has no key. */
  readonly unfilled: string;
  readonly #pieces: string[];

  constructor(url: URL) {
    this.#pieces = (url.pathname + url.search).split(KEY);
    this.unfilled = this.#pieces.join("%7Bkey%7D");
  }

  filled(request: Request): string {
    if (this.#pieces.length === 1) return this.unfilled;
    return this.#pieces.join(encodeURIComponent(request.key));
  }
}
