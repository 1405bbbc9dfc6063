/** Passes of the real core on the real disk, with a clock that the test moves. */
import { host } from "../../mod.ts";
import { drain } from "../../src/core/commands/drain/drain.ts";
import { functionDestination } from "../../src/destinations/function.ts";
import { httpDestination } from "../../src/destinations/http/mod.ts";

/** A wait takes no time, and moves the clock. `to` is a function or a URL. */
export function timeline(spool) {
  const time = {
    ms: 0,
    tick(to, options = {}) {
      const open = typeof to === "function" ? functionDestination : httpDestination;
      const all = { ignoreBackoff: true, ...options };
      return drain({ ...host, clock }, spool, open(to, all), all);
    },
  };
  const startMs = Date.now();
  const clock = {
    ...host.clock,
    nowMs: () => startMs + time.ms,
    monotonicMs: () => time.ms,
    // One that can be called off runs beside another, which moves the clock.
    sleep: (ms, signal) =>
      host.clock.sleep(0, signal).then(() => void (time.ms += signal ? 0 : ms)),
  };
  return time;
}
