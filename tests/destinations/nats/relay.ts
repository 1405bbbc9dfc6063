/** A way to lose a stream's acks. */

/**
 * Passes bytes to and from the server on that port. If `cuts(seen)` holds as a record goes through,
 * the record still arrives, and the connection is cut before its ack.
 */
export function relay(box, port, cuts) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const seen = { publishes: 0, connections: 0 };
  const sockets = [];
  const ignore = () => {};
  const accepting = (async () => {
    for await (const near of listener) {
      seen.connections++;
      const far = await Deno.connect({ hostname: "127.0.0.1", port });
      sockets.push(near, far);
      const cut = new AbortController();
      const watch = new TransformStream({
        transform(chunk, out) {
          out.enqueue(chunk);
          if (!new TextDecoder().decode(chunk).includes("HPUB")) return;
          seen.publishes++;
          if (cuts(seen)) cut.abort();
        },
      });
      near.readable.pipeThrough(watch).pipeTo(far.writable, { preventAbort: true }).catch(ignore);
      far.readable.pipeTo(near.writable, { signal: cut.signal, preventCancel: true }).catch(ignore);
    }
  })().catch(ignore);
  box.defer(async () => {
    listener.close();
    await accepting;
    for (const socket of sockets) socket[Symbol.dispose]();
  });
  const host = `127.0.0.1:${listener.addr.port}`;
  return { seen, host, url: `nats://${host}/events` };
}
