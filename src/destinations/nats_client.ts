/** The official client, behind our outcomes. It is large, so it is loaded only to send. */
import { jetstream, JetStreamApiError } from "@nats-io/jetstream";
import {
  type Authenticator,
  connect,
  credsAuthenticator,
  errors,
  headers,
  type NatsConnection,
  nkeyAuthenticator,
  tokenAuthenticator,
  usernamePasswordAuthenticator,
} from "@nats-io/transport-node";
import { DELIVERED, type Outcome, type Refusal } from "../core/destination.ts";
import { messageOf } from "../core/errors.ts";
import { encode } from "../core/text.ts";
import { nodeTls } from "../host/builtins.ts";
import type { TlsFiles } from "./options.ts";

export interface NatsTarget {
  servers: string[];
  user: string | undefined;
  password: string | undefined;
  credentials: string | undefined;
  tls: TlsFiles | undefined;
  timeoutMs: number;
}

export interface NatsClient {
  isOpen(): boolean;
  publish(subject: string, body: Uint8Array, id: string, scope: string | null): Promise<Outcome>;
  close(): Promise<void>;
}

export async function connectNats(target: NatsTarget): Promise<NatsClient | Refusal> {
  const { servers, tls, timeoutMs } = target;
  let connection: NatsConnection;
  try {
    connection = await connect({
      servers,
      name: "spoolbox",
      timeout: timeoutMs,
      // A client that reconnects writes out what it had buffered. This one never does.
      reconnect: false,
      noAsyncTraces: true,
      authenticator: authenticators(target),
      ...tls && { tls: { ...tls, ca: tls.ca ?? nodeTls().getCACertificates("system").join("\n") } },
    });
  } catch (error) {
    const detail = causesOf(error).map(messageOf).join(": ");
    const needsPerson = /authoriz|authentic|certificate|\btls\b|credentials|nkey/i.test(detail);
    return { kind: needsPerson ? "misconfigured" : "unavailable", detail };
  }
  const stream = jetstream(connection, { timeout: timeoutMs });
  return {
    isOpen: () => !connection.isClosed(),
    async publish(subject, body, id, scope) {
      const extra = headers();
      if (scope !== null) extra.set("Spoolbox-Scope", scope);
      try {
        await stream.publish(subject, body, { msgID: id, headers: extra, retries: 1 });
        return DELIVERED;
      } catch (error) {
        return outcomeOf(error);
      }
    },
    close: () => connection.close(),
  };
}

function authenticators({ user, password, credentials }: NatsTarget): Authenticator[] {
  if (credentials?.includes("BEGIN NATS USER JWT")) {
    return [credsAuthenticator(encode(`${credentials}\n`))];
  }
  if (credentials && /^SU[A-Z2-7]{56}$/.test(credentials)) {
    return [nkeyAuthenticator(encode(credentials))];
  }
  const [name, secret] = credentials?.split(/:(.*)/s) ?? [user, password];
  if (name === undefined) return [];
  return [
    secret === undefined ? tokenAuthenticator(name) : usernamePasswordAuthenticator(name, secret),
  ];
}

function causesOf(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}

function outcomeOf(error: unknown): Outcome {
  const detail = messageOf(error);
  const is = (type: abstract new (...args: never[]) => Error): boolean =>
    causesOf(error).some((cause) => cause instanceof type);
  if (is(errors.NoRespondersError)) {
    return { kind: "unavailable", detail: "No stream takes this subject" };
  }
  if (is(errors.PermissionViolationError)) return { kind: "misconfigured", detail };
  if (is(errors.InvalidArgumentError)) return { kind: "rejected", detail };
  if (error instanceof JetStreamApiError) {
    const { status } = error;
    if (status === 503 || status === 429) return { kind: "unavailable", detail };
    if (status === 400) return { kind: "rejected", detail };
  }
  return { kind: "unknown", detail };
}
