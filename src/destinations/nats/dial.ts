/** Connects and logs in, with the official client. */
import {
  type Authenticator,
  connect,
  credsAuthenticator,
  type NatsConnection,
  nkeyAuthenticator,
  tokenAuthenticator,
  usernamePasswordAuthenticator,
} from "@nats-io/transport-node";
import type { Refusal } from "../../core/base/destination.ts";
import { messageOf } from "../../core/base/errors.ts";
import { encode } from "../../core/base/text.ts";
import { nodeTls } from "../../host/deno/tls.ts";
import type { Login, NatsTarget } from "./target.ts";

export async function dial(target: NatsTarget): Promise<NatsConnection | Refusal> {
  const { servers, login, tls, timeoutMs } = target;
  try {
    return await connect({
      servers,
      name: "spoolbox",
      timeout: timeoutMs,
      // A client that reconnects writes out what it had buffered. This one never does.
      reconnect: false,
      noAsyncTraces: true,
      authenticator: authenticators(login),
      ...tls && { tls: { ...tls, ca: tls.ca ?? nodeTls().getCACertificates("system").join("\n") } },
    });
  } catch (error) {
    const detail = causesOf(error).map(messageOf).join(": ");
    const needsPerson = /authoriz|authentic|certificate|\btls\b|credentials|nkey/i.test(detail);
    return { kind: needsPerson ? "misconfigured" : "unavailable", detail };
  }
}

function authenticators(login: Login): Authenticator[] {
  switch (login.kind) {
    case "none":
      return [];
    case "token":
      return [tokenAuthenticator(login.token)];
    case "password":
      return [usernamePasswordAuthenticator(login.user, login.password)];
    case "nkey":
      return [nkeyAuthenticator(encode(login.seed))];
    case "creds":
      return [credsAuthenticator(encode(login.text))];
  }
}

function causesOf(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}
