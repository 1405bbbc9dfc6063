/**
 * Many partitions side by side, and some of them dead. The sizes can be set: BENCH_SLOW_RECORDS and
 * BENCH_SLOW_PARTITIONS for the slow receiver; BENCH_RECORDS, BENCH_PARTITIONS, BENCH_DEAD and BENCH_REPLY_MS for the rest.
 */
import { walkSync } from "@std/fs";
import { SPOOLBOX } from "../../run.ts";
import { LOG_LINE, makeSpool } from "../data.ts";
import {
  check,
  measure,
  type Measurement,
  medians,
  perSecond,
  shell,
  sleep,
  table,
} from "../measure.ts";

const size = (name: string, usual: number): number =>
  Number(Deno.env.get(`BENCH_${name}`) ?? usual);
const AT_ONCE = 64;
const REPLY_MS = 20;
const TICKS = 20;

interface Job {
  records: number;
  partitions: number;
  /** So many partitions, evenly spread, are answered 503 with a `Retry-After` of ten minutes. */
  dead: number;
  replyMs: number;
}

/** Record N is in partition N modulo their number, so each knows which of its records is next. */
class OrderedReceiver {
  readonly url: string;
  readonly counts = { arrived: 0, outOfOrder: 0, refused: 0 };
  /** For the records that it took. A timer is never quite as short as it was asked to be. */
  waitedMs = 0;
  readonly #job: Job;
  readonly #next: Uint32Array;
  readonly #isBusy: Uint8Array;
  readonly #server: Deno.HttpServer<Deno.NetAddr>;

  constructor(job: Job) {
    this.#job = job;
    this.#next = Uint32Array.from({ length: job.partitions }, (_, partition) => partition);
    this.#isBusy = new Uint8Array(job.partitions);
    const address = { hostname: "127.0.0.1", port: 0, onListen: () => {} };
    this.#server = Deno.serve(address, (request) => this.#answer(request));
    this.url = `http://127.0.0.1:${this.#server.addr.port}/chats/{partition}`;
  }

  close(): Promise<void> {
    return this.#server.shutdown();
  }

  async #answer(request: Request): Promise<Response> {
    const job = this.#job;
    const partition = Number(request.url.slice(request.url.lastIndexOf("/") + 1));
    const { n } = await request.json();
    if (isDead(job, partition)) {
      this.counts.refused++;
      return new Response(null, { status: 503, headers: { "Retry-After": "600" } });
    }
    if (n !== this.#next[partition] || this.#isBusy[partition]) this.counts.outOfOrder++;
    this.#next[partition] = n + job.partitions;
    this.counts.arrived++;
    if (job.replyMs > 0) {
      const startedMs = performance.now();
      this.#isBusy[partition] = 1;
      await sleep(job.replyMs);
      this.#isBusy[partition] = 0;
      this.waitedMs += performance.now() - startedMs;
    }
    return new Response(null, { status: 204 });
  }
}

function isDead({ partitions, dead }: Job, partition: number): boolean {
  return partition * dead % partitions < dead;
}

interface Drained extends Measurement {
  /** An idle tick must have these very words, to be known from its cache. */
  argv: string[];
  receiver: OrderedReceiver;
  stateMiB: number;
}

/** The caller closes the receiver. */
async function drainOnce(name: string, job: Job, isPlain = false): Promise<Drained> {
  const { records, partitions } = job;
  const spool = makeSpool(
    name,
    records,
    (n) => `${LOG_LINE(n).slice(0, -1)},"chat":${n % partitions}}`,
  );
  const receiver = new OrderedReceiver(job);
  const flags = isPlain
    ? ["--to", receiver.url.replace("{partition}", "0")]
    : ["--to", receiver.url, "--partition-field", "chat", "--concurrency", String(AT_ONCE)];
  const argv = [...SPOOLBOX, "drain", spool, "--json", ...flags];
  const result = await measure(argv);
  let healthy = 0;
  for (let n = 0; n < records; n++) healthy += Number(!isDead(job, n % partitions));
  const { arrived, outOfOrder } = receiver.counts;
  check(
    arrived === healthy && outOfOrder === 0 && JSON.parse(result.output).delivered === healthy,
    `${arrived} of ${healthy} arrived, ${outOfOrder} out of order: ${result.output.slice(0, 900)}`,
  );
  const stateBytes = [...walkSync(`${spool}/.spoolbox`, { includeDirs: false })]
    .reduce((sum, { path }) => sum + Deno.statSync(path).size, 0);
  return { ...result, argv, receiver, stateMiB: stateBytes / 2 ** 20 };
}

