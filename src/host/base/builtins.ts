/** `node:` modules double the start-up time, so each is loaded on first use. An idle pass has none. */
import type * as buffer from "node:buffer";
import type * as crypto from "node:crypto";
import type * as fs from "node:fs";
import type * as net from "node:net";
import type * as os from "node:os";
import type * as zlib from "node:zlib";

export function once<T>(compute: () => T): () => T {
  let known: { value: T } | undefined;
  return () => (known ??= { value: compute() }).value;
}

const lazily = <T>(name: string) => once(() => globalThis.process.getBuiltinModule(name) as T);

export const nodeBuffer = lazily<typeof buffer>("node:buffer");
export const nodeCrypto = lazily<typeof crypto>("node:crypto");
export const nodeFs = lazily<typeof fs>("node:fs");
export const nodeNet = lazily<typeof net>("node:net");
export const nodeOs = lazily<typeof os>("node:os");
export const nodeZlib = lazily<typeof zlib>("node:zlib");
