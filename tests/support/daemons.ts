import { sleep, until } from "./sandbox.ts";
import { freePort } from "./server.ts";

/** How long each try at starting a server may take, as a multiple of the first. */
const TRIES = [1, 1, 2, 2, 4, 8];

/**
 * Gives what `start(seconds)` gives. If that throws, having ended what it started, it is tried again
 * with more time. Each failure is printed, and the last is thrown.
 */
export async function untilStarted(seconds, start) {
  for (const factor of TRIES.slice(0, -1)) {
    try {
      return await start(seconds * factor);
    } catch (error) {
      console.log(`Starting again. ${error.message}`);
    }
  }
  return await start(seconds * TRIES.at(-1));
}

/** Ends a server, and gives the last of what it printed. */
export async function lastWords(server) {
  await server.stop();
  const { stdout, stderr } = await server.done;
  return (stdout + stderr).slice(-2000);
}

/**
 * Starts a server, and waits until it listens on that loopback port and `isReady`. One that exits, or
 * takes longer than `seconds`, is replaced. `signal` is the one that ends it.
 */
export function daemon(box, argv, port, options = {}) {
  const { isReady = () => true, seconds = 15, signal = "SIGTERM", ...rest } = options;
  return untilStarted(seconds, async (seconds) => {
    const server = box.exec(argv, rest);
    let hasExited = false;
    server.exited.then(() => hasExited = true);
    // Servers that have workers end them only if asked politely.
    server.stop = async () => {
      const timer = setTimeout(server.kill, 10_000);
      await server.kill(signal);
      clearTimeout(timer);
    };
    box.defer(server.stop);
    try {
      await until(
        async () => {
          if (hasExited) throw new Error("It exited");
          return await isListening(port) && await isReady() || await sleep(15);
        },
        "it to answer",
        seconds,
      );
      return server;
    } catch (error) {
      throw new Error(`${argv.join(" ")}: ${error.message}\n${await lastWords(server)}`);
    }
  });
}

function isListening(port) {
  return Deno.connect({ hostname: "127.0.0.1", port }).then((c) => (c.close(), true), () => false);
}

/** JetStream servers that form one cluster if there are several. `start(i)` restarts one. */
export async function natsServers(box, count, config = "", program = "nats-server") {
  const nodes = Array.from({ length: count }, () => ({ port: freePort(), route: freePort() }));
  const routes = nodes.map(({ route }) => `"nats://127.0.0.1:${route}"`).join(",");
  const start = async (i) => {
    const { port, route } = nodes[i];
    const cluster = count > 1
      ? `cluster { name: c, listen: "127.0.0.1:${route}", routes: [${routes}] }`
      : "";
    const text =
      `server_name: n${i}\nlisten: "127.0.0.1:${port}"\njetstream { store_dir: "${box.path}/nats${port}" }\n${cluster}\n${config}`;
    nodes[i].process = await daemon(
      box,
      [
        program,
        "-c",
        box.write(`${box.path}/nats${i}.conf`, text),
      ],
      port,
      { signal: "SIGKILL" },
    );
  };
  // Servers that start together miss each other, and have only some of their routes for a second.
  for (const i of nodes.keys()) await start(i);
  return { nodes, start, hosts: nodes.map(({ port }) => `127.0.0.1:${port}`) };
}
