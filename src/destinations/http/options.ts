import { under } from "../../core/commands/common/option_rules.ts";
import type { DestinationRules } from "../common/options.ts";

// deno-fmt-ignore
export const HTTP_RULES = under("HTTP", {
  headers: { type: "text", repeats: true, name: "header", value: "HEADER", help: '"Name: value"; other users can see it in ps' },
  headerFile: { type: "path", help: "Headers, one a line, read at each pass" },
  gzip: { type: "flag", help: "Compress bodies" },
  signSecretFile: { type: "path", help: "Sign requests as Standard Webhooks" },
  okWhen: { type: "text", value: "FIELD=VALUE", help: "A 2xx is delivered only if its JSON has this" },
} satisfies DestinationRules);
