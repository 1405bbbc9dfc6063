/** `deno task bench [SUITE [PATTERN]]` prints the tables of docs/performance.md. */
import { ensureDirSync } from "@std/fs";
import { WORK } from "./measure.ts";
import { bundleLibrary } from "./ours.ts";
import { installPeers } from "./peers.ts";
import { compare, idle, queue } from "./suites/compare.ts";
import { kills } from "./suites/kills.ts";
import { history, limits } from "./suites/limits.ts";
import { logs } from "./suites/logs.ts";
import { service } from "./suites/service.ts";
import { partitions } from "./suites/partitions.ts";
import { stores } from "./suites/stores.ts";
import { wide } from "./suites/wide.ts";

const SUITES: Record<string, (pattern?: string) => Promise<void>> = {
  compare,
  logs,
  queue,
  idle,
  kills,
  stores,
  service,
  wide,
  partitions,
  limits,
  history,
};
const [name, pattern] = Deno.args;
if (name !== undefined && !(name in SUITES)) {
  throw new Error(`The suites are ${Object.keys(SUITES).join(", ")}`);
}
const chosen = name === undefined ? ["compare", "queue", "idle", "kills"] : [name];

ensureDirSync(WORK);
await bundleLibrary();
if (chosen.some((suite) => ["compare", "logs", "queue", "kills"].includes(suite))) {
  await installPeers();
}
for (const suite of chosen) await SUITES[suite]!(pattern);
