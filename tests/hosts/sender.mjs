// Sends until it is killed, and now and then drains. It logs each record once that is durable.
import fs from "node:fs";
import process from "node:process";
import { drain, send } from "spoolbox";

const [spool, to, name] = process.argv.slice(2);
for (let n = 1;; n++) {
  const record = JSON.stringify({ name, n });
  await send(spool, record);
  fs.appendFileSync(`${spool}/../sent-${name}`, `${record}\n`);
  if (n % 10 === 0) await drain(spool, { to, maxRecords: 20 });
}
