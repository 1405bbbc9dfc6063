/** What containerd and CRI-O write for kubelet: `TIME STREAM TAGS TEXT`. */
import { decode } from "../../base/text.ts";
import { type LineFormat, STREAMS, TIME } from "./format.ts";

/** The first tag is `P` for a part, or `F` for a line's end. Kubernetes allows more after a colon. */
const PREFIX = new RegExp(String.raw`^(${TIME}) (stdout|stderr) ([PF])(?::[!-~]*)?(?: |\r?$)`);
const MAX_PREFIX_BYTES = 96;

export function cri(): LineFormat {
  return {
    name: "a CRI log",
    unwrap({ bytes, first, end }) {
      const lead = decode(bytes.subarray(first, Math.min(end, first + MAX_PREFIX_BYTES)));
      const found = PREFIX.exec(lead);
      return found && {
        bytes,
        start: first + found[0].length,
        end,
        isPartial: found[3] === "P",
        stream: STREAMS.indexOf(found[2]!),
        time: found[1]!,
        attrs: null,
      };
    },
    // Both runtimes copy a program's NULs. After those that a crash leaves, a new line starts.
    goesOn(line, piece) {
      return this.unwrap(line) !== null && this.unwrap(piece) === null;
    },
  };
}
