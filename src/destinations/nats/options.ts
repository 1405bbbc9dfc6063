import { type Rules, under } from "../../core/commands/common/option_rules.ts";

/** Options of a NATS destination. */
export interface NatsOptions {
  /** Hosts share ids, so a duplicate of another's message counts as delivered. */
  acceptDuplicateIds?: boolean | undefined;
}

// deno-fmt-ignore
export const NATS_RULES = under<Rules<NatsOptions>>("NATS", {
  acceptDuplicateIds: { type: "flag", help: "Hosts share ids, so a duplicate is delivered" },
});
