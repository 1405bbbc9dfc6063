import { fromFileUrl } from "@std/path";

export const ROOT: string = fromFileUrl(new URL("..", import.meta.url)).replace(/\/$/, "");

/** Runs a program to its end, showing its errors, and gives its output. Throws if it fails. */
export async function run(
  argv: readonly string[],
  options: Deno.CommandOptions = {},
): Promise<string> {
  const [program, ...args] = argv;
  const command = new Deno.Command(program!, { args, cwd: ROOT, stderr: "inherit", ...options });
  const { code, stdout } = await command.output();
  const text = new TextDecoder().decode(stdout);
  if (code !== 0) throw new Error(`${argv.join(" ")} exited ${code}\n${text}`);
  return text;
}

/**
 * How Deno runs spoolbox. Left alone, V8 would give 32 MiB to objects that live for one request,
 * let the older ones grow fourfold between collections, and put off the end of a collection until
 * the event loop turns, freeing nothing meanwhile.
 */
export const DENO_FLAGS: string[] = [
  "-A",
  "--no-config",
  "--v8-flags=--max-semi-space-size=2,--heap-growing-percent=30,--no-incremental-marking-task",
];

// Otherwise `deno run` looks for a newer Deno after half a second, which the executable never does.
Deno.env.set("DENO_NO_UPDATE_CHECK", "1");

/** The bundle, as a command. */
export const SPOOLBOX: string[] = [
  Deno.execPath(),
  "run",
  ...DENO_FLAGS,
  `${ROOT}/dist/bundle/cli.js`,
];
