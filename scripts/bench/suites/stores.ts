/** Each store against the plainest way to load it, side by side in one run. */
import { ROOT, SPOOLBOX } from "../../run.ts";
import { LOG_LINE, makeSpool, writeLines } from "../data.ts";
import {
  check,
  fresh,
  measure,
  type Measurement,
  medians,
  perSecond,
  remove,
  table,
  WORK,
} from "../measure.ts";
import { counted, drainAfresh } from "../ours.ts";

/** What is used here of the servers in tests/support, which have no types. */
interface Store {
  args: string[];
  env: Record<string, string>;
}
interface OpenSearch extends Store {
  url: string;
  api(method: string, path: string): Promise<{ count: number }>;
}
interface Postgres extends Store {
  url: string;
  sql(text: string): Promise<string>;
}

interface Race {
  count: number;
  ours(): Promise<Measurement>;
  peerName: string;
  peer(): Promise<Measurement>;
}

const RECORDS_IN_A_BULK = 5000;

/** As long as a key that spoolbox makes, and in the same order. */
const keyOf = (n: number): string => `0123456789abcdef01234567-${n}`;

function drainInto({ args, env }: Store, spool: string, count: number): Promise<Measurement> {
  remove(`${spool}/.spoolbox`);
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return counted(["env", ...variables, ...SPOOLBOX, "drain", spool, "--json", ...args], count);
}

async function openSearch(store: OpenSearch): Promise<Race> {
  const count = 200_000;
  const spool = makeSpool("stores", count);
  const bodies = fresh("bulk");
  const posts = Array.from({ length: count / RECORDS_IN_A_BULK }, (_, i) => {
    const action = (n: number): string => `{"create":{"_id":"${keyOf(n)}"}}\n${LOG_LINE(n)}`;
    writeLines(`${bodies}/${i}`, RECORDS_IN_A_BULK, action, i * RECORDS_IN_A_BULK);
    return [
      ...["--next", "-sSf", "--noproxy", "*", "-o", "/dev/null", "-H", "Expect:"],
      ...["-H", "Content-Type: application/x-ndjson", "--data-binary", `@${bodies}/${i}`],
      `${store.url}/_bulk?filter_path=items.*._id,items.*.status,items.*.error`,
    ];
  });
  const verified = (start: () => Promise<Measurement>) => async (): Promise<Measurement> => {
    await store.api("DELETE", "/records");
    await store.api("PUT", "/records");
    const result = await start();
    await store.api("POST", "/records/_refresh");
    check((await store.api("GET", "/records/_count")).count === count, result.output);
    return result;
  };
  const peer = verified(() => measure(["curl", ...posts.flat().slice(1)]));
  // Whoever went first would pay for the server's compiler.
  await peer();
  const ours = verified(() => drainInto(store, spool, count));
  return { count, ours, peerName: "`curl`, with ready-made bulk bodies", peer };
}

function postgres(store: Postgres): Race {
  const count = 500_000;
  const spool = makeSpool("stores", count);
  const rows = `${fresh("copy")}/rows.tsv`;
  writeLines(rows, count, (n) => `${keyOf(n)}\t${LOG_LINE(n)}`);
  const verified = (start: () => Promise<Measurement>) => async (): Promise<Measurement> => {
    await store.sql("TRUNCATE records; CHECKPOINT");
    const result = await start();
    check(await store.sql("SELECT count(*) FROM records") === String(count), result.output);
    return result;
  };
  return {
    count,
    ours: verified(() => drainInto(store, spool, count)),
    peerName: "`\\copy`, with ready-made rows",
    peer: verified(() => measure(["psql", "-Xc", `\\copy records FROM '${rows}'`, store.url])),
  };
}

function s3(store: Store): Race {
  const count = 1_000_000;
  const spool = makeSpool("stores", count);
  return {
    count,
    ours: () => drainInto(store, spool, count),
    peerName: "spoolbox, file to file",
    peer() {
      remove(`${WORK}/out`);
      return drainAfresh(spool, count, "--to", `file:${WORK}/out`);
    },
  };
}

/** @param only Runs just the stores whose names match. */
export async function stores(only = ""): Promise<void> {
  const row = table("Store", "Contender", "Rate", "CPU, s", "Peak, MiB", "spoolbox is");
  const support = (name: string) => import(`${ROOT}/tests/support/${name}.ts`);
  for (
    const [label, module, prepare] of [
      ["OpenSearch", "opensearch", openSearch],
      ["PostgreSQL", "postgres", postgres],
      ["S3, on SeaweedFS", "seaweed", s3],
    ] as const
  ) {
    if (!new RegExp(only, "i").test(label)) continue;
    const { isInstalled, start } = await support(module);
    check(isInstalled, `${label} is not installed. Run .ci/install`);
    const box = new (await support("sandbox")).Sandbox();
    try {
      const { count, ...race } = await prepare(await start(box, { isTimed: true }));
      const [ours, peer] = await medians([race.ours, race.peer]) as [Measurement, Measurement];
      const cells = (result: Measurement): string[] => [
        perSecond(count, result),
        result.cpuSeconds.toFixed(2),
        result.peakMiB.toFixed(0),
      ];
      row(label, "spoolbox", ...cells(ours), "");
      row("", race.peerName, ...cells(peer), `${(peer.seconds / ours.seconds).toFixed(2)}×`);
    } finally {
      await box.close();
    }
  }
}
