import type { InputOptions } from "./options.ts";
import { cri } from "./cri.ts";
import { docker } from "./docker.ts";
import type { LineFormat } from "./format.ts";

export type LineInput = Exclude<InputOptions["input"], "jsonl" | undefined>;

/** Every line is text, so that comes last. */
export const FORMATS: Record<LineInput, () => LineFormat> = { docker, cri, text };

function text(): LineFormat {
  return {
    name: "plain text",
    unwrap: ({ bytes, start, end }) => (
      { bytes, start, end, isPartial: false, stream: 0, time: null, attrs: null }
    ),
    // Wide characters, as in `a\0b\0`, are no lines of one letter each.
    goesOn: ({ hasNuls }, { nuls, start, end, isEnded }) =>
      nuls <= 3 && (hasNuls || end - start === 1 || end === start && !isEnded),
  };
}
