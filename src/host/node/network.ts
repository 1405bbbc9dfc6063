/** The `Network` seam, on Node and Bun. */
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import { messageOf } from "../../core/base/errors.ts";
import type { Address, Network } from "../../core/base/seams.ts";
import { TLS_REMEDIES } from "../base/tls.ts";
import { system } from "./system.ts";
import { NodeSocket } from "./socket.ts";
import { nodeTls } from "./tls.ts";

export const variable: (name: string) => string | undefined = system.variable;

const TLS_FAULTS: [code: RegExp, words: string][] = [
  [/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|SIGNATURE_FAILURE/, TLS_REMEDIES.untrusted],
  [/ALTNAME_INVALID/, TLS_REMEDIES.otherName],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, TLS_REMEDIES.outOfDate],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, TLS_REMEDIES.notTls],
];
/** The codes of TLS itself and of checking a certificate, as against those of the network. */
const OF_TLS =
  /^ERR_(O?SSL|TLS|BORINGSSL)|CERT|CRL|^INVALID_(CA|PURPOSE)|^PATH_LENGTH|^UNSPECIFIED/;

type Trust = Parameters<Network["connectTls"]>[0];

/** Parsing the authorities takes tens of milliseconds, which each pass of a service would pay. */
const contexts = new Map<string, tls.SecureContext>();
const MAX_CONTEXTS = 8;

function contextFor({ caCerts, cert, key }: Trust): tls.SecureContext {
  const name = [...caCerts, cert, key].join("\0");
  if (!contexts.has(name)) {
    if (contexts.size >= MAX_CONTEXTS) contexts.clear();
    const ca = [...new Set([...nodeTls().getCACertificates(), ...caCerts])];
    contexts.set(name, tls.createSecureContext({ ca, cert, key }));
  }
  return contexts.get(name)!;
}

async function opened(stream: net.Socket, event: string, signal: AbortSignal): Promise<NodeSocket> {
  const socket = new NodeSocket(stream);
  if (signal.aborted) socket.close();
  signal.addEventListener("abort", () => socket.close());
  await once(stream, event, { signal }).catch((error) => {
    socket.close();
    // For a name with several addresses, the error has no message but theirs.
    throw error instanceof AggregateError ? error.errors[0] : error;
  });
  return socket;
}

function connect({ hostname: host, port }: Address, signal: AbortSignal): Promise<NodeSocket> {
  return opened(net.connect({ host, port, noDelay: true }), "connect", signal);
}

export const network: Network = {
  connect,
  async connectTls(to, signal, tunnel?: NodeSocket) {
    const secureContext = contextFor(to);
    const stream = tls.connect({
      socket: (tunnel ?? await connect(to, signal)).handOver(),
      host: to.hostname,
      ...!net.isIP(to.hostname) && { servername: to.hostname },
      secureContext,
      // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
      rejectUnauthorized: true,
    });
    return await opened(stream, "secureConnect", signal);
  },
  tlsFault(error) {
    const code = error instanceof Error && "code" in error ? String(error.code) : "";
    const words = TLS_FAULTS.find(([pattern]) => pattern.test(code))?.[1];
    if (words) return `${words} (${code})`;
    return OF_TLS.test(code) ? messageOf(error).trim() : null;
  },
  refusesCertificate: (message) => /alert[ _](\w+[ _])?(certificate|unknown[ _]ca)/i.test(message),
  proxySetting: (name) => variable(name.toLowerCase()) ?? variable(name),
};
