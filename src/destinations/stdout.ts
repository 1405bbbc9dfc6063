import { DELIVERED, type Destination } from "../core/destination.ts";
import { messageOf } from "../core/errors.ts";
import { nodeFs } from "../host/builtins.ts";
import { writeAll } from "../host/streams.ts";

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
