// What `tsc` must accept, with nothing installed but the package.
import { drain, host, open, type PassReport, send, SpoolboxError } from "spoolbox";
import { type Cursor, readSpool, type Seams } from "spoolbox/core";

const key: string = await send("spool", { order: 1 });
const report: PassReport = await drain("spool", { to: ({ body }) => void body.trim() });
await using outbox = open("spool", { to: "http://127.0.0.1:8080/" });
const told: unknown[] = [];
await outbox.run({ signal: AbortSignal.abort(), onProblem: (found) => told.push(found) });
const seams: Seams = host;
const cursor: Cursor = (await readSpool(seams, "spool", null)).cursor;
export const all = [key, report.delivered.toFixed(), cursor, new SpoolboxError("a", "b").code];

// The controls: each would pass, and so be an error, had the types become `any`.
// @ts-expect-error A count is no string.
export const delivered: string = report.delivered;
// @ts-expect-error A drain needs a destination.
await drain("spool", {});
// @ts-expect-error There is no such field.
cursor.absent;
