/** The library's side of the benchmark: `library.ts JOB SPOOL COUNT`. */
import { claim, complete, drain, inspectParked, send, sendAll } from "../../mod.ts";
import { LOG_LINE } from "./data.ts";

const [job = "", spool = "", count] = Deno.args;
const times = Number(count);
const JOBS: Record<string, () => Promise<number>> = {
  drain: async () => (await drain(spool, { to: () => {} })).delivered,
  drainAsync: async () => (await drain(spool, { to: async () => {} })).delivered,
  sendAll: async () =>
    (await sendAll(spool, Array.from({ length: times }, (_, n) => LOG_LINE(n)))).length,
  async send() {
    for (let n = 0; n < times; n++) await send(spool, LOG_LINE(n));
    return times;
  },
  async claim() {
    for (let done = 0;; done++) {
      const { token } = await claim(spool, { ownerPid: Deno.pid });
      if (token === null) return done;
      await complete(spool, token, { as: "delivered" });
    }
  },
  async list() {
    let listed = 0;
    for (let next: string | null | undefined = undefined; next !== null;) {
      const page = await inspectParked(spool, { next });
      listed += page.records.length;
      next = page.next;
    }
    return listed;
  },
};
console.log(JSON.stringify({ delivered: await JOBS[job]!() }));
