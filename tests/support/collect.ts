import { assertEquals } from "@std/assert";
import { drain } from "../../mod.ts";
import { reasons } from "./sandbox.ts";

/** One pass through the library. Gives its report, with the records that it delivered as `got`. */
export async function collect(spool, options = {}) {
  const got = [];
  const to = ({ records }) => void records.forEach(({ body }) => got.push(body));
  return { ...await drain(spool, { to, batch: 10_000, ...options }), got };
}

/** One pass, which must deliver exactly those records, in order, and report exactly those problems. */
export async function expectPass(spool, bodies, problems = [], options = {}) {
  const report = await collect(spool, options);
  assertEquals([report.got, reasons(report)], [bodies, problems]);
  return report;
}
