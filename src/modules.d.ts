// Types for the npm build of @std, which ships none. Only what is used, as JSR's 1.x has it.
// A project that imports a clone does not see these, so the source must also check without them:
// `deno task check:consumer`.

declare module "@std/assert" {
  export function assert(expr: unknown, msg?: string): asserts expr;
  export function assertEquals<T>(actual: T, expected: T, msg?: string): void;
}

declare module "@std/bytes" {
  export function startsWith(source: Uint8Array, prefix: Uint8Array): boolean;
  export function concat(buffers: readonly Uint8Array[]): Uint8Array<ArrayBuffer>;
  export function equals(a: Uint8Array, b: Uint8Array): boolean;
}

declare module "@std/cli/parse-args" {
  export interface ParseOptions {
    "--"?: boolean;
    alias?: Record<string, string>;
    boolean?: readonly string[];
    string?: readonly string[];
    collect?: readonly string[];
    unknown?: (arg: string, key?: string, value?: unknown) => unknown;
  }
  /** Given names that are only `string`, JSR's takes each value for both a flag and a list. */
  export function parseArgs(
    args: readonly string[],
    options?: ParseOptions,
  ):
    & { _: (string | number)[]; "--"?: string[] }
    & Record<string, (string[] & boolean[]) | undefined>;
}

declare module "@std/encoding/base64" {
  export function encodeBase64(data: ArrayBuffer | Uint8Array | string): string;
  export function decodeBase64(base64: string): Uint8Array<ArrayBuffer>;
}

declare module "@std/encoding/hex" {
  export function encodeHex(data: ArrayBuffer | Uint8Array | string): string;
}

declare module "@std/fmt/bytes" {
  export function format(bytes: number, options?: { binary?: boolean }): string;
}

declare module "@std/fs" {
  export function ensureDirSync(dir: string | URL): void;
  export function existsSync(path: string | URL): boolean;
  export function walkSync(
    root: string | URL,
    options?: { exts?: string[]; includeDirs?: boolean },
  ): IterableIterator<Deno.DirEntry & { path: string }>;
}

declare module "@std/path" {
  export function basename(path: string): string;
  export function dirname(path: string): string;
  export function fromFileUrl(url: string | URL): string;
  export function globToRegExp(glob: string, options?: { caseInsensitive?: boolean }): RegExp;
  export function join(path: string, ...paths: string[]): string;
  export function relative(from: string, to: string): string;
  export function resolve(...paths: string[]): string;
}

declare module "@std/text/levenshtein-distance" {
  export function levenshteinDistance(a: string, b: string): number;
}
