/** What ten SIGKILLs cost each contender, one POST a record. */
import { inspect } from "../../../mod.ts";
import { run, SPOOLBOX } from "../../run.ts";
import { makeSpool } from "../data.ts";
import { fresh, measure, sleep, table } from "../measure.ts";
import { nodePeer, syslogHttp, syslogNg, withRedis } from "../peers.ts";
import { Receiver } from "../receiver.ts";

const COUNT = 30_000;
const KILLS = 10;

export async function kills(): Promise<void> {
  const row = table(`${KILLS} kills in ${COUNT} records`, "Lost", "Repeated", "Parked or failed");
  const spool = makeSpool("kills", COUNT);
  const file = `${spool}/a.jsonl`;
  const receiver = new Receiver();
  receiver.expect(file);
  const arrivals = (): number => receiver.counts.arrived + receiver.counts.repeated;

  /** Gives what the last run, which is left to finish, printed. */
  const killed = async (argv: string[], isDone?: () => boolean): Promise<string> => {
    receiver.reset();
    for (let kill = 0; kill < KILLS; kill++) {
      const child = new Deno.Command(argv[0]!, {
        args: argv.slice(1),
        stdout: "null",
        stderr: "null",
      }).spawn();
      const [enough, deadline] = [arrivals() + 1000, Date.now() + 10_000];
      while (arrivals() < enough && Date.now() < deadline) await sleep(1);
      child.kill("SIGKILL");
      await child.status;
    }
    return (await measure(argv, isDone)).output;
  };
  const report = (name: string, parked: number, parkedUnsent = 0): void =>
    row(name, COUNT - receiver.counts.arrived - parkedUnsent, receiver.counts.repeated, parked);

  await killed([...SPOOLBOX, "drain", spool, "--to", receiver.url]);
  const { parked } = await inspect(spool);
  report("spoolbox", parked, Math.min(parked, COUNT - receiver.counts.arrived));

  let last = { arrivals: -1, atMs: 0 };
  const isQuiet = (): boolean => {
    if (arrivals() !== last.arrivals) last = { arrivals: arrivals(), atMs: Date.now() };
    return Date.now() - last.atMs > 3000;
  };
  await killed(syslogNg(file, syslogHttp(receiver.url, 1, 1)), isQuiet);
  report("syslog-ng", 0);

  await withRedis(async (socket) => {
    for (
      const [name, store] of [["bullmq", socket], ["plainjob", `${fresh("plainjob")}/db`]] as const
    ) {
      await run(nodePeer(name, store, "fill", file));
      report(
        name === "bullmq" ? "BullMQ" : name,
        Number(await killed(nodePeer(name, store, "work", receiver.url))),
      );
    }
  });
  receiver.close();
}
