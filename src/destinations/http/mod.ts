/** HTTP and HTTPS, to one URL. */
import type { Destination } from "../../core/base/destination.ts";
import { usageError } from "../../core/base/errors.ts";
import type { SendingOptions } from "../../core/delivery/options.ts";
import { CODE_RULES, ID_RULES, type Kind, readTlsFiles, TLS_RULES } from "../common/options.ts";
import { Client } from "./client.ts";
import { siteAt } from "./site.ts";
import { givenHeaders } from "./headers.ts";
import { HTTP_RULES, type HttpOptions } from "./options.ts";
import { openProtocol } from "./protocols/mod.ts";
import type { Conversation, Protocol } from "./protocols/protocol.ts";
import { checkPartitionPlaces } from "./protocols/target.ts";
import { signerIn } from "./formats/signature.ts";
import type { JudgeOptions } from "./status.ts";

export const HTTP: Kind<HttpOptions> = {
  name: "HTTP",
  addresses: /^https?:/i,
  example: "https://…",
  rules: { ...HTTP_RULES, ...TLS_RULES, ...CODE_RULES, ...ID_RULES },
  open: httpDestination,
};

export function httpDestination(
  address: string,
  options: JudgeOptions & SendingOptions,
): Destination {
  const url = URL.parse(address);
  checkPartitionPlaces(address, url);
  if (!url) throw usageError("--to is not a URL. Write it as https://HOST/PATH.");
  return destinationSpeaking(openProtocol(url, options), url, options);
}

/** Connects to the URL's host. A probe asks about its path. */
export function destinationSpeaking(
  protocol: Protocol | Conversation,
  url: URL,
  options: JudgeOptions,
): Destination {
  const tls = readTlsFiles(options);
  const site = siteAt(url, {
    headers: givenHeaders(options),
    signer: signerIn(options.signSecretFile),
    tls,
    secrets: protocol.secrets,
  }, options);
  const client = new Client(protocol, tls, options);
  return {
    // Credentials may be rotated without making it another destination.
    identity: (options.protocol ? `${options.protocol} ` : "") + url.origin + url.pathname +
      url.search,
    label: url.origin,
    ...protocol.traits,
    prepare: (lane, reuse) => client.prepare(lane, reuse, site),
    probe: (partition) => client.probe(site, partition),
    send: (request) => client.send(request, site),
    close: () => client.close(),
  };
}
