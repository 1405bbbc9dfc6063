/** The calls of the C library that Node lacks. koffi is loaded when the first is needed. */
import { createRequire } from "node:module";
import { getSystemErrorName } from "node:util";
import { once } from "../base/builtins.ts";

type Call = (...args: (number | string | Int32Array)[]) => number;

interface Koffi {
  load(library: null): { func(signature: string): Call };
  errno(): number;
}

const SIGNATURES = {
  flock: "int flock(int, int)",
  pipe: "int pipe(void *)",
  fcntl: "int fcntl(int, int, ...)",
};

const koffi = once((): Koffi => createRequire(import.meta.url)("koffi"));
const calls = new Map<string, Call>();

/** Throws as `node:fs` does. An argument in place of `...` follows the name of its type. */
export function libc(name: keyof typeof SIGNATURES, ...args: Parameters<Call>): void {
  if (!calls.has(name)) calls.set(name, koffi().load(null).func(SIGNATURES[name]));
  if (calls.get(name)!(...args) !== -1) return;
  const code = getSystemErrorName(-koffi().errno());
  throw Object.assign(new Error(`${code}: ${name} failed`), { code });
}
