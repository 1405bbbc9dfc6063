import { DELIVERED } from "../core/base/destination.ts";
import { messageOf } from "../core/base/errors.ts";
import { writeToStdout } from "../host/streams.ts";
import type { Kind } from "./common/options.ts";

/** It has no time-out: a slow reader is not a failed one. */
export const STDOUT: Kind = {
  name: "standard output",
  addresses: /^-$/,
  example: "- for stdout",
  rules: {},
  onlyOne: "concurrency",
  open: () => ({
    identity: "-",
    label: STDOUT.name,
    defaultBatch: Infinity,
    send: ({ body }) =>
      writeToStdout(body).then(
        () => DELIVERED,
        (error) => ({ kind: "unknown", detail: messageOf(error) }),
      ),
  }),
};
