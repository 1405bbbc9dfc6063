/** One server: what its operator decided, and the leases that it holds. */
import { ScopedReader } from "../core/attach/scope_reader.ts";
import { checkScope } from "../core/attach/scopes.ts";
import { SpoolboxError, usageError } from "../core/base/errors.ts";
import { DEFAULT_PAGE_BYTES, MiB } from "../core/base/limits.ts";
import { asSpoolboxError } from "../core/base/problems.ts";
import { defineSpool } from "../core/files/spool.ts";
import { checkReading } from "../core/protocol/reading.ts";
import { nameRoute, type RouteOptions } from "../core/store/open.ts";
import { StateDirectory } from "../core/store/route/directory.ts";
import type { Route } from "../core/store/route/route.ts";
import { host } from "../host/mod.ts";
import type { OptionsOf } from "../library/options.ts";
import { secretFiles } from "./secret_files.ts";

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
  readonly #config: string | undefined;
  /** All that the config has been seen to name. */
  readonly #secrets = new Set<string>();

  /** Makes the spool if need be, as `send` does. Throws if the options are wrong. */
  constructor(spool: string, options: ServerOptions, config?: string) {
    const { route, state, otherRoutes, ttlSeconds, scope } = options;
    this.spool = spool;
    this.#config = config;
    this.#noteSecrets();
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
    try {
      this.checkReading();
    } catch (error) {
      // A route that is damaged can be mended while the server runs.
      if (asSpoolboxError(error).exitStatus === 2) throw error;
    }
  }

  /** A pass stores the options that it is given, so these have those that the route has stored. */
  reading(): ServerOptions {
    const route = this.route();
    return { ...route.exists() ? route.readSettings().reading : {}, ...this.options };
  }

  /** Throws if a claim would undo one of the route's options. There is no `--retarget` to allow it. */
  checkReading(): void {
    const route = this.route();
    if (!route.check()) return;
    const reading = this.reading();
    const [change] = checkReading(route, { ...reading, retarget: true }, true);
    if (change) {
      throw usageError(
        `Route ${route.name} has been ${change.does}, which the server's options would stop. ` +
          `Start the server with ${change.flag}, or with that option left out.`,
      );
    }
    checkReading(route, reading, true);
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
    this.#noteSecrets();
    return ScopedReader.for(state, { scope }, include, [...this.#secrets]);
  }

  /** Cron reads the config at each tick, so it may name more than it did. */
  #noteSecrets(): void {
    if (this.#config === undefined) return;
    for (const path of secretFiles(this.#config)) this.#secrets.add(path);
  }
}
