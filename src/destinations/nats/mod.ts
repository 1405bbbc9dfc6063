/** NATS JetStream: one message for each record, with its key as `Nats-Msg-Id`. */
import type { Destination, Refusal } from "../../core/base/destination.ts";
import {
  ID_RULES,
  type Kind,
  LOGIN_RULES,
  type SharedOptions,
  TLS_RULES,
} from "../common/options.ts";
import { redactor } from "../common/secrets.ts";
import type { Publisher, PublisherOptions } from "./publisher.ts";
import { readTarget } from "./target.ts";

export const NATS: Kind = {
  name: "NATS",
  addresses: /^(nats|tls):/i,
  example: "nats://HOST/SUBJECT",
  rules: { ...ID_RULES, ...LOGIN_RULES, ...TLS_RULES },
  onlyOne: "batch",
  open: natsDestination,
};

function natsDestination(
  url: string,
  options: SharedOptions & PublisherOptions,
): Destination {
  const target = readTarget(url, options);
  const redact = redactor(target.secrets);
  let publisher: Publisher | null = null;
  let connecting: Promise<Refusal | null> | null = null;

  const connect = async (): Promise<Refusal | null> => {
    // The client is large, and a pass with nothing to send needs none of it.
    const connected = await (await import("./publisher.ts")).Publisher.open(target, options);
    connecting = null;
    if ("kind" in connected) return { ...connected, detail: redact(connected.detail) };
    publisher = connected;
    return null;
  };

  return {
    // The servers of a cluster may be listed in any order.
    identity: `nats://${target.servers.toSorted()}/${target.subject}`,
    label: `nats://${target.servers}/${target.subject}`,
    prepare: () => publisher?.connection.isOpen ? null : connecting ??= connect(),
    async send(request) {
      const outcome = await publisher!.publish(request);
      return outcome.kind === "delivered"
        ? outcome
        : { ...outcome, detail: redact(outcome.detail) };
    },
    close: () => publisher?.connection.close(),
  };
}
