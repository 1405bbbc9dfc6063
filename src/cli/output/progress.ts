import type { DrainProgress } from "../../core/commands/drain/drain.ts";
import { print } from "../../host/streams.ts";
import { size } from "./lines.ts";

const INTERVAL_MS = 500;
const ERASE_LINE = "\r\x1b[K";

/** One line on the terminal, redrawn while a long drain runs. */
export class ProgressLine {
  readonly #sources: (() => DrainProgress)[] = [];
  readonly #startedMs = performance.now();
  readonly #timer = setInterval(() => this.#draw(), INTERVAL_MS);
  #isDrawn = false;

  readonly watch = (source: () => DrainProgress): void => void this.#sources.push(source);

  stop(): void {
    clearInterval(this.#timer);
    if (this.#isDrawn) print(Deno.stderr, ERASE_LINE);
  }

  #draw(): void {
    const now = this.#sources.map((source) => source());
    const sum = (field: keyof DrainProgress): number =>
      now.reduce((n, route) => n + route[field], 0);
    const rate = sum("delivered") / ((performance.now() - this.#startedMs) / 1000);
    const parts = [
      `${sum("delivered")} delivered`,
      ...sum("parked") > 0 ? [`${sum("parked")} parked`] : [],
      `${rate.toFixed(rate < 10 ? 1 : 0)}/s`,
      `${size(sum("bytesLeft"))} still to read`,
    ];
    print(Deno.stderr, ERASE_LINE + parts.join(", "));
    this.#isDrawn = true;
  }
}
