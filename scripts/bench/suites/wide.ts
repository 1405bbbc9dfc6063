/** Every command and option, on an input and on one ten times as large. */
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { run, SPOOLBOX } from "../../run.ts";
import {
  CRI_LINE,
  DOCKER_LINE,
  LOG_LINE,
  makeSpool,
  type Shape,
  STACK_TRACE,
  writeLines,
} from "../data.ts";
import {
  check,
  fresh,
  measure,
  type Measurement,
  medians,
  perSecond,
  RUNS,
  shell,
  table,
  WORK,
} from "../measure.ts";
import { counted, drainAfresh, library } from "../ours.ts";
import { withServer } from "../peers.ts";
import { Receiver } from "../receiver.ts";

type Job = (count: number) => Promise<Measurement>;

const NATS = "127.0.0.1:24222";
const toFile = (): string[] => ["--to", `file:${fresh("wide-out")}/out`];
const cli = (...args: string[]): string[] => [...SPOOLBOX, ...args];
const fileToFile = (shape: Shape, ...flags: string[]): Job => (count) =>
  drainAfresh(makeSpool("wide", count, shape), count, ...toFile(), ...flags);

export async function wide(only = ""): Promise<void> {
  const pem = (name: string): string => `${WORK}/${name}.pem`;
  await run([
    ...["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench"],
    ...["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"],
    ...["-keyout", pem("key"), "-out", pem("cert")],
  ], { stderr: "null" });
  const [cert, key] = [pem("cert"), pem("key")].map((path) => Deno.readTextFileSync(path));
  const [plain, secure] = [new Receiver(), new Receiver({ cert: cert!, key: key! })];
  const schema = `${WORK}/schema.json`;
  const properties = {
    n: { type: "integer" },
    level: { enum: ["info", "warn", "debug"] },
    msg: { type: "string" },
  };
  Deno.writeTextFileSync(
    schema,
    JSON.stringify({ type: "object", properties, required: ["n", "msg"] }),
  );

  const overHttp = (receiver: Receiver, ...flags: string[]): Job => (count) => {
    const spool = makeSpool("wide", count);
    receiver.expect(`${spool}/a.jsonl`);
    return drainAfresh(spool, count, "--to", receiver.url, ...flags);
  };
  const onParked =
    (job: (spool: string, count: number) => Promise<Measurement>): Job => async (count) => {
      const spool = makeSpool("wide", count);
      await run(["touch", "-d", "yesterday", `${spool}/a.jsonl`]);
      await counted(cli("drain", spool, "--json", "--max-age", "1h", ...toFile()), count, "parked");
      return await job(spool, count);
    };
  const toNats = (lanes: number): Job => (count) =>
    withServer([
      "nats-server",
      "-a",
      "127.0.0.1",
      "-p",
      NATS.split(":")[1]!,
      "-js",
      "-sd",
      fresh("nats"),
    ], async () => {
      const connection = await connect({ servers: NATS });
      await (await jetstreamManager(connection)).streams.add({ name: "S", subjects: ["events"] });
      await connection.close();
      return drainAfresh(
        makeSpool("wide", count),
        count,
        "--to",
        `nats://${NATS}/events`,
        "--concurrency",
        String(lanes),
      );
    });
  const looped = (script: string): Job => (count) =>
    measure(shell(`set -e; for i in $(seq ${count}); do ${script}; done >/dev/null`, SPOOLBOX));

  const jobs: [name: string, count: number, job: Job][] = [
    ["50-byte records", 4e6, fileToFile((n) => `{"n":${n},"v":"${"x".repeat(30)}"}`)],
    [
      "1 MiB records",
      200,
      fileToFile((n) => JSON.stringify({ n, rows: Array(5200).fill(JSON.parse(LOG_LINE(n))) })),
    ],
    [
      "Non-ASCII text",
      1e6,
      fileToFile((n) =>
        JSON.stringify({ n, text: "注文を受け付けました。Заказ принят 😀 ".repeat(3) })
      ),
    ],
    ["CRLF line ends", 1e6, fileToFile((n) => `${LOG_LINE(n)}\r`)],
    ["Files of one record", 1e4, (count) => {
      const spool = fresh("wide");
      for (let n = 0; n < count; n++) writeLines(`${spool}/${n}.jsonl`, 1, LOG_LINE, n);
      return drainAfresh(spool, count, ...toFile());
    }],
    ["Matching a log that was edited", 1e6, async (count) => {
      const [spool, to] = [makeSpool("wide", count), toFile()];
      await drainAfresh(spool, count, ...to);
      await run(["sed", "-i", "5s/{/{ /", `${spool}/a.jsonl`]);
      return counted(cli("drain", spool, "--json", ...to), 1);
    }],
    ["`.gz` input", 1e6, async (count) => {
      const spool = makeSpool("wide", count);
      await run(["gzip", "-1", `${spool}/a.jsonl`]);
      return drainAfresh(spool, count, ...toFile());
    }],
    ["`--id-field`", 1e6, fileToFile(LOG_LINE, "--id-field", "n")],
    ["`--schema`", 1e6, fileToFile(LOG_LINE, "--schema", schema)],
    ["`--drop-key`", 1e6, fileToFile(LOG_LINE, "--drop-key", "roles")],
    ["`--keep-key`", 1e6, fileToFile(LOG_LINE, "--keep-key", "msg", "--keep-key", "user.id")],
    [
      "`--multiline`, 4 lines a record",
      5e5,
      async (count) => {
        const spool = makeSpool("wide", count, STACK_TRACE);
        // The last record of a file that is still being written would wait for more.
        await run(["touch", "-d", "yesterday", `${spool}/a.jsonl`]);
        return drainAfresh(spool, count, ...toFile(), "--input", "text", "--multiline", "^\\s");
      },
    ],
    ["`--input docker`", 1e6, fileToFile(DOCKER_LINE, "--input", "docker")],
    ["`--input cri`", 1e6, fileToFile(CRI_LINE, "--input", "cri")],
    ["`--gzip`, 1,000 a request", 1e6, overHttp(plain, "--gzip", "--batch", "1000")],
    ["TLS, 1,000 a request", 1e6, overHttp(secure, "--ca-file", pem("cert"), "--batch", "1000")],
    ["TLS, one a request", 5e4, overHttp(secure, "--ca-file", pem("cert"))],
    [
      "A command for each record",
      2000,
      (count) => drainAfresh(makeSpool("wide", count), count, "--", "true"),
    ],
    ["NATS, in order", 2e4, toNats(1)],
    ["NATS, 64 at once", 1e5, toNats(64)],
    [
      "Library, an async function",
      1e6,
      (count) => counted(library("drainAsync", makeSpool("wide", count)), count),
    ],
    ["Parking bad lines", 1e5, (count) => {
      // With no record in it, the file would be taken for text and left unread.
      const spool = makeSpool("wide", count + 1, (n) => n === 0 ? LOG_LINE(n) : `bad ${n}`);
      return counted(cli("drain", spool, "--json", ...toFile()), count, "parked");
    }],
    [
      "`inspect`, with records parked",
      1e5,
      onParked((spool, count) => counted(cli("inspect", spool, "--json"), count, "parked")),
    ],
    [
      "Listing them all, in 16 KiB pages",
      1e5,
      onParked((spool, count) => counted(library("list", spool), count)),
    ],
    [
      "`inspect --parked --format jsonl`",
      1e5,
      onParked(async (spool, count) => {
        const list = cli("inspect", spool, "--parked", "--format", "jsonl");
        const result = await measure(shell(`"$@" | wc -l`, list));
        check(Number(result.output) === count, `inspect listed ${result.output}`);
        return result;
      }),
    ],
    [
      "`resolve --as retry`",
      1e5,
      onParked((spool, count) =>
        counted(cli("resolve", spool, "--all", "--as", "retry", "--json"), count, "resolved")
      ),
    ],
    [
      "`resolve --as discarded`",
      1e5,
      onParked((spool, count) =>
        counted(cli("resolve", spool, "--all", "--as", "discarded", "--json"), count, "resolved")
      ),
    ],
    ["Draining what `send` queued", 1e6, async (count) => {
      await counted(library("sendAll", fresh("wide"), count), count);
      return drainAfresh(`${WORK}/wide`, count, ...toFile());
    }],
    [
      "Library, `sendAll`",
      1e6,
      (count) => counted(library("sendAll", fresh("wide"), count), count),
    ],
    [
      "Library, `send` one at a time",
      5000,
      (count) => counted(library("send", fresh("wide"), count), count),
    ],
    [
      "Library, `claim` and `complete`",
      1000,
      (count) => counted(library("claim", makeSpool("wide", count)), count),
    ],
    [
      "`send`, a process each",
      20,
      (count) => (fresh("wide"), looped(`"$@" send wide '{"n":1}'`)(count)),
    ],
    ["`claim` and `complete`, a process each", 20, (count) => {
      makeSpool("wide", count);
      return looped(
        `t=$("$@" claim wide --owner-pid $$ | head -1); "$@" complete wide $t --as delivered`,
      )(count);
    }],
    [
      "`read`, a process for each page",
      20,
      (
        count,
      ) => (makeSpool("wide", 1e5),
        looped(`"$@" read wide/a.jsonl --offset $((i * 20000))`)(count)),
    ],
  ];

  const row = table("Job", "Count", "Rate", "Seconds", "For a tenth", "Peak, MiB");
  for (const [name, count, job] of jobs.filter(([name]) => new RegExp(only).test(name))) {
    const [tenth, whole] = await medians(
      [() => job(count / 10), () => job(count)],
      Math.min(RUNS, 3),
    );
    row(
      name,
      count.toLocaleString("en"),
      perSecond(count, whole!),
      whole!.seconds.toFixed(2),
      tenth!.seconds.toFixed(2),
      whole!.peakMiB.toFixed(0),
    );
  }
  plain.close();
  secure.close();
}
