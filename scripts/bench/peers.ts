/** The peers, installed by package name and configured to go as fast as they fairly can. */
import { ensureDirSync, existsSync } from "@std/fs";
import { ROOT, run } from "../run.ts";
import { fresh, sleep, WORK } from "./measure.ts";

const NODE_PEERS = `${WORK}/node`;
const NPM_PACKAGES = ["plainjob@0.0.14", "better-sqlite3@12", "bullmq@6", "ioredis@5"];

export async function installPeers(): Promise<void> {
  const apt = "syslog-ng-core syslog-ng-mod-http redis-server time";
  await run([
    "sh",
    "-c",
    `dpkg -s ${apt} >/dev/null 2>&1 || { apt-get update && apt-get install -y ${apt}; }`,
  ]);
  ensureDirSync(NODE_PEERS);
  if (!existsSync(`${NODE_PEERS}/node_modules/plainjob`)) {
    const manifest = { allowScripts: { "better-sqlite3": true } };
    Deno.writeTextFileSync(`${NODE_PEERS}/package.json`, JSON.stringify(manifest));
    await run(["npm", "install", "--silent", ...NPM_PACKAGES], { cwd: NODE_PEERS });
  }
  for (const name of ["plainjob", "bullmq"]) {
    Deno.copyFileSync(`${ROOT}/scripts/bench/peers/${name}.mjs`, `${NODE_PEERS}/${name}.mjs`);
  }
}

/** `fill FILE` queues the file's lines. `work [URL]` takes them, and posts each if there is a URL. */
export function nodePeer(name: "plainjob" | "bullmq", store: string, ...args: string[]): string[] {
  return ["node", `${NODE_PEERS}/${name}.mjs`, store, ...args];
}

export function syslogHttp(url: string, batch: number, workers: number): string {
  const batching = batch > 1 ? `batch-lines(${batch}) batch-timeout(10)` : "";
  return `http(url("${url}") method("POST") body("$MESSAGE") workers(${workers}) ${batching})`;
}

/**
 * A command line. It keeps its place in the file from one run of that command to the next.
 *
 * @param steps Parsers and filters.
 */
export function syslogNg(file: string, destination: string, steps = ""): string[] {
  const directory = fresh("syslog-ng");
  Deno.writeTextFileSync(
    `${directory}/config`,
    `@version: 3.38
    options { stats-freq(0); use-dns(no); dns-cache(no); };
    source in { file("${file}" flags(no-parse) log-fetch-limit(1000) log-iw-size(10000)); };
    destination out { ${destination}; };
    log { source(in); ${steps} destination(out); flags(flow-control); };`,
  );
  const files = ["-f", "config", "-R", "persist", "-p", "pid", "-c", "control"];
  return [
    "syslog-ng",
    "-F",
    "--no-caps",
    ...files.map((word, i) => i % 2 ? `${directory}/${word}` : word),
  ];
}

/** Runs `use` while a server is up. */
export async function withServer<T>(argv: string[], use: () => Promise<T>): Promise<T> {
  const server = new Deno.Command(argv[0]!, { args: argv.slice(1), stdout: "null", stderr: "null" })
    .spawn();
  try {
    await sleep(1000);
    return await use();
  } finally {
    server.kill();
    await server.status;
  }
}

/** Redis as it comes, with no sync of its own. */
export function withRedis<T>(use: (socket: string) => Promise<T>): Promise<T> {
  const directory = fresh("redis");
  const socket = `${directory}/socket`;
  return withServer(
    ["redis-server", "--port", "0", "--unixsocket", socket, "--dir", directory],
    () => use(socket),
  );
}
