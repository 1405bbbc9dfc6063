import type { Check } from "../../base/json/schema.ts";
import { decode } from "../../base/text.ts";
import type { Stage } from "./stage.ts";

/** It judges the record as written, and comes after the removals, so as not to show what they took. */
export function schemaStage(check: Check): Stage {
  return ({ written, line }) => {
    const detail = check(parse(written), line === written ? undefined : () => parse(line));
    return detail ? { reason: "schema", detail } : "keep";
  };
}

function parse(json: Uint8Array): unknown {
  return JSON.parse(decode(json));
}
