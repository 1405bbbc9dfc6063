/**
 * Ties a follower to the first route that it meets. Were it to make another once that is removed,
 * or to go on with one that somebody else has made, it would send the whole spool again.
 */
import * as z from "zod/mini";
import { asSpoolboxError, ProblemError } from "../../core/base/problems.ts";
import { unseal } from "../../core/base/sealed.ts";
import type { Seams } from "../../core/base/seams.ts";
import { nameRoute, type RouteOptions } from "../../core/store/open.ts";
import type { Route } from "../../core/store/route/route.ts";

/** Each route has a salt of its own, drawn when it is made. */
const Salted = z.object({ salt: z.string() });

export class OwnRoute {
  readonly #seams: Seams;
  readonly #spool: string;
  readonly #options: RouteOptions;
  #salt: string | null = null;

  constructor(seams: Seams, spool: string, options: RouteOptions) {
    this.#seams = seams;
    this.#spool = spool;
    this.#options = options;
  }

  /**
   * The seams for one pass. Throws if the route has gone. It may also go after this look and before
   * the pass has its lock, so these seams neither put a new route in place nor read another's settings.
   */
  seamsForPass(): Seams {
    const { files } = this.#seams;
    const route = this.#look();
    return {
      ...this.#seams,
      files: {
        ...files,
        readAll: (path) => {
          const bytes = files.readAll(path);
          if (path === route.settingsPath) this.#check(route, bytes);
          return bytes;
        },
        rename: (from, to) => {
          if (to === route.path && this.#salt !== null) throw removed(route);
          files.rename(from, to);
        },
      },
    };
  }

  #look(): Route {
    const { files } = this.#seams;
    const route = nameRoute(this.#seams, this.#spool, this.#options);
    try {
      this.#check(route, files.readAll(route.settingsPath));
    } catch (error) {
      // Settings that are damaged, or cannot be read, are for the pass to report.
      if (asSpoolboxError(error).code === "removed") throw error;
      if (this.#salt !== null && !route.exists()) throw removed(route);
    }
    return route;
  }

  #check(route: Route, settings: Uint8Array): void {
    const { salt } = unseal(route.settingsPath, settings, Salted);
    if (salt !== (this.#salt ??= salt)) throw removed(route, "removed and made anew");
  }
}

function removed({ path, name }: Route, how = "removed"): ProblemError {
  return new ProblemError(path, "removed", `Route ${name} was ${how}, so its follower has stopped`);
}
