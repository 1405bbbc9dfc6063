import { under } from "../../core/commands/common/option_rules.ts";
import type { DestinationRules } from "../common/options.ts";

// deno-fmt-ignore
export const NATS_RULES = under("NATS", {
  credsFile: { type: "path", help: "A .creds file, an NKey seed, a token or USER:PASSWORD" },
  acceptDuplicateIds: { type: "flag", help: "Hosts share ids, so a duplicate is delivered" },
} satisfies DestinationRules);
