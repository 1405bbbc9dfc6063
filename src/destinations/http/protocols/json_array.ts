/** The records as one JSON array, even if there is only one. */
import { NEWLINE } from "../../../core/base/text.ts";
import { LaneBuffers } from "./buffers.ts";
import type { Protocol } from "./protocol.ts";

const [OPEN, COMMA, CLOSE] = [0x5b, 0x2c, 0x5d];

export const jsonArray = (): Protocol => {
  const buffers = new LaneBuffers();
  return {
    traits: {},
    contentOf({ body: lines, lane }) {
      const body = buffers.take(lane, lines.length + 1).subarray(0, lines.length + 1);
      body.set(lines, 1);
      body[0] = OPEN;
      for (let at = 0; (at = body.indexOf(NEWLINE, at)) >= 0;) body[at] = COMMA;
      body[lines.length] = CLOSE;
      return { type: "application/json", body };
    },
  };
};
