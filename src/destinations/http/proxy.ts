/** Which proxy the environment names for a URL. */
import { usageError } from "../../core/base/errors.ts";
import { nodeNet } from "../../host/base/builtins.ts";
import { network } from "../../host/deno/network.ts";
import { addressOf } from "./dial.ts";

/** Only HTTPS is tunnelled. A proxy that handles plain requests itself may send one twice. */
export function proxyFor(url: URL): URL | null {
  const named = url.protocol === "https:" && network.proxySetting("HTTPS_PROXY");
  if (!named) return null;
  const rules = network.proxySetting("NO_PROXY")?.split(/[\s,]+/);
  if (rules?.some((rule) => exempts(rule, url))) return null;
  const proxy = URL.parse(named.includes("://") ? named : `http://${named}`);
  if (proxy?.protocol === "http:") return proxy;
  throw usageError("HTTPS_PROXY must be http://HOST:PORT. Mend it, or name this host in NO_PROXY.");
}

/** A rule is `*`, a domain with its subdomains, an address or a range, with or without a port. */
function exempts(rule: string, url: URL): boolean {
  const { hostname, port } = addressOf(url);
  const [subnet = "", bits] = rule.split("/");
  if (bits !== undefined) {
    const { isIP, BlockList } = nodeNet();
    const family = isIP(subnet) === 6 ? "ipv6" : "ipv4";
    const isRange = /^\d+$/.test(bits) && Number(bits) <= (family === "ipv6" ? 128 : 32);
    if (!isRange || isIP(subnet) === 0 || isIP(subnet) !== isIP(hostname)) return false;
    const range = new BlockList();
    range.addSubnet(subnet, Number(bits), family);
    return range.check(hostname, family);
  }
  const name = rule.toLowerCase().replace(/^\*?\./, "");
  return name === "*" || name !== "" &&
      [hostname, url.hostname, `${url.hostname}:${port}`].some((own) =>
        `.${own}`.endsWith(`.${name}`)
      );
}
