/** A stream on a real server. */
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { natsServers } from "./daemons.ts";
import { sleep, until } from "./sandbox.ts";

/**
 * Three servers that can hold three replicas. A few in a hundred new clusters of 2.10 go on finding
 * "no suitable peers" for a minute or more, so such a cluster is replaced.
 */
export async function natsCluster(box, program) {
  let cluster;
  await until(async () => {
    cluster = await natsServers(box, 3, "", program);
    if (await placesReplicas(cluster.hosts)) return true;
    await Promise.all(cluster.nodes.map(({ process }) => process.kill()));
  }, "a cluster to form");
  return cluster;
}

async function placesReplicas(servers) {
  const connection = await connect({ servers });
  const { streams } = await jetstreamManager(connection, { checkAPI: false, timeout: 1000 });
  let answer;
  await until(async () => {
    answer = await streams.add({ name: "trial", num_replicas: 3 }).then(() => "placed", String);
    return /^placed$|no suitable peers/.test(answer) || await sleep(100);
  }, "JetStream to answer");
  await connection.close();
  return answer === "placed";
}

/** Makes stream S, which takes the subject `events`. */
export async function openStream(box, servers, config = {}, options = {}) {
  const connection = await connect({
    servers,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
    ...options,
  });
  box.defer(() => connection.close());
  const { streams } = await jetstreamManager(connection, { checkAPI: false, timeout: 1000 });
  const eventually = async (ask) => {
    let answer;
    await until(async () => answer = await ask().catch(() => sleep(100)), "JetStream to answer");
    return answer;
  };
  const add = () =>
    eventually(() =>
      streams.add({ name: "S", subjects: ["events"], duplicate_window: 600e9, ...config })
    );
  await add();
  const info = () => eventually(() => streams.info("S"));
  const messages = async () => {
    const all = [];
    const total = (await info()).state.messages;
    const consumer = await eventually(() => jetstream(connection).consumers.get("S"));
    for await (const message of total > 0 ? await consumer.consume({ max_messages: 5000 }) : []) {
      if (all.push({ body: message.string(), id: message.headers.get("Nats-Msg-Id") }) === total) {
        break;
      }
    }
    return all;
  };
  const bodies = async () => (await messages()).map(({ body }) => body);
  const count = async () => (await info()).state.messages;
  return { connection, streams, add, info, messages, bodies, count };
}
