// `service_worker.mjs JOB LIBRARY SPOOL COUNT`, on Deno or on Node. It prints one JSON object.
import process from "node:process";
import { pathToFileURL } from "node:url";

const [job, library, spool, count] = process.argv.slice(2);
const total = Number(count);
const imported = await import(pathToFileURL(library).href);
const lines = Array.from({ length: 1000 }, (_, n) => JSON.stringify({ n, pad: "x".repeat(180) }));

/** Calls `work`, and gives its rate and the longest time for which a 1 ms timer could not run. */
async function timed(work) {
  let [last, stallMs] = [performance.now(), 0];
  const tick = () => {
    stallMs = Math.max(stallMs, performance.now() - last);
    last = performance.now();
  };
  const timer = setInterval(tick, 1);
  const startedMs = last;
  await work();
  tick();
  clearInterval(timer);
  return { rate: total / (last - startedMs) * 1000, stallMs };
}

function callers(call) {
  let next = 0;
  const caller = async () => {
    while (next < total) await call(lines[next++ % lines.length]);
  };
  return timed(() => Promise.all(Array.from({ length: 100 }, caller)));
}

const JOBS = {
  async handle() {
    const outbox = imported.open(spool);
    return await callers((line) => outbox.send(line)).finally(() => outbox.close());
  },
  plain: () => callers((line) => imported.send(spool, line)),
  stream() {
    async function* source() {
      for (let n = 0; n < total; n++) yield { n, pad: lines[n % lines.length].slice(-182, -2) };
    }
    return timed(() => imported.sendAll(spool, source(), { id: ({ n }) => `r${n}`, keys: false }));
  },
  plainjob() {
    const queue = imported.openQueue(spool);
    return callers((line) => queue.add("job", line)).finally(() => queue.close());
  },
};
console.log(JSON.stringify(await JOBS[job]()));
