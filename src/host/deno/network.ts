/** The `Network` seam. */
import { messageOf } from "../../core/base/errors.ts";
import type { Address, Network } from "../../core/base/seams.ts";
import { TLS_REMEDIES } from "../base/tls.ts";
import { system } from "./system.ts";

export const variable: (name: string) => string | undefined = system.variable;

/** Deno gives the cause of a failed handshake only as a code. */
const TLS_FAULTS: [code: RegExp, words: string][] = [
  [
    /CaUsedAsEndEntity/,
    "The server's certificate is self-signed and marked as an authority's. Make it again with " +
    "basicConstraints=CA:FALSE, and pass it as --ca-file",
  ],
  [/UnknownIssuer|BadSignature/, TLS_REMEDIES.untrusted],
  [/NotValidForName|not valid for name/, TLS_REMEDIES.otherName],
  [/Expired|NotValidYet|certificate expired|not valid yet/, TLS_REMEDIES.outOfDate],
  [/corrupt message|InvalidContentType/, TLS_REMEDIES.notTls],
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
    // Like a fault of TLS, a missing --allow-net needs a person, and waiting will not mend it.
    if (system.isForbidden(error)) return messageOf(error);
    if (!(error instanceof Deno.errors.InvalidData || error instanceof TypeError)) return null;
    const words = TLS_FAULTS.find(([code]) => code.test(error.message))?.[1];
    return words ? `${words} (${error.message})` : error.message;
  },
  refusesCertificate: (message) => /fatal alert: \w*(Certificate|UnknownCA)/.test(message),
  proxySetting: (name) => variable(name.toLowerCase()) ?? variable(name),
};
