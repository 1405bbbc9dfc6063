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

/** The bundle, as a command. */
export const SPOOLBOX: string[] = [
  Deno.execPath(),
  "run",
  "-A",
  "--no-config",
  `${ROOT}/dist/bundle/cli.js`,
];
