/** One server: what its operator decided, and the leases that it holds. */
import { ScopedReader } from "../core/attach/scope_reader.ts";
import { checkScope } from "../core/attach/scopes.ts";
import { SpoolboxError } from "../core/base/errors.ts";
import { DEFAULT_PAGE_BYTES, MiB } from "../core/base/limits.ts";
import { defineSpool } from "../core/files/spool.ts";
import { nameRoute, type RouteOptions } from "../core/store/open.ts";
import { StateDirectory } from "../core/store/route/directory.ts";
import type { Route } from "../core/store/route/route.ts";
import { host } from "../host/mod.ts";
import type { OptionsOf } from "../library/options.ts";

export type ServerOptions = OptionsOf["mcp"];

const DEFAULT_MAX_RESULT_BYTES = MiB;

export class Session {
  readonly spool: string;
  /** Those that were given. None is undefined. */
  readonly options: ServerOptions;
  /** The part of them that says which route and scope are meant. */
  readonly place: RouteOptions & { scope: string | undefined };
  /** The largest result that may be asked for. */
  readonly maxBytes: number;
  /** The copies of attached files, by the token of the lease that they came with. */
  readonly claimedFiles: Map<string, string[]> = new Map();

  /** Makes the spool if need be, as `send` does. Throws if the options are wrong. */
  constructor(spool: string, options: ServerOptions) {
    const { route, state, otherRoutes, ttlSeconds, scope } = options;
    this.spool = spool;
    this.options = Object.fromEntries(Object.entries(options).filter(([, v]) => v !== undefined));
    this.place = { route, state, otherRoutes, ttlSeconds, scope };
    this.maxBytes = options.maxBytes ?? DEFAULT_MAX_RESULT_BYTES;
    try {
      this.route();
    } catch (error) {
      const isMissing = error instanceof SpoolboxError && error.code === "no_spool";
      if (!isMissing || scope !== undefined) throw error;
      StateDirectory.forWriting(host, spool, options);
    }
    const found = this.route().state;
    defineSpool(host, found.spool, options);
    if (scope !== undefined) checkScope(found, scope);
  }

  /** Found afresh for each call, as a command does. */
  route(): Route {
    return nameRoute(host, this.spool, this.options);
  }

  budget(asked: number | undefined): number {
    return asked ?? Math.min(DEFAULT_PAGE_BYTES, this.maxBytes);
  }

  /** What the agent may read or attach. Good for one call. */
  files(): ScopedReader {
    const { state } = this.route();
    const { scope, include } = this.options;
    if (scope !== undefined) checkScope(state, scope);
    return ScopedReader.for(state, { scope }, include);
  }
}
