import { drain } from "../../mod.ts";

/** One pass through the library. Gives its report, with the records that it delivered as `got`. */
export async function collect(spool, options = {}) {
  const got = [];
  const to = ({ records }) => void records.forEach(({ body }) => got.push(body));
  return { ...await drain(spool, { to, batch: 10_000, ...options }), got };
}
