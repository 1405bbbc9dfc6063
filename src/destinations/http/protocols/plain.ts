/** A record as it stands, or a batch of them as JSON Lines. */
import type { OpenProtocol } from "./protocol.ts";

export const plain: OpenProtocol = (_url, { batch = 1 }) => ({
  traits: { carriesFiles: true },
  contentOf: ({ body, count }) =>
    batch > 1 || count > 1
      ? { type: "application/x-ndjson", body }
      : { type: "application/json", body: body.subarray(0, -1) },
});
