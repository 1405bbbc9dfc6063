/** Which proxy the environment names for a URL. */
import { usageError } from "../../core/base/errors.ts";
import { nodeNet } from "../../host/deno/builtins.ts";
import { addressOf } from "./dial.ts";

function variable(name: string): string {
  return Deno.env.get(name.toLowerCase()) || Deno.env.get(name) || "";
}

/** Only HTTPS is tunnelled. A proxy that handles plain requests itself may send one twice. */
export function proxyFor(url: URL): URL | null {
  const named = url.protocol === "https:" ? variable("HTTPS_PROXY") : "";
  if (!named || variable("NO_PROXY").split(/[\s,]+/).some((rule) => exempts(rule, url))) {
    return null;
  }
  const proxy = URL.parse(named.includes("://") ? named : `http://${named}`);
  if (proxy?.protocol === "http:") return proxy;
  throw usageError("HTTPS_PROXY must be http://HOST:PORT. Mend it, or name this host in NO_PROXY.");
}

/** A rule is `*`, a domain with its subdomains, an address or a range, with or without a port. */
function exempts(rule: string, url: URL): boolean {
  const { hostname, port } = addressOf(url);
  const [network = "", bits] = rule.split("/");
  if (bits !== undefined) {
    const { isIP, BlockList } = nodeNet();
    const family = isIP(network) === 6 ? "ipv6" : "ipv4";
    const isRange = /^\d+$/.test(bits) && Number(bits) <= (family === "ipv6" ? 128 : 32);
    if (!isRange || isIP(network) === 0 || isIP(network) !== isIP(hostname)) return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(hostname, family);
  }
  const name = rule.toLowerCase().replace(/^\*?\./, "");
  return name === "*" || name !== "" &&
      [hostname, url.hostname, `${url.hostname}:${port}`].some((own) =>
        `.${own}`.endsWith(`.${name}`)
      );
}
