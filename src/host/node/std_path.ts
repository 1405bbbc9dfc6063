/** Stands in for `@std/path`, which asks only Deno for the working directory. */
import * as std from "@std/path";

export * from "@std/path";

export function resolve(...paths: string[]): string {
  return std.resolve(paths[0]?.startsWith("/") ? "/" : globalThis.process.cwd(), ...paths);
}

export function relative(from: string, to: string): string {
  return std.relative(resolve(from), resolve(to));
}
