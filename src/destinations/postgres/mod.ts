/** PostgreSQL: one row for each record, under a unique key that makes a repeat harmless. */
import type { Destination, Outcome } from "../../core/base/destination.ts";
import { KiB } from "../../core/base/limits.ts";
import {
  ID_RULES,
  type Kind,
  LOGIN_RULES,
  type SharedOptions,
  TLS_RULES,
} from "../common/options.ts";
import { redactor } from "../common/secrets.ts";
import { Lanes } from "./lanes.ts";
import { POSTGRES_RULES, type PostgresOptions } from "./options.ts";
import { readTableName } from "./table.ts";
import { readTarget } from "./target.ts";

const DEFAULT_BATCH = 2000;
const DEFAULT_BATCH_BYTES = 512 * KiB;

export const POSTGRES: Kind<PostgresOptions> = {
  name: "PostgreSQL",
  addresses: /^postgres(ql)?:/i,
  example: "postgres://HOST/DATABASE",
  rules: {
    ...POSTGRES_RULES,
    ...LOGIN_RULES,
    ...TLS_RULES,
    ...ID_RULES,
  },
  open: postgresDestination,
};

function postgresDestination(
  url: string,
  options: SharedOptions & PostgresOptions,
): Destination {
  const target = readTarget(url, options);
  const table = readTableName(options.table);
  const redact = redactor([target.password ?? ""]);
  const hide = <T extends Outcome>(outcome: T): T =>
    outcome.kind === "delivered" ? outcome : { ...outcome, detail: redact(outcome.detail) };
  const lanes = new Lanes(async () => {
    // A pass with nothing to send needs none of the driver.
    const { Writer } = await import("./writer.ts");
    const opened = await Writer.open(target, table, options.acceptDuplicateIds ?? false);
    return "kind" in opened ? hide(opened) : opened;
  });

  const name = `${target.address}, table ${table}`;
  return {
    identity: name,
    label: name,
    defaultBatch: DEFAULT_BATCH,
    defaultBatchBytes: DEFAULT_BATCH_BYTES,
    dropsRepeatsOf: "records",
    prepare: (lane) => lanes.prepare(lane),
    async send(request) {
      const result = await lanes.write(request);
      if ("kind" in result) return hide(result);
      // An outage gives thousands of records the same outcome.
      const hidden = new Map([...new Set(result)].map((outcome) => [outcome, hide(outcome)]));
      return result.map((outcome) => hidden.get(outcome)!);
    },
    close: () => lanes.close(),
  };
}
