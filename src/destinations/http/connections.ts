/** A connection for each lane, and a few idle ones for whichever lane next goes to their origin. */
import type { Refusal } from "../../core/base/destination.ts";
import { within } from "../common/deadlines.ts";
import { Connection } from "./connection.ts";
import type { Dial } from "./dial.ts";
import { Recent } from "../common/recent.ts";
import type { Site } from "./site.ts";

/** A server may close an idle connection just as we write, and that request would be unknown. */
const MAX_IDLE_MS = 50;
/** After a pause this long, the event loop is given a turn to report a close. */
const CHECK_AFTER_IDLE_MS = 5;
/** Some servers hang up after each reply without saying so. The first reuse waits this long. */
const FIRST_REUSE_WAIT_MS = 15;
const MAX_IDLE_CONNECTIONS = 64;
const MAX_KNOWN_ORIGINS = 4096;

/** What is known of the server at one origin. */
interface Server {
  origin: string;
  afterReply: "not_seen" | "stays_open" | "hangs_up";
}

export interface Link {
  connection: Connection;
  server: Server;
}

export class Connections {
  readonly #dial: Dial;
  readonly #lanes: (Link | undefined)[] = [];
  /** Oldest first. */
  readonly #idle: Link[] = [];
  readonly #servers = new Recent<Server>(MAX_KNOWN_ORIGINS);
  /** False if no connection may carry a second request. */
  reuse = true;

  constructor(dial: Dial) {
    this.#dial = dial;
  }

  /** One that dials in the same way, and shares no connection. */
  another(): Connections {
    return new Connections(this.#dial);
  }

  /** That of a lane which is prepared. */
  of(lane: number): Link {
    return this.#lanes[lane]!;
  }

  mayReuse({ server }: Link): boolean {
    return this.reuse && server.afterReply !== "hangs_up";
  }

  /** Gives null if the lane is connected to the site's origin; after a promise it is asked again. */
  prepare(lane: number, site: Site): Promise<Refusal | null> | null {
    let link = this.#lanes[lane];
    if (link?.server.origin !== site.origin) link = this.#swap(lane, site.origin);
    if (!link) return this.connect(lane, site);
    const { connection, server } = link;
    const idleMs = performance.now() - connection.idleSinceMs;
    if (connection.exchanges === 0 && (connection.isOpen || idleMs < MAX_IDLE_MS)) return null;
    if (!connection.isOpen || !this.mayReuse(link) || idleMs > MAX_IDLE_MS) {
      return this.connect(lane, site);
    }
    if (server.afterReply === "not_seen") return waitForClose(link, FIRST_REUSE_WAIT_MS);
    return idleMs > CHECK_AFTER_IDLE_MS ? waitForClose(link, 0) : null;
  }

  /** Gives the lane a new connection. */
  async connect(lane: number, site: Site): Promise<Refusal | null> {
    const { origin } = site;
    this.drop(lane);
    const opened = await this.#dial(site.url, site.proxy);
    if ("kind" in opened) return { ...opened, detail: site.replies.redact(opened.detail) };
    const server = this.#servers.get(origin) ?? { origin, afterReply: "not_seen" };
    this.#servers.set(origin, server);
    this.#lanes[lane] = { connection: new Connection(opened), server };
    return null;
  }

  drop(lane: number): void {
    this.#lanes[lane]?.connection.close();
    this.#lanes[lane] = undefined;
  }

  close(): void {
    for (const link of [...this.#lanes.splice(0), ...this.#idle.splice(0)]) {
      link?.connection.close();
    }
  }

  /** Puts the lane's connection by, and takes the newest idle one to that origin. */
  #swap(lane: number, origin: string): Link | undefined {
    const idle = this.#idle;
    const last = this.#lanes[lane];
    const at = idle.findLastIndex((link) =>
      link.server.origin === origin && link.connection.isOpen
    );
    const link = this.#lanes[lane] = at < 0 ? undefined : idle.splice(at, 1)[0];
    if (last?.connection.isOpen) idle.push(last);
    const oldestMs = performance.now() - MAX_IDLE_MS;
    while (
      idle[0] && (idle.length > MAX_IDLE_CONNECTIONS || idle[0].connection.idleSinceMs < oldestMs)
    ) {
      idle.shift()!.connection.close();
    }
    return link;
  }
}

async function waitForClose({ connection, server }: Link, ms: number): Promise<null> {
  await within(ms, connection.closed);
  if (ms === FIRST_REUSE_WAIT_MS && server.afterReply !== "hangs_up") {
    server.afterReply = connection.isOpen ? "stays_open" : "hangs_up";
  }
  connection.idleSinceMs = performance.now();
  return null;
}
