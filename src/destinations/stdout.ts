import { DELIVERED, type Destination } from "../core/base/destination.ts";
import { messageOf } from "../core/base/errors.ts";
import { writeToStdout } from "../host/deno/streams.ts";

/** Standard output. It has no time-out: a slow reader is not a failed one. */
export function stdoutDestination(): Destination {
  return {
    identity: "-",
    label: "standard output",
    defaultBatch: Infinity,
    async send({ body }) {
      try {
        await writeToStdout(body);
        return DELIVERED;
      } catch (error) {
        return { kind: "unknown", detail: messageOf(error) };
      }
    },
  };
}
