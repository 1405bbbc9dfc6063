/** A stream on a real server. */
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { lastWords, natsServers, untilStarted } from "./daemons.ts";
import { sleep, until } from "./sandbox.ts";

const STREAM = { name: "S", subjects: ["events"], duplicate_window: 600e9 };

/**
 * Three servers that hold three replicas of stream S. A new cluster of 2.10 may elect a leader before all its
 * routes are there, and then find "no suitable peers" for a minute or more. Such a cluster is replaced.
 */
export function natsCluster(box, program, config = {}) {
  const replicated = { ...config, num_replicas: 3 };
  return untilStarted(12, async (seconds) => {
    const cluster = await natsServers(box, 3, "", program);
    try {
      await placeReplicas(cluster.hosts, replicated, seconds);
      return { ...cluster, stream: await connectStream(box, cluster.hosts, replicated) };
    } catch (error) {
      const logs = await Promise.all(cluster.nodes.map(({ process }) => lastWords(process)));
      throw new Error(`${program}: ${error.message}\n${logs.join("\n")}`);
    }
  });
}

async function placeReplicas(servers, config, seconds) {
  const connection = await connect({ servers });
  try {
    const streams = await streamsOf(connection, 1000);
    const add = () => streams.add({ ...STREAM, ...config }).catch(() => sleep(100));
    await until(add, "JetStream to place three replicas", seconds);
  } finally {
    await connection.close();
  }
}

async function streamsOf(connection, timeout) {
  return (await jetstreamManager(connection, { checkAPI: false, timeout })).streams;
}

/** Makes stream S, which takes the subject `events`. */
export async function openStream(box, servers, config = {}, options = {}) {
  const stream = await connectStream(box, servers, config, options);
  await stream.add();
  return stream;
}

async function connectStream(box, servers, config, options = {}) {
  const connection = await connect({
    servers,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
    ...options,
  });
  box.defer(() => connection.close());
  // A cluster with no leader does not answer, so what may be asked again is given little time.
  const [hasty, streams] = [await streamsOf(connection, 2000), await streamsOf(connection, 60_000)];
  const eventually = async (ask) => {
    let answer;
    await until(async () => answer = await ask().catch(() => sleep(100)), "JetStream to answer");
    return answer;
  };
  const add = () => eventually(() => hasty.add({ ...STREAM, ...config }));
  const info = () => eventually(() => hasty.info("S"));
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
