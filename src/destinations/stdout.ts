import { DELIVERED, type Destination } from "../core/base/destination.ts";
import { messageOf } from "../core/base/errors.ts";
import { nodeFs } from "../host/deno/builtins.ts";
import { writeAll } from "../host/deno/streams.ts";

/** Standard output. It has no time-out: a slow reader is not a failed one. */
export function stdoutDestination(): Destination {
  return {
    identity: "-",
    label: "standard output",
    defaultBatch: Infinity,
    async send({ body }) {
      try {
        await writeAll(Deno.stdout, body);
        if (nodeFs().fstatSync(1).isFile()) nodeFs().fdatasyncSync(1);
        return DELIVERED;
      } catch (error) {
        return { kind: "unknown", detail: messageOf(error) };
      }
    },
  };
}
