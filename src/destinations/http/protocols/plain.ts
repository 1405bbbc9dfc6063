/** A record as it stands, or a batch of them as JSON Lines. */
import type { SendingOptions } from "../../../core/delivery/options.ts";
import type { Protocol } from "./protocol.ts";

export const plain = ({ batch = 1 }: SendingOptions): Protocol => ({
  traits: { carriesFiles: true },
  contentOf: ({ body, count }) =>
    batch > 1 || count > 1
      ? { type: "application/x-ndjson", body }
      : { type: "application/json", body: body.subarray(0, -1) },
});
