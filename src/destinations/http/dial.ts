/** Opens a connection: DNS, TCP, a proxy's tunnel and TLS. None of it sends a record. */
import { encodeBase64 } from "@std/encoding/base64";
import type { Refusal } from "../../core/base/destination.ts";
import { messageOf } from "../../core/base/errors.ts";
import { KiB } from "../../core/base/limits.ts";
import { decode, encode } from "../../core/base/text.ts";
import { nodeTls } from "../../host/deno/builtins.ts";
import { writeAll } from "../../host/deno/streams.ts";
import { within } from "../common/deadlines.ts";
import { type DestinationOptions, timeoutMs, type TlsFiles, tooSlow } from "../common/options.ts";
import { percentDecoded } from "../common/secrets.ts";
import { explainTlsFault } from "../common/tls_faults.ts";

export function basicAuthorization({ username, password }: URL): string | null {
  const login = `${percentDecoded(username)}:${percentDecoded(password)}`;
  return login === ":" ? null : `Basic ${encodeBase64(login)}`;
}

export function addressOf({ hostname, port, protocol }: URL): { hostname: string; port: number } {
  const usual = protocol === "https:" ? 443 : 80;
  return { hostname: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || usual };
}

export function dialer(
  url: URL,
  proxy: URL | null,
  { ca, cert, key }: TlsFiles,
  options: DestinationOptions,
): () => Promise<Deno.Conn | Refusal> {
  const address = addressOf(url);
  let caCerts: string[] | undefined;

  const open = async (signal: AbortSignal): Promise<Deno.Conn | Refusal> => {
    let socket: Deno.Conn | undefined;
    const owned = <T extends Deno.Conn>(opened: T): T => {
      socket = opened;
      signal.throwIfAborted();
      return opened;
    };
    const close = (): void => {
      try {
        socket?.close();
      } catch (error) {
        // A failed start of TLS has closed it already.
        if (!(error instanceof Deno.errors.BadResource)) throw error;
      }
    };
    signal.addEventListener("abort", close);
    try {
      if (url.protocol === "https:") {
        caCerts ??= [...nodeTls().getCACertificates("system"), ...ca ? [ca] : []];
      }
      let secure: Deno.TlsConn;
      if (caCerts && cert && key) {
        // `startTls` would drop the certificate without a word.
        secure = owned(await Deno.connectTls({ ...address, caCerts, cert, key }));
      } else {
        const plain = owned(await Deno.connect({ ...proxy ? addressOf(proxy) : address, signal }));
        plain.setNoDelay(true);
        const refusal = proxy && await tunnel(plain, url, proxy);
        if (refusal) close();
        if (refusal || !caCerts) return refusal ?? plain;
        secure = owned(await Deno.startTls(plain, { hostname: address.hostname, caCerts }));
      }
      await secure.handshake();
      return secure;
    } catch (error) {
      close();
      const isTls = error instanceof Deno.errors.InvalidData || error instanceof TypeError;
      return isTls
        ? { kind: "misconfigured", detail: explainTlsFault(messageOf(error)) }
        : { kind: "unavailable", detail: messageOf(error) };
    }
  };

  return async () => {
    const abort = new AbortController();
    const opened = await within(timeoutMs(options), open(abort.signal));
    if (opened) return opened;
    abort.abort();
    return { kind: "unavailable", detail: tooSlow(options, "connection") };
  };
}

/** Asks the proxy for a tunnel. The client speaks first in TLS, so nothing follows its answer. */
async function tunnel(socket: Deno.Conn, url: URL, proxy: URL): Promise<Refusal | null> {
  const authority = `${url.hostname}:${addressOf(url).port}`;
  const login = basicAuthorization(proxy);
  const lines = [`CONNECT ${authority} HTTP/1.1`, `Host: ${authority}`];
  if (login) lines.push(`Proxy-Authorization: ${login}`);
  await writeAll(socket, encode(`${lines.join("\r\n")}\r\n\r\n`));
  const buffer = new Uint8Array(16 * KiB);
  let head = "";
  for (let length; !head.includes("\r\n\r\n") && head.length < buffer.length;) {
    if ((length = await socket.read(buffer)) === null) break;
    head += decode(buffer.subarray(0, length));
  }
  const status = Number(/^HTTP\/1\.\d (\d{3})/.exec(head)?.[1]);
  if (status >= 200 && status < 300) return null;
  const kind = status >= 400 && status < 500 && status !== 408 && status !== 429
    ? "misconfigured"
    : "unavailable";
  return { kind, detail: `The proxy ${proxy.host} answered ${status || "nothing"}` };
}
