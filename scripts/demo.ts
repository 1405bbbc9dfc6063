/** `deno task demo`: a drain is killed in mid-send, and the next tick neither loses nor repeats. */
import { assertEquals } from "@std/assert";
import { run, SPOOLBOX } from "./run.ts";

const TOTAL = 1000;
const KILL_AT = 400;
const directory = Deno.makeTempDirSync({ prefix: "spoolbox-demo-" });
const records = Array.from({ length: TOTAL }, (_, n) => `{"order":${n + 1}}`);
Deno.mkdirSync(`${directory}/spool`, { mode: 0o700 });
Deno.writeTextFileSync(`${directory}/spool/orders.jsonl`, records.join("\n") + "\n", {
  mode: 0o600,
});
console.log(`A spool holds ${TOTAL} records.`);

const arrived: string[] = [];
let drain: Deno.ChildProcess | null = null;
const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  if (arrived.push(await request.text()) === KILL_AT) {
    drain?.kill("SIGKILL");
    await drain?.status;
  }
  return new Response(null, { status: 204 });
});

function spoolbox(...args: string[]): Deno.ChildProcess {
  console.log(`\n$ spoolbox ${args.join(" ")}`);
  return new Deno.Command(SPOOLBOX[0]!, { args: [...SPOOLBOX.slice(1), ...args], cwd: directory })
    .spawn();
}

try {
  const tick = ["drain", "spool", "--to", `http://127.0.0.1:${server.addr.port}/orders`];
  await (drain = spoolbox(...tick)).status;
  console.log(
    `Killed with SIGKILL after the receiver read record ${KILL_AT}, and before it answered.`,
  );
  await spoolbox(...tick).status;
  await spoolbox("inspect", "spool").status;

  const listing = await run([...SPOOLBOX, "inspect", "spool", "--parked", "--json"], {
    cwd: directory,
  });
  const parked: string[] = JSON.parse(listing).records.map(({ body }: { body: string }) => body);
  const accounted = new Set([...arrived, ...parked]);
  const lost = records.filter((record) => !accounted.has(record)).length;
  const doubled = arrived.length - new Set(arrived).size;
  console.log(`\nParked, because spoolbox cannot know that it arrived: ${parked.join(" ")}`);
  console.log(`${TOTAL} written, ${arrived.length} arrived, ${lost} lost, ${doubled} doubled`);
  assertEquals([lost, doubled, parked.length], [0, 0, 1]);
} finally {
  await server.shutdown();
  Deno.removeSync(directory, { recursive: true });
}
