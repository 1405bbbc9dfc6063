/** HTTP, where the caller chooses the URL, headers and signing secret for each partition. */
import type { Destination, Refusal, Request, Result } from "../core/base/destination.ts";
import { assert, messageOf, usageError } from "../core/base/errors.ts";
import { MAX_CONCURRENCY } from "../core/base/limits.ts";
import type { SendingOptions } from "../core/delivery/options.ts";
import { within } from "./common/deadlines.ts";
import { readTlsFiles, timeoutMs, tooSlow } from "./common/options.ts";
import { NO_PARTITION } from "./common/partitions.ts";
import { givenHeaders, headerNamed } from "./http/headers.ts";
import { openProtocolForAnyUrl } from "./http/protocols/mod.ts";
import { checkPartitionPlaces } from "./http/protocols/target.ts";
import { signerIn, signerWith } from "./http/formats/signature.ts";
import { type JudgeOptions, ReplyJudge } from "./http/status.ts";
import { Client } from "./http/client.ts";
import { Recent } from "./common/recent.ts";
import { type Site, siteAt, type SiteParts } from "./http/site.ts";

/** Where one partition's records go. */
export interface Endpoint {
  /** An `http:` or `https:` URL. */
  url: string | URL;
  /** By name. Each replaces the drain's own header of that name. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** A Standard Webhooks secret, `whsec_…`. */
  signSecret?: string | undefined;
}

/** An HTTP endpoint for each partition, which spoolbox's own client sends to. */
export interface Endpoints {
  /**
   * An answer is used for up to 5 s, and until a request fails. If it gives nothing or throws, that
   * partition's records wait, and the others go on.
   */
  endpointFor(
    partition: string,
  ): Endpoint | null | undefined | Promise<Endpoint | null | undefined>;
}

/** A secret that was rotated is in use by then, however long the drain runs. */
const KEPT_MS = 5000;
const FIELDS: readonly string[] = ["url", "headers", "signSecret"] satisfies (keyof Endpoint)[];

export function chosenDestination(
  endpoints: Endpoints,
  options: JudgeOptions & SendingOptions,
): Destination {
  const protocol = openProtocolForAnyUrl(options);
  const shared = {
    headers: givenHeaders(options),
    signer: signerIn(options.signSecretFile),
    tls: readTlsFiles(options),
  };
  // A slip in --ok-when or --retry-on is the caller's, and no customer's.
  new ReplyJudge(options, String);
  const client = new Client(protocol, shared.tls, options);
  const known = new Recent<{ site: Site; untilMs: number }>(2 * MAX_CONCURRENCY);
  const prepared: { partition: string; site: Site }[] = [];

  const ask = async (partition: string): Promise<Site | Refusal> => {
    const answer = await within(timeoutMs(options), answerOf(endpoints, partition));
    if (!answer) {
      return { kind: "unavailable", detail: tooSlow(options, "answer from endpointFor") };
    }
    if ("kind" in answer) return answer;
    try {
      const site = siteOf(answer.endpoint, shared, options);
      known.set(partition, { site, untilMs: performance.now() + KEPT_MS });
      return site;
    } catch (error) {
      return { kind: "misconfigured", detail: withoutUrls(error).replace(/\.$/, "") };
    }
  };

  const forgetIfFailed = <T extends Result | null>(partition: string, result: T): T => {
    if (result && "kind" in result && result.kind !== "delivered") known.delete(partition);
    return result;
  };

  const prepare = (
    lane: number,
    reuse: boolean,
    partition: string | null,
  ): Promise<Refusal | null> | null => {
    if (partition === null) return null;
    const { site, untilMs = 0 } = known.get(partition) ?? {};
    if (!site || untilMs < performance.now()) {
      return ask(partition).then((found) => "kind" in found ? found : null);
    }
    prepared[lane] = { partition, site };
    return client.prepare(lane, reuse, site)?.then((said) => forgetIfFailed(partition, said)) ??
      null;
  };

  const send = async (request: Request): Promise<Result> => {
    if (request.partition === null) return NO_PARTITION;
    const { partition, site } = prepared[request.lane]!;
    assert(partition === request.partition, "a lane is prepared for the partition that it sends");
    return forgetIfFailed(partition, await client.send(request, site));
  };

  return {
    // Customers come, go and move, and it is still the same destination.
    identity: `${options.protocol ?? "plain"} endpoints`,
    label: "each partition's endpoint",
    ...protocol.traits,
    hasHostPerPartition: true,
    prepare,
    send,
    async probe(partition) {
      if (partition === null) return null;
      const found = await ask(partition);
      return "kind" in found ? found : await client.probe(found, partition);
    },
    close: () => client.close(),
  };
}

async function answerOf(
  endpoints: Endpoints,
  partition: string,
): Promise<{ endpoint: Endpoint } | Refusal> {
  try {
    const endpoint = await endpoints.endpointFor(partition);
    if (endpoint) return { endpoint };
    return { kind: "misconfigured", detail: "endpointFor knows no such partition" };
  } catch (error) {
    return { kind: "unavailable", detail: `endpointFor threw: ${withoutUrls(error)}` };
  }
}

/** `new URL` and database drivers quote the URL that they failed on, secrets and all. */
function withoutUrls(error: unknown): string {
  return messageOf(error).replace(/(?<=Invalid URL: ).*|\S*:\/\/\S+/g, "[hidden]");
}

/** Throws if it will not do, and shows none of its values. */
function siteOf(endpoint: Endpoint, shared: SiteParts, options: JudgeOptions): Site {
  // With `secret` for `signSecret`, the request would go unsigned.
  if (typeof endpoint !== "object" || Object.keys(endpoint).some((key) => !FIELDS.includes(key))) {
    throw usageError("endpointFor gave something other than {url, headers, signSecret}.");
  }
  const { headers = {}, signSecret } = endpoint;
  const address = String(endpoint.url);
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw usageError("The url that endpointFor gave is not an HTTP or HTTPS URL.");
  }
  checkPartitionPlaces(address, url);
  // A list, a Map or a Headers has no members, so its headers would be left out without a word.
  if (Symbol.iterator in Object(headers)) {
    throw usageError("The headers that endpointFor gave are not a plain object.");
  }
  const own = Object.entries(headers).map(([name, value]) =>
    headerNamed(name, value, "One of the headers that endpointFor gave")
  );
  return siteAt(url, {
    ...shared,
    headers: [...shared.headers.filter(({ id }) => !own.some((its) => its.id === id)), ...own],
    signer: signSecret === undefined
      ? shared.signer
      : signerWith(signSecret ?? "", "The signSecret that endpointFor gave"),
  }, options);
}
