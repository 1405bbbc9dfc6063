/** A connection for each lane, or a share in another lane's if the server has no more to give. */
import type { Refusal, Request, Result } from "../../core/base/destination.ts";
import type { Writer } from "./writer.ts";

interface Link {
  writer: Writer;
  /** Settles once all that it was given is written. */
  idle: Promise<unknown>;
}

export class Lanes {
  readonly #open: () => Promise<Writer | Refusal>;
  readonly #links: Link[] = [];
  #first: Promise<Refusal | null> | null = null;

  constructor(open: () => Promise<Writer | Refusal>) {
    this.#open = open;
  }

  /** After a promise, the lane asks again. */
  prepare(lane: number): Promise<Refusal | null> | null {
    if (this.#links[lane]?.writer.session.isOpen) return null;
    if (this.#working().length > 0) return this.#connect(lane);
    // One goes ahead, since logins that race for a server's last place may all be refused.
    return this.#first ??= this.#connect(lane).finally(() => this.#first = null);
  }

  write(request: Request): Promise<Result> {
    const link = this.#links[request.lane]!;
    const written = link.idle.then(() => link.writer.write(request));
    link.idle = written;
    return written;
  }

  async close(): Promise<void> {
    await Promise.all(this.#working().map(({ writer }) => writer.session.close()));
  }

  async #connect(lane: number): Promise<Refusal | null> {
    const opened = await this.#open();
    if ("kind" in opened) {
      const others = this.#working();
      if (opened.kind !== "unavailable" || others.length === 0) return opened;
      this.#links[lane] = others[lane % others.length]!;
    } else this.#links[lane] = { writer: opened, idle: Promise.resolve() };
    return null;
  }

  #working(): Link[] {
    return [...new Set(this.#links)].filter((link) => link?.writer.session.isOpen);
  }
}
