import { type Rules, under } from "../../core/commands/common/option_rules.ts";

/** Options of an HTTP destination. */
export interface HttpOptions {
  /** What the server speaks. By default a body is one record, or a batch as JSON Lines. */
  protocol?: "json-array" | "elasticsearch" | "otlp" | undefined;
  /** Each as `Name: value`. */
  headers?: readonly string[] | undefined;
  /** A file with one such header on each line. */
  headerFile?: string | undefined;
  /** Compress bodies. */
  gzip?: boolean | undefined;
  /** A file with a Standard Webhooks secret, `whsec_…`. */
  signSecretFile?: string | undefined;
  /** `FIELD=VALUE`. A 2xx is delivered if its JSON has this, and only then. */
  okWhen?: string | undefined;
}

// deno-fmt-ignore
export const HTTP_RULES = under<Rules<HttpOptions>>("HTTP", {
  protocol: { type: ["json-array", "elasticsearch", "otlp"], help: "What the server speaks, if not plain JSON" },
  headers: { type: "text", repeats: true, name: "header", value: "HEADER", help: '"Name: value"; other users can see it in ps' },
  headerFile: { type: "path", help: "Headers, one a line, read at each pass" },
  gzip: { type: "flag", help: "Compress bodies" },
  signSecretFile: { type: "path", help: "Sign requests as Standard Webhooks" },
  okWhen: { type: "text", value: "FIELD=VALUE", help: "A 2xx is delivered only if its JSON has this" },
});
