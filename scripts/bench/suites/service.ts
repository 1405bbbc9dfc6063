/**
 * Life inside a service: `send` from many callers, and `drain --follow`. Its parts are `send`,
 * `stream`, `latency`, `idle` and `soak`. BENCH_WAKES sets the size of the last.
 */
import { bundleLibrary, linkKoffi } from "../../bundle_library.ts";
import { ROOT, run, SPOOLBOX } from "../../run.ts";
import { LOG_LINE } from "../data.ts";
import { check, fresh, measure, RUNS, sleep, table, WORK } from "../measure.ts";
import { installPeers } from "../peers.ts";

const BUILDS = `${WORK}/service`;
const WORKER = `${ROOT}/scripts/bench/service_worker.mjs`;
const RUNTIMES = { Deno: [Deno.execPath(), "run", "-A", "--no-config"], Node: ["node"] };
const WAKES = Number(Deno.env.get("BENCH_WAKES") ?? 100_000);
const RECORDS_A_WAKE = 10;

export async function service(pattern = ""): Promise<void> {
  await bundleLibrary("deno", `${BUILDS}/Deno`);
  await bundleLibrary("node", `${BUILDS}/Node`);
  linkKoffi(BUILDS);
  Deno.writeTextFileSync(`${BUILDS}/package.json`, '{"type":"module"}');
  for (const [name, part] of Object.entries({ send, stream, latency, idle, soak })) {
    if (new RegExp(pattern).test(name)) await part();
  }
}

function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]!;
}

async function work(
  runtime: string[],
  job: string,
  library: string,
  count: number,
): Promise<{ rate: number; stallMs: number; peakMiB: number }> {
  const spool = fresh("service-spool");
  const { output, peakMiB } = await measure([...runtime, WORKER, job, library, spool, `${count}`]);
  check(output.startsWith("{"), output);
  if (job !== "plainjob") {
    const queued = Number(await run(["sh", "-c", 'cat "$0"/*.sbx | wc -l', spool]));
    check(queued === count, `${queued} records were queued, of ${count}`);
  }
  return { ...JSON.parse(output), peakMiB };
}

async function send(): Promise<void> {
  await installPeers();
  // Beside the packages that it imports.
  const plainjob = `${WORK}/node/plainjob_queue.mjs`;
  Deno.copyFileSync(`${ROOT}/scripts/bench/peers/plainjob_queue.mjs`, plainjob);
  const contenders = [
    {
      name: "plainjob's `add`, unsynced",
      start: () => work(["node"], "plainjob", plainjob, 30_000),
    },
    ...Object.entries(RUNTIMES).flatMap(([on, runtime]) =>
      Object.entries({ handle: "`open().send`", plain: "`send`" }).map(([job, call]) => ({
        name: `${call} on ${on}`,
        start: () => work(runtime, job, `${BUILDS}/${on}/mod.js`, 300_000),
      }))
    ),
  ].map((contender) => ({ ...contender, rates: [] as number[], stalls: [] as number[] }));
  for (let i = 0; i < RUNS; i++) {
    for (const { start, rates, stalls } of contenders) {
      const { rate, stallMs } = await start();
      rates.push(rate);
      stalls.push(stallMs);
    }
  }
  const row = table("100 callers", "Rate", "Against plainjob", "Longest stall, ms", "In any run");
  for (const { name, rates, stalls } of contenders) {
    const rate = percentile(rates, 0.5);
    row(
      name,
      `${(rate / 1000).toFixed(1)} k/s`,
      `${(rate / percentile(contenders[0]!.rates, 0.5)).toFixed(1)}×`,
      percentile(stalls, 0.5).toFixed(1),
      Math.max(...stalls).toFixed(1),
    );
  }
}

async function stream(): Promise<void> {
  const row = table("`sendAll` of a million records with ids", "Rate", "Peak, MiB");
  const runtimes = {
    ...RUNTIMES,
    "Deno with the executable's heap": SPOOLBOX.slice(0, -1),
    "Node with the same": ["node", "--max-semi-space-size=2"],
  };
  for (const [on, runtime] of Object.entries(runtimes)) {
    const library = `${BUILDS}/${on.split(" ")[0]}/mod.js`;
    const { rate, peakMiB } = await work(runtime, "stream", library, 1e6);
    row(on, `${(rate / 1000).toFixed(0)} k/s`, peakMiB.toFixed(0));
  }
}

