import { dirname } from "@std/path";
import { ROOT, SPOOLBOX } from "./sandbox.ts";
import { serve } from "./server.ts";

export const page = (name) => Deno.readTextFileSync(`${ROOT}/${name}`);

/** Runs the `sh` blocks of some text in an empty directory, with `spoolbox` and `$URL` at hand. */
export async function follow(box, text, env = {}) {
  const server = serve(box);
  const launcher = box.write("../bin/spoolbox", `#!/bin/sh\nexec ${SPOOLBOX.join(" ")} "$@"\n`, {
    mode: 0o755,
  });
  const script = [...text.matchAll(/^```(?:ba)?sh\n([^]*?)^```/gm)].map(([, block]) => block).join(
    "\n",
  );
  const PATH = `${dirname(launcher)}:${Deno.env.get("PATH")}:/usr/sbin`;
  const output = await box.must(["bash", "-ec", `umask 022\n${script}`], {
    cwd: box.spool,
    env: { PATH, URL: server.url, ...env },
  });
  return { output, server };
}
