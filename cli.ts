/**
 * The `spoolbox` executable. Run it with `--help`.
 *
 * @module
 */
import { quietOutput } from "./src/cli/idle/quiet.ts";
import { print } from "./src/host/streams.ts";

if (import.meta.main) {
  const output = quietOutput(Deno.args);
  if (output === null) Deno.exit(await (await import("./src/cli/main.ts")).main(Deno.args));
  print(Deno[output.stream], output.text);
  Deno.exit(output.exitStatus);
}
