/**
 * The form of a state file: one line of JSON that starts with its own checksum and the format
 * version, then, for some, a payload whose length and CRC-32 that line gives.
 */
import * as z from "zod/mini";
import { checksum, sumText } from "./checksum.ts";
import { errnoOf } from "./errors.ts";
import { ProblemError } from "./problems.ts";
import type { Files, Hash, Seams } from "./seams.ts";
import { decode, encode, NEWLINE } from "./text.ts";

export const FORMAT_VERSION = 2;

/** What format 2 adds is optional, so a file of format 1 is read as it is. */
export function isKnownFormat(version: unknown): boolean {
  return version === 1 || version === FORMAT_VERSION;
}

const SUM_START = '{"sum":"'.length;
const SUM_END = SUM_START + 8;

/** A whole number from 0. */
export const Count: z.ZodMiniType<number> = z.int().check(z.nonnegative());
export const Names = z.readonly(z.array(z.string()));

/** How each member of `T` is stored. One that is left out fails the type check. */
export type Stored<T> = { [K in keyof T]-?: z.ZodMiniOptional<z.ZodMiniType<NonNullable<T[K]>>> };

export function damaged(path: string, cause: string): ProblemError {
  return new ProblemError(path, "damaged", cause);
}

export function seal(value: object): Uint8Array {
  const line = encode(JSON.stringify({ sum: sumText(0), format: FORMAT_VERSION, ...value }) + "\n");
  line.set(encode(sumText(checksum(line, SUM_END))), SUM_START);
  return line;
}

export function unseal<T>(path: string, line: Uint8Array, schema: z.ZodMiniType<T>): T {
  if (line.length === 0) throw damaged(path, "It is empty, or cut short in its first line");
  const sum = decode(line.subarray(0, SUM_END));
  if (sum !== `{"sum":"${sumText(checksum(line, SUM_END))}`) {
    throw damaged(path, "Its checksum does not match");
  }
  const value = JSON.parse(decode(line));
  const parsed = z.safeParse(schema, value);
  if (!parsed.success || !isKnownFormat(value.format)) {
    throw damaged(path, "It does not hold what such a file holds");
  }
  return parsed.data;
}

/** The bytes of a state file that must exist. */
export function readState(files: Files, path: string): Uint8Array {
  try {
    return files.readAll(path);
  } catch (error) {
    if (errnoOf(error) === "ENOENT") throw damaged(path, "It is missing");
    // It may pass. If it does not, `recover --accept-damage` has to know which file it is.
    if (errnoOf(error) === "EIO") throw new ProblemError(path, "io_error", "It cannot be read");
    throw error;
  }
}

export function readSealed<T>(files: Files, path: string, schema: z.ZodMiniType<T>): T {
  return unseal(path, readState(files, path), schema);
}

export function payloadCrc(hash: Hash, payload: readonly Uint8Array[]): number {
  return payload.reduce((sum, part) => hash.crc32(part, sum), 0);
}

export function sealWithPayload(
  hash: Hash,
  header: object,
  payload: readonly Uint8Array[],
  crc: number = payloadCrc(hash, payload),
): Uint8Array[] {
  const bytes = payload.reduce((sum, part) => sum + part.length, 0);
  return [seal({ ...header, bytes, crc }), ...payload];
}

const Extent = z.object({ bytes: Count, crc: Count });

export function readWithPayload<T>(
  { files, hash }: Seams,
  path: string,
  schema: z.ZodMiniType<T>,
): { header: T; payload: Uint8Array } {
  const [line, payload] = splitLine(readState(files, path));
  const { bytes, crc } = unseal(path, line, Extent);
  if (payload.length !== bytes) throw damaged(path, `It has ${payload.length} of ${bytes} bytes`);
  if (hash.crc32(payload, 0) !== crc) throw damaged(path, "Its checksum does not match");
  return { header: unseal(path, line, schema), payload };
}

/** The first line with its newline, and the rest. */
export function splitLine(bytes: Uint8Array): [Uint8Array, Uint8Array] {
  const end = bytes.indexOf(NEWLINE) + 1;
  return [bytes.subarray(0, end), bytes.subarray(end)];
}

/** The value of a line of JSON, or null if it is not JSON of that shape. */
export function parseLine<T>(text: string, schema: z.ZodMiniType<T>): T | null {
  try {
    return z.safeParse(schema, JSON.parse(text)).data ?? null;
  } catch (error) {
    if (error instanceof SyntaxError) return null;
    throw error;
  }
}
