/** A bare HTTP server on loopback, which can misbehave in any way. */
import { tmpdir } from "node:os";

const encode = (text) => new TextEncoder().encode(text);
const decode = (bytes) => new TextDecoder().decode(bytes);

export function reply(status, body = "", headers = "") {
  return `HTTP/1.1 ${status} X\r\n${headers}Content-Length: ${encode(body).length}\r\n\r\n${body}`;
}

export const never = () => new Promise(() => {});

/**
 * A port that nothing listens on. It is below those that the kernel hands out, and all of a user's
 * tests take theirs in turn from one counter, so no other takes it before it is used.
 */
export function freePort() {
  const path = `${tmpdir()}/spoolbox-ports-${Deno.uid()}`;
  using counter = Deno.openSync(path, { create: true, write: true });
  counter.lockSync(true);
  for (;;) {
    // The file's length is the count.
    const next = (counter.statSync().size + 1) % 20_000;
    counter.truncateSync(next);
    try {
      Deno.listen({ hostname: "127.0.0.1", port: 10_000 + next }).close();
      return 10_000 + next;
    } catch (error) {
      if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    }
  }
}

/**
 * `answer` gets each whole request, and gives a status, the reply as text, or nothing once it has
 * dealt with `request.socket` itself. With `early`, it gets the request before its body.
 */
export function serve(
  box,
  answer = () => 204,
  { hostname = "127.0.0.1", port = 0, tls, early } = {},
) {
  const listener = tls
    ? Deno.listenTls({ hostname, port, ...tls })
    : Deno.listen({ hostname, port });
  const sockets = new Set();
  const host = hostname.includes(":") ? `[${hostname}]` : tls ? "localhost" : hostname;
  const server = {
    port: listener.addr.port,
    url: `${tls ? "https" : "http"}://${host}:${listener.addr.port}/in`,
    requests: [],
    connections: 0,
    answer,
    /** Every record that arrived, in order. */
    get records() {
      return this.requests.flatMap(({ body }) => body.trimEnd().split("\n"));
    },
  };

  async function talk(raw) {
    const socket = {
      async write(text) {
        const bytes = typeof text === "string" ? encode(text) : text;
        for (let done = 0; done < bytes.length;) done += await raw.write(bytes.subarray(done));
      },
      close: () => void (sockets.delete(socket) && raw.close()),
    };
    sockets.add(socket);
    let buffer = new Uint8Array(65_536);
    let filled = 0;
    const more = async () => {
      if (filled === buffer.length) buffer = new Uint8Array(buffer.buffer.transfer(filled * 4));
      const count = await raw.read(buffer.subarray(filled));
      if (count === null) throw new Error("closed");
      filled += count;
    };
    try {
      for (let nth = 1;; nth++) {
        const headEnd = () =>
          new TextDecoder("latin1").decode(buffer.subarray(0, Math.min(filled, 8192))).indexOf(
            "\r\n\r\n",
          );
        while (headEnd() < 0) await more();
        const start = headEnd() + 4;
        const [line, ...fields] = decode(buffer.subarray(0, start - 4)).split("\r\n");
        const headers = Object.fromEntries(
          fields.map((field) => field.split(/: ?(.*)/, 2)).map((
            [name, value],
          ) => [name.toLowerCase(), value]),
        );
        const end = early ? filled : start + Number(headers["content-length"] ?? 0);
        while (filled < end) await more();
        const bytes = buffer.slice(start, end);
        buffer.copyWithin(0, end, filled);
        filled -= end;
        const request = {
          line,
          headers,
          bytes,
          body: decode(bytes),
          key: headers["idempotency-key"],
          nth,
          socket,
        };
        server.requests.push(request);
        const said = await server.answer(request, server.requests.length);
        if (said) await socket.write(typeof said === "number" ? reply(said) : said);
      }
    } catch {
      socket.close();
    }
  }

  (async () => {
    for await (const socket of listener) {
      server.connections++;
      talk(socket);
    }
  })().catch(() => {});
  box.defer(() => {
    listener.close();
    sockets.forEach((socket) => socket.close());
  });
  return server;
}
