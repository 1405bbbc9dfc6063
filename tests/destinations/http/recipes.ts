import { dirname } from "@std/path";
import { ROOT, SPOOLBOX } from "../../support/sandbox.ts";

/** Runs the `sh` blocks of a page of docs/, and gives what they printed. */
export function followPage(box, name, URL) {
  const launcher = box.write("../bin/spoolbox", `#!/bin/sh\nexec ${SPOOLBOX.join(" ")} "$@"\n`, {
    mode: 0o755,
  });
  const blocks = Deno.readTextFileSync(`${ROOT}/docs/${name}`).matchAll(/^```sh\n([^]*?)^```/gm);
  return box.must(["bash", "-ec", [...blocks].map(([, block]) => block).join("\n")], {
    env: { PATH: `${dirname(launcher)}:${Deno.env.get("PATH")}`, URL },
  });
}
