/** NATS JetStream: one message for each record, with its key as `Nats-Msg-Id`. */
import { DELIVERED, type Destination, type Refusal } from "../core/destination.ts";
import { usageError } from "../core/errors.ts";
import type { NatsClient, NatsTarget } from "./nats_client.ts";
import { type DestinationOptions, readOptionFile, readTlsFiles, timeoutMs } from "./options.ts";
import { headerSafe, percentDecoded, redactor } from "./secrets.ts";

/** `nats://[USER:PASSWORD@]HOST[:PORT][,HOST…]/SUBJECT`, or `tls://` to insist on TLS. */
export function natsDestination(url: string, options: DestinationOptions): Destination {
  const [, scheme, login, hosts, path] =
    /^(nats|tls):\/\/(?:([^/]*)@)?([^/@\s]+)\/(.+)$/i.exec(url) ?? [];
  const subject = percentDecoded(path ?? "");
  if (!hosts || !/^[^\s.*>]+(\.[^\s.*>]+)*$/.test(subject)) {
    throw usageError("A NATS destination is nats://HOST/SUBJECT, with no wildcard in the subject.");
  }
  const [user, password] = login?.split(/:(.*)/s).map(percentDecoded) ?? [];
  const { credsFile } = options;
  const tls = readTlsFiles(options);
  const target: NatsTarget = {
    servers: hosts.split(","),
    user,
    password,
    credentials: credsFile === undefined
      ? undefined
      : readOptionFile("--creds-file", credsFile).trim(),
    tls: scheme!.toLowerCase() === "tls" || Object.keys(tls).length > 0 ? tls : undefined,
    timeoutMs: timeoutMs(options),
  };
  const redact = redactor([login ?? "", password ?? "", target.credentials ?? ""]);
  let client: NatsClient | null = null;
  let connecting: Promise<Refusal | null> | null = null;

  const connect = async (): Promise<Refusal | null> => {
    const connected = await (await import("./nats_client.ts")).connectNats(target);
    connecting = null;
    if ("kind" in connected) return { ...connected, detail: redact(connected.detail) };
    client = connected;
    return null;
  };

  return {
    // The servers of a cluster may be listed in any order.
    identity: `nats://${[...target.servers].sort()}/${subject}`,
    label: `nats://${hosts}/${subject}`,
    prepare: () => client?.isOpen() ? null : connecting ??= connect(),
    async send({ key, body, scope }) {
      const outcome = await client!.publish(subject, body.subarray(0, -1), headerSafe(key), scope);
      return outcome.kind === "delivered"
        ? DELIVERED
        : { ...outcome, detail: redact(outcome.detail) };
    },
    close: () => client?.close(),
  };
}
