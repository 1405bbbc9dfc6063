/** `deno task compile`: makes dist/spoolbox from the bundle. */
import { DENO_FLAGS, ROOT, run } from "./run.ts";

/**
 * An executable with a code cache reads it from the shared temporary directory, whoever owns it, so
 * root's cron would run bytecode that any user could have written.
 */
export const COMPILE_FLAGS: string[] = [...DENO_FLAGS, "--no-check", "--no-code-cache"];

export async function compile(
  output: string,
  flags: readonly string[],
  options: Deno.CommandOptions = {},
): Promise<void> {
  const entry = `${ROOT}/dist/bundle/cli.js`;
  await run([Deno.execPath(), "compile", ...flags, "--output", output, entry], options);
}

if (import.meta.main) await compile(`${ROOT}/dist/spoolbox`, COMPILE_FLAGS);
