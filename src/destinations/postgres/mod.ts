import { type Kind, LOGIN_RULES, TLS_RULES } from "../common/options.ts";
import { POSTGRES_RULES, type PostgresOptions } from "./options.ts";

export const POSTGRES: Kind<PostgresOptions> = {
  name: "PostgreSQL",
  addresses: /^postgres(ql)?:/i,
  example: "postgres://HOST/DATABASE",
  rules: { ...POSTGRES_RULES, ...LOGIN_RULES, ...TLS_RULES },
  open() {
    throw new Error("Not built yet");
  },
};