/** A follower, the log that it follows, and a receiver that checks the order. */
class Rig {
  arrived = 0;
  appended = 0;
  arrivedMs = 0;
  readonly #spool = fresh("service-follow");
  readonly #child: Deno.ChildProcess;
  readonly #server: Deno.HttpServer<Deno.NetAddr>;
  #onArrival = (): void => {};

  constructor(...args: string[]) {
    const address = { hostname: "127.0.0.1", port: 0, onListen: () => {} };
    this.#server = Deno.serve(address, async (request) => {
      for (const line of (await request.text()).trimEnd().split("\n")) {
        check(line === LOG_LINE(this.arrived++), "a record is lost, repeated or changed");
      }
      this.arrivedMs = performance.now();
      this.#onArrival();
      return new Response(null, { status: 204 });
    });
    const to = `http://127.0.0.1:${this.#server.addr.port}/`;
    const [program, ...rest] = [...SPOOLBOX, "drain", this.#spool, "--follow", "--to", to, ...args];
    this.#child = new Deno.Command(program!, { args: rest, stderr: "null" }).spawn();
  }

  /** Appends in one write, and gives the milliseconds until all of it has arrived. */
  async deliver(count: number): Promise<number> {
    const text = Array.from({ length: count }, () => `${LOG_LINE(this.appended++)}\n`).join("");
    const arrived = new Promise<void>((resolve) => {
      this.#onArrival = () => this.arrived === this.appended && resolve();
    });
    const startedMs = performance.now();
    Deno.writeTextFileSync(`${this.#spool}/app.jsonl`, text, { append: true, mode: 0o600 });
    await arrived;
    return this.arrivedMs - startedMs;
  }

  /** Of all its threads, to the nanosecond. */
  get cpuMs(): number {
    const tasks = `/proc/${this.#child.pid}/task`;
    return Array.from(
      Deno.readDirSync(tasks),
      ({ name }) => parseInt(Deno.readTextFileSync(`${tasks}/${name}/schedstat`)) / 1e6,
    ).reduce((a, b) => a + b);
  }

  get usage(): { mib: number; descriptors: number } {
    const status = Deno.readTextFileSync(`/proc/${this.#child.pid}/status`);
    return {
      mib: Number(/VmRSS:\s+(\d+)/.exec(status)![1]) / 1024,
      descriptors: [...Deno.readDirSync(`/proc/${this.#child.pid}/fd`)].length,
    };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#child.kill("SIGTERM");
    check((await this.#child.status).success, "the follower did not stop cleanly");
    await this.#server.shutdown();
  }
}

async function latency(): Promise<void> {
  const row = table("From an append to the receiver", "Median, ms", "99th percentile, ms");
  // The longer pause outlasts a kept connection.
  for (const [pauseMs, times] of [[20, 500], [100, 200]] as const) {
    await using rig = new Rig();
    await rig.deliver(1);
    const delays = [];
    for (let i = 0; i < times; i++) {
      await sleep(pauseMs);
      delays.push(await rig.deliver(1));
    }
    row(
      `A record every ${pauseMs} ms`,
      percentile(delays, 0.5).toFixed(1),
      percentile(delays, 0.99).toFixed(1),
    );
  }
}

async function idle(): Promise<void> {
  await using rig = new Rig();
  await rig.deliver(1);
  await sleep(3000);
  const [cpuMs, startedMs] = [rig.cpuMs, performance.now()];
  await sleep(30_000);
  const share = (rig.cpuMs - cpuMs) / (performance.now() - startedMs);
  table("Idle for 30 s", "Of one core")("`drain --follow`", `${(share * 100).toFixed(2)}%`);
}

async function soak(): Promise<void> {
  await using rig = new Rig("--batch", `${RECORDS_A_WAKE}`);
  const row = table("Wakes", "Records", "Memory, MiB", "Descriptors", "CPU a wake, ms");
  const step = Math.ceil(WAKES / 10);
  for (let wakes = step, cpuMs = 0; wakes < WAKES + step; wakes += step, cpuMs = rig.cpuMs) {
    for (let i = 0; i < step; i++) await rig.deliver(RECORDS_A_WAKE);
    // The last pass ends, and its connection is closed.
    await sleep(300);
    const { mib, descriptors } = rig.usage;
    row(wakes, rig.arrived, mib.toFixed(0), descriptors, ((rig.cpuMs - cpuMs) / step).toFixed(2));
  }
}
