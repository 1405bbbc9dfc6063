/** The `Network` seam. */
import type { Address, Network } from "../../core/base/seams.ts";

/** Deno gives the cause of a failed handshake only as a code. */
const TLS_FAULTS: [code: RegExp, words: string][] = [
  [
    /CaUsedAsEndEntity/,
    "The server's certificate is self-signed and marked as an authority's. Make it again with " +
    "basicConstraints=CA:FALSE, and pass it as --ca-file",
  ],
  [
    /UnknownIssuer|BadSignature/,
    "The server's certificate is self-signed, or from an authority that is not trusted here. " +
    "Pass it, or its authority's, as --ca-file",
  ],
  [
    /NotValidForName|not valid for name/,
    "The server's certificate is for another name. Use a name that its subjectAltName lists",
  ],
  [
    /Expired|NotValidYet|certificate expired|not valid yet/,
    "The server's certificate is out of date, or this clock is wrong. Renew it, or set the clock",
  ],
  [/corrupt message|InvalidContentType/, "The port does not speak TLS. Check it, and the scheme"],
];

function closedOnAbort<T extends Deno.Conn>(socket: T, signal: AbortSignal): T {
  // Unlike `close`, this does not throw if `startTls` has taken the socket over.
  const close = (): void => socket[Symbol.dispose]();
  if (signal.aborted) close();
  signal.throwIfAborted();
  signal.addEventListener("abort", close);
  return socket;
}

async function connect({ hostname, port }: Address, signal: AbortSignal): Promise<Deno.TcpConn> {
  const socket = closedOnAbort(await Deno.connect({ hostname, port, signal }), signal);
  socket.setNoDelay(true);
  return socket;
}

export const network: Network = {
  connect,
  async connectTls(to, signal, tunnel?: Deno.TcpConn) {
    // `startTls` would drop our certificate without a word.
    const socket = to.cert
      ? await Deno.connectTls(to)
      : await Deno.startTls(tunnel ?? await connect(to, signal), to);
    await closedOnAbort(socket, signal).handshake();
    return socket;
  },
  tlsFault(error) {
    if (!(error instanceof Deno.errors.InvalidData || error instanceof TypeError)) return null;
    const words = TLS_FAULTS.find(([code]) => code.test(error.message))?.[1];
    return words ? `${words} (${error.message})` : error.message;
  },
  refusesCertificate: (message) => /fatal alert: \w*(Certificate|UnknownCA)/.test(message),
  proxySetting: (name) => Deno.env.get(name.toLowerCase()) || Deno.env.get(name),
};

/** A variable of the environment, such as PGHOST. An empty one counts as not set. */
export function variable(name: string): string | undefined {
  return Deno.env.get(name) || undefined;
}
