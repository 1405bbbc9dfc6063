/** Opens a connection: DNS, TCP, a proxy's tunnel and TLS. None of it sends a record. */
import { encodeBase64 } from "@std/encoding/base64";
import type { Refusal } from "../../core/base/destination.ts";
import { messageOf } from "../../core/base/errors.ts";
import { KiB } from "../../core/base/limits.ts";
import type { Address, Socket } from "../../core/base/seams.ts";
import { decode, encode } from "../../core/base/text.ts";
import { nodeTls } from "../../host/deno/tls.ts";
import { network } from "../../host/deno/network.ts";
import { writeAll } from "../../host/streams.ts";
import { within } from "../common/deadlines.ts";
import { percentDecoded } from "../common/escapes.ts";
import { type SharedOptions, timeoutMs, type TlsFiles, tooSlow } from "../common/options.ts";
import { isSuccess } from "./protocols/reply.ts";

export function basicAuthorization({ username, password }: URL): string | null {
  const login = `${percentDecoded(username)}:${percentDecoded(password)}`;
  return login === ":" ? null : `Basic ${encodeBase64(login)}`;
}

export function addressOf({ hostname, port, protocol }: URL): Address {
  const usual = protocol === "https:" ? 443 : 80;
  return { hostname: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || usual };
}

export type Dial = (url: URL, proxy: URL | null) => Promise<Socket | Refusal>;

export function dialer({ ca, ...certificate }: TlsFiles, options: SharedOptions): Dial {
  let caCerts: string[] | undefined;

  const open = async (
    url: URL,
    proxy: URL | null,
    signal: AbortSignal,
  ): Promise<Socket | Refusal> => {
    if (url.protocol !== "https:") return network.connect(addressOf(url), signal);
    caCerts ??= [...nodeTls().getCACertificates("system"), ...ca ? [ca] : []];
    const to = { ...addressOf(url), caCerts, ...certificate };
    if (!proxy) return network.connectTls(to, signal);
    const socket = await network.connect(addressOf(proxy), signal);
    return await tunnel(socket, url, proxy) ?? network.connectTls(to, signal, socket);
  };

  return async (url, proxy) => {
    const abort = new AbortController();
    const opened = await within(
      timeoutMs(options),
      open(url, proxy, abort.signal).catch(refusalOf),
    );
    if (!opened || "kind" in opened) abort.abort();
    return opened ?? { kind: "unavailable", detail: tooSlow(options, "connection") };
  };
}

function refusalOf(error: unknown): Refusal {
  const fault = network.tlsFault(error);
  return { kind: fault ? "misconfigured" : "unavailable", detail: fault ?? messageOf(error) };
}

/** Asks the proxy for a tunnel. The client speaks first in TLS, so nothing follows its answer. */
async function tunnel(socket: Socket, url: URL, proxy: URL): Promise<Refusal | null> {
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
  if (isSuccess(status)) return null;
  const kind = status >= 400 && status < 500 && status !== 408 && status !== 429
    ? "misconfigured"
    : "unavailable";
  return { kind, detail: `The proxy ${proxy.host} answered ${status || "nothing"}` };
}