const percent = (share: number): string => `${(100 * share).toFixed(0)}%`;

async function slowReceiver(): Promise<void> {
  const [records, partitions] = [size("SLOW_RECORDS", 64_000), size("SLOW_PARTITIONS", 1000)];
  const result = await drainOnce("partitions", { records, partitions, dead: 0, replyMs: REPLY_MS });
  await result.receiver.close();
  const limit = AT_ONCE * 1000 / REPLY_MS;
  table(`${AT_ONCE} at once`, "Rate", `Of ${limit} a second`, "A reply took, ms", "Peak, MiB")(
    `${records} records in ${partitions} partitions`,
    perSecond(records, result),
    percent(records / result.seconds / limit),
    (result.receiver.waitedMs / records).toFixed(1),
    result.peakMiB.toFixed(0),
  );
}

async function deadPartitions(): Promise<void> {
  const job = {
    records: size("RECORDS", 1e6),
    partitions: size("PARTITIONS", 10_000),
    replyMs: size("REPLY_MS", REPLY_MS),
  };
  const dead = size("DEAD", 100);
  const runs = {
    "None dead, a fifth of the records": await drainOnce("partitions", {
      ...job,
      records: job.records / 5,
      dead: 0,
    }),
    [`${dead} dead`]: await drainOnce("partitions-dead", { ...job, dead }),
  };
  const rateOf = ({ receiver, seconds }: Drained): number => receiver.counts.arrived / seconds;
  const row = table(
    `${job.records} records in ${job.partitions} partitions`,
    "The healthy ones' rate",
    "Against none dead",
    "Refused requests",
    "Peak, MiB",
    "State, MiB",
  );
  for (const [name, run] of Object.entries(runs)) {
    row(
      name,
      perSecond(run.receiver.counts.arrived, run),
      percent(rateOf(run) / rateOf(Object.values(runs)[0]!)),
      run.receiver.counts.refused,
      run.peakMiB.toFixed(0),
      run.stateMiB.toFixed(1),
    );
  }
  const plainJob = { records: 100, partitions: 1, dead: 0, replyMs: 0 };
  const all = { "No partitions": await drainOnce("partitions-plain", plainJob, true), ...runs };
  await idleTicks(all);
  for (const { receiver } of Object.values(all)) await receiver.close();
}

/** The first of them is the plain one. */
async function idleTicks(runs: Record<string, Drained>): Promise<void> {
  const ticks = ({ argv }: Drained, count: number) => () =>
    measure(shell(`for i in $(seq ${count}); do "$@"; done`, argv));
  const firsts = await medians(Object.values(runs).map((run) => ticks(run, 1)), 1);
  const later = await medians(Object.values(runs).map((run) => ticks(run, TICKS)));
  const row = table(
    "Idle ticks",
    "The next, CPU ms",
    "Later ones, CPU ms",
    "Those against a plain one",
  );
  Object.keys(runs).forEach((name, i) =>
    row(
      name,
      (firsts[i]!.cpuSeconds * 1000).toFixed(0),
      (later[i]!.cpuSeconds * 1000 / TICKS).toFixed(1),
      `${(later[i]!.cpuSeconds / later[0]!.cpuSeconds).toFixed(2)}×`,
    )
  );
}

/** @param only `slow` or `dead`, for that part alone. */
export async function partitions(only?: string): Promise<void> {
  if (only !== "dead") await slowReceiver();
  if (only !== "slow") await deadPartitions();
}
