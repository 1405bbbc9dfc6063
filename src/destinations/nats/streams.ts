/** The questions that we ask of JetStream's API, and only when an ack leaves a doubt. */
import { decodeBase64 } from "@std/encoding/base64";
import * as z from "zod/mini";
import { parseLine } from "../../core/base/sealed.ts";
import { ApiError } from "./acks.ts";
import type { Connection } from "./connection.ts";

/** The `err_code`s of a cluster with no leader, and of a stream that is offline. */
const TEMPORARY_ERRORS = [10008, 10118, 10194];

const Failure = z.object({ error: ApiError });
const Names = z.object({ streams: z.nullable(z.array(z.string())) });
const Info = z.object({
  created: z.string(),
  config: z.object({ duplicate_window: z.optional(z.number()) }),
});
const Stored = z.object({ message: z.object({ data: z.optional(z.string()) }) });

export type Lookup<T> =
  | { kind: "found"; value: T }
  /** Asking again later may help after `unanswered`, and will not after `refused`. */
  | { kind: "unanswered" | "refused"; detail: string };

/** For how long a stream remembers an id. */
export interface DuplicateWindow {
  stream: string;
  lengthMs: number;
  createdMs: number;
}

export async function readWindow(
  connection: Connection,
  subject: string,
): Promise<Lookup<DuplicateWindow>> {
  const names = await ask(connection, "NAMES", { subject }, Names);
  if (names.kind !== "found") return names;
  const [stream] = names.value.streams ?? [];
  if (stream === undefined) {
    return { kind: "refused", detail: "No stream of this account lists the subject" };
  }
  const info = await ask(connection, `INFO.${stream}`, {}, Info);
  if (info.kind !== "found") return info;
  const { created, config: { duplicate_window: nanoseconds = 0 } } = info.value;
  const value = { stream, lengthMs: nanoseconds / 1e6, createdMs: Date.parse(created) };
  return { kind: "found", value };
}

export async function readMessage(
  connection: Connection,
  stream: string,
  seq: number,
): Promise<Lookup<Uint8Array>> {
  const stored = await ask(connection, `MSG.GET.${stream}`, { seq }, Stored);
  if (stored.kind !== "found") return stored;
  return { kind: "found", value: decodeBase64(stored.value.message.data ?? "") };
}

async function ask<T extends object>(
  connection: Connection,
  topic: string,
  question: object,
  form: z.ZodMiniType<T>,
): Promise<Lookup<T>> {
  const message = { subject: `$JS.API.STREAM.${topic}`, body: JSON.stringify(question) };
  const reply = await connection.request(message, (text): Lookup<T> | null => {
    const error = parseLine(text, Failure)?.error;
    if (error) {
      const kind = TEMPORARY_ERRORS.includes(error.err_code ?? 0) ? "unanswered" : "refused";
      return { kind, detail: error.description };
    }
    const value = parseLine(text, form);
    return value && { kind: "found", value };
  });
  if (reply.kind === "answer") return reply.answer;
  const isTemporary = reply.kind === "silence" || reply.kind === "closed";
  return { kind: isTemporary ? "unanswered" : "refused", detail: reply.detail };
}
