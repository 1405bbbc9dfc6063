/** The records that are sent. Each starts with its number, so that a receiver can check it. */
import { encode } from "../../src/core/base/text.ts";
import { print } from "../../src/host/streams.ts";
import { fresh } from "./measure.ts";

export type Shape = (n: number) => string;

/** A log line of about 200 bytes. */
export const LOG_LINE: Shape = (n) =>
  JSON.stringify({
    n,
    ts: new Date(1.8e12 + n * 37).toISOString(),
    level: ["info", "warn", "debug"][n % 3],
    host: `edge-${n % 97}`,
    msg: `request finished for /api/v1/orders/${n * 7919 % 1e6}`,
    status: 200 + n % 5,
    ms: n % 9973 / 10,
    user: { id: n * 31 % 1e5, roles: ["a", "b"] },
    ok: n % 11 > 0,
  });

/** A line of nginx's access log, of about 200 bytes. */
export const ACCESS_LINE: Shape = (n) =>
  `10.0.${n % 97}.${n % 251} - - [15/Jan/2027:08:00:00 +0000] "GET /api/v1/orders/${n} HTTP/1.1" ` +
  `${200 + n % 5} ${n % 9973} "https://shop.example.com/cart" ` +
  '"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"';

export const STACK_TRACE: Shape = (n) =>
  `Error: order ${n} was not found` +
  `\n    at find (/srv/shop/src/orders/store.js:${n % 997}:11)`.repeat(3);

const TIME = "2027-01-15T08:00:00.123456789Z";
/** What a container prints: JSON and text by turns. */
const PRINTED: Shape = (n) => n % 2 ? ACCESS_LINE(n) : LOG_LINE(n);

export const DOCKER_LINE: Shape = (n) =>
  JSON.stringify({ log: `${PRINTED(n)}\n`, stream: "stdout", time: TIME });

export const CRI_LINE: Shape = (n) => `${TIME} stdout F ${PRINTED(n)}`;

export function writeLines(path: string, count: number, shape: Shape = LOG_LINE, first = 0): void {
  const file = Deno.openSync(path, { append: true, create: true, mode: 0o600 });
  let text = "";
  for (let n = first; n < first + count; n++) {
    text += `${shape(n)}\n`;
    if (text.length < 2 ** 20 && n < first + count - 1) continue;
    print(file, encode(text));
    text = "";
  }
  file.close();
}

/** A spool with one file, `a.jsonl`. */
export function makeSpool(name: string, count: number, shape: Shape = LOG_LINE): string {
  const spool = fresh(name);
  writeLines(`${spool}/a.jsonl`, count, shape);
  return spool;
}
