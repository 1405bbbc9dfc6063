import type { LineFormat } from "./format.ts";

export function text(): LineFormat {
  return {
    name: "plain text",
    unwrap: ({ bytes, start, end }) => (
      { bytes, start, end, isPartial: false, stream: 0, time: null, attrs: null }
    ),
  };
}
