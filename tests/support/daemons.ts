import { until } from "./sandbox.ts";
import { freePort } from "./server.ts";

/** Starts a server, and waits until it listens on that loopback port. */
export async function daemon(box, argv, port, options) {
  const started = box.exec(argv, options);
  let exit = null;
  started.done.then((result) => exit = result);
  // Servers that have workers end them only if asked politely.
  box.defer(async () => {
    const timer = setTimeout(started.kill, 3000);
    await started.kill("SIGTERM");
    clearTimeout(timer);
  });
  await until(async () => {
    if (exit) throw new Error(`${argv[0]} exited: ${exit.stderr}`);
    return await Deno.connect({ hostname: "127.0.0.1", port }).then(
      (c) => (c.close(), true),
      () => false,
    );
  }, `${argv[0]} to listen`);
  return started;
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
    nodes[i].process = await daemon(box, [
      program,
      "-c",
      box.write(`${box.path}/nats${i}.conf`, text),
    ], port);
  };
  await Promise.all(nodes.map((_, i) => start(i)));
  return { nodes, start, hosts: nodes.map(({ port }) => `127.0.0.1:${port}`) };
}
