import { assertRejects } from "@std/assert";
import { daemon } from "./daemons.ts";
import { scenario } from "./sandbox.ts";
import { freePort, serve } from "./server.ts";

scenario(
  "a server that exits or hangs is replaced, and one that never starts gives its log",
  async (box) => {
    const { port } = serve(box);
    const script = "echo >> tries; case $(wc -l < tries) in 1) exit 1;; esac; exec sleep 600";
    const isReady = () => box.read("../tries").length > 2;
    await daemon(box, ["sh", "-c", script], port, { isReady, seconds: 1 });
    await assertRejects(
      () => daemon(box, ["sh", "-c", "echo $((6 * 7)) >&2"], freePort()),
      Error,
      "42",
    );
  },
);
