import { type Kind, LOGIN_RULES, TLS_RULES } from "../common/options.ts";
import { HTTP_RULES, type HttpOptions } from "../http/options.ts";

export const S3: Kind<HttpOptions> = {
  name: "S3",
  addresses: /^s3:/i,
  example: "s3://BUCKET/PREFIX",
  rules: { gzip: HTTP_RULES.gzip, ...LOGIN_RULES, ...TLS_RULES },
  open() {
    throw new Error("Not built yet");
  },
};
